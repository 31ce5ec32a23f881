//! Tells which program is calling, from the marks that it leaves on the objects.
//!
//! A wrong answer loses files: kustomize wants parents dropped, and kpt deletes the file of a dropped parent.
//! So marks of both are an error, and a caller that only seems to write files is treated as kpt.

use super::ResourceList;
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Site};
use crate::expand::HostPolicy;
use crate::k8s::Object;
use crate::k8s::annotations::{FUNCTION, KUSTOMIZE_ID, PACKAGE_PATH, PATH, SEQUENCE_INDENT};

pub fn detect(list: &ResourceList) -> Result<HostPolicy, Diagnostic> {
    let item_with = |key| list.items.iter().find(|item| item.annotation(key).is_some());
    let config_has = |key| list.function_config.as_ref().is_some_and(|config| config.annotation(key).is_some());
    let kpt_mark = [SEQUENCE_INDENT, PACKAGE_PATH].into_iter().find_map(|key| Some((item_with(key)?, key)));

    if let Some(marked) = item_with(KUSTOMIZE_ID) {
        // kustomize marks every item, so a mark on only some of them was written by hand.
        let is_on_all = list.items.iter().all(|item| item.annotation(KUSTOMIZE_ID).is_some());
        return match kpt_mark {
            Some((item, key)) if is_on_all => Err(conflict(item, key)),
            None if is_on_all && !config_has(PATH) => Ok(HostPolicy::Kustomize),
            Some(_) | None => Err(conflict(marked, KUSTOMIZE_ID)),
        };
    }
    // kustomize invents paths once any function has run, but only for items that have its mark as well.
    if kpt_mark.is_some() || config_has(PATH) || item_with(PATH).is_some() {
        Ok(HostPolicy::Kpt)
    } else if config_has(FUNCTION) {
        Ok(HostPolicy::Kustomize)
    } else {
        Ok(HostPolicy::Pipe)
    }
}

fn conflict(object: &Object, key: &str) -> Diagnostic {
    let field = FieldPath::of(&["metadata", "annotations", key]);
    Diagnostic::error("is one host's mark, but the input comes from another, so the caller cannot be told")
        .about(object)
        .field(&field)
        .at(Site::field(object, field))
        .hint("if that annotation is written in your file, remove it; it is the host's own bookkeeping")
}
