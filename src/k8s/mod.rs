//! Kubernetes objects, each with the text that it was read from, and the rules that Kubernetes has for them.

pub mod annotations;
pub mod builtin;
pub mod flux_kinds;
mod identity;
pub mod names;
mod pod;
mod quantity;
mod scope;
pub mod secret;
mod selector;
pub mod sops;
pub mod stored;
mod strategic_merge;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use identity::{Identity, group_of};
pub use pod::locked_down_pod;
pub use quantity::{QUANTITY_PATTERN, Quantity};
pub use scope::{Scope, builtin_scope};
pub use selector::Selector;
pub use strategic_merge::{same_field_in, strategic_merge};

use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, Layout, Node, Oddity, Outline, Region, SourceText};

/// The API group and version of our own kinds.
pub const GROUP: &str = "krm-expand.dev";
pub const API_VERSION: &str = "krm-expand.dev/v1alpha1";

#[derive(Clone, Debug)]
pub struct Object {
    pub value: Value,
    /// This is `None` for an object that a definition made.
    pub written: Option<Arc<Written>>,
}

/// Where and how an object is written in its source.
#[derive(Clone, Debug)]
pub struct Written {
    pub source: Arc<SourceText>,
    pub region: Region,
    /// What we can read, but the Go tools read in different ways, each with its offset.
    pub oddities: Vec<(Oddity, usize)>,
    /// This is true if a host sent the object, so that its line numbers are not those of any of the user's files.
    pub on_wire: bool,
    /// The fields whose values come from patches, and not from this text.
    pub patched_fields: Vec<PatchedField>,
    /// The positions of the fields are worked out when they are first needed.
    outline: OnceLock<Option<(Arc<Outline>, usize)>>,
}

/// A field that a patch has set or removed.
#[derive(Clone, Debug)]
pub struct PatchedField {
    pub field: FieldPath,
    /// The document that holds the patch, and the place in it.
    pub patch: Object,
    pub in_patch: FieldPath,
}

/// Returns true if the object is marked as local config. As in kustomize, any value but `false` counts.
pub fn is_local_config(object: &Value) -> bool {
    let mark = object["metadata"]["annotations"].get(annotations::LOCAL_CONFIG);
    mark.is_some_and(|mark| mark.text() != "false" && mark.as_bool() != Some(false))
}

impl Object {
    /// Wraps a value that has no source text.
    pub fn made(value: Value) -> Object {
        Object { value, written: None }
    }

    /// Wraps a node that was read from `source`.
    pub fn read(node: Node, source: &Arc<SourceText>, on_wire: bool) -> Object {
        let Node { value, region, oddities } = node;
        let (patched_fields, outline) = Default::default();
        let written = Written { source: source.clone(), region, oddities, on_wire, patched_fields, outline };
        Object { value, written: Some(Arc::new(written)) }
    }

    /// Returns this object with the value that patches have given it. An error in one of `patched_fields` then points
    /// at the patch.
    pub fn patched(&self, value: Value, patched_fields: Vec<PatchedField>) -> Object {
        let written = self.written.as_deref().map(|written| Written { patched_fields, ..written.clone() });
        Object { value, written: written.map(Arc::new) }
    }

    pub fn patched_fields(&self) -> &[PatchedField] {
        self.written.as_ref().map_or(&[], |written| &written.patched_fields)
    }

    /// Returns the document and the place of the patch that set a field, if one did.
    pub fn patch_of(&self, field: &FieldPath) -> Option<(&Object, FieldPath)> {
        for patched in self.patched_fields() {
            if let Some(rest) = field.below(&patched.field) {
                return Some((&patched.patch, patched.in_patch.join(&rest)));
            }
        }
        None
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].text()
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].text()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].text()
    }

    /// Returns `""` for an object that has no namespace.
    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"].text()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn identity(&self) -> Identity {
        Identity::of(&self.value)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"][key].as_str()
    }

    pub fn is_local_config(&self) -> bool {
        is_local_config(&self.value)
    }

    /// Returns the file that the object was read from, if it is known to be on disk.
    pub fn file(&self) -> Option<&Path> {
        self.written.as_ref()?.source.path.as_deref()
    }

    /// Returns the text of the scalar at `field` as it was typed, before it was read as a number or a boolean.
    pub fn scalar_as_typed(&self, field: &FieldPath) -> Option<String> {
        let (outline, _) = self.written.as_ref()?.outline()?;
        outline.find(field)?.scalar_text().map(str::to_owned)
    }

    /// Appends the object, verbatim if it was read from text.
    pub fn write(&self, layout: Layout, out: &mut String) {
        match &self.written {
            Some(written) if !written.has_repeated_key() => {
                written.region.copy(&written.source.text, &self.value, layout, out)
            }
            _ => yaml::emit(&self.value, layout, out),
        }
    }

    /// Appends the object, marked so that no tool applies it to a cluster.
    pub fn write_as_local_config(&self, layout: Layout, out: &mut String) {
        if self.is_local_config() {
            self.write(layout, out);
        } else {
            self.write_annotated((annotations::LOCAL_CONFIG, "true"), layout, out);
        }
    }

    /// Appends the object with one more annotation, and otherwise verbatim if it was read from text.
    pub fn write_annotated(&self, (key, text): (&str, &str), layout: Layout, out: &mut String) {
        match &self.written {
            Some(written) if !written.has_repeated_key() => {
                written.region.copy_annotated(&written.source.text, &self.value, (key, text), layout, out);
            }
            _ => {
                let mut marked = self.value.clone();
                marked.map_at(&["metadata", "annotations"]).insert(key, text);
                yaml::emit(&marked, layout, out);
            }
        }
    }
}

impl Written {
    /// kustomize and Flux refuse such text, so it is never copied to the output.
    pub fn has_repeated_key(&self) -> bool {
        self.oddities.iter().any(|(oddity, _)| *oddity == Oddity::RepeatedKey)
    }

    /// Returns the positions of the object's fields, and how far they are from those in the source.
    fn outline(&self) -> Option<&(Arc<Outline>, usize)> {
        let outline = self.outline.get_or_init(|| {
            let (fragment, shift) = self.region.fragment(&self.source.text);
            Some((Outline::of(&fragment)?, shift))
        });
        outline.as_ref()
    }

    /// Returns the span of `field` in the source. If the field is missing, it is the span of the nearest one above it.
    pub fn span_of(&self, field: &FieldPath, prefer_key: bool) -> Range<usize> {
        match self.outline() {
            Some((outline, shift)) => {
                let span = outline.nearest(field, prefer_key);
                span.start + shift..span.end + shift
            }
            None => self.region.content..self.region.content,
        }
    }
}
