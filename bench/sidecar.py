#!/usr/bin/env python3
"""Time the sidecar from a new source revision to a new artifact, and read its memory when idle.

It needs Linux, the Flux CLI for its CRDs, and a throwaway API server in $KUBECONFIG, as `scripts/e2e.sh start` gives.
"""

import argparse
import hashlib
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path

import yaml
from api_server import Api, Object, connect, kubectl, running
from cases import BENCH
from digest import objects
from genrepo import write_repository

SOURCE_API = "source.toolkit.fluxcd.io/v1"


def install_crds() -> None:
    manifests = subprocess.check_output(["flux", "install", "--export", "--components", "source-controller"])
    crds = [item for item in objects(manifests) if item["kind"] == "CustomResourceDefinition"]
    kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=yaml.safe_dump_all(crds))
    kubectl("wait", "--for=condition=Established", "crd", "--all")


def create_objects(api: Api, namespace: str) -> str:
    """Returns the path that the namespace's sources are under."""
    kubectl("create", "namespace", namespace)
    base = f"/apis/{SOURCE_API}/namespaces/{namespace}"
    source: Object = {"apiVersion": SOURCE_API, "kind": "GitRepository", "metadata": {"name": "flux-system"}}
    api.call("POST", f"{base}/gitrepositories", source | {"spec": {"interval": "1m", "url": "https://example.com/r"}})
    metadata = {"name": "expanded", "annotations": {"krm-expand.dev/cluster": "clusters/prod"}}
    spec = {"sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    artifact = {"apiVersion": SOURCE_API, "kind": "ExternalArtifact", "metadata": metadata, "spec": spec}
    api.call("POST", f"{base}/externalartifacts", artifact)
    return base


def seconds_to_hydrate(api: Api, base: str, archive: Path, url: str) -> float:
    """Announces an archive as source-controller would, and waits until the ExternalArtifact has it."""
    digest = "sha256:" + hashlib.sha256(archive.read_bytes()).hexdigest()
    offered = {"url": url, "path": "a", "revision": digest, "digest": digest, "lastUpdateTime": "2026-01-01T00:00:00Z"}
    start = time.perf_counter()
    api.call("PATCH", f"{base}/gitrepositories/flux-system/status", {"status": {"artifact": offered}})
    for event in api.watch(f"{base}/externalartifacts", 60):
        artifact = event["object"].get("status", {}).get("artifact", {})
        if artifact.get("revision", "").startswith(digest):
            elapsed = time.perf_counter() - start
            with urllib.request.urlopen(artifact["url"], timeout=60) as response:
                if "sha256:" + hashlib.sha256(response.read()).hexdigest() != artifact["digest"]:
                    sys.exit("the artifact does not have its digest")
            return elapsed
    sys.exit("the sidecar made no artifact")


def resident_mib(process_id: int) -> float:
    lines = Path(f"/proc/{process_id}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=BENCH.parent / "dist/krm-expand")
    cli.add_argument("--parents", type=int, default=500)
    cli.add_argument("--revisions", type=int, default=20)
    args = cli.parse_args()

    install_crds()
    namespace = f"bench-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as scratch, connect() as api:
        folder = Path(scratch)
        write_repository(folder / "repository", args.parents)
        base = create_objects(api, namespace)
        serve_files = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "-d", scratch, "0"]
        sidecar = [str(args.binary), "sidecar", "--listen", "127.0.0.1:0", "--watch-namespace", namespace]
        with (
            running(serve_files, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as file_server,
            running([*sidecar, "--storage", str(folder / "storage")], stderr=subprocess.DEVNULL) as process,
        ):
            assert file_server.stdout is not None
            url = f"http://127.0.0.1:{file_server.stdout.readline().split()[5]}/source.tar.gz"
            edited = folder / "repository/projects/p0000/project-resources/svc-0.yaml"
            original = edited.read_text()
            times = []
            for revision in range(args.revisions):
                edited.write_text(original.replace(":1.0.0", f":1.0.{revision}"))
                subprocess.run(["tar", "-C", "repository", "-czf", "source.tar.gz", "."], cwd=folder, check=True)
                times.append(seconds_to_hydrate(api, base, folder / "source.tar.gz", url))
            time.sleep(2)
            idle = resident_mib(process.pid)

    print(f"{args.parents:,} parents, {args.revisions} revisions")
    print(f"From revision to artifact: median {statistics.median(times):.2f} s, most {max(times):.2f} s")
    print(f"Idle afterwards: {idle:.1f} MiB")


if __name__ == "__main__":
    main()
