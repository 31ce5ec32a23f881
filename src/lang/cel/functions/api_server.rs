//! Libraries that the API server offers to validation rules and kro does not offer to templates.

use super::{Function, Outcome, function};
use crate::k8s::names;
use crate::lang::cel::operators::position;
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Budget, Result, Val};
use crate::lang::schema::format_accepts;

pub const FUNCTIONS: &[Function] = &[
    function("sets.contains", "(list, list) bool"),
    function("sets.equivalent", "(list, list) bool"),
    function("sets.intersects", "(list, list) bool"),
    function("format.named", "(string) optional<format>"),
    function("format.dns1123Label", "() format"),
    function("format.dns1123Subdomain", "() format"),
    function("format.dns1035Label", "() format"),
    function("format.dns1123LabelPrefix", "() format"),
    function("format.dns1123SubdomainPrefix", "() format"),
    function("format.dns1035LabelPrefix", "() format"),
    function("format.qualifiedName", "() format"),
    function("format.labelValue", "() format"),
    function("format.uri", "() format"),
    function("format.uuid", "() format"),
    function("format.byte", "() format"),
    function("format.date", "() format"),
    function("format.datetime", "() format"),
    function("validate", "format.(string) optional<list<string>>"),
];

pub fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget) -> Outcome<'a> {
    let format = |name: &str| accepts(name, "").map(|_| Val::opaque(Opaque::Format(name.into())));
    let found_in = |within: &[Val<'a>], items: &[Val<'a>]| -> Result<usize> {
        items.iter().map(|item| Ok(usize::from(position(within.iter().cloned(), item, budget)?.is_some()))).sum()
    };
    Some(match (name, arguments) {
        ("sets.contains", [Val::List(a), Val::List(b)]) => found_in(a, b).map(|found| Val::Bool(found == b.len())),
        ("sets.intersects", [Val::List(a), Val::List(b)]) => found_in(a, b).map(|found| Val::Bool(found > 0)),
        ("sets.equivalent", [Val::List(a), Val::List(b)]) => {
            found_in(a, b).and_then(|found| Ok(Val::Bool(found == b.len() && found_in(b, a)? == a.len())))
        }
        ("format.named", [Val::String(name)]) => Ok(Val::optional(format(name))),
        ("validate", [Val::Opaque(format), Val::String(text)]) if let Opaque::Format(name) = &**format => Ok(
            Val::optional((!accepts(name, text)?).then(|| Val::list([Val::string(format!("must be a valid {name}"))]))),
        ),
        (_, []) => Ok(format(name.strip_prefix("format.")?)?),
        _ => return None,
    })
}

/// `None` if there is no such format.
fn accepts(format: &str, text: &str) -> Option<bool> {
    Some(match format {
        "dns1123Label" => names::is_dns_label(text),
        "dns1123Subdomain" => names::is_dns_subdomain(text),
        "dns1035Label" => names::is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
        "qualifiedName" => names::is_qualified_name(text),
        "labelValue" => names::is_label_value(text),
        "uri" | "uuid" | "byte" | "date" | "datetime" => format_accepts(format, text),
        _ => {
            let completed = text.strip_suffix('-').map_or(text.to_owned(), |start| format!("{start}a"));
            accepts(
                format.strip_suffix("Prefix").filter(|whole| whole.starts_with("dns") && !whole.ends_with("Prefix"))?,
                &completed,
            )?
        }
    })
}
