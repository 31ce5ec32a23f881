//! A package's tests: each folder under `tests/` holds input, and what it must give.
//! Files directly in `tests/` go to every case.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{EXPECTED, EXPECTED_ERROR, TESTS};
use crate::action::replay;
use crate::build::Settings;
use crate::diagnostic::{Diagnostics, Severity};
use crate::expand::is_support;
use crate::files;
use crate::object::{Identity, Object};
use crate::render::Project;
use crate::value::Value;
use crate::yaml::to_stream;

pub enum Verdict {
    Passed,
    Updated,
    /// With what to show.
    Failed(String),
}

/// Fails if the package has no case, or if its definitions do not load.
pub fn run_cases(package: &Path, settings: &Settings, update: bool) -> Result<Vec<(String, Verdict)>> {
    let tests = package.join(TESTS);
    let entries = fs::read_dir(&tests).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut cases: Vec<PathBuf> = entries
        .filter(|case| case.is_dir() && !case.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
        .collect();
    cases.sort();
    ensure!(
        !cases.is_empty(),
        "{} has no test cases; add a folder such as {}",
        package.display(),
        tests.join("basic").display()
    );

    let mut diagnostics = Diagnostics::default();
    let mut library = files::load_all(&[package.to_owned()], &mut diagnostics);
    library.retain(|object| is_support(object) || object.kind() == "CustomResourceDefinition");
    library.retain(|object| !object.file().is_some_and(|file| file.starts_with(&tests)));
    let shared = fs::read_dir(&tests)?.flatten().map(|entry| entry.path()).filter(|file| files::is_manifest(file));
    library.extend(files::load_all(
        &shared.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
        &mut diagnostics,
    ));
    let settings = Settings { installed: Some(Vec::new()), expand_live: true, ..settings.clone() };
    Project::of(library.clone(), &settings, &mut diagnostics);
    if diagnostics.has_errors() {
        return Err(diagnostics.into());
    }
    cases
        .iter()
        .map(|case| Ok((files::tidy(case).display().to_string(), run_case(case, &library, &settings, update)?)))
        .collect()
}

fn run_case(case: &Path, library: &[Object], settings: &Settings, update: bool) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let inputs: Vec<PathBuf> = files::manifests(case, &mut diagnostics)
        .into_iter()
        .filter(|file| !file.ends_with(EXPECTED) && !file.ends_with(replay::REPLIES))
        .collect();
    let own = files::load_all(&inputs, &mut diagnostics);
    if own.is_empty() || diagnostics.has_errors() {
        return Ok(Verdict::Failed(format!("the case has no readable input\n{diagnostics}")));
    }
    let kinds: Vec<(String, String)> =
        own.iter().map(|object| (object.api_version().to_owned(), object.kind().to_owned())).collect();
    let has_config = own.iter().any(|object| object.kind() == crate::config::KIND);
    let lent = library.iter().filter(|object| !has_config || object.kind() != crate::config::KIND);
    let project = Project::of(lent.cloned().chain(own).collect(), settings, &mut diagnostics);
    let mut output = project.values(&mut diagnostics);
    if !diagnostics.has_errors()
        && kinds.iter().all(|(api_version, kind)| project.build.catalog.get(api_version, kind).is_none())
    {
        return Ok(Verdict::Failed(format!("the case has no parent of a defined kind\n{diagnostics}")));
    }
    output.retain(|object| library.iter().all(|lent| lent.value != *object));
    let replies = case.join(replay::REPLIES);
    if replies.exists() && !diagnostics.has_errors() {
        if let Err(error) = replay::check(&replies, &output) {
            return Ok(Verdict::Failed(format!("{}: {error:#}\n", replay::REPLIES)));
        }
        if !case.join(EXPECTED).exists() {
            return Ok(Verdict::Passed);
        }
    }
    let (file, now, failure) = match (case.join(EXPECTED_ERROR).exists(), diagnostics.has_errors()) {
        (true, false) => return Ok(Verdict::Failed("the case must fail, but it expands\n".into())),
        (false, true) => return Ok(Verdict::Failed(diagnostics.to_string())),
        (true, true) => {
            let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
            let now: String = errors.map(|error| error.headline().replace('\n', " ") + "\n").collect();
            (case.join(EXPECTED_ERROR), now.clone(), missing_errors(&case.join(EXPECTED_ERROR), &now)?)
        }
        (false, false) => {
            (case.join(EXPECTED), to_stream(output.iter().cloned()), differences(&case.join(EXPECTED), &output))
        }
    };
    match failure {
        None => Ok(Verdict::Passed),
        Some(_) if update => {
            fs::write(&file, now).map(|()| Verdict::Updated).with_context(|| format!("cannot write {}", file.display()))
        }
        Some(report) => Ok(Verdict::Failed(report)),
    }
}

/// Each line of the file must be part of an error.
fn missing_errors(file: &Path, errors: &str) -> Result<Option<String>> {
    let expected = files::read(file).map_err(Diagnostics::from)?;
    let lines = || expected.text.lines().map(str::trim).filter(|line| !line.is_empty());
    let missing: String = lines().filter(|line| !errors.contains(line)).map(|line| format!("  {line}\n")).collect();
    let report = format!(
        "expected these errors:\n{missing}but got:\n{}",
        errors.lines().map(|line| format!("  {line}\n")).collect::<String>()
    );
    Ok((!missing.is_empty() || lines().next().is_none()).then_some(report))
}

/// Formatting and the order of keys and of objects do not count.
fn differences(file: &Path, output: &[Value]) -> Option<String> {
    let mut faults = Diagnostics::default();
    let expected: Vec<Value> = files::load(file, &mut faults).into_iter().map(|object| object.value).collect();
    if faults.has_errors() {
        return Some(if file.exists() {
            faults.to_string()
        } else {
            format!("there is no {EXPECTED}; `--update` records it\n")
        });
    }
    let texts = |objects: &[Value], wanted: &Identity| {
        to_stream(objects.iter().filter(|object| Identity::of(object) == *wanted).map(Value::sorted))
    };
    let identities: std::collections::BTreeSet<Identity> = expected.iter().chain(output).map(Identity::of).collect();
    let report: String = identities
        .iter()
        .map(|identity| {
            let (old, new) = (texts(&expected, identity), texts(output, identity));
            similar::TextDiff::from_lines(&old, &new)
                .unified_diff()
                .header(&format!("expected {identity}"), &format!("actual {identity}"))
                .to_string()
        })
        .collect();
    (!report.is_empty()).then_some(report)
}
