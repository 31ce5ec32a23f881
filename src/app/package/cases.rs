//! A package's tests: each folder under `tests/` holds input, and what it must give.
//! Files directly in `tests/` go to every case.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{EXPECTED, EXPECTED_ERROR, TESTS};
use crate::app::io::files::{self, Purpose};
use crate::app::project;
use crate::app::runner::replay;
use crate::data::value::Value;
use crate::data::yaml::to_stream;
use crate::diagnostic::{Checked, Diagnostics, Severity};
use crate::expand::{Settings, is_support};
use crate::host::render::to_values;
use crate::k8s::{Identity, Object};

#[derive(Clone, Copy, Default)]
pub struct TestOptions {
    /// Records what each case gives now as what it must give.
    pub update: bool,
    /// Makes every warning an error.
    pub strict: bool,
}

pub enum Verdict {
    Passed,
    Updated,
    /// With what to show.
    Failed(String),
}

/// Fails if the package has no case, or if its definitions do not load.
pub fn run_cases(package: &Path, settings: &Settings, options: TestOptions) -> Result<Vec<(String, Verdict)>> {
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
    let mut library = files::load_all(&[package.to_owned()], Purpose::Definitions, &mut diagnostics).objects;
    library.retain(|object| is_support(object) || object.kind() == "CustomResourceDefinition");
    library.retain(|object| !object.file().is_some_and(|file| file.starts_with(&tests)));
    let mut shared_files = files::list(&tests, Purpose::Definitions, &mut diagnostics).files;
    shared_files.retain(|file| file.parent() == Some(&tests));
    library.extend(files::load_all(&shared_files, Purpose::Definitions, &mut diagnostics).objects);
    let settings = Settings { installed: Vec::new(), expand_live: true, ..settings.clone() };
    project::of_objects(library.clone(), &settings, diagnostics).check_definitions()?;

    let mut verdicts = Vec::new();
    for case in &cases {
        verdicts.push((files::tidy(case).display().to_string(), run_case(case, &library, &settings, options)?));
    }
    Ok(verdicts)
}

fn run_case(case: &Path, library: &[Object], settings: &Settings, options: TestOptions) -> Result<Verdict> {
    let mut diagnostics = Diagnostics::default();
    let mut input_files = files::list(case, Purpose::Definitions, &mut diagnostics).files;
    input_files.retain(|file| !file.ends_with(EXPECTED) && !file.ends_with(replay::REPLIES));
    let inputs = files::load_all(&input_files, Purpose::Definitions, &mut diagnostics).objects;
    if inputs.is_empty() || diagnostics.has_errors() {
        return Ok(Verdict::Failed(format!("the case has no readable input\n{diagnostics}")));
    }
    // A case's own config takes the place of the one that all cases share.
    let has_config = inputs.iter().any(|object| object.kind() == crate::api::config::KIND);
    let shared = library.iter().filter(|object| !has_config || object.kind() != crate::api::config::KIND);
    let project = project::of_objects(shared.chain(&inputs).cloned().collect(), settings, diagnostics);
    let mut result = project.render_values();
    if options.strict {
        result = result.and_then(Checked::deny_warnings);
    }

    let must_fail = case.join(EXPECTED_ERROR).exists();
    let Checked { value: output, warnings } = match result {
        Ok(checked) => checked,
        Err(errors) if must_fail => {
            let errors = errors.diagnostics().iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
            let now: String = errors.map(|error| error.headline().replace('\n', " ") + "\n").collect();
            let file = case.join(EXPECTED_ERROR);
            return conclude(&file, &now, missing_errors(&file, &now)?, options);
        }
        Err(errors) => return Ok(Verdict::Failed(errors.to_string())),
    };
    if inputs.iter().all(|object| project.plain().definition_of(object).is_none()) {
        return Ok(Verdict::Failed(format!("the case has no parent of a defined kind\n{warnings}")));
    }
    let mut output = to_values(output);
    output.retain(|object| library.iter().all(|shared| shared.value != *object));
    let replies = case.join(replay::REPLIES);
    if replies.exists() {
        if let Err(error) = replay::check(&replies, &output) {
            return Ok(Verdict::Failed(format!("{}: {error:#}\n", replay::REPLIES)));
        }
        if !case.join(EXPECTED).exists() {
            return Ok(Verdict::Passed);
        }
    }
    if must_fail {
        return Ok(Verdict::Failed("the case must fail, but it expands\n".into()));
    }
    let file = case.join(EXPECTED);
    conclude(&file, &to_stream(output.iter().cloned()), differences(&file, &output), options)
}

/// `file` says what the case must give, `now` is what it gives, and `failure` tells how the two differ.
fn conclude(file: &Path, now: &str, failure: Option<String>, options: TestOptions) -> Result<Verdict> {
    match failure {
        None => Ok(Verdict::Passed),
        Some(_) if options.update => {
            fs::write(file, now).map(|()| Verdict::Updated).with_context(|| format!("cannot write {}", file.display()))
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
