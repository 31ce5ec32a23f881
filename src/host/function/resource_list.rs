//! The wire format of KRM functions.

use std::sync::Arc;

use crate::data::value::{Map, Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::{Diagnostic, Shown, Site};
use crate::k8s::{Object, annotations};

const HEADER: &str = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n";

pub struct ResourceList {
    pub items: Vec<Object>,
    pub function_config: Option<Object>,
}

impl ResourceList {
    pub fn read(source: &Arc<SourceText>) -> Result<ResourceList, Diagnostic> {
        let mut documents = yaml::read(&source.text).map_err(|error| Diagnostic::syntax(source, error))?;
        let fail = |message: &str| Diagnostic::error(message).hint("to expand plain YAML, run `krm-expand render -`");
        let document = documents.pop().ok_or_else(|| fail("the input is empty, where a ResourceList was expected"))?;
        let root = &document.root.value;
        if !documents.is_empty() || root["kind"].text() != "ResourceList" {
            return Err(fail("the input is not one ResourceList"));
        }
        if !matches!(root.get("items"), Some(Value::List(_) | Value::Null))
            || root["items"].items().len() != document.items.len()
        {
            return Err(Diagnostic::error("the ResourceList needs a list of `items`, written in place"));
        }
        if let Some(item) = document.items.iter().find(|item| item.value.as_map().is_none()) {
            let site = Site::Text { source: source.clone(), span: item.region.content..item.region.content };
            return Err(Diagnostic::error(format!(
                "an item must be an object, but this is {}",
                item.value.type_name()
            ))
            .at(site));
        }
        // Without a host, the lines of the input are the user's own.
        let is_hosted = document.items.iter().chain(&document.function_config).any(|node| {
            [annotations::INDEX, annotations::FUNCTION, annotations::KUSTOMIZE_ID]
                .iter()
                .any(|key| !node.value["metadata"]["annotations"][*key].is_null())
        });
        let read = |node| Object::read(node, source, is_hosted);
        let function_config = document.function_config.filter(|node| !node.value.entries().is_empty()).map(read);
        Ok(ResourceList { items: document.items.into_iter().map(read).collect(), function_config })
    }
}

/// kpt loses the results unless `items` is there, even if empty.
pub fn write(mut items: Vec<String>, diagnostics: &Shown<'_>) -> Vec<String> {
    let is_empty = items.iter().all(String::is_empty);
    items.insert(0, format!("{HEADER}items:{}\n", if is_empty { " []" } else { "" }));
    if diagnostics.iter().next().is_some() {
        items.push(yaml::to_string(&literal!({"results": diagnostics.in_order().map(result).collect::<Value>()})));
    }
    items
}

fn result(diagnostic: &Diagnostic) -> Value {
    let mut result = Map::new();
    result.insert("message", format!("{}{}", diagnostic.message, diagnostic.trailer()));
    result.insert("severity", diagnostic.severity.name());
    if let Some((identity, api_version)) = &diagnostic.object {
        let mut reference =
            literal!({"apiVersion": api_version, "kind": identity.kind.as_str(), "name": identity.name.as_str()});
        if !identity.namespace.is_empty() {
            reference.make_map().insert("namespace", identity.namespace.clone());
        }
        result.insert("resourceRef", reference);
    }
    if let Some(field) = &diagnostic.field {
        result.insert("field", literal!({"path": field}));
    }
    if let Some(file) = diagnostic.site.as_ref().and_then(|site| site.locate().file).filter(|file| file != "<stdin>") {
        result.insert("file", literal!({"path": file}));
    }
    result.into()
}
