//! Values, the paths into them, and YAML.

pub mod value;
pub mod yaml;
