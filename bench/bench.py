#!/usr/bin/env python3
"""Run krm-expand's engines beside the installed peers, check that all give the same objects, and print the costs."""

import argparse
import functools
import gc
import hashlib
import os
import sys
import tempfile
from pathlib import Path

import cases
from chart import chart
from digest import digest
from measure import HEADINGS, Cost, columns, measure

CASES = {
    "expand": (cases.expand, [1, 100, 1000, 10_000, 100_000]),
    "pass-through": (cases.pass_through, [100]),
    "kustomize": (functools.partial(cases.hosted, "kustomize"), [100, 500]),
    "kpt": (functools.partial(cases.hosted, "kpt"), [100, 1000]),
}
CHARTED = ("expand", 10_000)
LARGEST_PARSED = 100 << 20  # bytes; PyYAML needs minutes and gigabytes beyond that
digests: dict[bytes, str] = {}


def fingerprint(output: Path) -> str:
    text = output.read_bytes()
    if len(text) > LARGEST_PARSED:
        return str(text.count(b"\n- apiVersion: ")) + " counted only"
    key = hashlib.sha256(text).digest()
    if key not in digests:
        digests[key] = digest(text)
    return digests[key]


def compare(folder: Path, jobs: dict[str, cases.Job]) -> dict[str, Cost]:
    """Prints a row for each tool, with ratios to the first."""
    print(f"{'':22}{HEADINGS}  objects")
    costs = measure({name: (job.command, job.stdin, cases.output_of(folder, name)) for name, job in jobs.items()})
    seen = set()
    for name, cost in costs.items():
        first, objects = next(iter(costs.values())), ""
        if name != cases.FLOOR:
            seen.add(objects := fingerprint(cases.output_of(folder, name)))
        print(f"{name:22}{columns(cost, first)}  {objects}", flush=True)
    if len(seen) != 1 or seen.pop().startswith("0 "):
        sys.exit("the tools do not give the same objects")
    return costs


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=cases.BENCH.parent / "dist/krm-expand")
    cli.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    cli.add_argument(
        "--sizes", nargs="+", type=int, metavar="N", help="numbers of parents, in place of each case's own"
    )
    cli.add_argument("--skip", nargs="+", default=[], metavar="TOOL", help="such as Helm")
    cli.add_argument("--chart", type=Path, metavar="FILE", help=f"write an SVG of the run with {CHARTED[1]:,} parents")
    args = cli.parse_args()
    gc.disable()  # it only slows the digests

    absent = cases.absent()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}")
    print("Not installed, so left out:", ", ".join(absent) or "none")
    for case in (case for case in args.cases if case not in absent):
        make, sizes = CASES[case]
        for count in args.sizes or sizes:
            print(f"\n{case}, {count:,} parents (load {os.getloadavg()[0]:.1f})")
            with tempfile.TemporaryDirectory() as folder:
                jobs = make(Path(folder), str(args.binary.resolve()), count)
                costs = compare(
                    Path(folder), {name: job for name, job in jobs.items() if name not in absent + args.skip}
                )
            if args.chart and (case, count) == CHARTED:
                costs.pop(cases.FLOOR, None)
                args.chart.write_text(chart(f"Expanding {count:,} parents (shorter is better)", costs))


if __name__ == "__main__":
    main()
