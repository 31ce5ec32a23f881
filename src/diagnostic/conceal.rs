//! Keeps the values of Secrets out of messages and hints. [`Site`](super::Site) keeps them out of excerpts.

use super::secrets::Secrets;
use super::{Diagnostic, FieldError};
use crate::data::value::{FieldPath, Value};
use crate::k8s::secret::{self, MASK};

impl FieldError {
    /// Masks the value that the error is about, if `object` holds it as the data of a Secret.
    pub fn without_secret_data_of(self, object: &Value) -> FieldError {
        if secret::is_data(object, &self.field) { self.without_value_in(object) } else { self }
    }

    /// Masks the value that the error is about.
    pub fn without_value_in(mut self, object: &Value) -> FieldError {
        let fields = std::slice::from_ref(&self.field);
        conceal(&mut self.message, &mut self.hint, object, fields);
        self
    }
}

impl Diagnostic {
    /// Masks the values that `object` has at `fields`.
    pub fn conceal(&mut self, object: &Value, fields: &[FieldPath]) {
        let details = &mut *self.0;
        conceal(&mut details.message, &mut details.hint, object, fields);
    }
}

fn conceal(message: &mut String, hint: &mut Option<String>, object: &Value, fields: &[FieldPath]) {
    // A short value would match by chance, so it is masked only where it stands as a whole quotation.
    for (_, value) in secret::scalars_at(object, fields) {
        let quoted = value.to_string();
        *message = message.replace(&format!("({quoted})"), MASK);
        if value.as_str().is_some() {
            *message = message.replace(&quoted, MASK);
        } else if let Some(before) = message.strip_suffix(&format!(" {quoted}")) {
            *message = format!("{before} {MASK}");
        }
    }
    let secrets = Secrets::default();
    secrets.add_at(object, fields);
    *message = secrets.hide(message);
    *hint = hint.as_deref().map(|hint| secrets.hide(hint));
}
