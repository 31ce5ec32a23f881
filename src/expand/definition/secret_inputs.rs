//! Finds the inputs of each definition that end up in a Secret, or that it calls secret.

use super::{Catalog, Definition, Engine};
use crate::api::config;
use crate::data::value::{FieldPath, Step, Str, Value};
use crate::diagnostic::secrets::SecretFields;
use crate::diagnostic::{Diagnostic, Secrets};
use crate::engine::starlark::Program;
use crate::engine::template::{Graph, Input, Reading};
use crate::k8s::{GROUP, secret};
use crate::lang::schema::SECRET;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SecretInputs {
    /// The fields that the schema itself calls secret.
    pub marked: SecretFields,
    /// Those, and the fields that reach a Secret.
    pub of_parent: SecretFields,
    pub of_values: SecretFields,
    /// The place of each expression that puts a seeded value into a Secret.
    seeded: Vec<FieldPath>,
}

/// A field may reach a Secret through nested kinds, so this repeats until no definition learns more.
pub(super) fn find_all(definitions: &mut [Definition]) {
    loop {
        let found: Vec<SecretInputs> = definitions.iter().map(|one| SecretInputs::of(one, definitions)).collect();
        let mut is_settled = true;
        for (definition, inputs) in definitions.iter_mut().zip(found) {
            is_settled &= definition.secret_inputs == inputs;
            definition.secret_inputs = inputs;
        }
        if is_settled {
            return;
        }
    }
}

impl SecretInputs {
    fn of(definition: &Definition, all: &[Definition]) -> SecretInputs {
        let mut inputs = SecretInputs::default();
        add_marked(&definition.openapi, FieldPath::root(), &mut inputs.marked);
        inputs.of_parent = inputs.marked.clone();
        let with_secrets = || all.iter().filter(|nested| !nested.secret_inputs.of_parent.is_empty());
        match &definition.engine {
            Engine::Templates(graph) => {
                for index in 0..definition.spec.resources.len() {
                    let template =
                        definition.draft.object.value.at(&definition.template_path(index)).unwrap_or(&Value::Null);
                    for field in secret::data_fields(template) {
                        inputs.add_readings(graph.explain(index, &field));
                    }
                    for nested in with_secrets().filter(|nested| template["kind"].text() == nested.kind()) {
                        inputs.add_handed_on(graph, index, template, &nested.secret_inputs.of_parent);
                    }
                }
            }
            Engine::Starlark(program) => {
                let names = |kind: &str| program.syntax().strings().any(|text| text == kind);
                if names("Secret") {
                    inputs.add_sources(program, &["data".into(), "stringData".into()]);
                }
                for nested in with_secrets().filter(|nested| names(nested.kind())) {
                    let keys = nested.secret_inputs.of_parent.last_keys();
                    inputs.add_sources(program, &keys);
                    inputs.of_parent.names.extend(keys);
                }
            }
            Engine::Action | Engine::Broken => {}
        }
        inputs
    }

    fn add_handed_on(&mut self, graph: &Graph, index: usize, template: &Value, nested: &SecretFields) {
        let is_fixed = |step: &&Step| !matches!(step, Step::Key(key) if key == "*");
        // A kind that expands into itself could make these paths longer without end.
        let paths = nested.paths.iter().map(|path| path.steps().iter().take_while(is_fixed).take(6).cloned().collect());
        for field in paths.chain(nested.find_in(template)) {
            self.add_readings(graph.explain(index, &field));
        }
        self.of_parent.names.extend(nested.names.iter().cloned());
    }

    fn add_readings(&mut self, readings: Vec<Reading<'_>>) {
        for Reading { leaf, inputs } in readings {
            if leaf.expression.is_seeded && !self.seeded.contains(&leaf.path) {
                self.seeded.push(leaf.path.clone());
            }
            for input in inputs {
                match input {
                    Input::Parent(field) if field.is_root() => {
                        _ = self.of_parent.paths.insert(FieldPath::of(&["spec"]))
                    }
                    // A parent's name and labels are public wherever they are used.
                    Input::Parent(field) if field.below(&FieldPath::of(&["metadata"])).is_some() => {}
                    Input::Parent(field) => _ = self.of_parent.paths.insert(field),
                    Input::Value(field) => _ = self.of_values.paths.insert(field),
                    Input::Written { readings, .. } => self.add_readings(readings),
                }
            }
        }
    }

    fn add_sources(&mut self, program: &Program, keys: &[Str]) {
        for name in program.syntax().flow.keys_that_reach(keys.iter().map(Str::as_str)) {
            if name == "values" {
                self.of_values.paths.insert(FieldPath::root());
            }
            self.of_parent.names.insert(name.into());
            self.of_values.names.insert(name.into());
        }
    }
}

fn add_marked(schema: &Value, path: FieldPath, fields: &mut SecretFields) {
    for (name, property) in schema["properties"].entries() {
        add_marked(property, path.key(name), fields);
    }
    for member in ["items", "additionalProperties"].iter().filter_map(|keyword| schema.get(keyword)) {
        add_marked(member, path.key("*"), fields);
    }
    if schema["format"].text() == "password" || schema[SECRET].as_bool() == Some(true) {
        fields.paths.insert(path);
    }
}

impl Definition {
    pub(super) fn warn_of_seeded_secrets(&self) -> impl Iterator<Item = Diagnostic> {
        self.secret_inputs.seeded.iter().map(|path| {
            Diagnostic::warning("puts a seeded value into a Secret, and anyone who knows the seed can work that out")
                .about(&self.draft.object)
                .at(self.site_at(path))
                .hint("let a controller or SOPS provide the password")
        })
    }

    /// Returns the secret values among the config's `values`.
    pub fn secret_values<'v>(&self, values: &'v Value) -> Vec<(FieldPath, &'v Value)> {
        secret::scalars_at(values, &self.secret_inputs.of_values.find_in(values))
    }
}

impl Catalog {
    /// Tells `secrets` of the secret fields of each kind, and of the secret values.
    pub fn declare_secrets(&self, secrets: &Secrets, values: &Value) {
        for definition in self.definitions() {
            let SecretInputs { of_parent, of_values, .. } = &definition.secret_inputs;
            secrets.add_kind(definition.group(), definition.kind(), of_parent);
            let paths = of_values.paths.iter().map(|path| FieldPath::of(&["spec", "values"]).join(path)).collect();
            secrets.add_kind(GROUP, config::KIND, &SecretFields { paths, names: of_values.names.clone() });
            for (_, value) in definition.secret_values(values) {
                secrets.add_all_of(value);
            }
        }
    }
}
