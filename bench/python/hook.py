#!/usr/bin/env python3
"""Metacontroller sync hook around fn.py's expansion. Usage: hook.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from fn import expand


def sync(request: dict[str, Any]) -> dict[str, Any]:
    children = list(expand(request["parent"]))
    ready = all(
        "{namespace}/{name}".format_map(child["metadata"])
        in request["children"]["{kind}.{apiVersion}".format_map(child)]
        for child in children
    )
    return {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}, "children": children}


class Handler(BaseHTTPRequestHandler):
    # Keep-alive, TCP_NODELAY, one write for each answer, and no access log.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(sync(request), separators=(",", ":")).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
