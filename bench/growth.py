#!/usr/bin/env python3
"""Print how much more CPU time krm-expand takes for ten times the input, in shapes that invite quadratic work."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from growth_clusters import CLUSTER_SHAPES
from growth_shapes import REPOSITORY, SHAPES, Case
from measure import once

FACTOR = 10
MAX_RATIO = 12
ALL_SHAPES = SHAPES | CLUSTER_SHAPES


def prepare(binary: Path, case: Case, folder: Path) -> None:
    for name, text in case.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if case.is_published:
        subprocess.run(["git", "init", "--quiet", "--bare", REPOSITORY], cwd=folder, check=True)
        subprocess.run([binary, *case.arguments], cwd=folder, check=True, capture_output=True)


def cpu_seconds(binary: Path, case: Case, folder: Path) -> float:
    """Runs the case once, and exits if it does not print what it should."""
    output = folder / "output.txt"
    with contextlib.chdir(folder):
        cpu, _ = once([str(binary), *case.arguments], Path(os.devnull), output, case.exit_code)
    printed = output.read_text() + output.with_suffix(".err").read_text()
    found = printed.count(case.marker)
    if found != case.count:
        sys.exit(f"expected {case.marker!r} {case.count} times, but found it {found} times in:\n{printed[:2000]}")
    return cpu


def least_times(binary: Path, cases: list[Case], rounds: int) -> list[float]:
    """The cases take turns, so that all meet the same machine. Other load only adds time, so the least counts."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in cases]
        for case, folder in zip(cases, folders):
            prepare(binary, case, folder)
        times: list[list[float]] = [[] for _ in cases]
        for _ in range(rounds):
            for case, folder, own in zip(cases, folders, times):
                own.append(cpu_seconds(binary, case, folder))
    return [min(own) for own in times]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "dist/krm-expand")
    cli.add_argument("--shapes", nargs="+", choices=ALL_SHAPES, default=list(ALL_SHAPES))
    cli.add_argument("--rounds", type=int, default=7, help="runs of each size, of which the fastest counts")
    cli.add_argument("--scale", type=float, default=1, help="multiplies the sizes; 0.2 suits a debug build")
    args = cli.parse_args()
    binary = args.binary.resolve()
    # With one thread, no CPU time goes into threads that only the larger input would start.
    os.environ["KRM_EXPAND_THREADS"] = "1"

    [start_up] = least_times(binary, [Case({}, "krm-expand", 1, ["--version"])], args.rounds)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, start-up {start_up * 1000:.1f} ms")
    print(f"{'shape':20}{'size':>10}{'CPU ms':>10}{'size':>12}{'CPU ms':>10}{'ratio':>8}")
    for name in args.shapes:
        make, full_size = ALL_SHAPES[name]
        size = round(full_size * args.scale)
        small, large = least_times(binary, [make(size), make(FACTOR * size)], args.rounds)
        remark = f"  above {MAX_RATIO}" if large / small > MAX_RATIO else ""
        print(
            f"{name:20}{size:10,}{small * 1000:10,.1f}{FACTOR * size:12,}{large * 1000:10,.1f}"
            f"{large / small:8.1f}{remark}",
            flush=True,
        )


if __name__ == "__main__":
    main()
