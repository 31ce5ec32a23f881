#!/usr/bin/env python3
"""Compare `krm-expand serve`, with the whole example platform loaded, with a Python hook. Needs Linux and PyYAML."""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gen
from hook_client import Client, encode
from hook_requests import first_sync, group, settled

import yaml

Object = dict[str, Any]

BENCH = Path(__file__).resolve().parent
PLATFORM = BENCH.parent / "kustomization-examples/platform/package"
EXAMPLES = ["web-service", "batch-job", "bucket", "dev-container", "project"]
PARENTS = 200  # of each kind
WORKERS = 5  # Metacontroller's default
WARM_UP = 10_000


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
    with subprocess.Popen([word.replace("{port}", str(port)) for word in command]) as process:
        try:
            deadline = time.monotonic() + 30
            while True:
                try:
                    Client(port).close()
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
        output = subprocess.check_output([binary, *arguments, *definitions], input=stdin, text=True)
        return list(yaml.load_all(output, yaml.CSafeLoader))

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
    with closing(Client(server.port)) as client:
        return [settled(request, client.call) for request in requests]


def children(server: Server, requests: list[Object]) -> list[list[Object]]:
    """Without krm-expand's own annotations."""
    with closing(Client(server.port)) as client:
        answers = [sorted(client.call(request)["children"], key=group) for request in requests]
    for child in (child for answer in answers for child in answer):
        annotations = child["metadata"].pop("annotations", {})
        if rest := {k: v for k, v in annotations.items() if not k.startswith("krm-expand.dev/")}:
            child["metadata"]["annotations"] = rest
    return answers


def rates(server: Server, requests: list[bytes], seconds: float) -> tuple[float, float, float]:
    """Syncs per wall second, per second of server CPU, and per second of client CPU."""
    with closing(Client(server.port, WORKERS)) as client:
        client.load(requests, len(requests))
        count, start, cpu, own = 0, time.perf_counter(), server.cpu(), time.process_time()
        while time.perf_counter() - start < seconds:
            client.load(requests, 1000)
            count += 1000
        return count / (time.perf_counter() - start), count / (server.cpu() - cpu), count / (time.process_time() - own)


def race(title: str, servers: list[Server], requests: list[Object], rounds: int) -> None:
    if children(servers[0], requests) != children(servers[1], requests):
        sys.exit(f"{title}: the hooks return different children")
    encoded = [encode(request) for request in requests]
    print(f"\n{title}: {statistics.mean(map(len, encoded)) / 1024:.1f} KiB a request; both give the same children")
    results = [[rates(server, encoded, 1) for server in servers] for _ in range(rounds)]
    medians = []
    for server, runs in zip(servers, zip(*results)):
        wall, cpu, client = zip(*runs)
        medians.append((statistics.median(wall), statistics.median(cpu)))
        print(
            f"  {server.name:10} {medians[-1][0]:6,.0f} syncs/s ({min(wall):,.0f} to {max(wall):,.0f})"
            f"  {medians[-1][1]:6,.0f} per CPU second ({min(cpu):,.0f} to {max(cpu):,.0f})"
            f"  client {statistics.median(w / c for w, c in zip(wall, client)):.0%} busy"
        )
    print(f"  ratio: {medians[0][0] / medians[1][0]:.1f} by wall, {medians[0][1] / medians[1][1]:.1f} by CPU")


def soak(server: Server, requests: list[bytes], syncs: int) -> None:
    with closing(Client(server.port, WORKERS)) as client:
        client.load(requests, WARM_UP)
        sizes, start, cpu = [server.mib("VmRSS")], time.perf_counter(), server.cpu()
        for _ in range(10):
            client.load(requests, syncs // 10)
            sizes.append(server.mib("VmRSS"))
        wall, cpu = time.perf_counter() - start, server.cpu() - cpu
    print(f"\n{syncs:,} syncs over {', '.join(EXAMPLES)}: {syncs / wall:,.0f}/s, {syncs / cpu:,.0f} per CPU second")
    print(f"  RSS {sizes[0]:.2f} MiB after {WARM_UP:,} to warm up, {sizes[-1]:.2f} MiB at the end")
    print("  at each tenth:", *(f"{size:.2f}" for size in sizes[1:]))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", default=str(BENCH.parent / "dist/krm-expand"))
    cli.add_argument("--rounds", type=int, default=7, help="of a second or more, for each hook in turn")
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
        with (
            serving("krm-expand", [args.binary, "serve", "--listen", "127.0.0.1:{port}", *definitions]) as ours,
            serving("Python", [sys.executable, str(BENCH / "python/hook.py"), "{port}"]) as python,
        ):
            print(f"krm-expand at start: RSS {ours.mib('VmRSS'):.1f} MiB")
            race("Resync, with observed children", [ours, python], settle(ours, new), args.rounds)
            race("First sync, with no children yet", [ours, python], new, args.rounds)
            mixed = settle(ours, [request for turn in zip(*examples) for request in turn])
            soak(ours, [encode(request) for request in mixed], args.syncs)
            print()
            for server in (ours, python):
                print(
                    f"{server.name:10} peak RSS {server.mib('VmHWM'):.1f} MiB;"
                    f" now {server.mib('RssAnon'):.1f} anonymous and {server.mib('RssFile'):.1f} of mapped files"
                )


if __name__ == "__main__":
    main()
