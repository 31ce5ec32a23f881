"""The inputs of the growth benchmark. Each function takes a size and returns the case of that size."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]
OWN_API = "krm-expand.dev/v1alpha1"
PARENT_NAME = "${schema.metadata.name}"
REPOSITORY = "remote.git"


@dataclass
class Case:
    files: dict[str, str]
    # A run counts only if it prints `marker` exactly `count` times, on stdout and stderr together.
    marker: str
    count: int
    arguments: list[str] = field(default_factory=lambda: ["render", "in"])
    exit_code: int = 0
    # If this is set, REPOSITORY is created and the command runs once before it is measured.
    is_published: bool = False


def stream(objects: Iterable[Object]) -> str:
    return "".join(f"---\n{json.dumps(item)}\n" for item in objects)


def config_map(name: str, data: object, **metadata: object) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data}


def parent(name: str, spec: Object | None = None, **metadata: object) -> Object:
    return {"apiVersion": "example.com/v1", "kind": "App", "metadata": {"name": name, **metadata}, "spec": spec or {}}


def definition(resources: list[Object], fields: Object | None = None) -> Object:
    schema = {"group": "example.com", "apiVersion": "v1", "kind": "App", "spec": fields or {}}
    spec = {"schema": schema, "resources": resources}
    return {"apiVersion": OWN_API, "kind": "Expander", "metadata": {"name": "app"}, "spec": spec}


def config(**spec: object) -> Object:
    return {"apiVersion": OWN_API, "kind": "ExpandConfig", "metadata": {"name": "expand"}, "spec": spec}


def child(data: object = None) -> Object:
    """A resource that makes one ConfigMap, named after the parent."""
    return {"id": "made", "template": config_map(PARENT_NAME, data or {"made": "here"})}


def reference(metadata: Object) -> Object:
    return {"id": "found", "externalRef": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}}


def project(definition: Object, objects: Iterable[Object]) -> dict[str, str]:
    return {"in/definition.yaml": stream([definition]), "in/objects.yaml": stream(objects)}


def paths_parents(size: int) -> Case:
    """The config's `paths` names the folder that holds the parents."""
    files = project(definition([child()]), (parent(f"app{number}") for number in range(size)))
    files["in/config.yaml"] = stream([config(paths=["."])])
    return Case(files, "made: here", size)


def selector(size: int) -> Case:
    """Each parent selects one of many objects by its label."""
    found = reference({"selector": {"matchLabels": {"app": PARENT_NAME}}})
    objects = []
    for number in range(size):
        objects.append(parent(f"app{number}"))
        objects.append(config_map(f"settings{number}", {}, labels={"app": f"app{number}"}))
    return Case(project(definition([found, child({"made": "from${size(found)}"})]), objects), "made: from1\n", size)


def lookup_namesakes(size: int) -> Case:
    """Each parent reads an object whose name is used in every namespace."""
    resources = [reference({"name": "settings"}), child({"made": "${found.data.word}"})]
    objects = []
    for number in range(size):
        objects.append(parent("app", namespace=f"team{number}"))
        objects.append(config_map("settings", {"word": "here"}, namespace=f"team{number}"))
    return Case(project(definition(resources), objects), "made: here", size)


def kpt_namesakes(size: int) -> Case:
    """Parents of one name, each in its own namespace, come with the children of an earlier kpt render."""
    local = {"config.kubernetes.io/local-config": "true"}
    owned = {"krm-expand.dev/parent": "App.example.com/app"}
    namespaces = [f"team{number}" for number in range(size)]
    files = project(definition([child()]), (parent("app", namespace=name, annotations=local) for name in namespaces))
    earlier = (config_map("app", {"made": "earlier"}, namespace=name, annotations=owned) for name in namespaces)
    files["in/objects.expanded.yaml"] = stream(earlier)
    return Case(files, "made: here", size)


def resources(size: int) -> Case:
    """One definition has a chain of resources, each of which reads the next."""
    chain = []
    for number in range(size):
        word = f"${{link{number + 1}.data.made}}" if number + 1 < size else "here"
        chain.append({"id": f"link{number}", "template": config_map(f"link{number}", {"made": word})})
    return Case(project(definition(chain), [parent("app"), config(limits={"children": size})]), "made: here", size)


def children_omit(size: int) -> Case:
    """Every child of one collection leaves list items out with `omit()`."""
    template = {
        "apiVersion": "example.org/v1",
        "kind": "Part",
        "metadata": {"name": "part${number}"},
        "spec": ["${omit()}", "${omit()}", "${omit()}", "kept"],
    }
    parts = {"id": "parts", "forEach": [{"number": f"${{lists.range({size})}}"}], "template": template}
    limits = {"children": size, "outputMib": 1024}
    return Case(project(definition([parts]), [parent("app"), config(limits=limits)]), "spec:\n- kept\n", size)


def substitute(size: int) -> Case:
    """Every value of a parent's wide map has a variable."""
    app = definition([child("${schema.spec.data}")], {"data": "map[string]string"})
    data = {f"key{number}": "${WORD}" for number in range(size)}
    return Case(project(app, [parent("app", {"data": data}), config(substitute={"WORD": "here"})]), ": here", size)


def comparison(make: Callable[[str], Object], marker: str, count: int) -> Case:
    files = {f"{side}/object.yaml": stream([make(side)]) for side in ["old", "new"]}
    return Case(files, marker, count, ["diff", "old", "new"])


def lines_diff(size: int) -> Case:
    """Every line of a file in a ConfigMap changes."""

    def version(side: str) -> Object:
        return config_map("file", {"text": "".join(f"{side} {number}\n" for number in range(size))})

    return comparison(version, 'lines ["new 0","new 1"', 1)


def list_diff(size: int) -> Case:
    """Every item of a list of named items changes."""

    def version(side: str) -> Object:
        items = [{"name": f"item{number}", "value": side} for number in range(size)]
        return {"apiVersion": "example.org/v1", "kind": "Part", "metadata": {"name": "part"}, "spec": items}

    return comparison(version, "old -> new", size)


def secret_diff(size: int) -> Case:
    """Every key of a Secret changes."""

    def version(side: str) -> Object:
        data = {f"key{number}": f"{side}-{number}" for number in range(size)}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": data}

    return comparison(version, "(secret) -> (secret)", size)


def publish_unchanged(size: int) -> Case:
    """The objects of one folder are published to a Git branch that has them already."""
    files = project(definition([child()]), (parent(f"app{number}") for number in range(size)))
    arguments = ["publish", "git", "--repo", REPOSITORY, "--branch", "rendered", "in"]
    return Case(files, f"No changes in {size} objects", 1, arguments, is_published=True)


def nested_brackets(size: int) -> Case:
    """A field nests far deeper than the limit, and is refused."""
    text = f"apiVersion: v1\nkind: ConfigMap\ndata: {'[' * size}{']' * size}\n"
    return Case({"in/object.yaml": text}, "deeper than the limit", 1, exit_code=1)


# Each shape has the smaller of its two sizes.
SHAPES: dict[str, tuple[Callable[[int], Case], int]] = {
    "paths-parents": (paths_parents, 5000),
    "selector": (selector, 4000),
    "lookup-namesakes": (lookup_namesakes, 4000),
    "kpt-namesakes": (kpt_namesakes, 4000),
    "resources": (resources, 2000),
    "children-omit": (children_omit, 10_000),
    "substitute": (substitute, 20_000),
    "lines-diff": (lines_diff, 100_000),
    "list-diff": (list_diff, 10_000),
    "secret-diff": (secret_diff, 2000),
    "publish-unchanged": (publish_unchanged, 4000),
    "nested-brackets": (nested_brackets, 100_000),
}
