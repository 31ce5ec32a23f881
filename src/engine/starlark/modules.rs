//! Finds a script's source, and that of everything it loads.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use starlark::syntax::{AstModule, Dialect, DialectTypes};

use super::nesting::too_deep;
use crate::api::definition::DEFAULT_GROUP;
use crate::data::file_path::tidy;
use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Site, did_you_mean};
use crate::k8s::{Object, annotations};

const MAX_LOAD_DEPTH: usize = 64;

type ReadResult = Result<Arc<SourceText>, Diagnostic>;

/// Where modules may come from. Files are read by the caller, so that this code stays pure.
pub struct Modules<'a> {
    /// Returns the file that an object is in.
    pub file_of: &'a dyn Fn(&Object) -> Option<PathBuf>,
    /// Reads a file, or returns `None` if there is no such file.
    pub read: &'a dyn Fn(&Path) -> Option<ReadResult>,
    /// The ConfigMaps that are labelled as holding modules.
    pub config_maps: Vec<&'a Object>,
}

/// The text of one module, and where it came from.
#[derive(Clone, Debug)]
pub struct Text {
    pub source: Arc<SourceText>,
    /// The object and the string field that hold the text, unless it is a file.
    embedded_in: Option<(Object, FieldPath)>,
    /// The folder in which its `load()` statements look first.
    directory: Option<PathBuf>,
}

/// A parsed module.
pub struct Unit {
    pub text: Text,
    pub tree: AstModule,
    /// Each name in a `load()`, and the index of the unit that it stands for.
    pub loads: Vec<(String, usize)>,
}

impl Text {
    /// Returns a module of the same name with another text.
    pub(super) fn rewritten(&self, text: String) -> Text {
        Text { source: SourceText::new(self.source.name.as_str(), text), embedded_in: None, directory: None }
    }

    pub fn site(&self, span: Range<usize>) -> Site {
        match self.embedded_in.clone() {
            Some((object, field)) => Site::Embedded { object, field, source: self.source.clone(), span },
            None => Site::Text { source: self.source.clone(), span },
        }
    }

    /// Returns the module's key in a ConfigMap. Source that is written inline has none.
    pub fn key(&self) -> Option<&str> {
        if self.embedded_in.as_ref().is_some_and(|(object, _)| !Modules::is_module(object)) {
            return None;
        }
        self.source.name.rsplit('/').next()
    }

    pub fn site_of(&self, span: starlark::codemap::Span) -> Site {
        self.site(span.begin().get() as usize..span.end().get() as usize)
    }
}

/// Returns the modules of the `{file}` or `{source}` at `path` in `owner`, each after those that it loads.
pub fn gather(owner: &Object, path: &FieldPath, modules: &Modules<'_>) -> Result<Vec<Unit>, Diagnostic> {
    gather_script(owner, owner.value.at(path).unwrap_or(&Value::Null), path, modules)
}

/// Returns the same for a file that `owner` names anywhere.
pub fn gather_file(owner: &Object, file: &str, modules: &Modules<'_>) -> Result<Vec<Unit>, Diagnostic> {
    gather_script(owner, &literal!({"file": file}), &FieldPath::of(&["spec"]), modules)
}

fn gather_script(
    owner: &Object,
    script: &Value,
    path: &FieldPath,
    modules: &Modules<'_>,
) -> Result<Vec<Unit>, Diagnostic> {
    let modules = modules.for_owner(owner);
    let directory = (modules.file_of)(owner).and_then(|file| file.parent().map(Path::to_owned));
    let text = match (script["file"].as_str(), script["source"].as_str()) {
        (Some(file), None) => modules
            .find(file, directory.as_deref())
            .map_err(|error| error.about(owner).at(Site::field(owner, path.key("file"))))?,
        (None, Some(source)) => {
            let source = SourceText::new(format!("{} (inline Starlark)", owner.identity()), source);
            Text { source, embedded_in: Some((owner.clone(), path.key("source"))), directory }
        }
        _ => {
            let error = Diagnostic::error("needs exactly one of `file` and `source`");
            return Err(error.about(owner).field(path).at(Site::field(owner, path.clone())));
        }
    };
    let mut units = Vec::new();
    modules.add(text, &mut Vec::new(), &mut units).map_err(|error| error.about(owner))?;
    Ok(units)
}

impl<'a> Modules<'a> {
    pub fn is_module(object: &Object) -> bool {
        object.is("", "ConfigMap")
            && object.value["metadata"]["labels"]
                .get(annotations::MODULES_LABEL)
                .is_some_and(|label| label.text() != "false")
    }

    /// Narrows the ConfigMaps to those that are meant for the kind which `owner` defines, if there are any.
    fn for_owner(&self, owner: &Object) -> Modules<'a> {
        let schema = &owner.value["spec"]["schema"];
        let kind = format!("{}.{}", schema["kind"].text(), schema["group"].as_str().unwrap_or(DEFAULT_GROUP));
        let mut config_maps = Vec::new();
        for &config_map in &self.config_maps {
            let listed_kinds = config_map.annotation(annotations::MODULES_FOR).unwrap_or_default();
            if listed_kinds.split(' ').any(|listed| listed == kind) {
                config_maps.push(config_map);
            }
        }
        if config_maps.is_empty() {
            config_maps = self.config_maps.clone();
        }
        Modules { config_maps, ..*self }
    }

    /// Looks for a module in `directory`, and then in the ConfigMaps.
    fn find(&self, name: &str, directory: Option<&Path>) -> Result<Text, Diagnostic> {
        if let Some(directory) = directory {
            let file = tidy(&directory.join(name));
            if let Some(source) = (self.read)(&file) {
                return Ok(Text { source: source?, embedded_in: None, directory: file.parent().map(Path::to_owned) });
            }
        }
        self.find_in_config_maps(name, directory)
    }

    /// A ConfigMap's keys have no folders, so `lib/a.star` is found as `lib-a.star`, or else as `a.star`.
    fn find_in_config_maps(&self, name: &str, directory: Option<&Path>) -> Result<Text, Diagnostic> {
        let flattened = name.replace('/', "-");
        let has_flattened =
            self.config_maps.iter().any(|config_map| config_map.value["data"].get(&flattened).is_some());
        let key = if has_flattened { &flattened } else { name.rsplit('/').next().unwrap_or(name) };

        let mut found: Option<(&Object, &str)> = None;
        for &config_map in &self.config_maps {
            let Some(text) = config_map.value["data"][key].as_str() else { continue };
            let (first, first_text) = *found.get_or_insert((config_map, text));
            if text != first_text {
                let message =
                    format!("{} and {} hold different modules called `{key}`", first.identity(), config_map.identity());
                return Err(Diagnostic::error(message).hint("rename one"));
            }
        }
        let Some((config_map, text)) = found else { return Err(self.not_found(name, key, directory)) };
        let source = SourceText::decode(key, None, text.into()).map_err(Diagnostic::error)?;
        Ok(Text { source, embedded_in: Some((config_map.clone(), FieldPath::of(&["data", key]))), directory: None })
    }

    fn not_found(&self, name: &str, key: &str, directory: Option<&Path>) -> Diagnostic {
        let error = Diagnostic::error(format!("the module `{name}` was not found"));
        let entries = self.config_maps.iter().flat_map(|config_map| config_map.value["data"].entries());
        let keys: Vec<&str> = entries.map(|(key, _)| key.as_str()).collect();
        if name.contains('/') && keys.contains(&name) {
            return error.hint(format!("a ConfigMap's key cannot have a `/`, so call it `{}`", name.replace('/', "-")));
        }
        if let Some(question) = did_you_mean(key, keys) {
            return error.hint(question);
        }
        let file = tidy(&directory.unwrap_or(Path::new("")).join(name));
        error
            .hint(format!(
                "put it beside the definition; for kustomize or a container, put it in a ConfigMap labelled `{}`",
                annotations::MODULES_LABEL
            ))
            .in_browser(format!("correct the name, or add the file `{}`", file.display()))
    }

    /// Adds a module to `units`, after all that it loads, and returns its index. `loading` names the modules whose
    /// `load()` statements have led here.
    fn add(&self, text: Text, loading: &mut Vec<String>, units: &mut Vec<Unit>) -> Result<usize, Diagnostic> {
        let name = text.source.name.clone();
        if let Some(index) = units.iter().position(|unit| unit.text.source.name == name) {
            return Ok(index);
        }
        if loading.contains(&name) || loading.len() > MAX_LOAD_DEPTH {
            let message = format!("modules load each other in a cycle: {} -> {name}", loading.join(" -> "));
            return Err(Diagnostic::error(message));
        }
        let tree = parse(&text)?;
        let mut loads = Vec::new();
        loading.push(name);
        for load in tree.loads() {
            let found = self.find(load.module_id, text.directory.as_deref());
            match found.and_then(|loaded| self.add(loaded, loading, units)) {
                Ok(index) => loads.push((load.module_id.to_owned(), index)),
                Err(error) if error.site.is_none() => return Err(error.at(text.site_of(load.span.span))),
                Err(error) => return Err(error),
            }
        }
        loading.pop();
        units.push(Unit { text, tree, loads });
        Ok(units.len() - 1)
    }
}

pub(super) fn parse(text: &Text) -> Result<AstModule, Diagnostic> {
    if let Some(offset) = too_deep(&text.source.text) {
        return Err(Diagnostic::error("this Starlark nests too deeply")
            .at(text.site(offset..offset))
            .hint("split the expression"));
    }
    let dialect = Dialect { enable_f_strings: true, enable_types: DialectTypes::Disable, ..Dialect::Extended };
    AstModule::parse(&text.source.name, text.source.text.clone(), &dialect).map_err(|error| {
        let site = error.span().map_or_else(|| text.site(0..0), |at| text.site_of(at.span));
        let hint = "Starlark is Python without import, class, while, try, `is` and generators";
        Diagnostic::error(error.without_diagnostic().to_string()).at(site).hint(hint)
    })
}
