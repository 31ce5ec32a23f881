//! Rules for the source tree.

use crate::support::Sandbox;

const CORE: &str = "// The core";
const EDGES: &str = "// The edges";

fn modules(part: &str) -> Vec<&str> {
    part.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect()
}

fn read(path: &str) -> String {
    Sandbox::new().ok(&format!("cat $REPO/{path}"))
}

/// The source under `paths`, without its tests.
fn source(paths: &str) -> String {
    let files = format!("find {paths} -name '*.rs' -not -name tests.rs -not -name simulation.rs");
    Sandbox::new().ok(&format!("cd $REPO/src; shopt -s nullglob; {files} | xargs sed -s '/^mod tests {{/,$d'"))
}

#[test]
fn the_core_uses_no_edge_and_nothing_of_the_machine() {
    let lib = read("src/lib.rs");
    let (core, edges) = lib.split_once(CORE).unwrap().1.split_once(EDGES).unwrap();
    assert!(modules(core).len() > 10 && modules(edges).len() > 10);
    let of_the_machine = [
        "std::fs",
        "std::env",
        "std::process",
        "Instant",
        "SystemTime",
        "::now()",
        "TcpStream",
        "async ",
        "println!",
        ".exists()",
        ".is_file()",
        ".is_dir()",
        ".canonicalize(",
    ];
    let of_edges =
        modules(edges).into_iter().flat_map(|edge| ["::", ";", " "].map(|end| format!("crate::{edge}{end}")));
    let forbidden: Vec<String> = of_edges.chain(of_the_machine.map(str::to_owned)).collect();
    for module in modules(core) {
        let text = source(&format!("{module}.r[s] {module}*/"));
        assert!(!text.is_empty());
        assert_eq!(forbidden.iter().find(|word| text.contains(*word)), None, "in {module}");
    }
}

#[test]
fn every_dependency_is_used() {
    let (manifest, text) = (read("Cargo.toml"), source("."));
    let listed = manifest.split_once("\n[dependencies]\n").unwrap().1.split_once("\n[").unwrap().0;
    for (name, _) in listed.lines().filter_map(|line| line.split_once(" = ")) {
        let name = name.replace("md-5", "md5").replace('-', "_");
        assert!(text.contains(&format!("{name}::")) || text.contains(&format!("use {name} ")), "{name}");
    }
}

#[test]
fn the_public_api_is_main() {
    assert_eq!(
        read("src/lib.rs").lines().filter(|line| line.starts_with("pub ")).collect::<Vec<_>>(),
        ["pub use cli::main;"]
    );
}
