//! Packages: versioned folders of definitions, modules and tests.

mod bundle;
mod cases;
mod junit;
mod lock;
mod remote;
mod scaffold;

pub use bundle::{Bundle, modules};
pub use cases::{TestOptions, Verdict, run_cases};
pub use junit::junit;
pub use lock::Lock;
pub use remote::{fetch, push, vendor};
pub use scaffold::{Scaffold, scaffold};

pub const MANIFEST: &str = "package.yaml";
pub const TESTS: &str = "tests";
pub const EXPECTED: &str = "expected.yaml";
pub const EXPECTED_ERROR: &str = "expected-error.txt";
