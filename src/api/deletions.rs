//! The entries of a config's `allowDeletions`.

use crate::data::wildcard;
use crate::k8s::{Identity, builtin_scope};

/// It is written `KIND[.GROUP]/[NAMESPACE/]NAME`.
pub struct AllowedDeletion<'a> {
    kind: &'a str,
    /// Without a group, the kind is one of Kubernetes' own.
    group: Option<&'a str>,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> AllowedDeletion<'a> {
    pub fn parse(text: &'a str) -> Result<AllowedDeletion<'a>, &'static str> {
        let (kind_and_group, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => return Err("must be KIND[.GROUP]/NAMESPACE/NAME, or KIND[.GROUP]/NAME if there is no namespace"),
        };
        let (kind, group) = match kind_and_group.split_once('.') {
            Some((kind, group)) => (kind, Some(group)),
            None => (kind_and_group, None),
        };
        if kind_and_group.contains('*') || !kind.starts_with(|first: char| first.is_ascii_uppercase()) {
            return Err("must start with a kind as objects spell it, such as PersistentVolumeClaim");
        }
        if name.is_empty() || namespace == Some("") {
            return Err("has an empty name or namespace; write `*` for any");
        }
        Ok(AllowedDeletion { kind, group, namespace, name })
    }

    pub fn allows(&self, object: &Identity) -> bool {
        let has_group = match self.group {
            Some(group) => object.group == group,
            None => is_built_in(object),
        };
        let has_namespace = match self.namespace {
            Some(pattern) => wildcard::matches(pattern, object.key()[0]),
            None => object.namespace.is_empty(),
        };
        object.kind == self.kind && has_group && has_namespace && wildcard::matches(self.name, &object.name)
    }
}

fn is_built_in(object: &Identity) -> bool {
    object.group.is_empty() || builtin_scope(&object.group, &object.kind).is_some()
}

/// Returns the entry that allows the deletion of just this object.
pub fn entry_for(object: &Identity) -> String {
    let group = if object.group.is_empty() { String::new() } else { format!(".{}", object.group) };
    let namespace = if object.namespace.is_empty() { String::new() } else { format!("{}/", object.namespace) };
    format!("{}{group}/{namespace}{}", object.kind, object.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(group: &str, kind: &str, namespace: &str, name: &str) -> Identity {
        Identity { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    #[test]
    fn an_entry_allows_what_it_names_and_no_more() {
        let objects = [
            identity("", "PersistentVolumeClaim", "shop", "data"),
            identity("postgresql.cnpg.io", "Cluster", "shop", "db"),
            identity("", "Namespace", "", "old"),
            identity("apps", "Deployment", "shop", "web"),
        ];
        for (entry, expected) in [
            ("PersistentVolumeClaim/shop/data", Some(0)),
            ("PersistentVolumeClaim/*/d*", Some(0)),
            ("PersistentVolumeClaim/data", None),
            ("PersistentVolumeClaim/*", None),
            ("Cluster.postgresql.cnpg.io/shop/*", Some(1)),
            ("Cluster/shop/db", None),
            ("Namespace/old", Some(2)),
            ("Deployment/shop/web", Some(3)),
        ] {
            let allowed = AllowedDeletion::parse(entry).unwrap();
            assert_eq!(objects.iter().position(|object| allowed.allows(object)), expected, "{entry}");
        }
        for object in &objects {
            assert!(AllowedDeletion::parse(&entry_for(object)).unwrap().allows(object));
        }
    }
}
