//! A new package that works, and passes its tests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{EXPECTED_ERROR, MANIFEST, TestOptions, Verdict, run_cases};
use crate::expand::Settings;
use crate::k8s::{annotations, names};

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
    let name = std::path::absolute(folder)?
        .file_name()
        .map_or("kinds".into(), |name| name.to_string_lossy().to_lowercase().replace(['_', ' ', '.'], "-"));
    let stem = wanted.kind.to_lowercase();
    let stem =
        if ["package", "expand", "kustomization"].contains(&stem.as_str()) { format!("{stem}-kind") } else { stem };
    let (definition, module) = (format!("{stem}.yaml"), format!("{stem}.star"));
    let modules = format!(
        "configMapGenerator:\n  - name: @NAME@-modules\n    files:\n      - @STEM@.star\n    options:\n      labels:\n        {}: \"true\"\n",
        annotations::MODULES_LABEL
    );
    let (logic, modules) = if wanted.starlark {
        ("  starlark:\n    file: @STEM@.star\n", modules.as_str())
    } else {
        (include_str!("scaffold/resources.txt"), "")
    };
    let parent =
        |spec: &str| format!("apiVersion: @GROUP@/v1\nkind: @KIND@\nmetadata:\n  name: hello\nspec:\n  {spec}\n");
    let error_file = format!("tests/no-image/{EXPECTED_ERROR}");
    let mut files = vec![
        (MANIFEST, include_str!("scaffold/package.txt").to_owned()),
        (&definition, format!("{}{logic}", include_str!("scaffold/definition.txt"))),
        ("kustomization.yaml", format!("{}{modules}", include_str!("scaffold/kustomization.txt"))),
        ("expand.yaml", include_str!("scaffold/expand.txt").to_owned()),
        ("tests/basic/input.yaml", parent("image: nginx:1.29")),
        ("tests/no-image/input.yaml", parent("replicas: 1")),
        (&error_file, "spec.image: is required\n".to_owned()),
    ];
    files.extend(wanted.starlark.then(|| (module.as_str(), include_str!("scaffold/module.txt").to_owned())));
    if let Some(taken) =
        files.iter().map(|(file, _)| *file).chain(["tests"]).map(|file| folder.join(file)).find(|file| file.exists())
    {
        bail!("{} exists already; choose an empty folder", taken.display());
    }
    let words = [
        ("@NAME@", names::shorten(&name, 50)),
        ("@GROUP@", wanted.group.into()),
        ("@KIND@", wanted.kind.into()),
        ("@STEM@", stem.clone()),
    ];
    for (file, text) in &files {
        let (file, text) =
            (folder.join(file), words.iter().fold(text.clone(), |text, (mark, word)| text.replace(mark, word)));
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&file, text))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    for (case, verdict) in run_cases(folder, &Settings::default(), TestOptions { update: true, strict: false })? {
        if let Verdict::Failed(report) = verdict {
            bail!("{case} fails: {report}");
        }
    }
    Ok(files
        .iter()
        .map(|(file, _)| *file)
        .chain(["tests/basic/expected.yaml"])
        .map(|file| crate::app::io::files::tidy(&folder.join(file)))
        .collect())
}
