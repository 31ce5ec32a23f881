//! Runs shell commands in a scratch folder, with the binary under test first on PATH.

#![allow(dead_code, reason = "each suite uses a part")]

pub mod random;
pub mod transcript;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::Deserialize;
use serde_yaml::Value;

/// A command that takes this long hangs. The slowest honest one needs a fraction of it on a busy machine.
const COMMAND_DEADLINE: Duration = Duration::from_secs(300);

/// Returns the path of a file or folder in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the binary under test. The end-to-end suite takes the static build, if it is given one.
pub fn binary() -> PathBuf {
    if env!("CARGO_CRATE_NAME") == "e2e"
        && let Some(static_build) = std::env::var_os("KRM_EXPAND_BINARY")
    {
        return static_build.into();
    }
    env!("CARGO_BIN_EXE_krm-expand").into()
}

/// Returns a folder of upstream data, which is not part of the repository, and panics if it is missing.
/// A test that calls this must be marked `#[ignore]`, so that a plain `cargo test` passes in any checkout.
#[track_caller]
pub fn shared_data(name: &str) -> PathBuf {
    let base = std::env::var_os("KRM_EXPAND_TEST_DATA").map_or_else(|| repository("../shared/data"), PathBuf::from);
    let path = base.join(name);
    match path.canonicalize() {
        Ok(folder) => folder,
        Err(error) => panic!("cannot open {}: {error}; see \"Upstream data\" in docs/development.md", path.display()),
    }
}

pub struct Sandbox {
    root: tempfile::TempDir,
    /// This takes the place of `$KUBECONFIG`.
    pub kubeconfig: Option<String>,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let root = tempfile::Builder::new().prefix("krm-expand-test").tempdir().unwrap();
        for name in ["work", "home"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        Sandbox { root, kubeconfig: None }
    }

    /// Returns a sandbox that holds a copy of a folder of the repository.
    pub fn from(folder: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("cp -r \"$REPO/{folder}/.\" ."));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Sandbox {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Sandbox {
        assert!(self.read(name).contains(old), "{name} does not contain {old}");
        self.write(name, self.read(name).replace(old, new))
    }

    pub fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let kept = ["DOCKER_", "KUBECONFIG", "E2E_", "AWS_EC2_METADATA_DISABLED", "CLOUDSDK_", "PYENV_"];
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", script]).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.envs(std::env::vars().filter(|(name, _)| kept.iter().any(|prefix| name.starts_with(prefix))));
        command
            .env("PATH", path)
            .env("HOME", self.root.path().join("home"))
            .env("REPO", repository(""))
            .env("LC_ALL", "C");
        command.envs(self.kubeconfig.iter().map(|file| ("KUBECONFIG", file)));
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Run {
        self.run_within(script, COMMAND_DEADLINE)
    }

    /// Runs a script. If it or anything that it started is still at work after `deadline`, kills them and panics.
    #[track_caller]
    pub fn run_within(&self, script: &str, deadline: Duration) -> Run {
        let shell =
            self.command(script).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
        let process_group = format!("-{}", shell.id());
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(shell.wait_with_output().unwrap()));
        let Ok(output) = receiver.recv_timeout(deadline) else {
            _ = Command::new("bash").args(["-c", &format!("kill -KILL -- {process_group}")]).status();
            panic!("still running after {deadline:?}: {script}");
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Returns the output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let run = self.run(script);
        assert_eq!(run.code, 0, "{script}\n{}{}", run.stdout, run.stderr);
        run.stdout
    }

    /// Checks that a command exits with 1, prints no data, and says `expected`.
    #[track_caller]
    pub fn fails(&self, script: &str, expected: &str) -> String {
        let run = self.run(script);
        assert!(
            run.code == 1 && run.stdout.is_empty() && run.stderr.contains(expected),
            "{script}: exit {}\n{}{}",
            run.code,
            run.stdout,
            run.stderr
        );
        run.stderr
    }

    /// Returns every file under a folder, with its content.
    pub fn snapshot(&self, folder: &str) -> String {
        self.ok(&format!("cd {folder} && find . -type f | sort | xargs -r tail -v -n +1"))
    }
}

/// Reads a stream, or the items of a ResourceList, with a reader that is not ours.
pub fn objects(text: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap());
    let unwrapped =
        documents.filter(|document| !document.is_null()).flat_map(|document| match document["kind"].as_str() {
            Some("ResourceList" | "List") => document["items"].as_sequence().unwrap().clone(),
            _ => vec![document],
        });
    unwrapped.collect()
}

pub fn label(object: &Value) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

pub fn labels(text: &str) -> Vec<String> {
    let mut labels: Vec<String> = objects(text).iter().map(label).collect();
    labels.sort();
    labels
}

/// Returns the objects in an order that no host changes.
pub fn sorted(text: &str) -> Vec<Value> {
    let mut objects = objects(text);
    objects.sort_by_key(|object| (label(object), object["metadata"]["namespace"].as_str().map(str::to_owned)));
    objects
}

/// Returns the object called `Kind/name`.
#[track_caller]
pub fn find(text: &str, wanted: &str) -> Value {
    objects(text).into_iter().find(|object| label(object) == wanted).unwrap_or_else(|| panic!("no {wanted} in\n{text}"))
}
