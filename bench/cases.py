"""The benchmark's cases. Each writes its inputs to a folder, and gives a command for each tool."""

import importlib.util
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

BENCH = Path(__file__).resolve().parent
ENGINES = {"krm-expand, template": "template", "krm-expand, Starlark": "starlark"}
FLOOR = "floor"
PYTHON = [sys.executable, f"{BENCH}/python/fn.py"]
PROGRAMS = {"Helm": "helm", "CUE": "cue", "Jsonnet": "jsonnet", "kustomize": "kustomize", "kpt": "kpt"}
MODULES = {"go-jsonnet": "_gojsonnet", "KCL": "kcl_lib"}
# These take minutes beyond the size given.
LARGEST = {"CUE": 1000, "Jsonnet": 1000}


@dataclass
class Job:
    command: list[str]
    stdin: Path = Path("/dev/null")


def absent() -> list[str]:
    programs = [name for name, program in PROGRAMS.items() if not shutil.which(program)]
    return programs + [name for name, module in MODULES.items() if not importlib.util.find_spec(module)]


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def parents(count: int, *flags: str) -> str:
    return subprocess.check_output([sys.executable, BENCH / "gen.py", str(count), *flags], text=True)


def definition(engine: str) -> str:
    return (BENCH / "krm-expand" / f"{engine}.yaml").read_text()


def functions(folder: Path, binary: str, resource_list: str) -> dict[str, Job]:
    """The KRM functions. krm-expand gets its definition as one more item."""
    jobs = {}
    for name, engine in ENGINES.items():
        item = "-" + textwrap.indent(definition(engine), "  ")[1:]
        jobs[name] = Job([binary], write(folder / f"{engine}.yaml", resource_list + item))
    source = write(folder / "in.yaml", resource_list)
    return jobs | {
        FLOOR: Job(["cat", str(source), str(output_of(folder, next(iter(ENGINES))))]),
        "Python": Job(PYTHON, source),
        "Python, JSON output": Job([*PYTHON, "--json"], source),
    }


def output_of(folder: Path, tool: str) -> Path:
    return folder / f"{tool}.out"


def expand(folder: Path, binary: str, count: int) -> dict[str, Job]:
    jobs = functions(folder, binary, parents(count, "--list"))
    if count > 10_000:
        return {name: jobs[name] for name in [*ENGINES, FLOOR]}
    as_yaml, as_json = folder / "in.yaml", write(folder / "in.json", parents(count, "--json"))
    jobs |= {
        "Helm": Job(["helm", "template", "ws", f"{BENCH}/helm", "-f", str(as_yaml)]),
        "go-jsonnet": Job([sys.executable, f"{BENCH}/jsonnet/run.py"], as_json),
        "KCL": Job([sys.executable, f"{BENCH}/kcl/run.py"], as_yaml),
        "CUE": Job(["cue", "export", f"{BENCH}/cue/webservice.cue", str(as_yaml), "-e", "output", "--out", "yaml"]),
        "Jsonnet": Job(["jsonnet", "-y", "--tla-code-file", f"input={as_json}", f"{BENCH}/jsonnet/main.jsonnet"]),
    }
    return {name: job for name, job in jobs.items() if count <= LARGEST.get(name, count)}


def pass_through(folder: Path, binary: str, count: int) -> dict[str, Job]:
    """The parents among the children of twenty times as many others."""
    others = subprocess.check_output(PYTHON, input=parents(20 * count, "--list").replace("svc-", "old-"), text=True)
    return functions(folder, binary, others + parents(count, "--list").partition("items:\n")[2])


def hosted(host: str, folder: Path, binary: str, count: int) -> dict[str, Job]:
    """Whole runs with an exec function. The floor's function only replays what krm-expand answered."""

    def package(name: str, function: str, engine: str | None) -> Job:
        root = folder / name
        script = write(root / "fn", f"#!/bin/sh\n{function}\n")
        script.chmod(0o755)
        files = {"parents.yaml": parents(count)} | ({"definition.yaml": definition(engine)} if engine else {})
        for file, text in files.items():
            write(root / file, text)
        if host == "kpt":
            metadata = {"name": "bench", "annotations": {"config.kubernetes.io/local-config": "true"}}
            kptfile = {"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": metadata}
            write(root / "Kptfile", yaml.dump(kptfile | {"pipeline": {"mutators": [{"exec": str(script)}]}}))
            return Job(["kpt", "fn", "render", "--allow-exec", "--output", "unwrap", str(root)])
        config = (BENCH.parent / "fn-config/exec/expand.yaml").read_text()
        write(root / "expand.yaml", config.replace("path: krm-expand", "path: ./fn"))
        write(root / "kustomization.yaml", yaml.dump({"resources": list(files), "transformers": ["expand.yaml"]}))
        return Job(["kustomize", "build", "--enable-alpha-plugins", "--enable-exec", str(root)])

    # kpt's answer names the package's folder, so the floor shares a package with the run that it replays.
    ours, answer = shlex.quote(binary), shlex.quote(str(folder / "answer"))
    function = f"""case $BENCH_MODE in
        record) {ours} | tee {answer} ;;
        replay) cat >/dev/null; exec cat {answer} ;;
        *) exec {ours} ;;
    esac"""
    template = package("template", function, "template")
    subprocess.run(["env", "BENCH_MODE=record", *template.command], check=True, capture_output=True)
    return {
        "krm-expand, template": template,
        FLOOR: Job(["env", "BENCH_MODE=replay", *template.command]),
        "Python": package("python", f"exec {shlex.join(PYTHON)}", None),
    }
