//! Rules for the source tree that the compiler does not keep.

mod layers;
mod manual;
mod source;

#[test]
fn imports_go_down_the_layers_and_folders_form_no_circle() {
    let violations = layers::violations(&source::read_crate());
    assert!(violations.is_empty(), "see the layers in docs/architecture.md:\n{}", violations.join("\n"));
}

#[test]
fn unsafe_code_is_allowed_in_only_a_few_files() {
    let found = crate::support::Sandbox::new().ok("cd $REPO/src && grep -rl unsafe_code * | sort");
    let allowed = [
        "app/allocator.rs",
        "app/watchdog.rs",
        "data/yaml/events.rs",
        "engine/starlark/context.rs",
        "engine/starlark/outside.rs",
        // This file denies it for all the others.
        "lib.rs",
    ];
    assert_eq!(found.lines().collect::<Vec<_>>(), allowed);
}

#[test]
fn every_image_tag_and_release_download_has_the_version_of_the_crate() {
    let pattern =
        r"(/krm-expand(-flux)?:|krm-expand/actions/setup@v|KRM_EXPAND_VERSION(: |:-|=)|rev: v)[0-9][0-9.]*[0-9]";
    let places = "Dockerfile README.md actions docs fn-config kustomization-examples scripts src";
    let found = crate::support::Sandbox::new().ok(&format!("cd $REPO && grep -rE '{pattern}' {places}"));
    let version = env!("CARGO_PKG_VERSION");
    let pattern = regex::Regex::new(pattern).unwrap();
    assert!(found.lines().count() > 10, "{found}");
    // The salt only looks like a tag, and must never change.
    for line in found.lines().filter(|line| !line.contains("SALT_WITH_PINNED_IMAGE")) {
        assert!(pattern.find_iter(line).all(|tag| tag.as_str().ends_with(version)), "not {version}: {line}");
    }
}

#[test]
fn every_action_of_another_project_is_pinned_by_commit() {
    let places = ".github actions kustomization-examples";
    let found = crate::support::Sandbox::new().ok(&format!("cd $REPO && grep -rhoE ' uses: .*' {places}"));
    let pinned = regex::Regex::new(r"@[0-9a-f]{40} # v[0-9.]+$").unwrap();
    assert!(found.lines().count() > 10, "{found}");
    for line in found.lines().filter(|line| !line.contains("/krm-expand/actions/")) {
        assert!(pinned.is_match(line), "{line}");
    }
}

#[test]
fn only_masked_text_goes_to_stderr() {
    let writers = crate::support::Sandbox::new()
        .ok("cd $REPO/src && grep -rlE 'eprint(ln)?!\\(|stderr\\(\\)(\\.write|,|\\.lock)' .");
    assert_eq!(writers, "./app/io/stderr.rs\n");
}
