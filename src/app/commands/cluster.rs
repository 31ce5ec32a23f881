//! The arguments that name a cluster in a Flux repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::input::{Options, Paths};
use super::output::{self, Reporter};
use crate::app::io::git::Checkout;
use crate::app::project::flux::{Cluster, Hydration, Purpose, Repository, definitions_of};
use crate::app::project::kustomize;
use crate::host::render::{Builds, Project, Unit};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Flux repository")]
pub struct ClusterArgs {
    /// The folder that Flux starts from, such as clusters/prod
    #[arg(long, value_name = "DIR")]
    pub cluster: Option<PathBuf>,
    /// The top of the repository, which --cluster is relative to [default: .]
    #[arg(long, value_name = "DIR", requires = "cluster")]
    pub root: Option<PathBuf>,
    /// Keep kustomize's output in this folder, and use it again while its input stays the same
    #[arg(long, value_name = "DIR", requires = "cluster")]
    pub cache: Option<PathBuf>,
}

/// Either some paths or a cluster.
#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present("cluster").conflicts_with("cluster")))]
pub struct PathsOrCluster {
    #[command(flatten)]
    pub input: Paths,
    #[command(flatten)]
    pub flux: ClusterArgs,
}

impl PathsOrCluster {
    /// Loads the input for a command that needs definitions and no parents, and hands it to `work`.
    pub fn with_definitions<T>(&self, reporter: Reporter, work: impl FnOnce(&dyn Builds) -> Result<T>) -> Result<T> {
        if self.flux.cluster.is_none() {
            return work(&self.input.load_definitions(reporter)?);
        }
        // A mistake in a team's file must not keep anyone from the schema that would show it.
        let repository = self.flux.scan(None)?;
        let session = definitions_of(&repository, &self.flux.folder()?, &self.input.options.settings()?);
        let project = Project::of(Unit::of(session, Vec::new()));
        reporter.accept(project.check_definitions())?;
        ensure!(
            !project.definitions().is_empty() || !project.policies().is_empty(),
            "the cluster's config names no definition"
        );
        work(&project)
    }
}

impl ClusterArgs {
    pub fn root(&self) -> &Path {
        self.root.as_deref().unwrap_or(Path::new("."))
    }

    /// Returns the cluster folder as a path in the repository.
    pub fn folder(&self) -> Result<String> {
        let given = self.cluster.as_deref().context("name the cluster folder with --cluster")?;
        let real_root = self.root().canonicalize().with_context(|| format!("cannot read {}", self.root().display()))?;
        let real = given.canonicalize().unwrap_or_else(|_| given.to_owned());
        let inner = if given.is_absolute() { real.strip_prefix(real_root).unwrap_or(given) } else { given };
        crate::host::flux::join("", &inner.to_string_lossy())
            .with_context(|| format!("{} is outside the repository; name the repository with --root", given.display()))
    }

    /// `output` is a folder that the caller is about to write.
    pub fn try_to_hydrate(&self, options: &Options, output: Option<&Path>, purpose: Purpose) -> Result<Hydration> {
        self.hydration_of(self.scan(output)?, options, purpose)
    }

    fn scan(&self, output: Option<&Path>) -> Result<Repository> {
        let folder = self.folder()?;
        let on_disk = self.root().join(&folder);
        ensure!(
            on_disk.is_dir(),
            "the cluster folder {} does not exist; --cluster is relative to --root",
            on_disk.display()
        );
        Repository::scan(self.root(), output)
    }

    fn hydration_of(&self, repository: Repository, options: &Options, purpose: Purpose) -> Result<Hydration> {
        let for_kustomize = kustomize::Options { cache: self.cache.clone(), ..options.for_kustomize() };
        Ok(Cluster::hydrate(repository, &self.folder()?, &options.settings()?, &for_kustomize, purpose))
    }

    /// Hydrates in memory, and tells what it has left alone.
    pub fn hydrate(&self, options: &Options, output: Option<&Path>, reporter: Reporter) -> Result<Cluster> {
        self.hydrate_for(Purpose::Current, options, output, reporter)
    }

    pub fn hydrate_for(
        &self,
        purpose: Purpose,
        options: &Options,
        output: Option<&Path>,
        reporter: Reporter,
    ) -> Result<Cluster> {
        let cluster = reporter.accept(self.try_to_hydrate(options, output, purpose)?.result)?;
        tell_what_is_left_alone(&cluster, reporter);
        Ok(cluster)
    }

    /// Hydrates the files as git stores them, if the repository is a checkout.
    pub fn hydrate_as_stored(&self, options: &Options, reporter: Reporter) -> Result<(Cluster, Option<Checkout>)> {
        let checkout =
            Checkout::of(self.root()).with_context(|| format!("cannot publish {}", self.root().display()))?;
        let mut repository = self.scan(None)?;
        if let Some(checkout) = &checkout {
            repository.take_content_from(checkout);
        }
        let cluster = reporter.accept(self.hydration_of(repository, options, Purpose::Current)?.result)?;
        tell_what_is_left_alone(&cluster, reporter);
        Ok((cluster, checkout))
    }
}

pub fn tell_what_is_left_alone(cluster: &Cluster, reporter: Reporter) {
    reporter.show_ledgers(&cluster.ledgers());
    if cluster.session().config_object.is_none() {
        let folder = cluster.repository.name_of(&cluster.folder);
        output::print_to_stderr(format!("{folder} has no ExpandConfig, so no kind is expanded for the cluster\n"));
    }
    for kustomization in cluster.not_followed() {
        output::print_to_stderr(format!("not followed: {kustomization}, which reads {}\n", kustomization.source()));
    }
    for set in &cluster.resource_sets {
        output::print_to_stderr(format!("not followed: the Kustomizations that {} makes\n", set.identity()));
    }
    for path in cluster.unreached().iter().filter(|_| reporter.verbose) {
        output::print_to_stderr(format!("made unbuildable: {path}, which has a parent that no route reaches\n"));
    }
}
