//! Gives an input object the form in which a cluster would hand it out.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::api::config::Config;
use crate::data::value::Value;
use crate::engine::{Cluster, NoAnswer, Query};
use crate::expand::definition::{Catalog, Definition};
use crate::expand::substitute::substitute_known;
use crate::expand::{Lineage, ParentExpander, Session, prepare};
use crate::k8s::annotations::without_host_annotations;
use crate::k8s::sops;
use crate::k8s::{Identity, Object, Scope, group_of};
use crate::lang::cel::Budget;
use crate::lang::schema;

/// Returns an object with the changes that the API server is known to make on the way in.
pub fn ordinary_object(session: &Session, written: &Value) -> Value {
    let mut value = without_host_annotations(written);
    substitute_known(&mut value, &session.config.substitute);
    if let Some(definition) = definition_of(session, written) {
        schema::apply_defaults(&definition.schema, &mut value);
    }
    let is_secret = written["kind"].text() == "Secret" && group_of(written["apiVersion"].text()).is_empty();
    if is_secret && let Some(string_data) = value.make_map().remove("stringData") {
        for (key, text) in string_data.entries() {
            let text = text.text();
            let stored = if sops::is_ciphertext(text) { text.to_owned() } else { STANDARD.encode(text) };
            value.map_at(&["data"]).insert(key, stored);
        }
    }
    value
}

pub fn definition_of<'s>(session: &'s Session, object: &Value) -> Option<&'s Definition> {
    session.catalog.get(object["apiVersion"].text(), object["kind"].text())
}

/// Returns a parent as its definition sees it, or `None` if it is not valid.
pub fn parent(session: &Session, written: &Value, definition: &Definition) -> Option<Value> {
    let (mut value, problems) = prepare(written, definition, &session.config);
    if let Some(status) = written.get("status") {
        value.make_map().insert("status", status.clone());
    }
    if problems.is_empty() { Some(value) } else { None }
}

/// Follows the definitions that hand a parent on to another version of its kind, until it has `api_version`.
pub fn at_version(session: &Session, admitted: &Value, api_version: &str) -> Option<Value> {
    let mut current = admitted.clone();
    for _ in 0..session.config.limits.depth {
        if current["apiVersion"].text() == api_version {
            return Some(current);
        }
        let identity = Identity::of(&current);
        let children = children_of(session, &session.config, &current)?;
        current = children.into_iter().find(|child| Identity::of(child) == identity)?;
        // The variables have been filled in once, and what is left of them is meant for Flux.
        current = self::admitted(session, &session.config, &current)?;
    }
    None
}

/// Returns a parent with its defaults and its variables as they are, or `None` if it is not valid.
pub fn admitted(session: &Session, config: &Config, parent: &Value) -> Option<Value> {
    let mut defaulted = parent.clone();
    crate::expand::parent::admit(&mut defaulted, definition_of(session, parent)?, config)
        .is_empty()
        .then_some(defaulted)
}

/// Returns what a parent's own definition makes of it, if that needs no other object. Nested parents are not expanded.
pub fn children_of(session: &Session, config: &Config, admitted: &Value) -> Option<Vec<Value>> {
    let cluster = NoObjects(&session.catalog);
    let expander = ParentExpander::at_build_time(&session.catalog, config, &cluster);
    let lineage =
        Lineage::new(Object::made(admitted.clone()), admitted.clone(), definition_of(session, admitted)?, None);
    let outcome = expander.run_engine(&lineage, &Budget::new(config.limits.cel_cost))?;
    let is_whole = !outcome.diagnostics.has_errors();
    is_whole.then(|| outcome.children.into_iter().map(|(child, _)| child).collect())
}

/// A conversion that could look up its own kind might never end.
struct NoObjects<'a>(&'a Catalog);

impl Cluster for NoObjects<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.0.scope(group, kind)
    }

    fn find(&self, _: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        Err(NoAnswer::Unknown)
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}
