#!/usr/bin/env python3
"""Print median CPU seconds (user+sys), peak RSS and the output digest for each peer.

Usage: bench.py [PEER ...]. Needs GNU time and timeout. SIZES overrides the list of N.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CAP = 60  # wall-clock seconds per run
PEERS = {
    "python": "python3 python/fn.py < {yaml}",
    "py-json": "python3 python/fn.py --json < {yaml}",
    "helm": "helm template ws helm -f {yaml}",
    "jsonnet": "jsonnet -y --tla-code-file input={json} jsonnet/main.jsonnet",
    "go-jsonnet": "python3 jsonnet/run.py < {json}",
    "cue": "cue export cue/webservice.cue {yaml} -e output --out yaml",
    "kcl": "python3 kcl/run.py < {yaml}",
}


def sh(command):
    return subprocess.run(
        command, check=False, shell=True, cwd=Path(__file__).parent, text=True, stdout=subprocess.PIPE
    )


with tempfile.TemporaryDirectory() as tmp:
    for n in map(int, os.environ.get("SIZES", "1 100 1000 10000").split()):
        sh(f"python3 gen.py {n} --list > {tmp}/in.yaml; python3 gen.py {n} --json > {tmp}/in.json")
        for peer in sys.argv[1:] or PEERS:
            command = PEERS[peer].format(yaml=f"{tmp}/in.yaml", json=f"{tmp}/in.json")
            cpu: list[float] = []
            rss: list[float] = []
            status = 0
            while status == 0 and len(cpu) < 5 and sum(cpu) < 8:
                timed = f"/usr/bin/time -q -o {tmp}/time -f '%U %S %M' timeout {CAP} {command}"
                status = sh(f"{timed} > {tmp}/out").returncode
                user, system, kib = map(float, Path(tmp, "time").read_text().split())
                cpu.append(user + system)
                rss.append(kib / 1024)
            outcome = f"exit {status}" if status else sh(f"python3 digest.py < {tmp}/out").stdout.strip()
            print(
                f"{peer:10} N={n:<5} {statistics.median(cpu):6.2f} s {statistics.median(rss):5.0f} MiB"
                f"  runs={len(cpu)}  {outcome}",
                flush=True,
            )
