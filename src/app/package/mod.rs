//! Packages: versioned folders of definitions, modules and tests.

mod bundle;
mod cases;
mod junit;
mod remote;
mod scaffold;

pub use bundle::Bundle;
pub use cases::{TestOptions, Verdict, run_cases};
pub use junit::junit;
pub use remote::{fetch, push, vendor};
pub use scaffold::{Scaffold, scaffold};

use crate::app::io::files::names::{EXPECTED, EXPECTED_ERROR, MANIFEST, TESTS};
