//! The body of a sync, finalize or customize call. Most of it is children that nothing looks into.

use super::kept::recorded_update;
use crate::api::definition::Update;
use crate::data::value::{Str, Value, read_json};
use crate::expand::definition::Catalog;

/// Their status or data bear on any parent's conditions.
const ALWAYS_READ: [&str; 4] = ["Job", "CronJob", "Secret", "ConfigMap"];

/// The two hook versions differ only in the inner keys of `children` and `related`, which are not read.
#[derive(Debug, Default)]
pub struct HookRequest {
    pub parent: Value,
    pub children: Value,
    pub related: Value,
    pub finalizing: bool,
    /// Some children have little but their identity, so none may be returned as it is.
    pub is_abridged: bool,
}

impl HookRequest {
    /// With a catalog, children that the parent's definition does not read are abridged. An error is the offset
    /// of the fault.
    pub fn read(text: &str, catalog: Option<&Catalog>) -> Result<HookRequest, usize> {
        let (mut read_kinds, mut is_unread, mut is_abridged) = (None, false, false);
        // The depth of the keys of an object's own metadata in this section, and whether they are being read.
        let (mut metadata_depth, mut in_metadata) = (0, false);
        // Go writes the parent before the children, and the keys of an object in order.
        let is_unwanted = |key: &Str, before: &[(Str, Value)], depth| {
            let earlier = |wanted: &str| before.iter().find(|(key, _)| key == wanted).map(|(_, value)| value);
            if depth < metadata_depth {
                in_metadata = depth + 1 == metadata_depth && key == "metadata";
            }
            match (depth, key.as_str()) {
                (0, section) => {
                    metadata_depth = if section == "parent" { 2 } else { 4 };
                    let parent = earlier("parent").filter(|_| section == "children");
                    (read_kinds, is_unread) =
                        (catalog.zip(parent).and_then(|(catalog, parent)| kinds_read(catalog, parent)), false);
                    section == "controller"
                }
                (3, field) => {
                    let is_read = |kind: &str| {
                        ALWAYS_READ.contains(&kind) || read_kinds.is_none_or(|read| read.iter().any(|own| own == kind))
                    };
                    is_unread = earlier("kind").is_some_and(|kind| !is_read(kind.text()));
                    is_abridged |= is_unread;
                    is_unread && field != "metadata"
                }
                (4, _) if is_unread => true,
                // Often the larger half of an object.
                (_, key) => key == "managedFields" && in_metadata && depth == metadata_depth,
            }
        };
        let body = Some(read_json(text, is_unwanted)?).filter(|body| body.get("parent").is_some()).ok_or(0_usize)?;
        let [parent, children, related] = ["parent", "children", "related"].map(|key| body[key].clone());
        Ok(HookRequest { parent, children, related, finalizing: body["finalizing"] == Value::Bool(true), is_abridged })
    }
}

/// `None` if it may be any.
fn kinds_read<'a>(catalog: &'a Catalog, parent: &Value) -> Option<&'a [String]> {
    let definition = catalog.get(parent["apiVersion"].text(), parent["kind"].text())?;
    catalog
        .child_kinds_read(definition)
        .filter(|_| recorded_update(parent).unwrap_or(definition.spec.update) == Update::Always)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn only_an_objects_own_managed_fields_are_left_out() {
        let managed = literal!({"managedFields": [1]});
        let data = literal!({"managedFields": [1], "metadata": managed, "x": {"metadata": managed}});
        let object = literal!({"metadata": managed, "spec": data});
        let body = literal!({"parent": object, "children": {"A.v1": {"a": object}}});
        let request = HookRequest::read(&body.to_string(), None).unwrap();
        assert_eq!([&request.parent, &request.children["A.v1"]["a"]], [&literal!({"metadata": {}, "spec": data}); 2]);
    }
}
