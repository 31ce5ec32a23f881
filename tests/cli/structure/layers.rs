//! Finds imports that go up a layer, and circles between folders.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{ItemPath, SourceFile};

/// Each of these may import only from those before it.
const LAYERS: &[&str] =
    &["data", "k8s", "diagnostic", "lang", "api", "engine", "expand", "host", "report", "playground", "app"];
const LAYERS_OF_LANG: &[&str] = &["lang/schema", "lang/cel", "lang/validate"];

/// The unit tests of every layer may use this module.
const TEST_SUPPORT: &str = "random";

/// For each module, this holds the sibling modules that it imports from, each with a file that does so.
type Graph<'a> = BTreeMap<String, BTreeMap<String, &'a str>>;

/// Returns a sentence for each rule that is broken.
pub fn violations(files: &[SourceFile]) -> Vec<String> {
    let mut violations = BTreeSet::new();
    let mut graph = Graph::new();
    // The files directly in `src/` stand above all layers.
    for file in files.iter().filter(|file| file.path.contains('/')) {
        let module = file.module();
        if !LAYERS.contains(&module[0].as_str()) {
            violations.insert(format!("{} is in no layer", file.path));
            continue;
        }
        for import in file.imports() {
            let layer = import.first().map_or("", String::as_str);
            if layer == TEST_SUPPORT {
                continue;
            }
            if !LAYERS.contains(&layer) {
                violations.insert(format!("{} imports from the crate's root", file.path));
                continue;
            }
            let Some((from, to)) = siblings(&module, &import) else { continue };
            if goes_up(LAYERS, &from, &to) || goes_up(LAYERS_OF_LANG, &from, &to) {
                violations.insert(format!("{} imports from the higher layer {to}", file.path));
            } else {
                graph.entry(from).or_default().insert(to, &file.path);
            }
        }
    }
    violations.extend(circles(&graph, files));
    violations.into_iter().collect()
}

/// Returns the two modules at which the paths part, or `None` if one path leads through the other.
fn siblings(from: &ItemPath, to: &ItemPath) -> Option<(String, String)> {
    let depth = from.iter().zip(to).position(|(a, b)| a != b)?;
    Some((from[..=depth].join("/"), to[..=depth].join("/")))
}

fn goes_up(layers: &[&str], from: &str, to: &str) -> bool {
    let rank = |name: &str| layers.iter().position(|layer| *layer == name);
    matches!((rank(from), rank(to)), (Some(from), Some(to)) if from < to)
}

/// Finds each two folders that depend on each other, directly or through their siblings. In `app/project`, files count
/// too.
fn circles(graph: &Graph<'_>, files: &[SourceFile]) -> Vec<String> {
    let is_folder = |module: &&String| files.iter().any(|file| file.path.starts_with(&format!("{module}/")));
    let folders: Vec<&String> =
        graph.keys().filter(|module| is_folder(module) || module.starts_with("app/project/")).collect();
    let mut circles = Vec::new();
    for (position, a) in folders.iter().enumerate() {
        for b in &folders[position + 1..] {
            let there = route(graph, a, b, &mut BTreeSet::new());
            let back = route(graph, b, a, &mut BTreeSet::new());
            if let (Some(there), Some(back)) = (there, back) {
                circles.push(format!("{a} and {b} form a circle, through {there}, {back}"));
            }
        }
    }
    circles
}

/// Returns the files whose imports lead from one module to another, if any do.
fn route(graph: &Graph<'_>, from: &str, to: &str, visited: &mut BTreeSet<String>) -> Option<String> {
    if !visited.insert(from.to_owned()) {
        return None;
    }
    let imports = graph.get(from)?;
    if let Some(file) = imports.get(to) {
        return Some((*file).to_owned());
    }
    for (next, file) in imports {
        if let Some(rest) = route(graph, next, to, visited) {
            return Some(format!("{file}, {rest}"));
        }
    }
    None
}

fn violations_in(samples: &[(&str, &str)]) -> Vec<String> {
    let files: Vec<SourceFile> = samples.iter().map(|(path, text)| SourceFile::new(path, text)).collect();
    violations(&files)
}

#[test]
fn an_upward_import_is_seen_however_it_is_written() {
    for text in [
        "use crate::app::io;",
        "pub(crate) use crate::app as edge;",
        "use crate::{data::value, app::{self, io}};",
        "use {crate::app::*, std::fmt};",
        "use super::super::app::io;",
        "use super::{names, super::app};",
        "use self::super::super::app;",
        "mod inner { use super::super::super::app; }",
        "fn a() -> Vec<crate::app::Edge> { todo!() }",
        "fn a() { println!(\"{}\", crate::app::name::<u8>()) }",
        "macro_rules! a { () => { $crate::app::run() } }",
    ] {
        assert_eq!(violations_in(&[("k8s/a.rs", text)]), ["k8s/a.rs imports from the higher layer app"], "{text}");
    }
    assert_eq!(violations_in(&[("k8s/mod.rs", "use super::api;")]), ["k8s/mod.rs imports from the higher layer api"]);
    assert_eq!(
        violations_in(&[("lang/schema/a.rs", "use super::super::cel::Program;")]),
        ["lang/schema/a.rs imports from the higher layer lang/cel"]
    );
}

#[test]
fn the_layers_cannot_be_sidestepped() {
    assert_eq!(violations_in(&[("k8s/a.rs", "use crate::*;")]), ["k8s/a.rs imports from the crate's root"]);
    assert_eq!(violations_in(&[("k8s/a.rs", "use crate::main;")]), ["k8s/a.rs imports from the crate's root"]);
    assert_eq!(violations_in(&[("util/a.rs", "")]), ["util/a.rs is in no layer"]);
}

#[test]
fn a_circle_is_seen_also_when_it_leads_through_other_modules() {
    let circle = [
        ("app/io/a.rs", "use crate::app::{watchdog};"),
        ("app/watchdog.rs", "use super::project::Lock;"),
        ("app/project/mod.rs", "use super::io;"),
    ];
    assert_eq!(
        violations_in(&circle),
        ["app/io and app/project form a circle, through app/io/a.rs, app/watchdog.rs, app/project/mod.rs"]
    );
    assert!(violations_in(&circle[1..]).is_empty());
    let files = [("app/project/a.rs", "use super::b;"), ("app/project/b.rs", "use super::a;")];
    assert_eq!(violations_in(&files).len(), 1);
}

#[test]
fn downward_imports_and_mere_text_pass() {
    let samples = [
        ("k8s/a.rs", "use crate::data::value; use super::b; /// crate::app::io\nconst A: &str = \"crate::app::io\";"),
        ("k8s/b.rs", "use super::a; pub(crate) fn b() {} mod tests { use super::super::app; use crate::random; }"),
    ];
    assert_eq!(violations_in(&samples), [""; 0]);
}
