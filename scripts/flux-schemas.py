#!/usr/bin/env python3
"""Print src/k8s/flux.tsv, from files of Flux's CRDs. Where two have one version of a kind, the later one counts.

    flux-schemas.py FILE...

Each controller has its CRDs in `config/crd/bases`, and `flux install --export` prints those of a whole release.
"""

import json
import sys
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]

# Flux Operator adds these to the kinds that an Alert or a Receiver may name.
OPERATOR_KINDS = ["FluxInstance", "ResourceSet", "ResourceSetInputProvider"]


def compact(schema: Schema) -> Schema:
    """Leave out the descriptions."""
    kept = {keyword: value for keyword, value in schema.items() if keyword != "description"}
    kept |= {
        key: compact(schema[key]) for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)
    }
    if {"ImagePolicy", "Kustomization"} <= set(schema.get("enum", [])):
        kept["enum"] = schema["enum"] + OPERATOR_KINDS
    if "properties" in schema:
        kept["properties"] = {name: compact(field) for name, field in schema["properties"].items()}
    return kept


def main() -> None:
    rows: dict[str, Schema] = {}
    for file in sys.argv[1:]:
        for crd in yaml.safe_load_all(Path(file).read_text()):
            if crd and crd["kind"] == "CustomResourceDefinition":
                spec = crd["spec"]
                for version in spec["versions"]:
                    schema = compact(version["schema"]["openAPIV3Schema"])
                    # An apply drops the status.
                    schema["properties"].pop("status", None)
                    rows[f"{spec['group']}/{version['name']} {spec['names']['kind']}"] = schema
    print("# From the CRDs of Flux. Copyright The Flux authors, Apache-2.0.")
    for name, schema in sorted(rows.items()):
        print(name, json.dumps(schema, separators=(",", ":")), sep="\t")


if __name__ == "__main__":
    main()
