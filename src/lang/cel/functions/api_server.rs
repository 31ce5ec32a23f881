//! The libraries that the API server offers to validation rules, and that kro does not offer to templates.

use super::overload::*;
use super::{Function, Invocation, function};
use crate::k8s::names;
use crate::lang::cel::operators::list_contains;
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Budget, Result, Val};
use crate::lang::schema::format_accepts;

const FORMAT: DeclaredType = DeclaredType::Opaque("format");
const SET_TEST: &[Overload] = &[global(&[LIST, LIST], BOOL)];
const GIVES_FORMAT: &[Overload] = &[global(&[], FORMAT)];

pub const FUNCTIONS: &[Function] = &[
    function("sets.contains", SET_TEST, sets_contains),
    function("sets.equivalent", SET_TEST, sets_equivalent),
    function("sets.intersects", SET_TEST, sets_intersects),
    function("format.named", &[global(&[STRING], DeclaredType::Optional(&FORMAT))], format_named),
    function("format.dns1123Label", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1123Label.into())),
    function("format.dns1123Subdomain", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1123Subdomain.into())),
    function("format.dns1035Label", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1035Label.into())),
    function("format.dns1123LabelPrefix", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1123LabelPrefix.into())),
    function("format.dns1123SubdomainPrefix", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1123SubdomainPrefix.into())),
    function("format.dns1035LabelPrefix", GIVES_FORMAT, |_| Ok(NamedFormat::Dns1035LabelPrefix.into())),
    function("format.qualifiedName", GIVES_FORMAT, |_| Ok(NamedFormat::QualifiedName.into())),
    function("format.labelValue", GIVES_FORMAT, |_| Ok(NamedFormat::LabelValue.into())),
    function("format.uri", GIVES_FORMAT, |_| Ok(NamedFormat::Uri.into())),
    function("format.uuid", GIVES_FORMAT, |_| Ok(NamedFormat::Uuid.into())),
    function("format.byte", GIVES_FORMAT, |_| Ok(NamedFormat::Byte.into())),
    function("format.date", GIVES_FORMAT, |_| Ok(NamedFormat::Date.into())),
    function("format.datetime", GIVES_FORMAT, |_| Ok(NamedFormat::DateTime.into())),
    function("validate", &[method(FORMAT, &[STRING], DeclaredType::Optional(&STRING_LIST))], validate),
];

/// Returns how many of `items` are in `set`.
fn count_members<'a>(set: &[Val<'a>], items: &[Val<'a>], budget: &Budget) -> Result<usize> {
    let mut count = 0;
    for item in items {
        if list_contains(set, item, budget)? {
            count += 1;
        }
    }
    Ok(count)
}

fn is_superset<'a>(set: &[Val<'a>], items: &[Val<'a>], budget: &Budget) -> Result<bool> {
    Ok(count_members(set, items, budget)? == items.len())
}

fn sets_contains<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Bool(is_superset(call.list(0)?, call.list(1)?, call.budget)?))
}

fn sets_equivalent<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let left = call.list(0)?;
    let right = call.list(1)?;
    Ok(Val::Bool(is_superset(left, right, call.budget)? && is_superset(right, left, call.budget)?))
}

fn sets_intersects<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Bool(count_members(call.list(0)?, call.list(1)?, call.budget)? > 0))
}

fn format_named<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let name = call.text(0)?;
    let format = NamedFormat::ALL.into_iter().find(|format| format.name() == name);
    Ok(Val::optional(format.map(Val::from)))
}

/// Gives an empty optional if the text is valid, and otherwise a list of messages.
fn validate<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let format = call.format(0)?;
    if format.accepts(call.text(1)?) {
        return Ok(Val::Optional(None));
    }
    let message = Val::string(format!("must be a valid {}", format.name()));
    Ok(Val::optional(Some(Val::list([message]))))
}

/// A format of the API server's `format` library.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NamedFormat {
    Dns1123Label,
    Dns1123Subdomain,
    Dns1035Label,
    Dns1123LabelPrefix,
    Dns1123SubdomainPrefix,
    Dns1035LabelPrefix,
    QualifiedName,
    LabelValue,
    Uri,
    Uuid,
    Byte,
    Date,
    DateTime,
}

impl NamedFormat {
    const ALL: [NamedFormat; 13] = [
        Self::Dns1123Label,
        Self::Dns1123Subdomain,
        Self::Dns1035Label,
        Self::Dns1123LabelPrefix,
        Self::Dns1123SubdomainPrefix,
        Self::Dns1035LabelPrefix,
        Self::QualifiedName,
        Self::LabelValue,
        Self::Uri,
        Self::Uuid,
        Self::Byte,
        Self::Date,
        Self::DateTime,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Dns1123Label => "dns1123Label",
            Self::Dns1123Subdomain => "dns1123Subdomain",
            Self::Dns1035Label => "dns1035Label",
            Self::Dns1123LabelPrefix => "dns1123LabelPrefix",
            Self::Dns1123SubdomainPrefix => "dns1123SubdomainPrefix",
            Self::Dns1035LabelPrefix => "dns1035LabelPrefix",
            Self::QualifiedName => "qualifiedName",
            Self::LabelValue => "labelValue",
            Self::Uri => "uri",
            Self::Uuid => "uuid",
            Self::Byte => "byte",
            Self::Date => "date",
            Self::DateTime => "datetime",
        }
    }

    fn accepts(self, text: &str) -> bool {
        match self {
            Self::Dns1123Label => names::is_dns_label(text),
            Self::Dns1123Subdomain => names::is_dns_subdomain(text),
            Self::Dns1035Label => names::is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
            Self::Dns1123LabelPrefix => Self::Dns1123Label.accepts_prefix(text),
            Self::Dns1123SubdomainPrefix => Self::Dns1123Subdomain.accepts_prefix(text),
            Self::Dns1035LabelPrefix => Self::Dns1035Label.accepts_prefix(text),
            Self::QualifiedName => names::is_qualified_name(text),
            Self::LabelValue => names::is_label_value(text),
            // Schemas have formats with the same names and rules.
            Self::Uri | Self::Uuid | Self::Byte | Self::Date | Self::DateTime => format_accepts(self.name(), text),
        }
    }

    /// A prefix may end in a dash, because more characters will follow it.
    fn accepts_prefix(self, prefix: &str) -> bool {
        match prefix.strip_suffix('-') {
            Some(start) => self.accepts(&format!("{start}a")),
            None => self.accepts(prefix),
        }
    }
}

impl From<NamedFormat> for Val<'_> {
    fn from(format: NamedFormat) -> Self {
        Val::opaque(Opaque::Format(format))
    }
}
