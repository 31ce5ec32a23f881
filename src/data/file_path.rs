//! File paths as text. Nothing here touches a file system.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..`, so that one file has one name.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
