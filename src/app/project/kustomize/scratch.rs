//! Builds files that are in memory, as Flux would: with no functions, and with no load restrictor.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;
use sha2::{Digest, Sha256};

use super::cache::CacheEntry;
use super::openapi;
use super::program::{NO_LOAD_RESTRICTOR, Options, program, version};
use crate::app::project::kustomization::{add_secrets_of, documents_in};
use crate::app::project::machine;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::diagnostic::Secrets;
use crate::host::flux::{folder_of, join};
use crate::k8s::Object;
use crate::lang::manifest;

/// A top folder whose name starts with this holds copies of other files. Messages leave it out of their paths.
pub const COPY_PREFIX: &str = "krm-expand.copy-";

/// A small build ends before it needs Go's garbage collector, which would take a third of its time.
const FOR_SHORT_RUN: [(&str, &str); 3] = [("GOGC", "off"), ("GOMEMLIMIT", "128MiB"), ("GOMAXPROCS", "1")];
const SMALL_BUILD_BYTES: usize = 256 * 1024;

/// All that kustomize reads for one build.
#[derive(Default)]
pub struct ScratchBuild {
    pub folder: String,
    /// The kustomization that is written into `folder`.
    pub top: Value,
    pub files: BTreeMap<String, Arc<Vec<u8>>>,
    /// The build reads from the network too, so the same files may give another output tomorrow.
    pub has_remote_part: bool,
    pub needs_builtin_openapi: bool,
}

impl ScratchBuild {
    pub fn digest(&self) -> String {
        let mut digest = Sha256::new();
        digest.update(literal!([self.folder, self.top]).to_string());
        for (path, content) in &self.files {
            digest.update(format!("\n{path}\n{}\n", content.len()));
            digest.update(&**content);
        }
        format!("{:x}", digest.finalize())
    }

    fn is_small(&self) -> bool {
        !self.has_remote_part && self.files.values().map(|content| content.len()).sum::<usize>() <= SMALL_BUILD_BYTES
    }

    fn declare_secrets(&self, secrets: &Secrets) {
        let files = self.files.iter().map(|(path, content)| (folder_of(path), documents_in(content)));
        for (folder, documents) in files.chain([(self.folder.as_str(), vec![self.top.clone()])]) {
            let read = |entry: &str| Some(String::from_utf8_lossy(self.files.get(&join(folder, entry)?)?).into_owned());
            add_secrets_of(documents, read, secrets);
        }
    }
}

/// It runs kustomize at most once for the same input.
pub struct Kustomize {
    pub options: Options,
    /// What messages call the top of the files.
    root_name: String,
    outputs: Mutex<HashMap<String, Result<Vec<Object>, String>>>,
}

impl Kustomize {
    pub fn new(options: &Options, root_name: String) -> Kustomize {
        Kustomize { options: options.clone(), root_name, outputs: Mutex::default() }
    }

    pub fn has_been_asked(&self) -> bool {
        !self.outputs.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    /// Returns the objects that kustomize prints, in the order of their files, or why there are none.
    pub fn build(&self, build: &ScratchBuild) -> Result<Vec<Object>, String> {
        let digest = build.digest();
        let outputs = || self.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(output) = outputs().get(&digest) {
            return output.clone();
        }
        let output = self.cached_or_run(build, &digest).and_then(read_output).map_err(|error| format!("{error:#}"));
        outputs().entry(digest).or_insert(output).clone()
    }

    fn cached_or_run(&self, build: &ScratchBuild, digest: &str) -> Result<Vec<u8>> {
        self.options.confinement.permit(build.has_remote_part)?;
        // A flag may let kustomize read more than its files, as `--enable-helm` does.
        let depends_on_files_alone = !build.has_remote_part && self.options.flags.is_empty();
        let cache = self.options.cache.as_deref().filter(|_| depends_on_files_alone);
        let Some(entry) = cache.and_then(|cache| Some(CacheEntry::new(cache, version()?, digest))) else {
            return self.run(build);
        };
        if let Some(output) = entry.read() {
            return Ok(output);
        }
        let output = self.run(build)?;
        entry.write(&output)?;
        Ok(output)
    }

    fn run(&self, build: &ScratchBuild) -> Result<Vec<u8>> {
        let scratch =
            tempfile::Builder::new().prefix("krm-expand").tempdir().context("cannot make a temporary folder")?;
        let root = scratch.path().canonicalize()?;
        for (path, content) in &build.files {
            write(&root.join(path), content)?;
        }
        let folder = root.join(&build.folder);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut top = build.top.clone();
        if top.get("sortOptions").is_none() {
            top.make_map().insert("sortOptions", literal!({"order": "fifo"}));
        }
        if build.needs_builtin_openapi {
            openapi::use_small_document(&mut top, &folder).context("cannot write to a temporary folder")?;
        }
        write(&folder.join("kustomization.yaml"), yaml::to_string(&top).as_bytes())?;

        let program = program();
        let mut command = Command::new(&program);
        command.args(["build", NO_LOAD_RESTRICTOR]).args(&self.options.flags).arg(&folder).stdin(Stdio::null());
        if build.is_small() {
            command.envs(FOR_SHORT_RUN);
        }
        let run = command
            .output()
            .with_context(|| format!("it needs kustomize, but `{}` cannot be run", program.display()))?;
        if !run.status.success() {
            build.declare_secrets(machine::secrets());
            let stderr = String::from_utf8_lossy(&run.stderr);
            let lines: Vec<&str> = stderr.lines().filter(|line| !line.starts_with("# Warning:")).collect();
            let message = format!("{}: {}", folder.display(), lines.join("\n").trim_start_matches("Error: "));
            bail!("kustomize cannot build {}", self.with_users_paths(&message, &root));
        }
        Ok(run.stdout)
    }

    fn with_users_paths(&self, message: &str, root: &Path) -> String {
        static COPY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(\.\./)*{}[0-9]+/", regex::escape(COPY_PREFIX))).expect("the pattern is valid")
        });
        let prefix = if self.root_name == "." { String::new() } else { format!("{}/", self.root_name) };
        COPY.replace_all(message, "").replace(&format!("{}/", root.display()), &prefix)
    }
}

fn read_output(printed: Vec<u8>) -> Result<Vec<Object>> {
    let source = SourceText::decode("kustomize", None, printed).map_err(|reason| anyhow!(reason))?;
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load_from_host(&source, &mut diagnostics);
    match diagnostics.iter().next() {
        Some(error) => bail!("kustomize's output cannot be used: {}", error.message),
        None => Ok(objects),
    }
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    let written = fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, content));
    written.with_context(|| format!("cannot write {}", file.display()))
}
