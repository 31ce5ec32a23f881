//! Compiles OpenAPI schemas with their CEL rules, and checks values against them as the API server does.

mod openapi;
mod resource;
mod rules;
mod typed;
mod value;

pub use openapi::compile_schema;
pub use resource::{admit, check_resource, for_resource};
pub use rules::KRO_RULE_MESSAGE;
pub use typed::{Envelope, json_schema, parse_typed};
pub use value::validate;
