"""CPU time, wall time and peak memory of a command. Needs GNU time."""

import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

CAP = 180  # wall seconds for one run
BUDGET = 40  # wall seconds after which a command is not repeated
ROUNDS = 15


@dataclass
class Cost:
    cpu: float
    wall: float
    mib: float
    runs: int = 1


def once(command: list[str], stdin: Path, stdout: Path) -> Cost:
    # A child of Python starts with Python's ru_maxrss, so the small GNU time forks the command and reports
    # memory. It rounds CPU time to 10 ms, so that comes from wait4.
    memory, errors = stdout.with_suffix(".kib"), stdout.with_suffix(".err")
    with stdin.open("rb") as source, stdout.open("wb") as sink, errors.open("wb") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["time", "-q", "-f", "%M", "-o", memory, *command], stdin=source, stdout=sink, stderr=log, process_group=0
        )
        timer = threading.Timer(CAP, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if wall >= CAP:
        raise TimeoutError(f"stopped after {CAP} s")
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)}: exit {process.returncode}\n{errors.read_text()[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, int(memory.read_text()) / 1024)


def measure(jobs: dict[str, tuple[list[str], Path, Path]]) -> dict[str, Cost]:
    """The jobs take turns, so that all meet the same machine. Other load only adds time, so the least time counts."""
    runs: dict[str, list[Cost]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            if sum(run.wall for run in runs[name]) < BUDGET:
                runs[name].append(once(*job))
    return {
        name: Cost(min(run.cpu for run in own), min(run.wall for run in own), max(run.mib for run in own), len(own))
        for name, own in runs.items()
    }
