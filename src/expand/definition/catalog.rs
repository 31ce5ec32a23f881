//! All the definitions of one run, found by kind.

use std::sync::{Arc, OnceLock};

use super::action_modules::{ActionModules, compile_named, compile_own, key_of};
use super::compile::{compile_logic, declare};
use super::libraries::is_same_spec;
use super::{Crds, Definition, Draft, Libraries, built_in, secret_inputs};
use crate::api::action;
use crate::api::config::Config;
use crate::api::declared::Declared;
use crate::api::library::is_library;
use crate::api::policy::is_policy;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, suggest};
use crate::engine::starlark::{Modules, gather};
use crate::expand::definition::policies::Policies;
use crate::expand::is_support;
use crate::k8s::{API_VERSION, GROUP, Object, Scope, builtin_scope, group_of};
use crate::lang::schema::apply_defaults;

#[derive(Debug, Default)]
pub struct Catalog {
    definitions: Vec<Definition>,
    pub crds: Crds,
    pub policies: Policies,
    /// Every parent is noted for the policies, since the caller may have others than these.
    pub notes_all_parents: bool,
    /// Kinds whose definitions did not load. That is reported once, not for each parent.
    unloadable: Vec<String>,
    /// The kinds that the config calls cluster-scoped, as `Kind.group`.
    cluster_scoped: Vec<String>,
    /// The built-in definition, which is made when it is first asked for.
    action: OnceLock<Option<Arc<Definition>>>,
    /// The modules of the Actions that the input itself holds.
    pub action_modules: ActionModules,
}

/// What the catalog knows of an object's kind.
pub enum Match<'a> {
    Defined(&'a Definition),
    /// The kind is not defined, but is so near a defined kind that it must be a mistake.
    Mistake(FieldError),
    /// The kind is not defined, though its group has definitions.
    Doubtful(FieldError),
    Other,
}

impl Catalog {
    /// Compiles the drafts, and takes the CRDs, the libraries, the policies and the modules of Actions from `objects`.
    pub fn compile<'a>(
        drafts: Vec<Draft>,
        objects: impl Iterator<Item = &'a Object>,
        config: &Config,
        modules: &Modules<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Catalog {
        let mut catalog = Catalog { cluster_scoped: config.cluster_scoped_kinds.clone(), ..Catalog::default() };
        let mut libraries = Libraries::default();
        let mut policies = Vec::new();
        for object in objects {
            catalog.crds.add(object);
            if is_policy(object) && is_support(object) {
                policies.push(object);
            }
            if is_library(object) {
                libraries.add(object, diagnostics);
            }
            if object.is(GROUP, action::KIND) {
                match compile_own(object, modules, &config.limits) {
                    Ok(program) => _ = catalog.action_modules.insert(key_of(object), program),
                    Err(error) => diagnostics.push(error),
                }
            }
        }
        // The logic is compiled second, since a template is checked against the scopes of all kinds.
        let kinds = catalog.declare_all(drafts, &libraries, modules, diagnostics);
        let scope_of = |group: &str, kind: &str| catalog.scope_among(kinds.iter(), group, kind);
        let mut logic = Vec::with_capacity(kinds.len());
        for declared in &kinds {
            let engine = compile_logic(declared, &scope_of, modules, &config.limits, diagnostics);
            let action_modules = compile_named(declared, &engine, modules, &config.limits, diagnostics);
            logic.push((engine, action_modules));
        }
        for (declared, (engine, action_modules)) in kinds.into_iter().zip(logic) {
            catalog.definitions.push(Definition::new(declared, engine, action_modules));
        }
        catalog.definitions.sort_by(|a, b| (a.kind(), &a.api_version).cmp(&(b.kind(), &b.api_version)));
        secret_inputs::find_all(&mut catalog.definitions);
        diagnostics.extend(catalog.definitions.iter().flat_map(Definition::warn_of_seeded_secrets));
        for definition in &catalog.definitions {
            let printed = definition.programs().flat_map(|program| &program.printed);
            diagnostics.extend(printed.map(|line| Diagnostic::info(line).about(&definition.draft.object)));
        }
        catalog.policies = Policies::compile(&policies, &catalog, diagnostics);
        catalog
    }

    /// Returns one declaration for each kind and version. Equal copies of a draft count as one.
    fn declare_all(
        &mut self,
        drafts: Vec<Draft>,
        libraries: &Libraries,
        modules: &Modules<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Declared> {
        let mut seen: Vec<Draft> = Vec::new();
        let mut kinds: Vec<Declared> = Vec::new();
        for draft in drafts {
            let is_same =
                |earlier: &Draft| is_same_spec((&earlier.object, earlier.spec()), (&draft.object, draft.spec()));
            if seen.iter().any(|earlier| is_same(earlier) && !modules_differ(earlier, &draft, modules)) {
                continue;
            }
            seen.push(draft.clone());
            let kind = draft.kind().to_owned();
            let Some(declared) = declare(draft, &self.crds, libraries, diagnostics) else {
                self.unloadable.push(kind);
                continue;
            };
            let built_in = self.get(&declared.api_version, &kind).map(|definition| &definition.declared);
            let earlier = kinds.iter().find(|other| other.kind() == kind && other.api_version == declared.api_version);
            match built_in.or(earlier) {
                Some(first) => diagnostics.push(defined_twice(first, &declared)),
                None => kinds.push(declared),
            }
        }
        kinds
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    pub fn get(&self, api_version: &str, kind: &str) -> Option<&Definition> {
        if kind == action::KIND && api_version == API_VERSION {
            return self.action.get_or_init(built_in::action).as_deref();
        }
        self.definitions.iter().find(|definition| definition.kind() == kind && definition.api_version == api_version)
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Match<'_> {
        if let Some(definition) = self.get(api_version, kind) {
            return Match::Defined(definition);
        }
        let group = group_of(api_version);
        let is_kubernetes_kind = api_version == "v1" || (!group.is_empty() && builtin_scope(group, kind).is_some());
        if is_kubernetes_kind || self.unloadable.iter().any(|name| name == kind) {
            return Match::Other;
        }
        self.find_misspelling(api_version, kind)
    }

    /// Judges a kind that has no definition by how near it is to one that has.
    fn find_misspelling(&self, api_version: &str, kind: &str) -> Match<'_> {
        let group = group_of(api_version);
        let in_group = || self.definitions.iter().filter(|definition| definition.group() == group);
        let error_at = |key: &str, message: String| FieldError::new(FieldPath::of(&[key]), message);

        let other_versions = in_group().filter(|defined| defined.kind() == kind);
        let versions: Vec<&str> = other_versions.map(|defined| defined.api_version.as_str()).collect();
        if !versions.is_empty() {
            let problem = error_at("apiVersion", format!("{kind} is not defined at {api_version}"));
            return Match::Mistake(problem.hint(format!("use {}", versions.join(" or "))));
        }
        if let Some(meant) = in_group().find(|defined| defined.kind().eq_ignore_ascii_case(kind)) {
            let problem = error_at("kind", format!("kinds are case-sensitive, and `{kind}` is not defined"));
            return Match::Mistake(problem.hint(format!("write `{}`", meant.kind())));
        }

        let unexpanded = format!("{kind} of {api_version} has no definition, so it passes through unexpanded");
        // The whole `apiVersion` is compared too, in case it is a group whose version was forgotten.
        let has_near_group = |defined: &Definition| {
            [group, api_version].iter().any(|written| strsim::damerau_levenshtein(defined.group(), written) <= 2)
        };
        let is_known_elsewhere = self.scope(group, kind).is_some();
        let is_meant = |defined: &&Definition| defined.kind() == kind && has_near_group(defined);
        if !is_known_elsewhere && let Some(meant) = self.definitions.iter().find(is_meant) {
            let hint =
                format!("did you mean `{}`? If this is a kind of its own, add its CRD to the input", meant.api_version);
            return Match::Mistake(
                error_at("apiVersion", format!("{kind} of {api_version} has no definition")).hint(hint),
            );
        }
        if !is_known_elsewhere && let Some(meant) = in_group().find(|defined| is_near_miss(kind, defined.kind())) {
            let hint =
                format!("did you mean `{}`? If {kind} is a kind of its own, add its CRD to the input", meant.kind());
            return Match::Mistake(error_at("kind", format!("{kind} of {api_version} has no definition")).hint(hint));
        }
        if in_group().next().is_some() && self.crds.get(group, kind).is_none() {
            let hint = suggest(kind, "kinds of this group", in_group().map(|defined| defined.kind()));
            if !kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
                let message = format!("{kind:?} cannot be a kind, which has only ASCII letters, digits and `-`");
                return Match::Mistake(error_at("kind", message).maybe_hint(hint));
            }
            return Match::Doubtful(error_at("kind", unexpanded).maybe_hint(hint));
        }
        Match::Other
    }

    pub fn plural(&self, group: &str, kind: &str) -> String {
        match self.definitions.iter().find(|defined| defined.kind() == kind && defined.group() == group) {
            Some(defined) => defined.plural.clone(),
            None => self.crds.plural(group, kind),
        }
    }

    /// Fills in the defaults that a definition or a CRD gives to an object of its kind.
    pub fn apply_defaults(&self, object: &mut Value) {
        let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
        let of_definition = self.get(api_version, kind).map(|definition| definition.schema.clone());
        if let Some(schema) = of_definition.or_else(|| self.crds.compiled_schema(api_version, kind)) {
            apply_defaults(&schema, object);
        }
    }

    /// Returns `None` if nothing in the input gives the scope. Callers take such a kind to be namespaced.
    pub fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.scope_among(self.definitions.iter().map(|definition| &definition.declared), group, kind)
    }

    fn scope_among<'a>(&self, mut kinds: impl Iterator<Item = &'a Declared>, group: &str, kind: &str) -> Option<Scope> {
        if self.cluster_scoped.iter().any(|entry| entry.split_once('.').unwrap_or((entry, "")) == (kind, group)) {
            return Some(Scope::Cluster);
        }
        if let Some(scope) = builtin_scope(group, kind) {
            return Some(scope);
        }
        match kinds.find(|declared| declared.kind() == kind && declared.group() == group) {
            Some(declared) => Some(declared.scope),
            None => self.crds.scope(group, kind),
        }
    }
}

fn defined_twice(first: &Declared, second: &Declared) -> Diagnostic {
    Diagnostic::error(format!("{} of {} has two different definitions", second.kind(), second.api_version))
        .about(&second.draft.object)
        .at(second.draft.site(&["schema", "kind"]))
        .also("the other one", first.draft.site(&["schema", "kind"]))
        .hint("remove one, or give it another version")
}

/// Whether one or two typing mistakes lead from `defined` to `written`. In a short kind only one counts.
fn is_near_miss(written: &str, defined: &str) -> bool {
    let allowed = if defined.len() < 6 { 1 } else { 2 };
    written.len().abs_diff(defined.len()) <= allowed
        && strsim::damerau_levenshtein(&written.to_lowercase(), &defined.to_lowercase()) <= allowed
}

/// Whether two copies of one definition find different modules, because they sit beside different files.
fn modules_differ(first: &Draft, second: &Draft, modules: &Modules<'_>) -> bool {
    let texts = |draft: &Draft| {
        let units = gather(&draft.object, &draft.base.key("starlark"), modules).ok()?;
        Some(units.iter().map(|unit| unit.text.source.text.clone()).collect::<Vec<_>>())
    };
    match (texts(first), texts(second)) {
        (Some(first), Some(second)) => first != second,
        _ => false,
    }
}
