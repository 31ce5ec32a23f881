//! File paths as text. Nothing here touches a file system.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..`, so that one file has one name.
pub fn tidy(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir && resolved.file_name().is_some() {
            resolved.pop();
        } else if component != Component::CurDir {
            resolved.push(component);
        }
    }
    resolved
}
