"""Calls to a hook: single ones from Python, and load from wrk."""

import http.client
import json
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

WORKERS = 5  # Metacontroller's default


def encode(request: dict[str, Any]) -> bytes:
    """As Go writes it: the fields of a struct as they are declared, and the keys of a map in order."""
    fields = (f'"{key}":{json.dumps(value, separators=(",", ":"), sort_keys=True)}' for key, value in request.items())
    return ("{" + ",".join(fields) + "}").encode()


def call(port: int, request: dict[str, Any]) -> dict[str, Any]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/sync", encode(request))
        answer = connection.getresponse()
        if answer.status != 200:
            raise RuntimeError(answer.read().decode())
        return json.load(answer)


def load(port: int, bodies: list[bytes], seconds: int) -> tuple[int, float]:
    """Sends the bodies in turn, one at a time on each connection. Returns the answers and the seconds taken."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\n".join(bodies))
        file.flush()
        script = Path(__file__).with_name("hook_load.lua")
        command = f"wrk -t1 -c{WORKERS} -d{seconds} -s".split() + [str(script), f"http://127.0.0.1:{port}", file.name]
        answers, refusals, microseconds = map(int, subprocess.check_output(command).splitlines()[-1].split())
    if refusals or not answers:
        raise RuntimeError(f"{refusals} of {answers} answers are no 200")
    return answers, microseconds / 1e6
