//! Writes a new package that works and passes its tests, for `krm-expand init`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{
    CaseResult, EXPECTED, EXPECTED_ERROR, MANIFEST, TESTS, TestOptions, Verdict, run_tests, write_with_folders,
};
use crate::app::io::files;
use crate::expand::Settings;
use crate::k8s::{annotations, names};

/// This leaves space for the suffixes that a package's name gets in the names of objects.
const MAX_NAME_LENGTH: usize = 50;

pub struct Scaffold<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub starlark: bool,
}

/// Returns the files that it wrote. It overwrites none.
pub fn scaffold(folder: &Path, wanted: &Scaffold<'_>) -> Result<Vec<PathBuf>> {
    ensure!(names::is_kind(wanted.kind), "`{}` is not a valid kind; write it in UpperCamelCase", wanted.kind);
    ensure!(
        names::is_dns_subdomain(wanted.group) && wanted.group.contains('.'),
        "`{}` is not a valid group; use a domain name",
        wanted.group
    );
    let name = package_name(folder)?;
    let stem = file_stem(wanted.kind);
    let templates = templates(&stem, wanted.starlark);
    for (file, _) in &templates {
        ensure_absent(&folder.join(file))?;
    }
    ensure_absent(&folder.join(TESTS))?;

    let mut written = Vec::new();
    for (file, template) in &templates {
        let text = template
            .replace("@NAME@", &name)
            .replace("@GROUP@", wanted.group)
            .replace("@KIND@", wanted.kind)
            .replace("@STEM@", &stem);
        let file = folder.join(file);
        write_with_folders(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        written.push(files::tidy(&file));
    }

    // Running the tests with `update` records the expected output of the basic case.
    let options = TestOptions { update: true, strict: false };
    for CaseResult { name, verdict } in run_tests(folder, &Settings::default(), options)? {
        if let Verdict::Failed(report) = verdict {
            bail!("{name} fails: {report}");
        }
    }
    written.push(files::tidy(&folder.join(TESTS).join("basic").join(EXPECTED)));
    Ok(written)
}

fn ensure_absent(path: &Path) -> Result<()> {
    ensure!(!path.exists(), "{} exists already; choose an empty folder", path.display());
    Ok(())
}

/// The package is named after its folder.
fn package_name(folder: &Path) -> Result<String> {
    let name = match std::path::absolute(folder)?.file_name() {
        Some(name) => name.to_string_lossy().to_lowercase().replace(['_', ' ', '.'], "-"),
        None => "kinds".to_owned(),
    };
    Ok(names::shorten(&name, MAX_NAME_LENGTH))
}

/// The definition's file is named after its kind, unless another file of the package has that name.
fn file_stem(kind: &str) -> String {
    let stem = kind.to_lowercase();
    if matches!(stem.as_str(), "package" | "expand" | "kustomization") { format!("{stem}-kind") } else { stem }
}

/// Returns each file's path and text. The texts have the placeholders `@NAME@`, `@GROUP@`, `@KIND@` and `@STEM@`.
fn templates(stem: &str, is_starlark: bool) -> Vec<(String, String)> {
    let mut definition = include_str!("scaffold/definition.txt").to_owned();
    let mut kustomization = include_str!("scaffold/kustomization.txt").to_owned();
    if is_starlark {
        definition += "  starlark:\n    file: @STEM@.star\n";
        kustomization += "configMapGenerator:\n  - name: @NAME@-modules\n    files:\n      - @STEM@.star\n";
        kustomization += &format!("    options:\n      labels:\n        {}: \"true\"\n", annotations::MODULES_LABEL);
    } else {
        definition += include_str!("scaffold/resources.txt");
    }
    let parent =
        |spec: &str| format!("apiVersion: @GROUP@/v1\nkind: @KIND@\nmetadata:\n  name: hello\nspec:\n  {spec}\n");
    let mut templates = vec![
        (MANIFEST.to_owned(), include_str!("scaffold/package.txt").to_owned()),
        (format!("{stem}.yaml"), definition),
        ("kustomization.yaml".to_owned(), kustomization),
        ("expand.yaml".to_owned(), include_str!("scaffold/expand.txt").to_owned()),
        (format!("{TESTS}/basic/input.yaml"), parent("image: nginx:1.29")),
        (format!("{TESTS}/no-image/input.yaml"), parent("replicas: 1")),
        (format!("{TESTS}/no-image/{EXPECTED_ERROR}"), "spec.image: is required\n".to_owned()),
    ];
    if is_starlark {
        templates.push((format!("{stem}.star"), include_str!("scaffold/module.txt").to_owned()));
    }
    templates
}
