//! Finds the secrets in the files of a build, any of which a message from kustomize may quote.

use crate::data::value::Value;
use crate::data::yaml;
use crate::diagnostic::Secrets;
use crate::k8s::secret::{self, Ingredient};

/// Adds the secrets of a file's documents. `read` returns the text of another file, given the entry that names it.
pub fn add_secrets_of(documents: Vec<Value>, read: impl Fn(&str) -> Option<String>, secrets: &Secrets) {
    for ingredient in documents.iter().flat_map(secret::ingredients) {
        match ingredient {
            Ingredient::Literal(..) => {}
            Ingredient::File(entry) => secrets.add(&read(entry).unwrap_or_default()),
            Ingredient::EnvFile(entry) => {
                let text = read(entry).unwrap_or_default();
                text.lines()
                    .filter(|line| !line.starts_with('#'))
                    .for_each(|line| secrets.add(secret::assigned_value(line)));
            }
            Ingredient::PatchFile(entry, target) => {
                secrets.add_documents(secret::patched_parts(&read(entry).unwrap_or_default(), target));
            }
        }
    }
    secrets.add_documents(documents);
}

pub fn documents_in(content: &[u8]) -> Vec<Value> {
    let documents = yaml::read(&String::from_utf8_lossy(content)).unwrap_or_default();
    documents.into_iter().map(|document| document.root.value).collect()
}
