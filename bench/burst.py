#!/usr/bin/env python3
"""Create many BatchJobs at once under a real Metacontroller, and count how often each one runs.

Each Workflow is marked as finished as soon as it is released, and is deleted later, as a TTL would do. It needs a throwaway
API server in $KUBECONFIG that has Metacontroller's CRDs.
"""

import argparse
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

import yaml
from api_server import Api, Object, connect, kubectl, running
from cases import BENCH
from digest import objects

PACKAGE = BENCH.parent / "kustomization-examples/platform/package"
DEFINITIONS = [str(PACKAGE), "--config", str(PACKAGE / "tests/values.yaml")]
WORKFLOW_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workflows.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Workflow, plural: workflows}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


class Workflows:
    """Plays Argo, and records when each Workflow was released."""

    def __init__(self, api: Api, namespace: str, ttl: float) -> None:
        self.api = api
        self.path = f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/workflows"
        self.ttl = ttl
        self.starts: dict[str, list[float]] = {}

    def run(self, seconds: int) -> None:
        started: set[str] = set()
        for event in self.api.watch(self.path, seconds):
            workflow = event["object"]
            name, uid = workflow["metadata"]["name"], workflow["metadata"]["uid"]
            if not workflow["spec"].get("suspend") and uid not in started:
                started.add(uid)
                self.starts.setdefault(name, []).append(time.monotonic())
                self.api.call("PATCH", f"{self.path}/{name}", {"status": {"phase": "Succeeded"}})
                deletion = threading.Timer(self.ttl, self.api.call, ["DELETE", f"{self.path}/{name}"])
                deletion.daemon = True
                deletion.start()


def install(binary: str, name: str, hook_address: str) -> None:
    """Installs a controller that serves only the parents with the label `burst=NAME`."""
    manifests = subprocess.check_output([binary, "install", *DEFINITIONS], text=True)
    manifests = manifests.replace("krm-expand.krm-expand.svc:8080", hook_address)
    crd, controller = [
        item for item in objects(manifests.encode()) if item["metadata"]["name"].startswith("batchjobs.")
    ]
    controller["metadata"] = {"name": name, "labels": {"burst": name}}
    controller["spec"]["parentResource"]["labelSelector"] = {"matchLabels": {"burst": name}}
    kubectl("apply", "--server-side", "-f", "-", stdin=f"{WORKFLOW_CRD}---\n{yaml.safe_dump_all([crd, controller])}")
    kubectl("wait", "--for=condition=Established", "crd", "--all")
    kubectl("create", "namespace", name)


def reason_of(parent: Object) -> str:
    conditions = parent.get("status", {}).get("conditions", [])
    return str(conditions[0]["reason"]) if conditions else "no status"


def burst(api: Api, name: str, count: int, ttl: float, seconds: int) -> None:
    workflows = Workflows(api, name, ttl)
    watcher = threading.Thread(target=workflows.run, args=[seconds + 60], daemon=True)
    watcher.start()
    parents = f"/apis/platform.example.com/v1/namespaces/{name}/batchjobs"
    parent = yaml.safe_load((PACKAGE / "tests/batch-job/input.yaml").read_text())
    start = time.monotonic()
    for number in range(count):
        api.call("POST", parents, parent | {"metadata": {"name": f"job-{number}", "labels": {"burst": name}}})
    time.sleep(seconds)
    if not watcher.is_alive():
        sys.exit("the watch on Workflows has failed")

    runs = Counter(len(workflows.starts.get(f"job-{number}", [])) for number in range(count))
    print(f"Jobs by their number of runs: {dict(runs)}")
    print(f"Parents by reason: {dict(Counter(reason_of(item) for item in api.call('GET', parents)['items']))}")
    print(f"The last first run came after {max(times[0] for times in workflows.starts.values()) - start:.0f} s")


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=BENCH.parent / "dist/krm-expand")
    cli.add_argument("--port", type=int, default=18080, help="for the hook; Metacontroller gets the next one")
    cli.add_argument("--jobs", type=int, default=200)
    cli.add_argument("--ttl", type=float, default=60, help="seconds until a finished Workflow is deleted")
    cli.add_argument("--seconds", type=int, default=780, help="how long to watch")
    cli.add_argument("metacontroller", nargs=argparse.REMAINDER, help="its program and any flags")
    args = cli.parse_args()
    if not args.metacontroller:
        cli.error("name Metacontroller's program")

    name = f"burst-{uuid.uuid4().hex[:8]}"
    hook_address = f"127.0.0.1:{args.port}"
    install(str(args.binary), name, hook_address)
    hook = [str(args.binary), "serve", "--listen", hook_address, *DEFINITIONS]
    metacontroller = [*args.metacontroller, "--metrics-address=0", f"--target-label-selector=burst={name}"]
    metacontroller.append(f"--health-probe-bind-address=127.0.0.1:{args.port + 1}")
    with running(hook, stderr=subprocess.DEVNULL), running(metacontroller, stderr=subprocess.DEVNULL), connect() as api:
        # Metacontroller needs this long to start, and it is not to be counted.
        time.sleep(15)
        burst(api, name, args.jobs, args.ttl, args.seconds)


if __name__ == "__main__":
    main()
