//! Values, the paths into them, and YAML.

pub mod encoding;
pub mod file_path;
pub mod pattern;
pub mod value;
pub mod wildcard;
pub mod yaml;
