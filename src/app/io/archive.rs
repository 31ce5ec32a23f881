//! `tar.gz` archives that depend on nothing but their files' names and contents.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::tree::{Entries, Mode};

pub const MAX_BYTES: u64 = 512 << 20;

/// By relative path, with `/` between the parts.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Returns the files of a tree as Flux would pack them, which is without its symbolic links.
pub fn files_of(entries: &Entries) -> Result<Files> {
    let mut files = Files::new();
    for (path, entry) in entries.iter().filter(|(_, entry)| entry.mode != Mode::Link) {
        files.insert(path.clone(), entry.content().with_context(|| format!("cannot read {path}"))?.into_owned());
    }
    Ok(files)
}

/// Laid out as Flux does it: sorted, with entries for folders, no owners and no times.
pub fn pack(files: &Files) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let entries: BTreeSet<&Path> =
        files.keys().flat_map(|name| Path::new(name).ancestors()).chain([Path::new("")]).collect();
    for path in entries {
        let content = path.to_str().and_then(|name| files.get(name));
        let mut header = Header::new_gnu();
        header.set_entry_type(if content.is_some() { EntryType::Regular } else { EntryType::Directory });
        header.set_mode(if content.is_some() { 0o644 } else { 0o755 });
        header.set_size(content.map_or(0, |content| content.len() as u64));
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        let name = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        archive.append_data(&mut header, name, content.map_or(&[][..], Vec::as_slice))?;
    }
    Ok(archive.into_inner()?.finish()?)
}

/// Reads into memory. Links, and names that could lead out of a folder, are refused.
pub fn unpack(bytes: &[u8]) -> Result<Files> {
    let mut archive = tar::Archive::new(GzDecoder::new(bytes).take(MAX_BYTES));
    let mut files = Files::new();
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged or too large")?;
        let path = entry.path()?.into_owned();
        let parts: Option<Vec<&str>> =
            path.components().filter(|part| *part != Component::CurDir).map(safe_part).collect();
        let name = parts
            .with_context(|| format!("the archive holds `{}`, which could lead out of its folder", path.display()))?
            .join("/");
        match entry.header().entry_type() {
            EntryType::Directory => continue,
            EntryType::Regular if !name.is_empty() => {}
            _ => bail!("the archive holds `{}`, which is not a plain file", path.display()),
        }
        let mut content = Vec::new();
        let size = entry.read_to_end(&mut content).context("the archive is damaged")?;
        ensure!(size as u64 == entry.size(), "the archive is damaged or too large");
        files.insert(name, content);
    }
    Ok(files)
}

fn safe_part(part: Component<'_>) -> Option<&str> {
    let Component::Normal(name) = part else { return None };
    name.to_str().filter(|name| !name.contains('\\') && !name.eq_ignore_ascii_case(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hostile(name: &str, kind: EntryType) -> Vec<u8> {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.append(&header, &[][..]).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn what_is_packed_unpacks() {
        let files = Files::from([(format!("a/{}", "n".repeat(200)), b"one".to_vec()), ("b".into(), Vec::new())]);
        assert_eq!(unpack(&pack(&files).unwrap()).unwrap(), files);
    }

    #[test]
    fn nothing_can_lead_outside() {
        for name in ["../a", "/etc/a", "a/../../b", "a\\..\\b", ".git/config"] {
            assert!(unpack(&hostile(name, EntryType::Regular)).unwrap_err().to_string().contains("lead out"), "{name}");
        }
        for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
            assert!(unpack(&hostile("a", kind)).unwrap_err().to_string().contains("not a plain file"));
        }
    }
}
