//! Packages: versioned folders of definitions, modules and tests.

mod bundle;
mod junit;
mod remote;
mod scaffold;
mod test;
mod versions;

pub use bundle::Bundle;
pub use junit::junit;
pub use remote::{check_compatibility, fetch, push, vendor, verify_signature};
pub use scaffold::{Scaffold, scaffold};
pub use test::{CaseResult, TestOptions, Verdict, count_failures, run_tests};

use std::fs;
use std::io;
use std::path::Path;

use crate::app::io::files::names::{EXPECTED, EXPECTED_ERROR, MANIFEST, TESTS};

/// Writes a file, and first creates the folders that lead to it.
fn write_with_folders(file: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(file, content)
}
