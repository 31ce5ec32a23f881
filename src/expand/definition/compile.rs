//! Checks a definition and compiles its schema and its logic.

use std::sync::Arc;

use super::{Crds, Engine};
use crate::api::config::Limits;
use crate::api::declared::{Declared, Draft};
use crate::api::definition::{Dialect, KindSpec, Mode, Spec};
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::engine::starlark::{Modules, Program, gather};
use crate::engine::template::Graph;
use crate::k8s::{Scope, names};
use crate::lang::schema::Schema;
use crate::lang::{simple_schema, validate};

const EXPANDER_ONLY: [&str; 5] = ["variables", "starlark", "mode", "update", "childKinds"];

/// The definition with its schema, but no logic yet: that needs the scopes of all kinds.
pub fn declare(draft: Draft, crds: &Crds, diagnostics: &mut Diagnostics) -> Option<Declared> {
    let spec = match validate::parse_typed::<Spec>(draft.spec()) {
        Ok(spec) => spec,
        Err(problems) => {
            diagnostics.extend(problems.into_iter().map(|problem| problem.under(&draft.base).in_object(&draft.object)));
            return None;
        }
    };
    let (errors, kind) = (diagnostics.errors(), &spec.schema);
    diagnostics.add_problems(check_shape(&draft, &spec), &draft.object);
    let (mut openapi, schema) = compile_schema(&draft, kind, crds, diagnostics);
    kind.description.iter().for_each(|text| openapi.make_map().insert("description", text.as_str()));
    (diagnostics.errors() == errors).then_some(Declared {
        api_version: format!("{}/{}", kind.group, kind.api_version),
        scope: kind.scope.or_else(|| crds.scope(&kind.group, &kind.kind)).unwrap_or_default(),
        plural: kind.plural.clone().unwrap_or_else(|| crds.plural(&kind.group, &kind.kind)),
        schema: Arc::new(schema),
        openapi,
        draft,
        spec,
    })
}

pub fn compile_logic(
    definition: &Declared,
    scope_of: &dyn Fn(&str, &str) -> Option<Scope>,
    modules: &Modules<'_>,
    limits: &Limits,
    diagnostics: &mut Diagnostics,
) -> Engine {
    if definition.spec.starlark.is_some() {
        let owner = &definition.draft.object;
        let compiled = gather(owner, &definition.draft.base.key("starlark"), modules)
            .and_then(|units| Program::compile(units, &owner.identity(), limits))
            .and_then(|program| program.check_entry().map(|()| Engine::Starlark(program)));
        return compiled.map_err(|error| diagnostics.push(error.about(owner))).unwrap_or(Engine::Broken);
    }
    match Graph::compile(definition, scope_of) {
        Ok(graph) => Engine::Templates(graph),
        Err(problems) => {
            diagnostics.add_problems(problems, &definition.draft.object);
            Engine::Broken
        }
    }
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
    for key in EXPANDER_ONLY.into_iter().filter(|key| draft.dialect == Dialect::Kro && !draft.spec()[*key].is_null()) {
        fail(
            &[key],
            "a ResourceGraphDefinition has no such field",
            "make it an `Expander` of `krm-expand.dev/v1alpha1`",
        );
    }
    if spec.starlark.is_some()
        && !(spec.resources.is_empty() && spec.variables.is_empty() && spec.schema.status.is_none())
    {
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

fn is_version(version: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    version.strip_prefix('v').is_some_and(|rest| match rest.split_once("alpha").or_else(|| rest.split_once("beta")) {
        Some((major, minor)) => is_number(major) && is_number(minor),
        None => is_number(rest),
    })
}

fn compile_schema(draft: &Draft, kind: &KindSpec, crds: &Crds, diagnostics: &mut Diagnostics) -> (Value, Schema) {
    let (base, mut problems) = (draft.base.key("schema"), Vec::new());
    let written = &draft.spec()["schema"];
    let crd = crds.schema(&kind.group, &kind.api_version, &kind.kind);
    let (owner, openapi, path) = match (&kind.open_api_v3_schema, crd) {
        (Some(openapi), _) => (&draft.object, openapi.clone(), base.key("openAPIV3Schema")),
        (None, Some((crd, openapi, path))) if written.get("spec").is_none() => (crd, openapi.clone(), path),
        (None, _) if written.get("spec").is_none() && draft.dialect == Dialect::Expander => {
            let hint =
                "give `spec` or `openAPIV3Schema` here, or add the kind's CRD to the input; `spec: {}` means no fields";
            problems.push(
                FieldError::new(base.clone(), format!("{} {} has no schema", kind.kind, kind.api_version)).hint(hint),
            );
            (&draft.object, literal!({"type": "object"}), base)
        }
        (None, _) => {
            let spec = simple_schema::simple_to_openapi(&written["spec"], &written["types"], &base, &mut problems);
            let mut openapi = literal!({"type": "object", "properties": {"spec": spec}});
            // kro lets an instance leave out `spec`, and with it the fields that are required there.
            if spec.get("required").is_some() && draft.dialect == Dialect::Expander {
                openapi.make_map().insert("required", vec![Value::from("spec")]);
            }
            (&draft.object, openapi, base)
        }
    };
    let schema =
        if problems.is_empty() { validate::for_resource(&openapi, &path, &mut problems) } else { Schema::default() };
    diagnostics.add_problems(problems, owner);
    (openapi, schema)
}
