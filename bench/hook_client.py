"""A load client that does little more than send prebuilt bytes and find the end of each answer."""

import itertools
import json
import select
import socket
from collections.abc import Sequence
from typing import Any


def encode(request: dict[str, Any]) -> bytes:
    """The request with the headers that Go's HTTP client sends."""
    body = json.dumps(request, separators=(",", ":"), sort_keys=True).encode()
    head = (
        "POST /sync HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: Go-http-client/1.1\r\n"
        f"Content-Length: {len(body)}\r\nContent-Type: application/json\r\nAccept-Encoding: gzip\r\n\r\n"
    )
    return head.encode() + body


def receive(connection: socket.socket) -> bytes:
    """The body of one answer, which must be a 200."""
    data = b""
    while chunk := connection.recv(1 << 16):
        data += chunk
        head, found, body = data.partition(b"\r\n\r\n")
        if found and len(body) >= int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0]):
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(data.decode())
            return body
    raise ConnectionError("the hook closed the connection")


class Client:
    """Kept-alive connections with one request under way on each, like Metacontroller's workers."""

    def __init__(self, port: int, connections: int = 1) -> None:
        self.connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
        for connection in self.connections:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        for connection in self.connections:
            connection.close()

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        self.connections[0].sendall(encode(request))
        return json.loads(receive(self.connections[0]))

    def load(self, requests: Sequence[bytes], count: int) -> None:
        pending = itertools.islice(itertools.cycle(requests), count)
        busy = self.connections[:count]
        for connection in busy:
            connection.sendall(next(pending))
        while busy:
            answered = select.select(busy, [], [], 30)[0]
            if not answered:
                raise TimeoutError("the hook does not answer")
            for connection in answered:
                receive(connection)
                if request := next(pending, None):
                    connection.sendall(request)
                else:
                    busy.remove(connection)
