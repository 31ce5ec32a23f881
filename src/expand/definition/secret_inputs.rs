//! Finds the inputs of a definition that end up in a Secret, so that no message shows them.

use super::{Definition, Engine};
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::Diagnostic;
use crate::engine::template::{Input, Reading};
use crate::k8s::secret;

#[derive(Debug, Default)]
pub struct SecretInputs {
    pub of_parent: Vec<FieldPath>,
    pub of_values: Vec<FieldPath>,
}

impl Definition {
    /// Returns what a Secret's template reads, and the fields that the schema gives the format `password`.
    pub fn secret_inputs(&self) -> &SecretInputs {
        self.secret_inputs.get_or_init(|| {
            let mut inputs = SecretInputs::default();
            inputs.add_passwords(&self.openapi, FieldPath::root());
            if let Engine::Templates(graph) = &self.engine {
                for index in 0..self.spec.resources.len() {
                    let template = self.draft.object.value.at(&self.template_path(index)).unwrap_or(&Value::Null);
                    for field in secret::data_fields(template) {
                        inputs.add_readings(graph.explain(index, &field));
                    }
                }
            }
            inputs
        })
    }
}

impl SecretInputs {
    fn add_passwords(&mut self, schema: &Value, path: FieldPath) {
        for (name, property) in schema["properties"].entries() {
            self.add_passwords(property, path.key(name));
        }
        if schema["format"].text() == "password" {
            self.of_parent.push(path);
        }
    }

    fn add_readings(&mut self, readings: Vec<Reading<'_>>) {
        for input in readings.into_iter().flat_map(|reading| reading.inputs) {
            match input {
                // A parent's name and labels are public wherever they are used.
                Input::Parent(field)
                    if field.steps().first().is_none_or(|step| *step == Step::Key("metadata".into())) => {}
                Input::Parent(field) => self.of_parent.push(field),
                Input::Value(field) => self.of_values.push(field),
                Input::Written { readings, .. } => self.add_readings(readings),
            }
        }
    }

    /// Masks these inputs in a diagnostic about `parent`.
    pub fn conceal_in(&self, diagnostic: &mut Diagnostic, parent: &Value, values: &Value) {
        diagnostic.conceal(parent, &self.of_parent);
        diagnostic.conceal(values, &self.of_values);
        diagnostic.secret_fields.extend_from_slice(&self.of_parent);
    }
}
