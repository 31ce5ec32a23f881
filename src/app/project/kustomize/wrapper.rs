//! `render` builds a kustomization as the base of a small one of its own, the wrapper, which does two things.
//!
//! - It can add the function to a kustomization that names none. If the function runs inside the build, kustomize
//!   mends the children's references to generated and prefixed names.
//! - It renames the local-config annotation, so that kustomize prints the objects that it would drop in silence.
//!   Thus every object that is left at the end of the build can be accounted for.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::app::io::files::tidy;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::k8s::annotations::{FUNCTION, LOCAL_CONFIG, ORIGIN, TRANSFORMATIONS};
use crate::k8s::{API_VERSION, Object, annotations};

const RENAMED_LOCAL_CONFIG: &str = "krm-expand.dev/local-config";
const FILE: &str = "kustomization.yaml";

/// What the wrapper does, besides keeping local configuration in sight.
#[derive(Clone, Copy)]
pub struct Steps {
    pub adds_function: bool,
    /// kustomize takes quadratic time to sort, so a caller that sorts anyway turns it off.
    pub skips_sorting: bool,
}

pub struct Wrapper {
    pub folder: PathBuf,
    /// The real path of the user's kustomization.
    pub base: PathBuf,
}

impl Wrapper {
    /// `top` is the kustomization in `directory`.
    pub fn write(scratch: &Path, directory: &Path, top: &Value, steps: Steps) -> Result<Wrapper> {
        let wrapper = Wrapper { folder: scratch.canonicalize()?.join("wrapper"), base: directory.canonicalize()? };
        let mut transformers = Vec::new();
        if steps.adds_function {
            transformers.push(function_config());
        }
        let pointer = |key: &str| format!("/metadata/annotations/{}", key.replace('/', "~1"));
        let rename = literal!([{"op": "move", "from": pointer(LOCAL_CONFIG), "path": pointer(RENAMED_LOCAL_CONFIG)}]);
        transformers.push(literal!({
            "apiVersion": "builtin",
            "kind": "PatchTransformer",
            "metadata": {"name": "show-local-config"},
            "target": {"annotationSelector": format!("{LOCAL_CONFIG},{LOCAL_CONFIG}!=false")},
            "patch": rename.to_string(),
        }));

        let transformers: Vec<String> = transformers.iter().map(yaml::to_string).collect();
        let base = relative_path(&wrapper.folder, &wrapper.base);
        let mut kustomization = literal!({"resources": [base.to_string_lossy()], "transformers": transformers});
        // These count only in the outermost kustomization.
        for (key, value) in top.entries() {
            if key.eq_ignore_ascii_case("sortOptions") || key.eq_ignore_ascii_case("buildMetadata") {
                kustomization.make_map().insert(key, value.clone());
            }
        }
        if steps.skips_sorting {
            kustomization.make_map().insert("sortOptions", literal!({"order": "fifo"}));
        }
        fs::create_dir(&wrapper.folder)?;
        fs::write(wrapper.folder.join(FILE), yaml::to_string(&kustomization))?;
        Ok(wrapper)
    }

    /// Returns an object of the output as it would be without the wrapper. `has_metadata` says that kustomize has
    /// added the annotations of `buildMetadata`.
    pub fn unwrap(&self, object: Object, has_metadata: bool) -> Object {
        if !has_metadata && object.annotation(RENAMED_LOCAL_CONFIG).is_none() {
            return object;
        }
        let mut value = object.value.clone();
        if let Some(mark) = object.annotation(RENAMED_LOCAL_CONFIG) {
            value.map_at(&["metadata", "annotations"]).insert(LOCAL_CONFIG, mark);
            annotations::remove(&mut value, |key| key == RENAMED_LOCAL_CONFIG);
        }
        if !has_metadata {
            return Object::made(value);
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
