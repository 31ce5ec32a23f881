"""Gives the replies in replies.json in turn, and logs to requests.jsonl. Usage: scripted.py PORT [CERT KEY]"""

import json
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        request = {"line": f"{self.command} {self.path}", "auth": self.headers["Authorization"], "body": body}
        request["headers"] = {name.lower(): value for name, value in self.headers.items()}
        with open("requests.jsonl", "a") as log:
            print(json.dumps(request), file=log)
        replies = json.loads(Path("replies.json").read_text())
        Path("replies.json").write_text(json.dumps(replies[1:] or replies))
        time.sleep(replies[0].get("delay", 0))
        self.send_response(replies[0]["status"])
        for name, value in replies[0].get("headers", {}).items():
            self.send_header(name, value)
        reply = json.dumps(replies[0].get("json")).encode()
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = answer


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
