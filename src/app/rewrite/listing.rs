//! Edits the list of files in a kustomization, and leaves the rest of its text as it is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::surroundings::real;
use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, Outline};

/// Takes the `removed` files off the list. If there is a new file of this `name`, it takes the place of the first of them.
pub fn edit(kustomization: &Path, text: &str, removed: &[PathBuf], mut name: Option<&str>) -> Result<String> {
    let cannot = || format!("cannot edit the list in {}; write it with one file on each line", kustomization.display());
    let mut text = text.to_owned();
    for list in ["resources", "bases"] {
        let mut index = 0;
        loop {
            let mut expected = yaml::read_value(&text).ok().with_context(cannot)?;
            let mut entries = expected[list].items().to_vec();
            let Some(entry) = entries.get(index).map(|entry| entry.text().to_owned()) else { break };
            let file = real(kustomization.with_file_name(&entry));
            if !removed.contains(&file) {
                index += 1;
                continue;
            }
            let outline = Outline::of(&text).with_context(cannot)?;
            let span = outline.find(&FieldPath::of(&[list]).index(index)).with_context(cannot)?.span.clone();
            if let Some(name) = name.take() {
                let new = entry.rsplit_once('/').map_or(name.to_owned(), |(folder, _)| format!("{folder}/{name}"));
                entries[index] = new.as_str().into();
                text.replace_range(span, yaml::to_string(&entries[index]).trim_end());
                index += 1;
            } else {
                entries.remove(index);
                text = without_item(&text[..span.start], &text[span.end..]);
            }
            expected.make_map().insert(list, Value::from(entries));
            ensure!(yaml::read_value(&text).is_ok_and(|read| read == expected), cannot());
        }
    }
    Ok(text)
}

/// Joins the texts before and after an item of a list. A comment on its line stays.
fn without_item(before: &str, after: &str) -> String {
    let Some(indentation) = before.trim_end_matches(' ').strip_suffix('-') else {
        return match after.trim_start().strip_prefix(',') {
            Some(rest) => format!("{before}{}", rest.trim_start()),
            None => format!("{}{after}", before.trim_end().trim_end_matches(',')),
        };
    };
    match after.trim_start_matches(' ') {
        comment if comment.starts_with('#') => format!("{indentation}{comment}"),
        rest => format!("{}{}", indentation.trim_end_matches(' '), rest.strip_prefix('\n').unwrap_or(rest)),
    }
}
