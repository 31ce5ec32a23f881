//! `tar.gz` archives that depend on nothing but their files' names and contents.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::tree::{Entries, Mode};

pub const MAX_BYTES: u64 = 512 << 20;
/// This is what tar adds to a file: a header, another for a long name, and padding.
const MAX_BYTES_PER_ENTRY: usize = 2048;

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
    let entries: BTreeSet<&Path> =
        files.keys().flat_map(|name| Path::new(name).ancestors()).chain([Path::new("")]).collect();
    let size = files.values().map(Vec::len).sum::<usize>() + entries.len() * MAX_BYTES_PER_ENTRY;
    ensure!(size as u64 <= MAX_BYTES, "an archive may hold {} MiB, and this one would hold more", MAX_BYTES >> 20);
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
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

/// Reads a whole archive into memory.
pub fn unpack(bytes: &[u8]) -> Result<Files> {
    let mut files = Files::new();
    for_each_file(bytes, MAX_BYTES, |name, reader| {
        let mut content = Vec::new();
        reader.read_to_end(&mut content)?;
        files.insert(name.to_owned(), content);
        Ok(())
    })?;
    Ok(files)
}

/// Calls `visit` with the name and content of each file. Links, and names that could lead out of a folder, are refused.
/// Unless this returns `Ok`, the files that were visited may be incomplete.
pub fn for_each_file(
    packed: impl Read,
    max_bytes: u64,
    visit: impl FnMut(&str, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut unpacked = MultiGzDecoder::new(packed).take(max_bytes + 1);
    // A stream that is cut between two files looks complete to tar. Only gzip's checksum at the very end tells.
    let read = visit_files(&mut unpacked, visit)
        .and_then(|()| io::copy(&mut unpacked, &mut io::sink()).context("the archive is damaged"));
    ensure!(unpacked.limit() > 0, "the archive holds more than {} MiB", max_bytes >> 20);
    read.map(drop)
}

fn visit_files(stream: impl Read, mut visit: impl FnMut(&str, &mut dyn Read) -> Result<()>) -> Result<()> {
    let mut archive = tar::Archive::new(stream);
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged")?;
        let path = entry.path()?.into_owned();
        let parts: Option<Vec<&str>> =
            path.components().filter(|part| *part != Component::CurDir).map(safe_part).collect();
        let name = parts
            .with_context(|| format!("the archive holds `{}`, which could lead out of its folder", path.display()))?
            .join("/");
        match entry.header().entry_type() {
            // A user's ignore patterns can bring git's own folder into an artifact of Flux.
            _ if name.split('/').any(|part| part.eq_ignore_ascii_case(".git")) => continue,
            // `git archive` writes a global header that holds the commit.
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Regular if !name.is_empty() => {}
            _ => bail!("the archive holds `{}`, which is not a plain file", path.display()),
        }
        let size = entry.size();
        let mut content = (&mut entry).take(size);
        visit(&name, &mut content)?;
        ensure!(content.limit() == 0, "the archive is damaged: it ends within `{name}`");
    }
    Ok(())
}

fn safe_part(part: Component<'_>) -> Option<&str> {
    let Component::Normal(name) = part else { return None };
    name.to_str()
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
    fn no_limit_and_no_cut_gives_part_of_an_archive() {
        let files: Files = (0..4).map(|number| (number.to_string(), vec![b'x'; 512])).collect();
        let packed = pack(&files).unwrap();
        for limit in (0..4608).step_by(256) {
            let error = for_each_file(&packed[..], limit, |_, content| Ok(_ = io::copy(content, &mut io::sink())?));
            assert!(error.unwrap_err().to_string().contains("holds more than"), "{limit}");
        }
        for length in 0..packed.len() {
            assert!(unpack(&packed[..length]).is_err(), "{length}");
        }
    }

    #[test]
    fn nothing_can_lead_outside() {
        for name in ["../a", "/etc/a", "a/../../b"] {
            assert!(unpack(&hostile(name, EntryType::Regular)).unwrap_err().to_string().contains("lead out"), "{name}");
        }
        assert!(unpack(&hostile(".git/config", EntryType::Regular)).unwrap().is_empty());
        for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
            assert!(unpack(&hostile("a", kind)).unwrap_err().to_string().contains("not a plain file"));
        }
    }
}
