//! Checks a definition and compiles its schema and its logic.

use std::sync::Arc;

use kube_core::Version;

use super::{Crds, Engine};
use crate::api::config::Limits;
use crate::api::declared::{Declared, Draft};
use crate::api::definition::{Dialect, KindSpec, Mode, Spec};
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::engine::starlark::{Modules, Program, gather};
use crate::engine::template::Graph;
use crate::k8s::{Scope, names};
use crate::lang::schema::Schema;
use crate::lang::{simple_schema, validate};

/// The fields of an `Expander` that a `ResourceGraphDefinition` does not have.
const EXPANDER_ONLY: [&str; 5] = ["variables", "starlark", "mode", "update", "childKinds"];

/// Checks a draft's fields and compiles its schema. Returns `None` if it has reported an error.
pub fn declare(draft: Draft, crds: &Crds, diagnostics: &mut Diagnostics) -> Option<Declared> {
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
    let (mut openapi, schema) = compile_schema(&draft, kind, crds, diagnostics);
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
            Err(problems) => diagnostics.add_problems(problems, &draft.object),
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

/// Returns the schema of a whole parent, both as OpenAPI and compiled.
fn compile_schema(draft: &Draft, kind: &KindSpec, crds: &Crds, diagnostics: &mut Diagnostics) -> (Value, Schema) {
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
        let spec = simple_schema::simple_to_openapi(&written["spec"], &written["types"], &base, &mut problems);
        let mut openapi = literal!({"type": "object", "properties": {"spec": spec}});
        // kro lets an instance leave out `spec`, and with it the fields that are required there.
        if spec.get("required").is_some() && draft.dialect == Dialect::Expander {
            openapi.make_map().insert("required", vec![Value::from("spec")]);
        }
        (&draft.object, openapi, base)
    };
    let schema =
        if problems.is_empty() { validate::for_resource(&openapi, &path, &mut problems) } else { Schema::default() };
    diagnostics.add_problems(problems, owner);
    (openapi, schema)
}
