//! Finds the data of Secrets that would be published without encryption.

use std::collections::HashSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::app::io::files::{has_manifest_extension, is_kustomization_file};
use crate::app::io::tree::{Entries, Mode};
use crate::app::project::kustomization::documents_in;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::Diagnostic;
use crate::host::flux::{folder_of, join};
use crate::k8s::secret::{self, Ingredient};
use crate::k8s::{Identity, sops};

/// One value that is not encrypted.
struct Finding {
    file: String,
    /// What holds it, as a message says it.
    holder: String,
    value: String,
}

/// A value that a file at the destination has already can do no further harm.
pub fn objections(entries: &Entries, published: &Entries) -> Vec<Diagnostic> {
    let mut paths: Vec<&String> = entries.keys().filter(|path| has_manifest_extension(path.as_ref())).collect();
    // A kustomization may stay as it is while the file of its generator changes.
    let kustomizations: Vec<&String> = entries.keys().filter(|path| is_kustomization_file(path.as_ref())).collect();
    let listed: Vec<String> = kustomizations.iter().flat_map(|path| resources_of(entries, path)).collect();
    paths.extend(listed.iter().filter(|path| !has_manifest_extension(path.as_ref())));
    paths.retain(|path| entries.get(*path) != published.get(*path));
    paths.extend(kustomizations);

    let mut objections = Vec::new();
    let mut refused = HashSet::new();
    for path in paths {
        let mut findings = findings_of(entries, path);
        if !findings.is_empty() {
            let earlier: HashSet<String> = findings_of(published, path).into_iter().map(|it| it.value).collect();
            findings.retain(|finding| !earlier.contains(&finding.value));
        }
        for Finding { file, holder, .. } in findings {
            if refused.insert(file.clone()) {
                let error = Diagnostic::error(format!(
                    "{file}: {holder} is not encrypted, and what is published is hard to take back"
                ));
                objections.push(error.hint("encrypt it with SOPS, or pass --allow-plain-secrets"));
            }
        }
    }
    objections
}

fn text_of(entries: &Entries, path: &str) -> Option<String> {
    let content = entries.get(path).filter(|entry| entry.mode != Mode::Link)?.load().ok()?;
    let decoded = crate::data::yaml::SourceText::decode(path, None, content.to_vec());
    Some(decoded.map_or_else(|_| String::from_utf8_lossy(&content).into_owned(), |source| source.text.clone()))
}

fn documents_of(entries: &Entries, path: &str) -> Vec<Value> {
    documents_in(text_of(entries, path).unwrap_or_default().as_bytes())
}

fn resources_of(entries: &Entries, kustomization: &str) -> Vec<String> {
    let documents = documents_of(entries, kustomization);
    let listed = documents.iter().flat_map(|document| document["resources"].items());
    listed.filter_map(|entry| join(folder_of(kustomization), entry.text())).collect()
}

fn findings_of(entries: &Entries, path: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for document in documents_of(entries, path) {
        let is_list = document["kind"].text().ends_with("List");
        for object in if is_list { document["items"].items() } else { std::slice::from_ref(&document) } {
            add_plain_data(object, object.get("sops").is_some(), path, &mut findings);
            // A definition's templates hold code, and no values.
            if !crate::expand::definition::is_definition(&crate::k8s::Object::made(object.clone())) {
                for (_, part) in secret::inline_patches(object, FieldPath::root()) {
                    add_plain_data(&part, part.get("sops").is_some(), path, &mut findings);
                }
            }
        }
        for ingredient in secret::ingredients(&document) {
            add_plain_ingredient(&ingredient, entries, path, &mut findings);
        }
    }
    findings
}

fn add_plain_data(object: &Value, has_sops_block: bool, file: &str, findings: &mut Vec<Finding>) {
    if !secret::is_secret(object) {
        return;
    }
    let is_from_encrypted_env = sops::is_generated_from_encrypted_env(object);
    for field in secret::own_data_fields(object) {
        let written = object.at(&field).cloned().unwrap_or_default();
        let is_annotation = field.steps().len() > 1;
        let mut data = if is_annotation { secret::copy_in(&written).unwrap_or_default().into() } else { written };
        if is_from_encrypted_env && let Some(map) = data.as_map_mut() {
            map.entries_mut().retain(|(key, _)| !sops::is_bookkeeping_key(key));
        }
        for (_, value) in secret::scalars(&data, FieldPath::root()) {
            if !value.as_str().is_some_and(|text| is_safe(text, has_sops_block || is_from_encrypted_env)) {
                let holder = format!("{field} of {}", Identity::of(object));
                findings.push(Finding { file: file.to_owned(), holder, value: value.to_string() });
            }
        }
    }
}

fn add_plain_ingredient(ingredient: &Ingredient<'_>, entries: &Entries, path: &str, findings: &mut Vec<Finding>) {
    let read = |entry: &str| join(folder_of(path), entry).and_then(|file| Some((text_of(entries, &file)?, file)));
    let mut judge = |value: &str, file: &str, holder: &str| {
        if !is_safe(value, false) {
            findings.push(Finding { file: file.to_owned(), holder: holder.to_owned(), value: value.to_owned() });
        }
    };
    match ingredient {
        Ingredient::Literal(field, value) => judge(value, path, &field.to_string()),
        Ingredient::File(entry) => {
            read(entry).iter().for_each(|(text, file)| judge(text, file, "this input of a secretGenerator"))
        }
        Ingredient::EnvFile(entry) => {
            let Some((text, file)) = read(entry).filter(|(text, _)| !sops::is_encrypted_file(text)) else { return };
            for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
                judge(secret::assigned_value(line), &file, "this input of a secretGenerator");
            }
        }
        Ingredient::PatchFile(entry, target) => {
            let Some((text, file)) = read(entry) else { return };
            for part in secret::patched_parts(&text, target) {
                add_plain_data(&part, part.get("sops").is_some(), &file, findings);
            }
        }
    }
}

/// A value is safe if it is ciphertext, a whole SOPS file, a reference, or nothing but variables for Flux to fill in.
fn is_safe(text: &str, has_sops_block: bool) -> bool {
    let decoded = STANDARD.decode(text.replace('\n', "")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    [text].into_iter().chain(decoded.as_deref()).any(|text| {
        is_only_variables(text)
            || is_reference(text.trim())
            || has_sops_block && sops::is_ciphertext(text)
            || sops::is_encrypted_file(text)
    })
}

/// Whether the text only says where a secret is kept, for `op inject` to fill in when a cluster is bootstrapped.
fn is_reference(text: &str) -> bool {
    text.strip_prefix("op://").is_some_and(|path| path.split('/').count() >= 3 && !path.contains(['\n', '@']))
}

/// Punctuation may stand between the variables, but punctuation alone may be a password.
fn is_only_variables(text: &str) -> bool {
    let mut parts = text.split("${");
    let is_punctuation = |part: &str| !part.chars().any(char::is_alphanumeric);
    let is_variable_and_punctuation = |part: &str| {
        let after_name = part.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
        part.contains('}') && after_name.len() < part.len() && is_punctuation(after_name)
    };
    let starts_well = parts.next().is_some_and(is_punctuation);
    matches!(text.trim(), "" | "{}") || text.contains("${") && starts_well && parts.all(is_variable_and_punctuation)
}
