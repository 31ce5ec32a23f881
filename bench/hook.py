#!/usr/bin/env python3
"""Compare `krm-expand serve`, with the whole example platform loaded, with Python hooks. Needs Linux, wrk, PyYAML and jsonschema."""

import argparse
import functools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gen
import yaml
from hook_client import call, encode, load
from hook_requests import first_sync, group, settled

Object = dict[str, Any]

BENCH = Path(__file__).resolve().parent
PLATFORM = BENCH.parent / "kustomization-examples/platform/package"
EXAMPLES = [
    "web-service",
    "batch-job",
    "bucket",
    "dev-container",
    "project",
    "keycloak-realm",
    "keycloak-client",
    "fsx-file-system",
]
PARENTS = 200  # of each kind


@dataclass
class Server:
    name: str
    pid: int
    port: int

    def cpu(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def mib(self, field: str) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


@contextmanager
def serving(name: str, command: list[str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [word.replace("{port}", str(port)) for word in command], stderr=subprocess.DEVNULL
    ) as process:
        try:
            deadline = time.monotonic() + 30
            while True:
                try:
                    socket.create_connection(("127.0.0.1", port)).close()
                    break
                except ConnectionRefusedError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{name} did not start")
                    time.sleep(0.05)
            yield Server(name, process.pid, port)
        finally:
            process.terminate()


def first_syncs(binary: str, definitions: list[str], parents: list[Object]) -> list[Object]:
    """For parents of one kind, with the controller that `install` prints for it."""

    def objects(*arguments: str, stdin: str = "") -> list[Object]:
        # The example platform warns of each parent with a deprecated version, so stderr is shown only on failure.
        command = [binary, *arguments, *definitions]
        done = subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return list(yaml.load_all(done.stdout, yaml.CSafeLoader))

    name = f"{parents[0]['kind'].lower()}s.{parents[0]['apiVersion'].partition('/')[0]}"
    installed = objects("install", "--as-live", "*")
    controller = next(o for o in installed if o["kind"] == "CompositeController" and o["metadata"]["name"] == name)
    groups = {group(child) for child in objects("render", "--expand-live", "-", stdin=yaml.dump_all(parents))}
    if any(child["resource"] == "secrets" for child in controller["spec"]["childResources"]):
        groups.add("Secret.v1")
    return [first_sync(parent, controller, groups) for parent in parents]


def example_parents(example: str) -> list[Object]:
    parent = yaml.safe_load((PLATFORM / "tests" / example / "input.yaml").read_text())
    return [parent | {"metadata": parent["metadata"] | {"name": f"{example}-{i}"}} for i in range(PARENTS)]


def settle(server: Server, requests: list[Object]) -> list[Object]:
    return [settled(request, functools.partial(call, server.port)) for request in requests]


def children(server: Server, requests: list[Object]) -> list[list[Object]]:
    """Without krm-expand's own annotations."""
    answers = [sorted(call(server.port, request)["children"], key=group) for request in requests]
    for child in (child for answer in answers for child in answer):
        annotations = child["metadata"].pop("annotations", {})
        if rest := {k: v for k, v in annotations.items() if not k.startswith("krm-expand.dev/")}:
            child["metadata"]["annotations"] = rest
    return answers


def rates(server: Server, bodies: list[bytes]) -> tuple[float, float]:
    """Syncs per wall second, and per second of server CPU."""
    cpu = server.cpu()
    count, seconds = load(server.port, bodies, 1)
    return count / seconds, count / (server.cpu() - cpu)


def race(title: str, servers: list[Server], requests: list[Object], rounds: int) -> None:
    if any(children(server, requests) != children(servers[0], requests) for server in servers[1:]):
        sys.exit(f"{title}: the hooks return different children")
    bodies = [encode(request) for request in requests]
    print(f"\n{title}: {statistics.mean(map(len, bodies)) / 1024:.1f} KiB a request; all give the same children")
    results = [[rates(server, bodies) for server in servers] for _ in range(rounds)]
    medians = [[statistics.median(column) for column in zip(*runs)] for runs in zip(*results)]
    for server, (wall, cpu) in zip(servers, medians):
        print(
            f"  {server.name:16} {wall:7,.0f} syncs/s ({medians[0][0] / wall:4.1f}x)"
            f"  {cpu:7,.0f} per CPU second ({medians[0][1] / cpu:4.1f}x)"
        )


def soak(server: Server, bodies: list[bytes], syncs: int) -> None:
    load(server.port, bodies, 2)
    sizes, count = [server.mib("VmRSS")], 0
    while count < syncs:
        count += load(server.port, bodies, 1)[0]
        sizes.append(server.mib("VmRSS"))
    print(f"\nRSS between bursts of a second, over {count:,} syncs of every example kind:")
    print(" ", *(f"{size:.1f}" for size in sizes))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", default=str(BENCH.parent / "dist/krm-expand"))
    cli.add_argument("--rounds", type=int, default=7, help="of a second, for each hook in turn")
    cli.add_argument("--syncs", type=int, default=100_000, help="over which to watch memory")
    args = cli.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")

    with tempfile.TemporaryDirectory() as folder:
        # The platform has a WebService of its own, so the benchmark's gets another group.
        definition = Path(folder, "webservice.yaml")
        definition.write_text(
            (BENCH / "krm-expand/template.yaml").read_text().replace("platform.example", "bench.example")
        )
        definitions = [str(PLATFORM), str(definition), "--config", str(PLATFORM / "tests/values.yaml")]
        parents = [yaml.safe_load("\n".join(gen.parent(i))) for i in range(PARENTS)]
        new = first_syncs(args.binary, definitions, [p | {"apiVersion": "bench.example.com/v1"} for p in parents])
        examples = [first_syncs(args.binary, definitions, example_parents(example)) for example in EXAMPLES]
        crd = Path(folder, "crd.json")
        crd.write_text(json.dumps(yaml.safe_load(subprocess.check_output([args.binary, "crd", definition]))))
        with (
            serving("krm-expand", [args.binary, "serve", "--listen", "127.0.0.1:{port}", *definitions]) as ours,
            serving("Python", [sys.executable, str(BENCH / "python/hook.py"), "{port}", str(crd)]) as python,
            serving("Python, minimal", [sys.executable, str(BENCH / "python/hook.py"), "{port}"]) as minimal,
        ):
            servers = [ours, python, minimal]
            print(f"krm-expand at start: RSS {ours.mib('VmRSS'):.1f} MiB")
            race("Resync, with observed children", servers, settle(ours, new), args.rounds)
            race("First sync, with no children yet", servers, new, args.rounds)
            mixed = settle(ours, [request for turn in zip(*examples) for request in turn])
            soak(ours, [encode(request) for request in mixed], args.syncs)
            print()
            for server in servers:
                print(
                    f"{server.name:16} peak RSS {server.mib('VmHWM'):.1f} MiB;"
                    f" now {server.mib('RssAnon'):.1f} anonymous and {server.mib('RssFile'):.1f} of mapped files"
                )


if __name__ == "__main__":
    main()
