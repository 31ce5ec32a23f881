#!/usr/bin/env python3
"""Print src/k8s/builtin.tsv, from the OpenAPI of the API server that kubectl points at."""

import json
import subprocess
from typing import Any

Schema = dict[str, Any]

KEPT_KEYWORDS = ("type", "required", "x-kubernetes-list-map-keys")
# A built-in kind gives two of these formats another meaning than a custom resource does.
FORMATS = {"int32": "strict-int32", "byte": "byte-or-empty", "date-time": "date-time"}
# Recursive, or of any shape.
FREE_FORM = ("JSONSchemaProps", "JSON", "RawExtension", "FieldsV1")
# Listed as required, though the API server fills them in or takes their zero value.
NOT_REQUIRED = {
    "apiextensions.v1.CustomResourceDefinitionVersion": ["served", "storage"],
    "apps.v1.ControllerRevision": ["revision"],
    "batch.v1.PodFailurePolicy": ["rules"],
    "batch.v1.PodFailurePolicyOnPodConditionsPattern": ["status"],
    "core.v1.Event": ["involvedObject"],
    "core.v1.HTTPHeader": ["value"],
    "core.v1.ISCSIPersistentVolumeSource": ["lun"],
    "core.v1.ISCSIVolumeSource": ["lun"],
    "core.v1.LimitRangeSpec": ["limits"],
    "core.v1.PreferredSchedulingTerm": ["preference"],
    "core.v1.SleepAction": ["seconds"],
    "core.v1.Sysctl": ["value"],
    "discovery.v1.EndpointSlice": ["endpoints"],
    "rbac.v1.RoleRef": ["apiGroup"],
    "scheduling.v1.PriorityClass": ["value"],
    "storage.v1.CSIDriver": ["spec"],
    "storage.v1.CSINode": ["spec"],
    "storage.v1.CSINodeSpec": ["drivers"],
    "storage.v1.TokenRequest": ["audience"],
}


def fetch(path: str) -> Schema:
    return json.loads(subprocess.run(["kubectl", "get", "--raw", path], check=True, capture_output=True).stdout)


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def compact(schema: Schema) -> Schema:
    """Keep only what validating, merging and defaulting need."""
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
    if schema.get("format") in FORMATS:
        kept["format"] = FORMATS[schema["format"]]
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
        # A default of {} says that Go has a struct there and no pointer, so the field is never absent.
        structs = [name for name, field in sorted(schema["properties"].items()) if field.get("default") == {}]
        if structs:
            kept["x-always-stored"] = structs
    return kept


def main() -> None:
    schemas: dict[str, Schema] = {}
    rows: dict[str, Schema] = {}
    for path, entry in fetch("/openapi/v3")["paths"].items():
        document = fetch(entry["serverRelativeURL"]) if path.startswith("api") else {}
        for name, schema in (document.get("components") or {}).get("schemas", {}).items():
            schemas[short(name)] = schema
            for field in NOT_REQUIRED.get(short(name), []):
                schema["required"].remove(field)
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
