//! A Markdown page for a policy, written for the teams that must follow it.

use crate::expand::definition::policies::Policy;
use crate::report::markdown::{code, escape};

pub fn policy_page(policy: &Policy) -> String {
    let mut text = format!("# Policy {}\n", escape(policy.object.name()));
    if !policy.spec.folders.is_empty() {
        text += "\n| Folder | May hold | May reach the namespaces |\n|---|---|---|\n";
    }
    for folder in &policy.spec.folders {
        let (kinds, namespaces) = (list(folder.kinds.as_deref()), list(folder.namespaces.as_deref()));
        text += &format!("| {} | {kinds} | {namespaces} |\n", code(&folder.path));
    }
    if !policy.spec.checks.is_empty() {
        text += "\n| Kind | Is | If | Message |\n|---|---|---|---|\n";
    }
    for check in &policy.spec.checks {
        let mut conditions: Vec<String> = check.when.iter().map(|when| code(when)).collect();
        conditions.extend(check.unique.iter().map(|unique| format!("another has the same {}", code(unique))));
        let outcome = if check.warn.is_some() { "Warned of" } else { "Refused" };
        let message = escape(check.refuse.as_ref().or(check.warn.as_ref()).map_or("", String::as_str));
        text += &format!("| {} | {outcome} | {} | {message} |\n", code(&check.kind), conditions.join(", and "));
    }
    text
}

fn list(items: Option<&[String]>) -> String {
    match items {
        None => "Any".to_owned(),
        Some([]) => "None".to_owned(),
        Some(items) => items.iter().map(|item| code(item)).collect::<Vec<_>>().join(", "),
    }
}
