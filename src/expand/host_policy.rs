//! What the caller will do with the output, and what follows from that for a run.

use crate::api::config::{Config, Parents};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostPolicy {
    /// `kustomize build` calls the function, and drops local configuration at the end of its build.
    Kustomize,
    /// kpt, or `kustomize fn run`, calls the function and writes its output over the user's files.
    Kpt,
    /// Some other program pipes a ResourceList through the function.
    Pipe,
    /// A command reads plain files, and its output is what will be applied.
    Files,
    /// A command reads a kpt package, and gives what would be applied after `kpt fn render`.
    KptPackage,
    /// A command writes children where their parents stood in a Flux repository, and Flux runs kustomize on them.
    Hydrate,
    /// kustomize has built these objects already, so nothing is left to expand.
    Built,
}

impl HostPolicy {
    /// Whether the output goes to a cluster as it is, so that local configuration must be left out here.
    pub fn output_is_applied(self) -> bool {
        match self {
            HostPolicy::Files | HostPolicy::KptPackage | HostPolicy::Built => true,
            HostPolicy::Kustomize | HostPolicy::Kpt | HostPolicy::Pipe | HostPolicy::Hydrate => false,
        }
    }

    /// Whether parents and definitions come back, marked as local configuration.
    pub fn keeps_sources(self, config: &Config) -> bool {
        if self.output_is_applied() || self == HostPolicy::Hydrate {
            return false;
        }
        match config.parents {
            Parents::Keep => true,
            Parents::Drop => false,
            Parents::Auto => self == HostPolicy::Kpt,
        }
    }

    /// Whether a child takes the place of its own copy from an earlier run. Under kustomize that copy may have been
    /// patched since, so there the two clash.
    pub fn replaces_earlier_children(self) -> bool {
        match self {
            HostPolicy::Kpt | HostPolicy::Pipe | HostPolicy::Files | HostPolicy::KptPackage => true,
            HostPolicy::Kustomize | HostPolicy::Hydrate | HostPolicy::Built => false,
        }
    }

    /// Whether the run sees a whole package, so that a parent which is not there has been deleted.
    /// Under `parents: Drop` an earlier run deleted the parents itself, and their children must stay.
    pub fn prunes_orphans(self, config: &Config) -> bool {
        match self {
            HostPolicy::Kpt | HostPolicy::KptPackage => config.parents != Parents::Drop,
            HostPolicy::Kustomize | HostPolicy::Pipe | HostPolicy::Files | HostPolicy::Hydrate | HostPolicy::Built => {
                false
            }
        }
    }

    /// Whether two objects that are not ours may share an identity. That is for a function's host to judge.
    pub fn allows_duplicates(self) -> bool {
        !self.output_is_applied()
    }
}
