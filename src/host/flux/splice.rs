//! Puts children in their parents' place in a file, and leaves every other byte of it as it was.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::data::yaml::{self, Layout, Region, SourceText};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::k8s::Object;
use crate::lang::manifest::{self, UNBUILDABLE_KEY};

/// A file of Kubernetes objects.
pub struct Manifest {
    source: Arc<SourceText>,
    pub objects: Vec<Object>,
    /// The place of each document, and which of the objects it holds.
    documents: Vec<(Region, Range<usize>)>,
}

impl Manifest {
    pub fn read(source: Arc<SourceText>, diagnostics: &mut Diagnostics) -> Manifest {
        let mut objects = Vec::new();
        let mut documents = Vec::new();
        for (region, held) in manifest::load_documents(&source, diagnostics) {
            documents.push((region, objects.len()..objects.len() + held.len()));
            objects.extend(held);
        }
        Manifest { source, objects, documents }
    }

    /// Returns why kustomize would not find the same documents as we do. `saved` is the file as it is on disk.
    ///
    /// kustomize cuts a file's bytes at each line that starts with `---`, and reads the first document of each part.
    pub fn why_misread(&self, saved: &[u8]) -> Option<Diagnostic> {
        let text = &self.source.text;
        let error = |offset: usize, message: &str, hint: &str| {
            let site = Site::Text { source: self.source.clone(), span: offset..offset };
            Some(Diagnostic::error(message).at(site).hint(hint))
        };
        if let Some(offset) = self.unbuildable_mark() {
            return error(offset, "this line comes from a hydrated tree, and keeps Flux from building", "remove it");
        }
        for (offset, _) in text.match_indices("\n---") {
            let Some((rest, _)) = text[offset + "\n---".len()..].split_once('\n') else { continue };
            if !rest.trim().is_empty() && !rest.trim().starts_with('#') {
                return error(offset + 1, "kustomize refuses text after `---`", "move it to the next line");
            }
        }
        if let Some(directive) = text.lines().find(|line| !line.starts_with('#') && !line.trim().is_empty())
            && directive.starts_with('%')
        {
            return error(0, "kustomize refuses a YAML directive", "remove that line");
        }
        let saved_separators = || saved.windows("\n---".len()).filter(|bytes| *bytes == b"\n---").count();
        if let Some((second, _)) = self.documents.get(1)
            && saved != text.as_bytes()
            && saved_separators() < text.matches("\n---").count()
        {
            let message = "kustomize would miss documents of this file, because of its encoding or its line ends";
            return error(second.content, message, "save it as UTF-8, with LF or CRLF");
        }
        None
    }

    fn unbuildable_mark(&self) -> Option<usize> {
        let without_objects = self.documents.iter().filter(|(_, held)| held.is_empty());
        without_objects
            .map(|(region, _)| region.content)
            .find(|at| self.source.text[*at..].starts_with(UNBUILDABLE_KEY))
    }

    /// Returns the file with one more document, which is no object. Flux then fails to build it, and so prunes nothing.
    pub fn unbuildable(&self, reason: &str) -> Vec<u8> {
        let text = &self.source.text;
        if self.unbuildable_mark().is_some() {
            return text.clone().into_bytes();
        }
        let line_end = if text.ends_with('\n') { "" } else { "\n" };
        format!("{text}{line_end}{}{UNBUILDABLE_KEY}: {reason}\n", yaml::SEPARATOR).into_bytes()
    }

    /// Returns the file with some objects replaced, in a form that kustomize reads as we do. `replacements` has, by
    /// the index of an object, the YAML documents that stand in for it, each of which starts with a separator.
    pub fn hydrate(&self, saved: &[u8], replacements: &BTreeMap<usize, &str>) -> Vec<u8> {
        if self.why_misread(saved).is_none() {
            return self.splice(saved, replacements);
        }
        let mut text = String::new();
        for index in 0..self.objects.len() {
            match replacements.get(&index) {
                Some(documents) => text.push_str(documents),
                None => text.push_str(&self.document_of(index)),
            }
        }
        text.into_bytes()
    }

    fn splice(&self, saved: &[u8], replacements: &BTreeMap<usize, &str>) -> Vec<u8> {
        let text = &self.source.text;
        let lines = Lines::of(saved, text);
        let mut spliced = Vec::with_capacity(saved.len() + replacements.values().map(|text| text.len()).sum::<usize>());
        let mut copied = 0;
        for (region, held) in &self.documents {
            if replacements.range(held.clone()).next().is_none() {
                continue;
            }
            let replaced = lines_of_content(text, region);
            spliced.extend_from_slice(lines.saved(copied..replaced.start));
            // The first separator is in the file already, unless the content started on its line.
            let mut needs_separator = text[replaced.start..].starts_with("---");
            for index in held.clone() {
                let kept;
                let documents = match replacements.get(&index) {
                    Some(documents) => *documents,
                    None => {
                        kept = self.document_of(index);
                        &kept
                    }
                };
                if let Some(without_separator) = documents.strip_prefix(yaml::SEPARATOR) {
                    spliced.extend_from_slice(if needs_separator { documents } else { without_separator }.as_bytes());
                    needs_separator = true;
                }
            }
            copied = replaced.end + length_of_end_marker(&text[replaced.end..]);
        }
        spliced.extend_from_slice(lines.saved(copied..text.len()));
        spliced
    }

    /// An item of a `List` that holds a parent becomes a document of its own.
    fn document_of(&self, index: usize) -> String {
        let mut document = yaml::SEPARATOR.to_owned();
        self.objects[index].write(Layout::Document, &mut document);
        document
    }
}

/// Returns the whole lines that a document's content is on. The comments above and below it are not among them.
fn lines_of_content(text: &str, region: &Region) -> Range<usize> {
    let start = text[..region.content].rfind('\n').map_or(0, |at| at + 1);
    let last = region.range.end.max(region.content);
    let mut end = match text[last..].find('\n') {
        _ if text[..last].ends_with('\n') => last,
        Some(length) => last + length + 1,
        None => text.len(),
    };
    // Blank lines above the first comment go, since the last child could end in a block scalar that would take them.
    let mut offset = end;
    for line in text[start..end].split_inclusive('\n').rev() {
        offset -= line.len();
        if line.starts_with('#') {
            end = offset;
        } else if !line.trim().is_empty() {
            break;
        }
    }
    start..end
}

/// Returns the length of the `...` that `text` starts with, and of the comments above it. kustomize refuses that marker
/// after no content, so it goes with its document.
fn length_of_end_marker(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.starts_with("...") {
            return length;
        }
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            break;
        }
    }
    0
}

/// Finds the lines of decoded text in the file as it was saved, which may have other line ends and byte order marks.
struct Lines<'a> {
    saved: &'a [u8],
    /// The start of each line in the decoded text, with its start in `saved`. It is empty if the two are the same.
    starts: Vec<(usize, usize)>,
}

impl<'a> Lines<'a> {
    fn of(saved: &'a [u8], text: &'a str) -> Lines<'a> {
        let decoded = Lines { saved: text.as_bytes(), starts: Vec::new() };
        if saved == text.as_bytes() {
            return decoded;
        }
        let Ok(saved_text) = str::from_utf8(saved) else { return decoded };
        let mut starts = vec![(0, 0)];
        let mut lines = text.split_inclusive('\n');
        let (mut offset, mut saved_offset) = (0, 0);
        for saved_line in saved_text.split_inclusive('\n') {
            let content = saved_line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            // A file that is not the same line by line, such as one in UTF-16, is written as it was decoded.
            let Some(line) = lines.next().filter(|line| line.trim_end_matches('\n') == content) else { return decoded };
            offset += line.len();
            saved_offset += saved_line.len();
            starts.push((offset, saved_offset));
        }
        if lines.next().is_some() { decoded } else { Lines { saved, starts } }
    }

    /// `range` is whole lines of the decoded text.
    fn saved(&self, range: Range<usize>) -> &'a [u8] {
        let find = |offset: usize| match self.starts.binary_search_by_key(&offset, |(start, _)| *start) {
            Ok(line) => self.starts[line].1,
            Err(_) => offset,
        };
        &self.saved[find(range.start)..find(range.end)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHILDREN: &str = "---\nchild: 1\n---\nchild: 2\n";

    /// Replaces each object of kind `P`.
    fn spliced(saved: &[u8], children: &str) -> String {
        let source = SourceText::decode("file", None, saved.to_vec()).unwrap();
        let manifest = Manifest::read(source, &mut Diagnostics::default());
        let parents = manifest.objects.iter().enumerate().filter(|(_, object)| object.kind() == "P");
        String::from_utf8(manifest.hydrate(saved, &parents.map(|(index, _)| (index, children)).collect())).unwrap()
    }

    #[test]
    fn other_documents_and_comments_stay() {
        let file = "# top\nkind:   A\napiVersion: v1\n--- # mark\n# above\nkind: P # gone\napiVersion: v1\n\n# below\n---\n{kind: B, apiVersion: v1}";
        let wanted = "# top\nkind:   A\napiVersion: v1\n--- # mark\n# above\nchild: 1\n---\nchild: 2\n# below\n---\n{kind: B, apiVersion: v1}";
        assert_eq!(spliced(file.as_bytes(), CHILDREN), wanted);
    }

    #[test]
    fn line_ends_and_the_byte_order_mark_of_other_documents_stay() {
        let file =
            "\u{feff}kind: A\r\napiVersion: v1\r\n---\r\nkind: P\r\napiVersion: v1\r\n---\r\nkind: B\r\napiVersion: v1";
        let wanted =
            "\u{feff}kind: A\r\napiVersion: v1\r\n---\r\nchild: 1\n---\nchild: 2\n---\r\nkind: B\r\napiVersion: v1";
        assert_eq!(spliced(file.as_bytes(), CHILDREN), wanted);
    }

    #[test]
    fn a_parent_is_found_however_it_is_laid_out() {
        let utf16: Vec<u8> = "\u{feff}kind: P\napiVersion: v1\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            &b"kind: P\napiVersion: v1"[..],
            b"{\n  \"kind\": \"P\",\n  \"apiVersion\": \"v1\"\n}\n",
            b"  kind: P\n  apiVersion: v1\n",
            &utf16,
        ] {
            assert_eq!(spliced(file, CHILDREN), "child: 1\n---\nchild: 2\n");
            assert_eq!(spliced(file, ""), "");
        }
    }

    #[test]
    fn what_is_written_is_fit_for_kustomize() {
        let file = "kind: A\napiVersion: v1\n--- {kind: P, apiVersion: v1} # note\n---\nkind: B\napiVersion: v1\n";
        let wanted = format!("---\nkind: A\napiVersion: v1\n{CHILDREN}---\nkind: B\napiVersion: v1\n");
        assert_eq!(spliced(file.as_bytes(), CHILDREN), wanted);
        assert_eq!(spliced(b"---\nkind: P\napiVersion: v1\n...\n", ""), "---\n");
    }

    #[test]
    fn a_list_that_holds_a_parent_is_unwrapped() {
        let file = "kind: List\napiVersion: v1\nitems:\n- kind: A\n  apiVersion: v1\n- kind: P\n  apiVersion: v1\n";
        assert_eq!(spliced(file.as_bytes(), CHILDREN), format!("kind: A\napiVersion: v1\n{CHILDREN}"));
    }
}
