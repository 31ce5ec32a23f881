//! The names of files and folders that have a meaning to us.

pub const MANIFEST: &str = "package.yaml";
pub const TESTS: &str = "tests";
pub const EXPECTED: &str = "expected.yaml";
pub const EXPECTED_ERROR: &str = "expected-error.txt";
