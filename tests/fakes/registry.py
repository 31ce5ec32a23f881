"""A registry in memory, with a token service. Usage: registry.py PORT

The first part of a repository's name says whose reported behaviour it has. Each request is logged.

- ecr: lists one tag a page, and takes only its own token for the next page.
- quay: answers 401 for a tag in a repository that has none yet.
- artifactory: answers 403 for a tag that it lacks.
- sealed: refuses to show tags and manifests, though it takes pushes.
- busy: answers the first try at each request with 429 or 503.
- private: answers 404 to a stranger.

The token service fails while the file `outage` exists.
"""

import hashlib
import json
import re
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

CHALLENGE = {"WWW-Authenticate": f'Bearer realm="http://127.0.0.1:{sys.argv[1]}/token",service="fake"'}
blobs, manifests, tried = {}, defaultdict(dict), set()


def list_tags(kind, repository, query):
    tags = sorted(name for name in manifests[repository] if ":" not in name)
    if kind != "ecr":
        return 200, {"tags": tags}, {}
    if not query.get("last", "page-0").startswith("page-"):
        return 405, {"errors": [{"code": "UNSUPPORTED", "message": "Invalid next token"}]}, {}
    page = int(query.get("last", "page-0").removeprefix("page-"))
    link = {"Link": f'</v2/{repository}/tags/list?last=page-{page + 1}>; rel="next"'} if page + 1 < len(tags) else {}
    return 200, {"tags": tags[page : page + 1]}, link


def read_manifest(kind, repository, name):
    if name in manifests[repository]:
        return 200, manifests[repository][name], {}
    if kind == "quay" and not manifests[repository]:
        return 401, {}, CHALLENGE
    return 403 if kind == "artifactory" else 404, {}, {}


def answer(method, path, query, body, is_known):
    if path == "/v2/":
        return 401, {}, CHALLENGE
    if path == "/token":
        return (503, {}, {}) if Path("outage").exists() else (200, {"access_token": "good"}, {})
    repository, section, name = re.fullmatch(r"/v2/(.+)/(manifests|blobs|tags)/(.*)", path).groups()
    kind = repository.split("/")[0]
    if not is_known:
        return (404, {}, {}) if kind == "private" else (401, {}, CHALLENGE)
    if kind == "busy" and (method, path) not in tried:
        tried.add((method, path))
        return (429, {}, {"Retry-After": "1"}) if method == "POST" else (503, {}, {})
    if kind == "sealed" and method == "GET":
        return 403, {"errors": [{"code": "DENIED", "message": "no right to read"}]}, {}
    if section == "tags":
        return list_tags(kind, repository, query)
    if method == "POST":
        return 202, {}, {"Location": f"/v2/{repository}/blobs/uploads/1?state=x"}
    if method == "GET":
        return (200, blobs[name], {}) if section == "blobs" else read_manifest(kind, repository, name)
    if section == "blobs":
        blobs[query["digest"]] = body
    else:
        manifests[repository] |= {name: body, f"sha256:{hashlib.sha256(body).hexdigest()}": body}
    return 201, {}, {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        url, is_known = urlparse(self.path), self.headers["Authorization"] == "Bearer good"
        status, reply, headers = answer(self.command, url.path, dict(parse_qsl(url.query)), body, is_known)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = respond


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
