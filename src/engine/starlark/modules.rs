//! Finds a script's source, and that of everything it loads.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use starlark::syntax::{AstModule, Dialect, DialectTypes};

use super::nesting::too_deep;
use crate::api::definition::DEFAULT_GROUP;
use crate::data::file_path::tidy;
use crate::data::value::{FieldPath, Value};
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Site, did_you_mean};
use crate::k8s::{Object, annotations};

const MAX_LOAD_DEPTH: usize = 64;

type Read = Result<Arc<SourceText>, Diagnostic>;

/// Where modules may come from. Files are read by the caller, so that this code stays pure.
pub struct Modules<'a> {
    /// The file that an object is in.
    pub file_of: &'a dyn Fn(&Object) -> Option<PathBuf>,
    /// `None` if there is no such file.
    pub read: &'a dyn Fn(&Path) -> Option<Read>,
    /// Those labelled as holding modules.
    pub config_maps: Vec<&'a Object>,
}

/// The text of one module, and the string field that holds it, unless it is a file.
#[derive(Clone, Debug)]
pub struct Text {
    pub source: Arc<SourceText>,
    holder: Option<(Object, FieldPath)>,
    directory: Option<PathBuf>,
}

pub struct Unit {
    pub text: Text,
    pub tree: AstModule,
    /// Each name in a `load()`, and the index of the unit that it stands for.
    pub loads: Vec<(String, usize)>,
}

impl Text {
    pub fn site(&self, span: Range<usize>) -> Site {
        match self.holder.clone() {
            Some((object, field)) => Site::Embedded { object, field, source: self.source.clone(), span },
            None => Site::Text { source: self.source.clone(), span },
        }
    }

    /// Its key in a ConfigMap. Source that is written inline has none.
    pub fn key(&self) -> Option<&str> {
        let is_inline = self.holder.as_ref().is_some_and(|(holder, _)| !Modules::is_module(holder));
        self.source.name.rsplit('/').next().filter(|_| !is_inline)
    }

    pub fn site_of(&self, span: starlark::codemap::Span) -> Site {
        self.site(span.begin().get() as usize..span.end().get() as usize)
    }
}

/// The modules of the `{file}` or `{source}` at `path` in `owner`, each after those that it loads.
pub fn gather(owner: &Object, path: &FieldPath, modules: &Modules<'_>) -> Result<Vec<Unit>, Diagnostic> {
    gather_script(owner, owner.value.at(path).unwrap_or(&Value::Null), path, modules)
}

/// The same for a file that `owner` names anywhere.
pub fn gather_file(owner: &Object, file: &str, modules: &Modules<'_>) -> Result<Vec<Unit>, Diagnostic> {
    gather_script(owner, &crate::data::value::literal!({"file": file}), &FieldPath::of(&["spec"]), modules)
}

fn gather_script(
    owner: &Object,
    script: &Value,
    path: &FieldPath,
    modules: &Modules<'_>,
) -> Result<Vec<Unit>, Diagnostic> {
    let schema = &owner.value["spec"]["schema"];
    let kind = format!("{}.{}", schema["kind"].text(), schema["group"].as_str().unwrap_or(DEFAULT_GROUP));
    let is_own = |holder: &&Object| {
        holder.annotation(annotations::MODULES_FOR).is_some_and(|kinds| kinds.split(' ').any(|listed| listed == kind))
    };
    let own: Vec<&Object> = modules.config_maps.iter().copied().filter(is_own).collect();
    let modules = &Modules { config_maps: if own.is_empty() { modules.config_maps.clone() } else { own }, ..*modules };
    let directory = (modules.file_of)(owner).and_then(|file| file.parent().map(Path::to_owned));
    let text = match (script["file"].as_str(), script["source"].as_str()) {
        (Some(file), None) => {
            modules.find(file, directory.as_deref()).map_err(|error| error.at(Site::field(owner, path.key("file"))))
        }
        (None, Some(source)) => {
            let source = SourceText::new(format!("{} (inline Starlark)", owner.identity()), source);
            Ok(Text { source, holder: Some((owner.clone(), path.key("source"))), directory })
        }
        _ => Err(Diagnostic::error("needs exactly one of `file` and `source`")
            .field(path)
            .at(Site::field(owner, path.clone()))),
    };
    let mut units = Vec::new();
    text.and_then(|text| modules.add(text, &mut Vec::new(), &mut units)).map_err(|error| error.about(owner))?;
    Ok(units)
}

impl Modules<'_> {
    pub fn is_module(object: &Object) -> bool {
        object.is("", "ConfigMap")
            && object.value["metadata"]["labels"]
                .get(annotations::MODULES_LABEL)
                .is_some_and(|label| label.text() != "false")
    }

    /// A ConfigMap's keys have no folders, so there `lib/a.star` is `lib-a.star`, or else `a.star`.
    fn find(&self, name: &str, directory: Option<&Path>) -> Result<Text, Diagnostic> {
        let file = directory.map(|directory| tidy(&directory.join(name)));
        if let Some((file, read)) = file.as_ref().and_then(|file| Some((file, (self.read)(file)?))) {
            return Ok(Text { source: read?, holder: None, directory: file.parent().map(Path::to_owned) });
        }
        let flattened = name.replace('/', "-");
        let is_held = self.config_maps.iter().any(|holder| holder.value["data"].get(&flattened).is_some());
        let key = if is_held { &flattened } else { name.rsplit('/').next().unwrap_or(name) };
        let mut holders =
            self.config_maps.iter().filter_map(|holder| Some((*holder, holder.value["data"][key].as_str()?)));
        let Some((holder, text)) = holders.next() else {
            let keys =
                self.config_maps.iter().flat_map(|holder| holder.value["data"].entries()).map(|(key, _)| key.as_str());
            let general = || {
                format!(
                    "put it beside the definition; for kustomize or a container, put it in a ConfigMap labelled `{}`",
                    annotations::MODULES_LABEL
                )
            };
            return Err(Diagnostic::error(format!("the module `{name}` was not found"))
                .hint(did_you_mean(key, keys).unwrap_or_else(general)));
        };
        if let Some((other, _)) = holders.find(|(_, other)| *other != text) {
            return Err(Diagnostic::error(format!(
                "{} and {} hold different modules called `{key}`",
                holder.identity(),
                other.identity()
            ))
            .hint("rename one"));
        }
        let source = SourceText::decode(key, None, text.into()).map_err(Diagnostic::error)?;
        Ok(Text { source, holder: Some((holder.clone(), FieldPath::of(&["data", key]))), directory: None })
    }

    fn add(&self, text: Text, open: &mut Vec<String>, units: &mut Vec<Unit>) -> Result<usize, Diagnostic> {
        let name = text.source.name.clone();
        if let Some(index) = units.iter().position(|unit| unit.text.source.name == name) {
            return Ok(index);
        }
        if open.contains(&name) || open.len() > MAX_LOAD_DEPTH {
            return Err(Diagnostic::error(format!(
                "modules load each other in a cycle: {} -> {name}",
                open.join(" -> ")
            )));
        }
        let (tree, mut loads) = (parse(&text)?, Vec::new());
        open.push(name);
        for load in tree.loads() {
            let added =
                self.find(load.module_id, text.directory.as_deref()).and_then(|loaded| self.add(loaded, open, units));
            let index = added
                .map_err(|error| if error.site.is_none() { error.at(text.site_of(load.span.span)) } else { error })?;
            loads.push((load.module_id.to_owned(), index));
        }
        open.pop();
        units.push(Unit { text, tree, loads });
        Ok(units.len() - 1)
    }
}

fn parse(text: &Text) -> Result<AstModule, Diagnostic> {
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
