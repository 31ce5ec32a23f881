#!/usr/bin/env python3
"""Time krm-expand on a whole Flux repository, beside Helm, `cp -r`, Flux and kustomize, and check every output."""

import argparse
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from cases import BENCH, definition, parents, write
from digest import digest, digest_of_objects, objects
from genrepo import MERGE_PATCH, write_repository
from measure import HEADINGS, columns, measure

Commands = dict[str, list[str | Path]]

PROGRAMS = ["helm", "flux", "kustomize", "git", "time"]
FLUX_LABELS = ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"]
# `flux bootstrap` makes such a Kustomization, and `flux build` needs it as a file.
CLUSTER_KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  path: ./clusters/prod
  sourceRef: {kind: GitRepository, name: flux-system}
"""
POLICY = """\
apiVersion: krm-expand.dev/v1alpha1
kind: Policy
metadata: {name: teams}
spec:
  folders:
    - {path: "projects/{project}/project-resources", kinds: [WebService.platform.example.com], namespaces: [team-*]}
  checks:
    - for: WebService.platform.example.com
      unique: ${object.spec.host}
    - for: Deployment.apps
      when: ${size(objects("Service", object.metadata.namespace)) == 0}
      refuse: its namespace has no Service
"""


class Bench:
    """One scratch folder, and the commands that are timed in it."""

    def __init__(self, folder: Path, binary: Path, rounds: int) -> None:
        self.folder = folder
        self.binary = binary
        self.rounds = rounds
        self.repository = folder / "repository"

    def on_cluster(self, *arguments: str | Path) -> list[str | Path]:
        return [self.binary, *arguments, "--root", self.repository, "--cluster", "clusters/prod"]

    def helm(self, count: int) -> list[str | Path]:
        values = write(self.folder / "values.yaml", parents(count, "--list"))
        return ["helm", "template", "ws", BENCH / "helm", "-f", values]

    def compare(self, commands: Commands, prepare: Callable[[str], None] = lambda name: None) -> dict[str, bytes]:
        """Prints a row for each command, with ratios to the first, and returns what each command printed."""
        outputs = {name: self.folder / f"{position}.out" for position, name in enumerate(commands)}
        jobs = {
            name: ([str(word) for word in command], Path(os.devnull), outputs[name])
            for name, command in commands.items()
        }
        costs = measure(jobs, self.rounds, prepare)
        first = next(iter(costs.values()))
        print(f"{'':22}{HEADINGS}")
        for name, cost in costs.items():
            print(f"{name:22}{columns(cost, first)}")
        return {name: output.read_bytes() for name, output in outputs.items()}


def expect_same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        sys.exit(f"{what}: krm-expand gave {ours}, but {theirs} is right")
    print(f"Checked {what}: {ours}")


def hydrate(bench: Bench, count: int) -> None:
    """Each run writes a new tree, as a CI job does."""
    write_repository(bench.repository, count)
    trees = {"hydrate": bench.folder / "hydrated", "cp -r": bench.folder / "copy"}

    def remove_earlier_tree(name: str) -> None:
        if name in trees and trees[name].exists():
            shutil.rmtree(trees[name])

    commands: Commands = {
        "hydrate": bench.on_cluster("hydrate", "-o", trees["hydrate"]),
        "Helm": bench.helm(count),
        "cp -r": ["cp", "-r", bench.repository, trees["cp -r"]],
    }
    printed = bench.compare(commands, remove_earlier_tree)

    children = []
    differences = []
    for source in bench.repository.rglob("*.yaml"):
        path = source.relative_to(bench.repository)
        hydrated = (trees["hydrate"] / path).read_bytes()
        if source.name.startswith("svc-"):
            children += objects(hydrated)
        elif hydrated != source.read_bytes():
            differences.append(str(path))
    expect_same("the children against Helm's", digest_of_objects(children), digest(printed["Helm"]))
    expect_same("which other files have changed", differences, [])


def diff(bench: Bench, count: int) -> None:
    """One parent has a new image, and the change is not committed yet."""
    write_repository(bench.repository, count)
    git = ["git", "-C", str(bench.repository), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the projects"]]:
        subprocess.run(git + arguments, check=True, capture_output=True)
    edited = bench.repository / "projects/p0000/project-resources/svc-0.yaml"
    edited.write_text(edited.read_text().replace(":1.0.0", ":1.0.1"))

    command = bench.on_cluster("diff", "--base", "HEAD", "--format", "json")
    printed = bench.compare({"diff --base": command, "Helm": bench.helm(count)})

    report = json.loads(printed["diff --base"])
    touched = report["added"] + report["deleted"]
    for change in report["changes"]:
        touched += change["objects"]
    expect_same("what has changed", [f"{item['kind']} {item['name']}" for item in touched], ["Deployment svc-00000"])


def policy(bench: Bench, count: int) -> None:
    """Checks one repository with a rule of each sort, and one without. Every project patches its Deployments."""
    plain = bench.folder / "plain"
    for root in [plain, bench.repository]:
        write_repository(root, count)
    write(bench.repository / "definitions/policy.yaml", POLICY)
    without: list[str | Path] = [bench.binary, "check", "--root", plain, "--cluster", "clusters/prod"]
    bench.compare({"check": without, "with a policy": bench.on_cluster("check")})

    parent = bench.repository / "projects/p0000/project-resources/svc-0.yaml"
    write(parent.with_name("svc-1.yaml"), parent.read_text().replace("name: svc-00000", "name: copy"))
    refusal = subprocess.run(bench.on_cluster("check"), capture_output=True, text=True, check=False).stderr
    expect_same("how many clashes a copied host gives", refusal.count("must be unique"), 1)


def render(bench: Bench, count: int) -> None:
    write_repository(bench.repository, count)
    compare_with_flux(bench)


def small_builds(bench: Bench, count: int) -> None:
    """Public Flux repositories have this shape: a Kustomization for each app, with a strategic merge patch."""
    write_repository(bench.repository, count, MERGE_PATCH, per_project=1)
    compare_with_flux(bench)


def compare_with_flux(bench: Bench) -> None:
    """Flux cannot expand, so it builds a tree that was hydrated beforehand."""
    tree = bench.folder / "hydrated"
    subprocess.run(bench.on_cluster("hydrate", "-o", tree), check=True, capture_output=True)
    flux: list[str | Path] = ["flux", "build", "kustomization", "flux-system", "--dry-run", "--recursive"]
    flux += ["--path", tree / "clusters/prod", "--local-sources", f"GitRepository/flux-system/flux-system={tree}"]
    flux += ["--kustomization-file", write(bench.folder / "flux-system.yaml", CLUSTER_KUSTOMIZATION)]

    cached = bench.on_cluster("render", "--cache", bench.folder / "cache")
    subprocess.run(cached, check=True, capture_output=True)

    commands: Commands = {"flux build": flux, "render --cluster": bench.on_cluster("render"), "warm cache": cached}
    printed = bench.compare(commands | {"check --cluster": bench.on_cluster("check")})
    expect_same("that the cache changes no byte", printed["warm cache"] == printed["render --cluster"], True)

    applied = objects(printed["flux build"])
    for item in applied:
        labels = item["metadata"].pop("labels")
        if rest := {key: value for key, value in labels.items() if key not in FLUX_LABELS}:
            item["metadata"]["labels"] = rest
    expect_same("the objects against Flux's", digest(printed["render --cluster"]), digest_of_objects(applied))


def kustomization(bench: Bench, count: int) -> None:
    """The kustomization names the function, which kustomize alone runs as an exec function."""
    folder = bench.folder / "kustomization"
    write(folder / "parents.yaml", parents(count))
    write(folder / "definition.yaml", definition("template"))
    config = (BENCH.parent / "fn-config/exec/expand.yaml").read_text()
    write(folder / "expand.yaml", config.replace("path: krm-expand", f"path: {json.dumps(str(bench.binary))}"))
    write(folder / "kustomization.yaml", "resources: [parents.yaml, definition.yaml]\ntransformers: [expand.yaml]\n")
    compare_with_kustomize(bench, folder, ["--enable-alpha-plugins", "--enable-exec"])


def no_parents(bench: Bench, count: int) -> None:
    """The kustomization holds ordinary objects, as many as the parents expand into, and names no function."""
    folder = bench.folder / "kustomization"
    write(folder / "objects.yaml", subprocess.check_output(bench.helm(count), text=True))
    write(folder / "kustomization.yaml", "resources: [objects.yaml]\n")
    compare_with_kustomize(bench, folder, [])


def compare_with_kustomize(bench: Bench, folder: Path, flags: list[str]) -> None:
    commands: Commands = {
        "kustomize build": ["kustomize", "build", *flags, folder],
        "render": [bench.binary, "render", folder],
    }
    printed = bench.compare(commands)
    expect_same("the objects against kustomize's", digest(printed["render"]), digest(printed["kustomize build"]))


CASES = {
    "hydrate": (hydrate, [500, 10_000]),
    "diff": (diff, [500]),
    "policy": (policy, [5000]),
    "render": (render, [500]),
    "small-builds": (small_builds, [80]),
    "kustomization": (kustomization, [100]),
    "no-parents": (no_parents, [100]),
}


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=BENCH.parent / "dist/krm-expand")
    cli.add_argument("--rounds", type=int, default=5, help="runs of each command, of which the fastest counts")
    cli.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    cli.add_argument(
        "--sizes", nargs="+", type=int, metavar="N", help="numbers of parents, in place of each case's own"
    )
    args = cli.parse_args()
    if args.rounds < 1 or min(args.sizes or [1]) < 1:
        cli.error("the rounds and the sizes must be at least 1")
    missing = [program for program in [*PROGRAMS, str(args.binary)] if not shutil.which(program)]
    if missing:
        sys.exit(f"cannot find {', '.join(missing)}")
    # The collector only slows the checks.
    gc.disable()
    # Neither Helm nor Flux is to reach the user's cluster.
    os.environ["KUBECONFIG"] = os.devnull

    print(f"{os.cpu_count()} cores, scratch files in {tempfile.gettempdir()}")
    for name in args.cases:
        run, sizes = CASES[name]
        for count in args.sizes or sizes:
            print(f"\n{name}, {count:,} parents (load {os.getloadavg()[0]:.1f})", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                run(Bench(Path(folder), args.binary.resolve(), args.rounds), count)


if __name__ == "__main__":
    main()
