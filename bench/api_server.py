"""A small client for the API server of $KUBECONFIG, through `kubectl proxy` on loopback."""

import json
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Object = dict[str, Any]


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Runs a server for the length of a `with` block."""
    process = subprocess.Popen(command, text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(timeout=60)


def kubectl(*arguments: str, stdin: str = "") -> str:
    return subprocess.run(["kubectl", *arguments], input=stdin, text=True, check=True, stdout=subprocess.PIPE).stdout


class Api:
    def __init__(self, address: str) -> None:
        self.url = f"http://{address}"

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": content_type}, method=method)
        with urllib.request.urlopen(request, timeout=60) as response:
            answer: Object = json.load(response)
        return answer

    def watch(self, path: str, seconds: int) -> Iterator[Object]:
        """Yields an event for each object that is there, and then one for each change."""
        # Without a resource version the server waits for its cache to catch up with etcd, which can time out.
        url = f"{self.url}{path}?watch=1&resourceVersion=0&timeoutSeconds={seconds}"
        with urllib.request.urlopen(url, timeout=seconds) as response:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise RuntimeError(f"the watch on {path} has failed: {event['object']['message']}")
                yield event


@contextmanager
def connect() -> Iterator[Api]:
    with running(["kubectl", "proxy", "--address=127.0.0.1", "--port=0"], stdout=subprocess.PIPE) as proxy:
        assert proxy.stdout is not None
        yield Api(proxy.stdout.readline().split()[-1])
