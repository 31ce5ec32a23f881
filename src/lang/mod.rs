//! The small languages that definitions are written in: schemas, CEL, and Flux's variables.
//!
//! Four of the modules build on each other, and each imports only from those before it:
//!
//! 1. [`schema`] describes the shape of data.
//! 2. [`cel`] compiles and evaluates expressions, whose types come from schemas.
//! 3. [`validate`] compiles OpenAPI with its CEL rules, and checks values against the result.
//! 4. [`simple_schema`] translates kro's short notation to OpenAPI.

pub mod cel;
pub mod envsubst;
pub mod manifest;
pub mod metadata;
pub mod schema;
pub mod simple_schema;
pub mod validate;
