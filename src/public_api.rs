//! The functions that other Rust programs call. They take text and return text, so that no inner type is public.

use std::sync::Arc;

use crate::data::value::FieldPath;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{HostPolicy, Inputs, NoFiles, Session, Settings, is_support, with_large_stack};
use crate::host::function;
use crate::host::render::{Project, Unit, to_stream};
use crate::k8s::Object;
use crate::lang::manifest;
use crate::public_result::{Checked, Errors, publish};

/// Runs the KRM function on a ResourceList, and returns the ResourceList that it answers with.
///
/// The definitions must be among the items or in the `functionConfig`, since no file is read.
///
/// ```
/// let input = r#"
/// apiVersion: config.kubernetes.io/v1
/// kind: ResourceList
/// items:
/// - apiVersion: krm-expand.dev/v1alpha1
///   kind: Expander
///   metadata: {name: team}
///   spec:
///     schema: {group: example.com, apiVersion: v1, kind: Team, spec: {}}
///     resources:
///     - id: account
///       template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${schema.metadata.name}"}}
/// - {apiVersion: example.com/v1, kind: Team, metadata: {name: shop}}
/// "#;
/// let output = krm_expand::run_function(input)?.value;
/// assert!(output.contains("kind: ServiceAccount"));
/// assert!(!output.contains("kind: Team"));
/// # Ok::<(), krm_expand::Errors>(())
/// ```
pub fn run_function(resource_list: &str) -> Result<Checked<String>, Errors> {
    with_large_stack(|| {
        let source = source_of("<stdin>", resource_list);
        let settings = Settings::default();
        let reply = function::run(source, settings.clone(), &NoFiles, function::Options::default());
        publish(reply.into_result(), &settings.secrets)
    })
}

/// Compiled definitions with their config. A catalog is compiled once, and can then expand on many threads at a time.
pub struct Catalog {
    session: Session,
}

impl Catalog {
    /// Compiles the definitions in a YAML or JSON stream. `file_name` is what diagnostics call the stream.
    ///
    /// The stream may also hold Starlark modules as ConfigMaps, CRDs, and one `ExpandConfig`. Any other object is an
    /// error, since it would have no effect.
    pub fn compile(file_name: &str, definitions: &str) -> Result<Checked<Catalog>, Errors> {
        with_large_stack(|| {
            let mut inputs = read(file_name, definitions);
            for item in &inputs.items {
                let object = &item.object;
                if !is_support(object) && !object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
                    let error = misplaced(object, "is not a definition, a module, a CRD or a config");
                    inputs.diagnostics.push(error.hint("pass it to `Catalog::expand`"));
                }
            }
            let session = Session::prepare(inputs, &Settings::default(), &NoFiles);
            // A run with no parents makes the checks that every run makes on its definitions and its config.
            let verdict = session.run(|_, _| ()).finish().map(|checked| checked.map(drop));
            let secrets = session.secrets.clone();
            publish(verdict.map(|checked| checked.map(|()| Catalog { session })), &secrets)
        })
    }

    /// Expands the parents in a YAML or JSON stream, and returns the YAML that `krm-expand render` would print.
    /// `file_name` is what diagnostics call the stream.
    ///
    /// Other objects pass through as they are written. A definition or a config among them is an error, since it
    /// would have no effect.
    pub fn expand(&self, file_name: &str, objects: &str) -> Result<Checked<String>, Errors> {
        with_large_stack(|| {
            let mut inputs = read(file_name, objects);
            for item in &inputs.items {
                if is_support(&item.object) {
                    let error = misplaced(&item.object, "cannot change a catalog that is compiled already");
                    inputs.diagnostics.push(error.hint("pass it to `Catalog::compile`"));
                }
            }
            let secrets = Arc::default();
            let project = Project::of(Unit::of(self.session.for_inputs(inputs, &secrets), Vec::new()));
            publish(project.render_text().map(|checked| checked.map(|output| to_stream(output).concat())), &secrets)
        })
    }
}

impl std::fmt::Debug for Catalog {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kinds: Vec<&str> = self.session.catalog.definitions().iter().map(|definition| definition.kind()).collect();
        out.debug_struct("Catalog").field("kinds", &kinds).finish()
    }
}

/// Reads text as the command reads a file, with any line ends and within the same limit on size.
fn source_of(file_name: &str, text: &str) -> Result<Arc<SourceText>, Diagnostic> {
    SourceText::decode(file_name, None, text.into())
        .map_err(|reason| Diagnostic::error(format!("cannot read {file_name}: {reason}")))
}

fn read(file_name: &str, text: &str) -> Inputs {
    let mut diagnostics = Diagnostics::default();
    let mut objects = Vec::new();
    match source_of(file_name, text) {
        Ok(source) => objects = manifest::load(&source, &mut diagnostics),
        Err(error) => diagnostics.push(error),
    }
    Inputs { diagnostics, ..Inputs::new(file_name, HostPolicy::Files, objects) }
}

fn misplaced(object: &Object, message: &str) -> Diagnostic {
    Diagnostic::error(message).about(object).at(Site::field(object, FieldPath::of(&["kind"])))
}
