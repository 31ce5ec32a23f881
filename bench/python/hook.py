#!/usr/bin/env python3
"""Metacontroller sync hooks around fn.py's expansion. Usage: hook.py PORT [CRD.json]

With the CRD it does the work that `serve` does, and gives the same answer. Without, it checks nothing.
"""

import hashlib
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from fn import expand

Object = dict[str, Any]


def is_observed(child: Object, request: Object) -> bool:
    group = request["children"]["{kind}.{apiVersion}".format_map(child)]
    return "{namespace}/{name}".format_map(child["metadata"]) in group


def minimal(request: Object) -> Object:
    children = list(expand(request["parent"]))
    ready = all(is_observed(child, request) for child in children)
    return {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}, "children": children}


class Equivalent:
    def __init__(self, crd: bytes) -> None:
        from jsonschema import Draft4Validator

        self.validator = Draft4Validator(json.loads(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
        self.digest = f"sha256:{hashlib.sha256(crd).hexdigest()}"

    def __call__(self, request: Object) -> Object:
        parent = request["parent"]
        self.validator.validate(parent)
        children, metadata = list(expand(parent)), parent["metadata"]
        if len({(child["kind"], child["metadata"]["name"]) for child in children}) < len(children):
            raise ValueError("a child comes out twice")
        mark = f"{parent['kind']}.{parent['apiVersion'].partition('/')[0]}/{metadata['name']}"
        for child in children:
            if child["metadata"]["namespace"] != metadata["namespace"]:
                raise ValueError("a child is outside its parent's namespace")
            child["metadata"]["annotations"] = {"krm-expand.dev/parent": mark}
        ready = all(is_observed(child, request) for child in children)
        condition = {"type": "Ready", "status": str(ready), "reason": "Ready" if ready else "Creating"}
        earlier = [c for c in parent.get("status", {}).get("conditions", []) if c["status"] == condition["status"]]
        since = earlier[0]["lastTransitionTime"] if earlier else time.strftime("%FT%TZ", time.gmtime())
        status = {"conditions": [condition | {"lastTransitionTime": since}], "expansion": {"definition": self.digest}}
        return {"status": status, "children": children}


class Handler(BaseHTTPRequestHandler):
    # Keep-alive, TCP_NODELAY, one write for each answer, and no access log.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(sync(request), separators=(",", ":")).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    sync = Equivalent(Path(sys.argv[2]).read_bytes()) if sys.argv[2:] else minimal
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
