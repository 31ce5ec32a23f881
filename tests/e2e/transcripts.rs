//! The transcripts that run real kustomize, kpt or Flux.

crate::support::transcript::transcripts! {
    "tests/cases/hosts":
    cluster_builds,
    cluster_function,
    cluster_lookups,
    cluster_patches,
    cluster_routes,
    error_lines,
    kpt_ownership,
    kpt_package,
    kpt_selectors,
    kpt_subpackages,
    kustomize_accounting,
    kustomize_configs,
    migrate_patched,
    overlays,
    renamed_action,
    stale_namespace,
}
