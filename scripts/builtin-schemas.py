#!/usr/bin/env python3
"""Print src/k8s/builtin.tsv, from the OpenAPI of the API server that kubectl points at."""

import json
import subprocess
from typing import Any

Schema = dict[str, Any]

KEPT_KEYWORDS = ("type", "required", "x-kubernetes-list-map-keys")
# Recursive, or of any shape.
FREE_FORM = ("JSONSchemaProps", "JSON", "RawExtension", "FieldsV1")
# Listed as required, though the API server fills them in.
DEFAULTED = {"rbac.v1.RoleRef": "apiGroup", "scheduling.v1.PriorityClass": "value"}


def fetch(path: str) -> Schema:
    return json.loads(subprocess.run(["kubectl", "get", "--raw", path], check=True, capture_output=True).stdout)


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def compact(schema: Schema) -> Schema:
    """Keep only what validating and merging need."""
    reference = schema.get("allOf", [schema])[0].get("$ref")
    if reference:
        name = reference.rsplit(".", 1)[1]
        if name in FREE_FORM:
            return {}
        special: dict[str, Schema] = {
            "Quantity": {"format": "quantity"},
            "IntOrString": {"x-kubernetes-int-or-string": True},
        }
        return special.get(name, {"ref": short(reference)})
    kept: Schema = {key: schema[key] for key in KEPT_KEYWORDS if key in schema}
    if schema.get("format") in ("int32", "date-time"):
        kept["format"] = schema["format"]
    if schema.get("format") == "byte":
        kept["format"] = "byte-or-empty"
    # A default of "" or 0 only says that Go has no pointer there.
    if schema.get("default"):
        kept["default"] = schema["default"]
    if schema.get("x-kubernetes-list-type") in ("map", "set"):
        kept["x-kubernetes-list-type"] = schema["x-kubernetes-list-type"]
    if "merge" in schema.get("x-kubernetes-patch-strategy", ""):
        kept["x-kubernetes-patch-merge-key"] = schema.get("x-kubernetes-patch-merge-key", "")
    if "enum" in schema:
        kept["enum"] = schema["enum"]
    kept |= {key: compact(schema[key]) for key in ("items", "additionalProperties") if key in schema}
    if "properties" in schema:
        kept["properties"] = {name: compact(field) for name, field in sorted(schema["properties"].items())}
    return kept


def main() -> None:
    schemas: dict[str, Schema] = {}
    rows: dict[str, Schema] = {}
    for path, entry in fetch("/openapi/v3")["paths"].items():
        document = fetch(entry["serverRelativeURL"]) if path.startswith("api") else {}
        for name, schema in (document.get("components") or {}).get("schemas", {}).items():
            schemas[short(name)] = schema
            if short(name) in DEFAULTED:
                schema["required"].remove(DEFAULTED[short(name)])
            kinds = schema.get("x-kubernetes-group-version-kind", [])
            if name.startswith("io.k8s.") and len(kinds) == 1 and not kinds[0]["kind"].endswith("List"):
                api_version = "/".join(filter(None, [kinds[0]["group"], kinds[0]["version"]]))
                rows[f"{api_version} {kinds[0]['kind']}"] = {"ref": short(name)}
    pending = list(rows.values())
    while pending:
        schema = pending.pop()
        if "ref" in schema and schema["ref"] not in rows:
            rows[schema["ref"]] = compact(schemas[schema["ref"]])
            pending.append(rows[schema["ref"]])
        pending += [schema[key] for key in ("items", "additionalProperties") if key in schema]
        pending += schema.get("properties", {}).values()
    version = fetch("/version")
    print(
        f"# From the OpenAPI of Kubernetes {version['major']}.{version['minor']}. Copyright The Kubernetes Authors, Apache-2.0."
    )
    for name, schema in sorted(rows.items()):
        print(name, json.dumps(schema, separators=(",", ":")), sep="\t")


if __name__ == "__main__":
    main()
