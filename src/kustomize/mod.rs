//! Builds a kustomization with this program standing in for the stock function.

mod scan;
pub mod stand_in;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use scan::{Scan, is_buildable};
use stand_in::{StandIn, Trace};

use crate::build::Settings;
use crate::value::{Value, literal};
use crate::yaml;

const PROGRAM_VARIABLE: &str = "KRM_EXPAND_KUSTOMIZE";

#[derive(Clone, Default)]
pub struct Options {
    /// Lets functions other than the stock one run.
    pub allow_functions: bool,
    pub flags: Vec<String>,
}

pub struct Built {
    pub scan: Scan,
    /// Each call that kustomize made to the function.
    pub traces: Vec<Trace>,
    /// What kustomize printed, or why it failed.
    pub output: Result<Vec<u8>, String>,
    pub remarks: String,
}

pub fn build(directory: &Path, settings: &Settings, options: &Options) -> Result<Built> {
    let scan = Scan::of(directory);
    let needs_exec = scan.names_stock_exec;
    if let Some(other) = scan.others.first().filter(|_| !options.allow_functions) {
        bail!("{other} is not the stock krm-expand function; pass --allow-functions to let it run");
    }
    if let Some(hidden) = scan.hidden.first().filter(|_| needs_exec && !options.allow_functions) {
        bail!(
            "{hidden} could name any program, and exec functions are needed here; pass --allow-functions, or name krm-expand by its image"
        );
    }
    let stand_in = StandIn::install(settings, options.allow_functions)?;
    let target = if scan.names_stock { directory.to_owned() } else { wrap(directory, &scan.top, stand_in.folder())? };
    let program = std::env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| OsString::from("kustomize"));
    let mut command = Command::new(&program);
    command
        .args(["build", "--enable-alpha-plugins"])
        .args((needs_exec || options.allow_functions).then_some("--enable-exec"));
    command.args(&options.flags).arg(Path::new(".").join(target)).stdin(Stdio::null());
    stand_in.apply_to(&mut command)?;
    let run = command.output().with_context(|| {
        format!("{} is a kustomization, but `{}` cannot be run", directory.display(), program.display())
    })?;
    let remarks = String::from_utf8_lossy(&run.stderr).into_owned();
    let output = if run.status.success() {
        Ok(run.stdout)
    } else {
        Err(format!("kustomize failed on {}: {}", directory.display(), remarks.trim().trim_start_matches("Error: ")))
    };
    Ok(Built {
        scan,
        traces: stand_in.traces()?,
        remarks: if output.is_ok() { remarks } else { String::new() },
        output,
    })
}

/// A kustomization that adds the function to one that has none. Run inside the build, the function
/// sees definitions that are local configuration, and references to generated names are mended.
fn wrap(directory: &Path, top: &Value, scratch: &Path) -> Result<PathBuf> {
    let wrapper = scratch.canonicalize()?.join("wrapper");
    let up: PathBuf = wrapper.components().skip(1).map(|_| "..").collect();
    let base = up.join(directory.canonicalize()?.components().skip(1).collect::<PathBuf>());
    let function = literal!({
        "apiVersion": crate::object::API_VERSION, "kind": crate::config::KIND,
        "metadata": {"name": "expand", "annotations": {crate::object::annotations::FUNCTION: "container: {image: localhost/krm-expand}"}},
    });
    let mut kustomization = literal!({"resources": [base], "transformers": [yaml::to_string(&function)]});
    // These count only in the outermost kustomization.
    for (key, value) in top.entries().iter().filter(|(key, _)| key == "sortOptions" || key == "buildMetadata") {
        kustomization.map_at(&[]).insert(key, value.clone());
    }
    fs::create_dir(&wrapper)?;
    fs::write(wrapper.join("kustomization.yaml"), yaml::to_string(&kustomization))?;
    Ok(wrapper)
}
