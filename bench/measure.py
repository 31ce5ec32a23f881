"""CPU time, wall time and peak memory of a command. Needs GNU time."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BUDGET = 15  # wall seconds after which a command is not repeated
ROUNDS = 15


@dataclass
class Cost:
    cpu: float
    wall: float
    mib: float
    runs: int = 1


HEADINGS = f"{'CPU ms':>10}{'wall ms':>10}{'MiB':>8}{'CPU x':>8}{'wall x':>8}{'MiB x':>8}{'runs':>6}"


def columns(cost: Cost, unit: Cost) -> str:
    """Returns the figures that go under HEADINGS, with their ratios to `unit`."""
    return (
        f"{cost.cpu * 1000:10,.1f}{cost.wall * 1000:10,.1f}{cost.mib:8,.1f}"
        f"{cost.cpu / unit.cpu:8.2f}{cost.wall / unit.wall:8.2f}{cost.mib / unit.mib:8.2f}{cost.runs:6}"
    )


def once(command: list[str], stdin: Path, stdout: Path, exit_code: int = 0) -> tuple[float, float]:
    """CPU and wall seconds."""
    errors = stdout.with_suffix(".err")
    with stdin.open("rb") as source, stdout.open("wb") as sink, errors.open("wb") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=source, stdout=sink, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != exit_code:
        raise RuntimeError(f"{' '.join(command)}: exit {process.returncode}\n{errors.read_text()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, wall


def measure(
    jobs: dict[str, tuple[list[str], Path, Path]],
    rounds: int = ROUNDS,
    prepare: Callable[[str], None] = lambda name: None,
) -> dict[str, Cost]:
    """The jobs take turns, so that all meet the same machine. Other load only adds time, so the least time counts.

    `prepare` is called with a job's name before each of its runs, and is not timed.
    """
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in jobs}
    for turn in range(rounds):
        for name, (command, stdin, stdout) in jobs.items():
            # A child of Python starts with Python's ru_maxrss, so in the first round GNU time reports the memory.
            wrapper = ["time", "-q", "-f", "%M", "-o", str(stdout.with_suffix(".kib"))] if turn == 0 else []
            if sum(wall for _, wall in runs[name]) < BUDGET:
                prepare(name)
                runs[name].append(once(wrapper + command, stdin, stdout))
    mib = {name: int(stdout.with_suffix(".kib").read_text()) / 1024 for name, (_, _, stdout) in jobs.items()}
    return {
        name: Cost(min(cpu for cpu, _ in own), min(wall for _, wall in own), mib[name], len(own))
        for name, own in runs.items()
    }
