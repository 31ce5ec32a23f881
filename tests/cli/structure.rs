//! Rules for the source tree.

use crate::support::Sandbox;

fn read(path: &str) -> String {
    Sandbox::new().ok(&format!("cat $REPO/{path}"))
}

/// The source under `paths`, without its tests.
fn source(paths: &str) -> String {
    let files = format!("find {paths} -name '*.rs' -not -name tests.rs -not -name simulation.rs");
    Sandbox::new().ok(&format!("cd $REPO/src; shopt -s nullglob; {files} | xargs sed -s '/^mod tests {{/,$d'"))
}

#[test]
fn the_core_names_nothing_of_the_app() {
    assert!(read("src/lib.rs").contains("mod app;"));
    assert!(!source("data k8s diagnostic lang api engine expand host report").contains("crate::app"));
}
