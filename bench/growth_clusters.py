"""The shapes of the growth benchmark that are Flux repositories."""

from collections.abc import Callable, Iterable

from growth_shapes import PARENT_NAME, Case, Object, child, config, definition, parent, stream

GIT_SOURCE = {"kind": "GitRepository", "name": "flux-system"}


def flux_object(group: str, kind: str, name: str, spec: Object) -> Object:
    metadata = {"name": name, "namespace": "flux-system"}
    return {"apiVersion": f"{group}.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def kustomization(name: str, path: str, source: Object = GIT_SOURCE) -> Object:
    return flux_object("kustomize.toolkit", "Kustomization", name, {"path": path, "sourceRef": source})


def cluster(kind: Object, objects: Iterable[Object], files: dict[str, str], parents: int) -> Case:
    """Each run writes the same tree, of which all but the first have to write nothing."""
    own = config(paths=["../kinds"])
    own["metadata"]["annotations"] = {"config.kubernetes.io/local-config": "true"}
    files = {"kinds/app.yaml": stream([kind]), "cluster/all.yaml": stream([own, *objects]), **files}
    files = {f"repository/{name}": text for name, text in files.items()}
    return Case(
        files, f": {parents} parent", 1, ["hydrate", "--root", "repository", "--cluster", "cluster", "-o", "out"]
    )


def cluster_sources(size: int) -> Case:
    """Each app has a Kustomization, and the source of a chart."""
    files = {}
    for number in range(size):
        chart = flux_object("source.toolkit", "OCIRepository", f"app{number}", {"url": f"oci://example.com/{number}"})
        files[f"apps/{number}/app.yaml"] = stream([chart, parent(f"app{number}")])
    syncs = (kustomization(f"app{number}", f"apps/{number}") for number in range(size))
    return cluster(definition([child()]), syncs, files, size)


def cluster_patched(size: int) -> Case:
    """One patch reaches all the parents of one file."""
    patch = {"target": {"kind": "App"}, "patch": '[{"op": "add", "path": "/spec/size", "value": 2}]'}
    files = {
        "apps/kustomization.yaml": stream([{"resources": ["apps.yaml"], "patches": [patch]}]),
        "apps/apps.yaml": stream(parent(f"app{number}") for number in range(size)),
    }
    return cluster(definition([child()], {"size": "integer"}), [kustomization("apps", "apps")], files, size)


def cluster_nested(size: int) -> Case:
    """One parent has many children that are parents too."""
    template = parent("${'app' + string(number)}", {"count": 0})
    nested = {"id": "nested", "forEach": [{"number": "${lists.range(schema.spec.count)}"}], "template": template}
    case = cluster(definition([nested, child()], {"count": "integer"}), [parent("top", {"count": size})], {}, 1)
    limits = '"limits": {"children": 1000000}, "paths"'
    case.files["repository/cluster/all.yaml"] = case.files["repository/cluster/all.yaml"].replace('"paths"', limits)
    return case


def cluster_chain(size: int) -> Case:
    """Each parent makes the Kustomization of the folder that has the next."""
    kind = definition([{"id": "next", "template": kustomization(PARENT_NAME, f"chain/{PARENT_NAME}")}])
    files = {f"chain/app{number}/next.yaml": stream([parent(f"app{number + 1}")]) for number in range(size - 1)}
    files[f"chain/app{size - 1}/next.yaml"] = ""
    return cluster(kind, [parent("app0")], files, size)


def cluster_artifacts(size: int) -> Case:
    """One ArtifactGenerator makes an artifact of each app's folder."""
    names = [f"app{number}" for number in range(size)]
    artifacts = [{"name": name, "copy": [{"from": f"@repo/apps/{name}/**", "to": "@artifact/"}]} for name in names]
    spec = {"sources": [{"alias": "repo", **GIT_SOURCE}], "artifacts": artifacts}
    objects = [flux_object("source.extensions", "ArtifactGenerator", "apps", spec)]
    objects += [kustomization(name, "./", {"kind": "ExternalArtifact", "name": name}) for name in names]
    files = {f"apps/{name}/app.yaml": stream([parent(name)]) for name in names}
    return cluster(definition([child()]), objects, files, size)


# Each shape has the smaller of its two sizes.
CLUSTER_SHAPES: dict[str, tuple[Callable[[int], Case], int]] = {
    "cluster-sources": (cluster_sources, 500),
    "cluster-patched": (cluster_patched, 256),
    "cluster-nested": (cluster_nested, 2000),
    "cluster-chain": (cluster_chain, 500),
    "cluster-artifacts": (cluster_artifacts, 500),
}
