//! Checks a definition and compiles its schema and its logic.

use std::cell::RefCell;
use std::sync::Arc;

use kube_core::Version;

use super::{Crds, Engine, Libraries};
use crate::api::config::Limits;
use crate::api::declared::{Declared, Draft, Imports};
use crate::api::definition::{Dialect, KindRef, KindSpec, Mode, Spec};
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::engine::starlark::{Modules, Program, gather};
use crate::engine::template::Graph;
use crate::k8s::{Scope, names};
use crate::lang::schema::Schema;
use crate::lang::simple_schema::{NamedTypes, Notation, named_types, simple_to_openapi};
use crate::lang::validate;

/// The fields of an `Expander` that a `ResourceGraphDefinition` does not have.
const EXPANDER_ONLY: [&str; 7] = ["imports", "checks", "variables", "starlark", "mode", "update", "childKinds"];

/// Checks a draft's fields and compiles its schema. Returns `None` if it has reported an error.
pub fn declare(draft: Draft, crds: &Crds, libraries: &Libraries, diagnostics: &mut Diagnostics) -> Option<Declared> {
    let spec = match validate::parse_typed::<Spec>(draft.spec()) {
        Ok(spec) => spec,
        Err(problems) => {
            diagnostics.extend(problems.into_iter().map(|problem| problem.under(&draft.base).in_object(&draft.object)));
            return None;
        }
    };
    let earlier_errors = diagnostics.errors();
    diagnostics.add_problems(check_shape(&draft, &spec), &draft.object);
    let kind = &spec.schema;
    let imports = libraries.imports_of(&draft, &spec.imports, diagnostics)?;
    let ParentSchema { mut openapi, schema, borrowed_kinds } =
        compile_schema(&draft, kind, &imports, crds, diagnostics);
    if diagnostics.errors() > earlier_errors {
        return None;
    }
    if let Some(description) = &kind.description {
        openapi.make_map().insert("description", description.as_str());
    }
    Some(Declared {
        api_version: format!("{}/{}", kind.group, kind.api_version),
        scope: kind.scope.or_else(|| crds.scope(&kind.group, &kind.kind)).unwrap_or_default(),
        plural: kind.plural.clone().unwrap_or_else(|| crds.plural(&kind.group, &kind.kind)),
        schema: Arc::new(schema),
        openapi,
        draft,
        spec,
        imports,
        borrowed_kinds,
    })
}

/// Compiles the templates or the Starlark. `scope_of` gives the scope of a group and kind, if it is known.
pub fn compile_logic(
    definition: &Declared,
    scope_of: &dyn Fn(&str, &str) -> Option<Scope>,
    modules: &Modules<'_>,
    limits: &Limits,
    diagnostics: &mut Diagnostics,
) -> Engine {
    let draft = &definition.draft;
    if definition.spec.starlark.is_some() {
        match compile_starlark(draft, modules, limits) {
            Ok(program) => return Engine::Starlark(program),
            Err(error) => diagnostics.push(error.about(&draft.object)),
        }
    } else {
        match Graph::compile(definition, scope_of) {
            Ok(graph) => return Engine::Templates(graph),
            Err(problems) => {
                diagnostics.extend(problems.into_iter().map(|problem| definition.imports.blame(draft, problem)))
            }
        }
    }
    Engine::Broken
}

fn compile_starlark(draft: &Draft, modules: &Modules<'_>, limits: &Limits) -> Result<Program, Diagnostic> {
    let units = gather(&draft.object, &draft.base.key("starlark"), modules)?;
    let program = Program::compile(units, &draft.object.identity(), limits)?;
    program.check_entry()?;
    Ok(program)
}

fn check_shape(draft: &Draft, spec: &Spec) -> Vec<FieldError> {
    let mut problems = Vec::new();
    let mut fail = |keys: &[&str], message: &str, hint: &str| {
        problems.push(FieldError::new(draft.base.join(&FieldPath::of(keys)), message).hint(hint));
    };
    let KindSpec { kind, api_version, .. } = &spec.schema;
    if !names::is_kind(kind) {
        fail(&["schema", "kind"], "is not a valid kind", "write it in UpperCamelCase, such as `WebService`");
    }
    if !is_version(api_version) {
        fail(
            &["schema", "apiVersion"],
            "is not a valid version",
            "give the version alone, such as `v1` or `v1alpha1`; the group goes in `group`",
        );
    }
    if draft.dialect == Dialect::Kro {
        for key in EXPANDER_ONLY {
            if !draft.spec()[key].is_null() {
                let hint = "make it an `Expander` of `krm-expand.dev/v1alpha1`";
                fail(&[key], "a ResourceGraphDefinition has no such field", hint);
            }
        }
    }
    if draft.dialect == Dialect::Kro && spec.schema.deprecated.is_some() {
        let hint = "make it an `Expander` of `krm-expand.dev/v1alpha1`";
        fail(&["schema", "deprecated"], "a ResourceGraphDefinition has no such field", hint);
    }
    if spec.starlark.is_some() && !spec.checks.is_empty() {
        fail(&["checks"], "cannot be given beside `starlark`", "call `fail()` or `ctx.warn()` in the script");
    }
    let uses_templates = !spec.resources.is_empty() || !spec.variables.is_empty() || spec.schema.status.is_some();
    if spec.starlark.is_some() && uses_templates {
        fail(
            &["starlark"],
            "cannot be given beside `resources`, `variables` or `schema.status`",
            "a definition uses one engine",
        );
    }
    if spec.starlark.is_some() && spec.mode == Mode::Live && spec.child_kinds.is_empty() {
        fail(
            &["mode"],
            "a live Starlark kind must list its `childKinds`",
            "Metacontroller must know them before any parent expands",
        );
    }
    if spec.schema.open_api_v3_schema.is_some() && (spec.schema.spec.is_some() || spec.schema.types.is_some()) {
        fail(&["schema", "openAPIV3Schema"], "cannot be given beside `spec` or `types`", "keep one of the two schemas");
    }
    problems
}

/// Whether the text has the form `v1`, `v1alpha1` or `v1beta1`.
fn is_version(text: &str) -> bool {
    let has_all_numbers =
        matches!(Version::parse(text), Version::Stable(_) | Version::Alpha(_, Some(_)) | Version::Beta(_, Some(_)));
    // The parser lets a sign through, as in `v1beta+1`.
    has_all_numbers && !text.contains('+')
}

/// The schema of a whole parent, both as OpenAPI and compiled.
struct ParentSchema {
    openapi: Value,
    schema: Schema,
    borrowed_kinds: Vec<KindRef>,
}

fn compile_schema(
    draft: &Draft,
    kind: &KindSpec,
    imports: &Imports,
    crds: &Crds,
    diagnostics: &mut Diagnostics,
) -> ParentSchema {
    let borrowed_kinds = RefCell::new(Vec::new());
    let crd_schemas = |group: &str, version: &str, kind: &str| {
        borrowed_kinds.borrow_mut().push(KindRef { api_version: format!("{group}/{version}"), kind: kind.to_owned() });
        crds.schema(group, version, kind).map(|(_, schema, _)| schema.clone())
    };
    let base = draft.base.key("schema");
    let written = &draft.spec()["schema"];
    let has_simple_schema = written.get("spec").is_some();
    let mut problems = Vec::new();

    // The owner is the object that the schema is written in, at `path`.
    let (owner, openapi, path) = if let Some(openapi) = &kind.open_api_v3_schema {
        (&draft.object, openapi.clone(), base.key("openAPIV3Schema"))
    } else if !has_simple_schema
        && let Some((crd, openapi, path)) = crds.schema(&kind.group, &kind.api_version, &kind.kind)
    {
        (crd, openapi.clone(), path)
    } else if !has_simple_schema && draft.dialect == Dialect::Expander {
        let message = format!("{} {} has no schema", kind.kind, kind.api_version);
        let hint =
            "give `spec` or `openAPIV3Schema` here, or add the kind's CRD to the input; `spec: {}` means no fields";
        problems.push(FieldError::new(base.clone(), message).hint(hint));
        (&draft.object, literal!({"type": "object"}), base)
    } else {
        let notation = if draft.dialect == Dialect::Kro { Notation::Kro } else { Notation::Extended(&crd_schemas) };
        let types = all_types(draft, imports, &mut problems);
        let spec = simple_to_openapi(&written["spec"], &types, notation, &base, &mut problems);
        let mut openapi = literal!({"type": "object", "properties": {"spec": spec}});
        // kro lets an instance leave out `spec`, and with it the fields that are required there.
        if spec.get("required").is_some() && draft.dialect == Dialect::Expander {
            openapi.make_map().insert("required", vec![Value::from("spec")]);
        }
        (&draft.object, openapi, base)
    };
    let schema =
        if problems.is_empty() { validate::for_resource(&openapi, &path, &mut problems) } else { Schema::default() };
    for problem in problems {
        let is_in_crd = !std::ptr::eq(owner, &draft.object);
        diagnostics.push(if is_in_crd { problem.in_object(owner) } else { imports.blame(draft, problem) });
    }
    ParentSchema { openapi, schema, borrowed_kinds: borrowed_kinds.into_inner() }
}

/// Returns the types of the libraries and of the definition itself. No name may be used twice.
fn all_types<'a>(draft: &'a Draft, imports: &'a Imports, problems: &mut Vec<FieldError>) -> NamedTypes<'a> {
    let mut sources = Vec::new();
    for (library, path) in imports.with_paths(draft) {
        sources.push(named_types(&library.object.value["spec"]["types"], &path.key("types")));
    }
    sources.push(named_types(&draft.spec()["schema"]["types"], &draft.base.key("schema").key("types")));
    let mut types = NamedTypes::new();
    for (name, (written, path)) in sources.into_iter().flatten() {
        if types.insert(name, (written, path.clone())).is_some() {
            let problem = FieldError::new(path, format!("an imported library has a type `{name}` too")).at_key();
            problems.push(problem.hint("rename one"));
        }
    }
    types
}
