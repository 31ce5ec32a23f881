#!/usr/bin/env python3
"""Evaluate main.k on the ResourceList read from stdin (needs kcl-lib)."""

import json
import sys
from pathlib import Path

from kcl_lib import api

result = api.API().exec_program(
    api.ExecProgramArgs(
        k_filename_list=[str(Path(__file__).with_name("main.k"))],
        args=[api.Argument(name="input", value=json.dumps(sys.stdin.read()))],
        format="yaml",
    )
)
if result.err_message:
    sys.exit(result.err_message)
print(result.yaml_result)
