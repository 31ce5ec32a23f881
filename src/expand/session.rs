//! One run of the expansion, ready to start: its objects, its one config, and its compiled definitions.

use std::path::PathBuf;
use std::sync::Arc;

use super::library::{self, DefinitionSources};
use super::{FileEntry, Files, HostPolicy, Lookups, Placement, Settings, config_choice, handover};
use crate::api::config::Config;
use crate::api::definition::Mode;
use crate::diagnostic::{Checked, Diagnostics, Errors, Secrets};
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::Object;

/// An object of the input, and how it got there.
pub struct Item {
    pub object: Object,
    pub origin: Origin,
    pub placement: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The object is one of the items, or comes from a file.
    Listed,
    /// The object is the function's config, and one of the items too.
    ListedFunctionConfig,
    /// The object is the function's config and none of the items, so the host does not expect it back.
    FunctionConfig,
    /// The object is the config of another step of a kpt pipeline.
    ConfigOfOtherStep,
    /// The object belongs to a kpt subpackage whose own pipeline runs the function.
    Subpackage,
    /// The object is in a Flux repository, and is neither a parent nor a definition there, whatever it looks like.
    LeftAlone,
    /// The object is a parent in a Flux repository, and kustomize fails unless a patch or a replacement finds it.
    NeededByKustomize,
}

impl Item {
    pub fn new(object: Object, origin: Origin) -> Item {
        Item { object, origin, placement: Placement::default() }
    }

    pub fn listed(object: Object) -> Item {
        Item::new(object, Origin::Listed)
    }

    pub fn is_function_config(&self) -> bool {
        matches!(self.origin, Origin::ListedFunctionConfig | Origin::FunctionConfig)
    }
}

/// All that was read for one run.
pub struct Inputs {
    /// What the ledger calls the run.
    pub title: String,
    pub policy: HostPolicy,
    pub items: Vec<Item>,
    /// Each file that was read or skipped.
    pub files: Vec<FileEntry>,
    /// What went wrong while reading. An error here keeps the run from having an output.
    pub diagnostics: Diagnostics,
    /// What look-ups see, if that is not the items.
    pub lookups: Option<Lookups>,
}

impl Inputs {
    pub fn new(title: impl Into<String>, policy: HostPolicy, objects: Vec<Object>) -> Inputs {
        Inputs {
            title: title.into(),
            policy,
            items: objects.into_iter().map(Item::listed).collect(),
            files: Vec::new(),
            diagnostics: Diagnostics::default(),
            lookups: None,
        }
    }
}

pub struct Session {
    pub(super) inputs: Inputs,
    pub config: Config,
    /// The object that the config came from.
    pub config_object: Option<Object>,
    pub catalog: Arc<Catalog>,
    /// The paths that definitions and modules were read from, besides the items.
    pub library_paths: Vec<PathBuf>,
    pub secrets: Arc<Secrets>,
    pub(super) threads: fn() -> usize,
    pub(super) leaves_policies_to_caller: bool,
}

impl Session {
    /// Chooses the config and compiles the definitions. Errors are kept in the session and end the run later, so
    /// that they are reported together with those of the parents.
    pub fn prepare(mut inputs: Inputs, settings: &Settings, files: &dyn Files) -> Session {
        let Inputs { items, policy, diagnostics, .. } = &mut inputs;
        let mut library = DefinitionSources::default();
        library.load(&settings.installed, files, diagnostics);
        library.load_shared(&settings.shared_files, files, diagnostics);

        let mut config_object = config_choice::choose(items, settings, diagnostics);
        if config_object.is_none() && *policy == HostPolicy::Kustomize {
            config_object = handover::inherited_config(items, &library.defined_kinds(items), diagnostics);
        }
        if config_object.is_none()
            && let Some(cluster_config) = &settings.cluster_config
        {
            // A build with definitions of its own, such as a canary for a new package, gets only the other settings.
            config_object = Some(if library.defined_kinds(items).is_empty() {
                cluster_config.clone()
            } else {
                config_choice::without_definitions(cluster_config)
            });
        }
        let mut config = Config::default();
        if let Some(object) = &config_object {
            config = Config::parse(object, diagnostics);
            let paths = library::configured_paths(object, &config, (&settings.directory, *policy), files, diagnostics);
            library.load(&paths, files, diagnostics);
        }
        for (key, value) in &settings.values {
            config.set(key, value);
        }
        config.expand_live |= settings.expand_live;
        if let Some(namespace) = &settings.default_namespace {
            config.default_namespace = namespace.clone();
        }

        let mut catalog = library.compile(items, config_object.as_ref(), &config, files, diagnostics);
        catalog.notes_all_parents = settings.leaves_policies_to_caller;
        library.report_unused(items, config_object.as_ref(), &catalog, diagnostics);
        if *policy == HostPolicy::Kustomize {
            diagnostics.extend(handover::parents_without_definition(items, &catalog));
        }
        let mut library_paths = library.into_paths();
        library_paths.extend(catalog.definitions().iter().flat_map(Definition::module_files));
        let (catalog, secrets, threads) = (Arc::new(catalog), settings.secrets.clone(), settings.threads);
        let leaves_policies_to_caller = settings.leaves_policies_to_caller;
        Session { inputs, config, config_object, catalog, library_paths, secrets, threads, leaves_policies_to_caller }
            .having_declared_secrets()
    }

    fn having_declared_secrets(self) -> Session {
        self.catalog.declare_secrets(&self.secrets, &self.config.values);
        self.secrets.add_documents(self.objects().chain(&self.config_object).map(|object| object.value.clone()));
        self
    }

    /// Makes a session with no config and no definitions, which only accounts for its objects.
    pub fn without_definitions(inputs: Inputs, secrets: &Arc<Secrets>) -> Session {
        Session {
            inputs,
            config: Config::default(),
            config_object: None,
            catalog: Arc::default(),
            library_paths: Vec::new(),
            secrets: secrets.clone(),
            threads: || 1,
            leaves_policies_to_caller: false,
        }
        .having_declared_secrets()
    }

    /// Makes a session for other objects, with this one's config and definitions. Nothing is compiled again.
    pub fn for_inputs(&self, inputs: Inputs, secrets: &Arc<Secrets>) -> Session {
        Session {
            inputs,
            config: self.config.clone(),
            config_object: self.config_object.clone(),
            catalog: self.catalog.clone(),
            library_paths: self.library_paths.clone(),
            secrets: secrets.clone(),
            threads: self.threads,
            leaves_policies_to_caller: self.leaves_policies_to_caller,
        }
        .having_declared_secrets()
    }

    pub fn policy(&self) -> HostPolicy {
        self.inputs.policy
    }

    pub fn items(&self) -> &[Item] {
        &self.inputs.items
    }

    pub fn lookups(&self) -> Option<&Lookups> {
        self.inputs.lookups.as_ref()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.inputs.items.iter().map(|item| &item.object)
    }

    pub fn definition_of(&self, object: &Object) -> Option<&Definition> {
        self.catalog.get(object.api_version(), object.kind())
    }

    /// Whether this run expands the parents of a definition, rather than pass them on to a cluster.
    pub fn expands(&self, definition: &Definition) -> bool {
        definition.spec.mode == Mode::Build || self.config.expand_live
    }

    pub fn expands_kind_of(&self, object: &Object) -> bool {
        self.definition_of(object).is_some_and(|definition| self.expands(definition))
    }

    /// Adds what a caller has found wrong with the input. An error keeps the run from having an output.
    pub fn report(&mut self, diagnostics: Diagnostics) {
        self.inputs.diagnostics.append(diagnostics);
    }

    /// Returns the errors in the files, the config and the definitions, for callers that expand no parent.
    pub fn check_definitions(&self) -> Result<Checked<()>, Errors> {
        self.inputs.diagnostics.clone().into_result(())
    }
}
