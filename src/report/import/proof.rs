//! Expands what is to be written, and compares that with the objects that were there.

use super::{Instance, Parent};
use crate::data::value::Value;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics, Errors};
use crate::expand::{HostPolicy, Inputs, NoFiles, Session, Settings};
use crate::host::render::{Project, Unit, to_values};
use crate::k8s::{Identity, annotations};
use crate::lang::manifest;

pub fn check(definition: &str, instances: &[Instance], parents: &[Option<Parent>]) -> Result<(), Errors> {
    let mut errors = Diagnostics::default();
    for (instance, parent) in instances.iter().zip(parents) {
        let Some(parent) = parent else { continue };
        // Each is expanded alone, since two instances may well have objects of one name.
        let mut diagnostics = Diagnostics::default();
        let mut objects = manifest::load(&SourceText::new("the definition", definition), &mut diagnostics);
        objects.extend(manifest::load(&SourceText::new("the parent", &parent.text), &mut diagnostics));
        let inputs = Inputs { diagnostics, ..Inputs::new(&instance.title, HostPolicy::Files, objects) };
        let project = Project::of(Unit::of(Session::prepare(inputs, &Settings::default(), &NoFiles), Vec::new()));
        let reason = match project.render_values() {
            Ok(output) => {
                let children: Vec<Value> = to_values(output.value).iter().map(without_parent).collect();
                let mut objects = parent.replaces.iter().map(|at| without_parent(&instance.objects[*at].value));
                match objects.find(|object| !children.contains(object)) {
                    Some(object) => format!("{} would not come back as it is", Identity::of(&object)),
                    None if children.len() != parent.replaces.len() => "it would gain an object".to_owned(),
                    None => continue,
                }
            }
            Err(failure) => failure.diagnostics().iter().map(Diagnostic::headline).collect::<Vec<_>>().join("; "),
        };
        let error = Diagnostic::error(format!("{} cannot be proved to stay the same: {reason}", instance.title));
        errors.push(error.hint("nothing is written; try again without it"));
    }
    errors.into_result(()).map(|_| ())
}

fn without_parent(object: &Value) -> Value {
    let mut object = object.clone();
    annotations::remove(&mut object, |key| key == annotations::PARENT);
    object
}
