//! The small languages that definitions are written in: schemas, CEL, and Flux's variables.

pub mod cel;
pub mod envsubst;
pub mod manifest;
pub mod metadata;
pub mod schema;
