#!/usr/bin/env python3
"""Print src/k8s/builtin.tsv, from the sources of some releases of Kubernetes, the newest first.

    builtin-schemas.py 1.36=FOLDER 1.35=FOLDER 1.34=FOLDER

`go mod download -json k8s.io/kubernetes@v1.36.8` gives such a folder.
"""

import json
import re
import sys
from pathlib import Path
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


def read_enums(source: Path) -> dict[tuple[str, str], list[str]]:
    """The OpenAPI files lack the enums that a server has. This returns them by type and field, from the Go code."""
    enums = {}
    type_name = field = ""
    for line in (source / "pkg/generated/openapi/zz_generated.openapi.go").read_text().splitlines():
        if found := re.match(r"func schema_\w*?([a-z]+)_(v\d[a-z0-9]*)_(\w+)\(", line):
            type_name = ".".join(found.groups())
        elif found := re.match(r'\t{5}"(.+)": \{$', line):
            field = found[1]
        elif found := re.match(r"\t+Enum: +\[\]interface\{\}\{(.*)\},$", line):
            enums[type_name, field] = json.loads(f"[{found[1]}]")
    return enums


def read_rows(source: Path) -> dict[str, Schema]:
    """Return the schema of each kind, and of each type that those refer to. Kinds behind a feature gate count too."""
    schemas: dict[str, Schema] = {}
    rows: dict[str, Schema] = {}
    for file in sorted((source / "api/openapi-spec/v3").glob("api*_openapi.json")):
        for name, schema in json.loads(file.read_text()).get("components", {}).get("schemas", {}).items():
            schemas[short(name)] = schema
            optional = NOT_REQUIRED.get(short(name), [])
            if optional and "required" in schema:
                schema["required"] = [field for field in schema["required"] if field not in optional]
            kinds = schema.get("x-kubernetes-group-version-kind", [])
            if name.startswith("io.k8s.") and len(kinds) == 1 and not kinds[0]["kind"].endswith("List"):
                api_version = "/".join(filter(None, [kinds[0]["group"], kinds[0]["version"]]))
                rows[f"{api_version} {kinds[0]['kind']}"] = {"ref": short(name)}
    for (type_name, field), values in read_enums(source).items():
        if type_name in schemas:
            schema = schemas[type_name]["properties"][field]
            schema.get("items", schema.get("additionalProperties", schema))["enum"] = values
    pending = list(rows.values())
    while pending:
        schema = pending.pop()
        if "ref" in schema and schema["ref"] not in rows:
            rows[schema["ref"]] = compact(schemas[schema["ref"]])
            pending.append(rows[schema["ref"]])
        pending += [schema[key] for key in ("items", "additionalProperties") if key in schema]
        pending += schema.get("properties", {}).values()
    return rows


def main() -> None:
    releases = {version: read_rows(Path(folder)) for version, folder in (word.split("=") for word in sys.argv[1:])}
    newest, *older = releases
    rows: dict[str, Schema | None] = dict(releases[newest])
    # An older release has a row of its own only where it differs. A null says that it lacks the kind or the type.
    for version in older:
        for name in releases[newest].keys() | releases[version].keys():
            if releases[version].get(name) != releases[newest].get(name):
                rows[f"{name}@{version}"] = releases[version].get(name)
    print(f"# From the OpenAPI of Kubernetes {', '.join(releases)}. Copyright The Kubernetes Authors, Apache-2.0.")
    for name, schema in sorted(rows.items()):
        print(name, json.dumps(schema, separators=(",", ":")), sep="\t")


if __name__ == "__main__":
    main()
