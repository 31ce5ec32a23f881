//! A file of objects, some of whose documents are to be replaced.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::app::io::files;
use crate::data::yaml::{Layout, Original, SEPARATOR};
use crate::diagnostic::{Diagnostics, Errors};
use crate::k8s::Object;
use crate::lang::manifest;

pub struct Documents {
    pub path: PathBuf,
    pub text: String,
    /// Each object with the text of its document. An item of a `List` has none of its own.
    pub objects: Vec<(Object, Option<Range<usize>>)>,
}

impl Documents {
    pub fn read(path: &Path) -> Result<Documents, Errors> {
        let source = files::read(path)?;
        let mut diagnostics = Diagnostics::default();
        let mut objects = Vec::new();
        for (region, held) in manifest::load_documents(&source, &mut diagnostics) {
            for object in held {
                let is_document =
                    object.written.as_ref().is_some_and(|written| written.region.content == region.content);
                objects.push((object, is_document.then(|| region.range.clone())));
            }
        }
        Ok(diagnostics.into_result(Documents { path: path.to_owned(), text: source.text.clone(), objects })?.value)
    }

    pub fn original(&self, position: usize) -> Option<Original> {
        let (object, range) = &self.objects[position];
        let mut text = String::new();
        object.write(Layout::Document, &mut text);
        range.as_ref().and_then(|_| Original::of(text))
    }

    pub fn lines_of(&self, position: usize) -> usize {
        let range = self.objects[position].1.clone().unwrap_or_default();
        self.text[range].lines().filter(|line| *line != SEPARATOR.trim_end()).count()
    }

    /// Returns the file with other texts for some of its objects. An empty text removes one.
    pub fn with(&self, replacements: &BTreeMap<usize, &str>) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for (position, replacement) in replacements {
            let Some(range) = self.objects[*position].1.clone() else { continue };
            text += &self.text[copied..range.start];
            let had_separator = self.text[range.clone()].lines().any(|line| line.starts_with("---"));
            if !replacement.is_empty() && (had_separator || !text.is_empty()) {
                text += SEPARATOR;
            }
            text += replacement;
            copied = range.end;
        }
        text + &self.text[copied..]
    }
}
