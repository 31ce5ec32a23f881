#!/usr/bin/env python3
"""Evaluate main.jsonnet with go-jsonnet on the JSON ResourceList read from stdin (needs gojsonnet)."""

import sys
from pathlib import Path

import _gojsonnet

main = str(Path(__file__).with_name("main.jsonnet"))
items = _gojsonnet.evaluate_file(main, tla_codes={"input": sys.stdin.read()})
print('{"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items":', items, "}")
