//! What `krm-expand test` does. Each folder under a package's `tests/` is a case, which holds input and the
//! expected result. Files directly in `tests/` go to every case.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{EXPECTED, EXPECTED_ERROR, TESTS};
use crate::api::config;
use crate::app::io::files::{self, Purpose};
use crate::app::project;
use crate::app::project::machine::secrets;
use crate::app::runner::replay;
use crate::data::value::Value;
use crate::data::yaml::to_stream;
use crate::diagnostic::secrets::MASK;
use crate::diagnostic::{Checked, Diagnostics, Errors, Severity};
use crate::expand::{Settings, is_support};
use crate::host::render::to_values;
use crate::k8s::{Identity, Object, secret};

#[derive(Clone, Copy, Default)]
pub struct TestOptions {
    /// Records the actual result of each case as the expected one.
    pub update: bool,
    /// Makes every warning an error.
    pub strict: bool,
}

pub struct CaseResult {
    pub name: String,
    pub verdict: Verdict,
}

pub enum Verdict {
    Passed,
    Updated,
    /// The text tells the user why.
    Failed(String),
}

pub fn count_failures(results: &[CaseResult]) -> usize {
    results.iter().filter(|result| matches!(result.verdict, Verdict::Failed(_))).count()
}

/// Runs every case of a package. Fails if there is none, or if the package's definitions do not load.
pub fn run_tests(package: &Path, settings: &Settings, options: TestOptions) -> Result<Vec<CaseResult>> {
    let tests = package.join(TESTS);
    let cases = case_folders(&tests);
    ensure!(
        !cases.is_empty(),
        "{} has no test cases; add a folder such as {}",
        package.display(),
        tests.join("basic").display()
    );

    let mut diagnostics = Diagnostics::default();
    let shared = shared_objects(package, &mut diagnostics);
    let settings = Settings { installed: Vec::new(), expand_live: true, ..settings.clone() };
    project::of_objects(shared.clone(), &settings, diagnostics).check_definitions()?;

    let mut results = Vec::new();
    for case in &cases {
        let verdict = run_case(case, &shared, &settings, options)?;
        results.push(CaseResult { name: files::tidy(case).display().to_string(), verdict });
    }
    Ok(results)
}

fn case_folders(tests: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(tests) else { return Vec::new() };
    let mut cases = Vec::new();
    for entry in entries.flatten() {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if entry.path().is_dir() && !is_hidden {
            cases.push(entry.path());
        }
    }
    cases.sort();
    cases
}

/// Returns what every case gets: the package's definitions, modules and CRDs, and the files directly in `tests/`.
fn shared_objects(package: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let tests = package.join(TESTS);
    let mut objects = files::load_all(&[package.to_owned()], Purpose::Definitions, diagnostics).objects;
    objects.retain(|object| is_support(object) || object.kind() == "CustomResourceDefinition");
    objects.retain(|object| !object.file().is_some_and(|file| file.starts_with(&tests)));

    let mut shared_files = files::list(&tests, Purpose::Definitions, diagnostics).files;
    shared_files.retain(|file| file.parent() == Some(&tests));
    objects.extend(files::load_all(&shared_files, Purpose::Definitions, diagnostics).objects);
    objects
}

fn run_case(case: &Path, shared: &[Object], settings: &Settings, options: TestOptions) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let mut input_files = files::list(case, Purpose::Definitions, &mut diagnostics).files;
    input_files.retain(|file| !file.ends_with(EXPECTED) && !file.ends_with(replay::REPLIES));
    let inputs = files::load_all(&input_files, Purpose::Definitions, &mut diagnostics).objects;
    if inputs.is_empty() || diagnostics.has_errors() {
        return Ok(Verdict::Failed(format!("the case has no readable input\n{diagnostics}")));
    }

    let mut objects = shared.to_vec();
    // A config in the case replaces the one that all cases share.
    if inputs.iter().any(|object| object.kind() == config::KIND) {
        objects.retain(|object| object.kind() != config::KIND);
    }
    objects.extend_from_slice(&inputs);
    let project = project::of_objects(objects, settings, diagnostics);
    let mut result = project.render_values();
    if options.strict {
        result = result.and_then(Checked::deny_warnings);
    }

    let error_file = case.join(EXPECTED_ERROR);
    let must_fail = error_file.exists();
    let Checked { value: output, warnings } = match result {
        Ok(checked) => checked,
        Err(errors) if must_fail => return check_errors(&error_file, &errors, options),
        Err(errors) => return Ok(Verdict::Failed(errors.diagnostics().masked(secrets()).in_full(false).into_inner())),
    };
    let has_policies = !project.plain().catalog.policies.all().is_empty();
    if !has_policies && inputs.iter().all(|object| project.plain().definition_of(object).is_none()) {
        return Ok(Verdict::Failed(format!("the case has no parent of a defined kind\n{warnings}")));
    }
    let mut output = to_values(output);
    output.retain(|value| shared.iter().all(|object| object.value != *value));

    let output_file = case.join(EXPECTED);
    let replies_file = case.join(replay::REPLIES);
    if replies_file.exists() {
        if let Err(error) = replay::check(&replies_file, &output) {
            return Ok(Verdict::Failed(format!("{}: {error:#}\n", replay::REPLIES)));
        }
        if !output_file.exists() {
            return Ok(Verdict::Passed);
        }
    }
    if must_fail {
        return Ok(Verdict::Failed("the case must fail, but it expands\n".into()));
    }
    check_output(&output_file, &output, options)
}

/// Passes if `file` has at least one line, and each of its lines is part of an error.
fn check_errors(file: &Path, errors: &Errors, options: TestOptions) -> Result<Verdict> {
    let mut actual = String::new();
    for diagnostic in errors.diagnostics().masked(secrets()).iter() {
        if diagnostic.severity == Severity::Error {
            actual += &format!("{}\n", diagnostic.headline().replace('\n', " "));
        }
    }
    let source = files::read(file).map_err(Diagnostics::from)?;
    let expected: Vec<&str> = source.text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let missing: Vec<&str> = expected.iter().copied().filter(|line| !actual.contains(line)).collect();
    if !expected.is_empty() && missing.is_empty() {
        return Ok(Verdict::Passed);
    }
    if options.update {
        return record(file, &actual);
    }
    Ok(Verdict::Failed(format!("expected these errors:\n{}but got:\n{}", indent(missing), indent(actual.lines()))))
}

fn indent<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().map(|line| format!("  {line}\n")).collect()
}

/// Passes if `file` holds the same objects as `output`. Formatting and the order of keys and objects do not count.
fn check_output(file: &Path, output: &[Value], options: TestOptions) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let expected: Vec<Value> = files::load(file, &mut diagnostics).into_iter().map(|object| object.value).collect();
    let report = if !file.exists() {
        format!("there is no {EXPECTED}; `--update` records it\n")
    } else if diagnostics.has_errors() {
        diagnostics.to_string()
    } else {
        unified_diff(&expected, output)
    };
    if report.is_empty() {
        return Ok(Verdict::Passed);
    }
    if options.update {
        return record(file, &to_stream(output.iter().cloned()));
    }
    Ok(Verdict::Failed(report))
}

/// Returns a diff for each object that differs, or an empty text if none does.
fn unified_diff(expected: &[Value], actual: &[Value]) -> String {
    let with_identity = |objects: &[Value], identity: &Identity| -> Vec<Value> {
        objects.iter().filter(|object| Identity::of(object) == *identity).map(Value::sorted).collect()
    };
    secrets().add_documents(expected.iter().cloned());
    let identities: BTreeSet<Identity> = expected.iter().chain(actual).map(Identity::of).collect();
    let mut report = String::new();
    for identity in &identities {
        let (old, new) = (with_identity(expected, identity), with_identity(actual, identity));
        let reference = old.first().cloned().unwrap_or_default();
        let [old, new] = [old, new].map(|objects| to_stream(objects.iter().map(|object| masked(object, &reference))));
        let diff = similar::TextDiff::from_lines(&old, &new);
        report +=
            &diff.unified_diff().header(&format!("expected {identity}"), &format!("actual {identity}")).to_string();
    }
    report
}

/// Masks the data of Secrets, in a way that still shows where it differs from `expected`.
fn masked(object: &Value, expected: &Value) -> Value {
    let mut masked = object.clone();
    for (path, value) in secret::scalars_at(object, &secrets().fields_of(object)) {
        if let Some(slot) = masked.at_mut(&path) {
            *slot = if expected.at(&path) == Some(value) { MASK } else { "(another secret)" }.into();
        }
    }
    masked
}

fn record(file: &Path, actual: &str) -> Result<Verdict> {
    fs::write(file, actual).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(Verdict::Updated)
}
