//! Flux's rules, and how children take their parents' place in a file.

pub mod artifact;
mod delivery;
pub mod helm;
pub mod ignore;
pub mod instance;
mod kustomization;
pub mod post_build;
pub mod pruning;
mod splice;
mod variables;

pub use delivery::{Delivery, PostBuild};
pub use kustomization::{FluxKustomization, SourceRef, is_flux_kustomization, namespace_of, shapes_the_graph};
pub use splice::Manifest;
pub use variables::Variables;

/// This asks the sidecar to produce an ExternalArtifact, and names the cluster folder to hydrate its source for.
pub const CLUSTER_ANNOTATION: &str = "krm-expand.dev/cluster";

/// Resolves `entry` from `folder`, which is `""` for the root of a source. Returns `None` if it leads outside.
pub fn join(folder: &str, entry: &str) -> Option<String> {
    if entry.starts_with('/') {
        return None;
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(entry.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Returns the folder that a path of a source is in.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns what the paths inside a folder start with.
pub fn prefix_of(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!("{folder}/") }
}

/// Returns the entry that leads from one folder of a source to a path in it.
pub fn relative(folder: &str, path: &str) -> String {
    let parts = |text| str::split(text, '/').filter(|part| !part.is_empty());
    let shared = parts(folder).zip(parts(path)).take_while(|(first, second)| first == second).count();
    let way: Vec<&str> = parts(folder).skip(shared).map(|_| "..").chain(parts(path).skip(shared)).collect();
    if way.first() == Some(&"..") { way.join("/") } else { format!("./{}", way.join("/")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_inside_its_source() {
        assert_eq!(join("apps/web", "./../base//a.yaml").as_deref(), Some("apps/base/a.yaml"));
        assert_eq!(join("apps", "..").as_deref(), Some(""));
        assert_eq!(join("apps", "../../apps"), None);
        assert_eq!(join("apps", "/etc"), None);
    }

    #[test]
    fn a_relative_entry_leads_to_its_path() {
        for (folder, path) in [("apps/web", "apps/base/a.yaml"), ("", "apps"), ("apps/web", ""), ("apps", "apps/a")] {
            assert_eq!(join(folder, &relative(folder, path)).as_deref(), Some(path));
        }
    }
}
