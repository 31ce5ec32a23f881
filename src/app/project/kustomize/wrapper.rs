//! `render` builds a kustomization as the base of a small one of its own, the wrapper, which does two things.
//!
//! - It can add the function to a kustomization that names none. If the function runs inside the build, kustomize
//!   mends the children's references to generated and prefixed names.
//! - It renames the local-config annotation, so that kustomize prints the objects that it would drop in silence.
//!   Thus every object that is left at the end of the build can be accounted for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::local_config::{restore_local_config, show_local_config};
use super::openapi;
use crate::app::io::files::{is_kustomization_file, tidy};
use crate::app::project::kustomization::Plan;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::k8s::annotations::{FUNCTION, LOCAL_CONFIG, ORIGIN, TRANSFORMATIONS};
use crate::k8s::{API_VERSION, Object, annotations};

const FILE: &str = "kustomization.yaml";

/// What the wrapper does, besides keeping local configuration in sight.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub adds_function: bool,
    /// kustomize takes quadratic time to sort, so a caller that sorts anyway turns it off.
    pub skips_sorting: bool,
    pub edited_top: Option<&'a EditedTop>,
}

/// A kustomization to build in place of the one that a folder has.
pub struct EditedTop {
    pub fields: Value,
    /// How many folders up its paths may lead.
    pub depth: usize,
}

impl EditedTop {
    /// Writes the kustomization into a new folder under `scratch`, in which every path leads where it does from
    /// `directory`. Returns that folder.
    fn write(&self, scratch: &Path, directory: &Path) -> Result<PathBuf> {
        let mut mirror = scratch.join("mirror");
        let mut real = directory.ancestors().nth(self.depth).unwrap_or(Path::new("/")).to_owned();
        let mut way_down = directory.strip_prefix(&real)?.iter();
        loop {
            let next = way_down.next();
            fs::create_dir(&mirror)?;
            for entry in fs::read_dir(&real)? {
                let name = entry?.file_name();
                let is_replaced = next.map_or(is_kustomization_file(Path::new(&name)), |next| next == name);
                if !is_replaced {
                    std::os::unix::fs::symlink(real.join(&name), mirror.join(&name))?;
                }
            }
            let Some(next) = next else { break };
            mirror.push(next);
            real.push(next);
        }
        fs::write(mirror.join(FILE), yaml::to_string(&self.fields))?;
        Ok(mirror)
    }
}

pub struct Wrapper {
    pub folder: PathBuf,
    /// The real path of the user's kustomization.
    pub base: PathBuf,
}

impl Wrapper {
    /// `plan` is that of the kustomization in `directory`.
    pub fn write(scratch: &Path, directory: &Path, plan: &Plan, steps: Steps<'_>) -> Result<Wrapper> {
        let (scratch, mut base) = (scratch.canonicalize()?, directory.canonicalize()?);
        if let Some(top) = steps.edited_top {
            base = top.write(&scratch, &base)?;
        }
        let wrapper = Wrapper { folder: scratch.join("wrapper"), base };
        let mut transformers = Vec::new();
        if steps.adds_function {
            transformers.push(function_config());
        }
        transformers.push(show_local_config());

        let transformers: Vec<String> = transformers.iter().map(yaml::to_string).collect();
        let base = relative_path(&wrapper.folder, &wrapper.base);
        let mut kustomization = literal!({"resources": [base.to_string_lossy()], "transformers": transformers});
        // These count only in the outermost kustomization.
        for key in ["sortOptions", "buildMetadata"] {
            if let Some(value) = plan.top().get(key) {
                kustomization.make_map().insert(key, value.clone());
            }
        }
        if steps.skips_sorting {
            kustomization.make_map().insert("sortOptions", literal!({"order": "fifo"}));
        }
        fs::create_dir(&wrapper.folder)?;
        if plan.needs_builtin_openapi() {
            openapi::use_small_document(&mut kustomization, &wrapper.folder)?;
        }
        fs::write(wrapper.folder.join(FILE), yaml::to_string(&kustomization))?;
        Ok(wrapper)
    }

    /// Returns an object of the output as it would be without the wrapper. `has_metadata` says that kustomize has
    /// added the annotations of `buildMetadata`.
    pub fn unwrap(&self, object: Object, has_metadata: bool) -> Object {
        let mut value = object.value.clone();
        let has_changed = restore_local_config(&mut value);
        if !has_metadata {
            return if has_changed { Object::made(value) } else { object };
        }
        for key in [ORIGIN, TRANSFORMATIONS] {
            let Some(Ok(written)) = object.annotation(key).map(yaml::read_value) else {
                continue;
            };
            let rebased = match &written {
                Value::List(origins) => Some(origins.iter().filter_map(|origin| self.rebase(origin)).collect()),
                origin => self.rebase(origin),
            };
            match rebased.filter(|rebased: &Value| *rebased != Value::from(Vec::new())) {
                Some(rebased) => value.map_at(&["metadata", "annotations"]).insert(key, yaml::to_string(&rebased)),
                None => annotations::remove(&mut value, |name| name == key),
            }
        }
        Object::made(value)
    }

    /// Makes the paths of an origin start from the user's kustomization. Returns `None` for the wrapper's own steps.
    fn rebase(&self, origin: &Value) -> Option<Value> {
        let mut origin = origin.clone();
        if origin.get("repo").is_some() {
            return Some(origin);
        }
        for key in ["path", "configuredIn"] {
            let Some(path) = origin[key].as_str().map(|path| tidy(&self.folder.join(path))) else { continue };
            if path.starts_with(&self.folder) {
                return None;
            }
            origin.make_map().insert(key, relative_path(&self.base, &path).to_string_lossy().as_ref());
        }
        Some(origin)
    }

    /// kustomize begins its report of an error in a base by naming that base twice.
    pub fn shorten_error<'e>(&self, error: &'e str) -> &'e str {
        let lead = format!("recursed accumulation of path '{}': ", self.base.display());
        error.split_once(&lead).map_or(error, |(_, cause)| cause)
    }
}

/// Returns the config that names the function and says nothing else.
pub fn function_config() -> Value {
    let annotations = literal!({FUNCTION: "container: {image: localhost/krm-expand}", LOCAL_CONFIG: "true"});
    literal!({
        "apiVersion": API_VERSION,
        "kind": crate::api::config::KIND,
        "metadata": {"name": "expand", "annotations": annotations},
    })
}

/// Returns the way from one absolute path to another.
fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let mut path: PathBuf = from.iter().skip(shared).map(|_| "..").collect();
    path.extend(to.iter().skip(shared));
    path
}
