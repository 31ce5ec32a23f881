//! Compiles OpenAPI schemas with their CEL rules, and checks values against them as the API server does.

mod crd;
mod openapi;
mod resource;
mod rules;
mod typed;
mod value;

pub use crd::{Findings, check_crd, schema_path};
pub use openapi::compile_schema;
pub use resource::{admit, check_resource, for_resource, refused_nulls};
pub use rules::KRO_RULE_MESSAGE;
pub use typed::{Envelope, json_schema, parse_typed};
pub use value::{unknown_field, validate};
