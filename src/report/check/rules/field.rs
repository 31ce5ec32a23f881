//! A field of an object, with the checks that many rules share.

use std::cell::RefCell;
use std::collections::HashSet;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Code, FieldError, suggest};
use crate::k8s::{Quantity, names};
use crate::lang::metadata::{annotation_errors, label_errors};

/// A field need not exist. Unless a check says otherwise, it passes if the field is not set.
#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    path: FieldPath,
    errors: &'a RefCell<Vec<FieldError>>,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, errors: &'a RefCell<Vec<FieldError>>) -> Field<'a> {
        Field { value, path: FieldPath::root(), errors }
    }

    pub fn get(&self, key: &str) -> Field<'a> {
        Field { value: &self.value[key], path: self.path.key(key), errors: self.errors }
    }

    pub fn items(&self) -> Vec<Field<'a>> {
        let items = self.value.items().iter().enumerate();
        items.map(|(index, value)| Field { value, path: self.path.index(index), errors: self.errors }).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Field<'a>)> {
        self.value.entries().iter().map(|(key, _)| (key.as_str(), self.get(key))).collect()
    }

    /// Returns the field `key` of each item of this list.
    pub fn each(&self, key: &str) -> Vec<Field<'a>> {
        self.items().iter().map(|item| item.get(key)).collect()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn is_true(&self) -> bool {
        self.value.as_bool() == Some(true)
    }

    pub fn text(&self) -> &'a str {
        self.value.text()
    }

    pub fn int(&self) -> Option<i64> {
        self.value.as_int()
    }

    pub fn quantity(&self) -> Option<Quantity> {
        Quantity::parse(self.text())
    }

    /// Returns true if Flux will still substitute something in here, so that it cannot be compared yet.
    pub fn has_variable(&self) -> bool {
        self.value.to_string().contains("${")
    }

    pub fn report(&self, error: FieldError) {
        self.errors.borrow_mut().push(error.under(&self.path));
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.report(FieldError::new(FieldPath::root(), message));
    }

    pub fn refuse_with_hint(&self, message: impl Into<String>, hint: &str) {
        self.report(FieldError::new(FieldPath::root(), message).hint(hint));
    }

    pub fn require(&self) -> &Self {
        if !self.is_set() {
            self.report(FieldError::new(FieldPath::root(), "is required").with_code(Code::Required));
        }
        self
    }

    /// Refuses the field if it is set. The message is `cannot be set`, followed by `circumstance`.
    pub fn forbid(&self, circumstance: &str) {
        if self.is_set() {
            self.refuse(format!("cannot be set {circumstance}"));
        }
    }

    /// Refuses a string for which `is_valid` is false. `expected` follows `must be` in the message.
    pub fn must_be(&self, expected: &str, is_valid: impl Fn(&str) -> bool) {
        if self.value.as_str().is_some_and(|text| !is_valid(text)) {
            self.refuse(format!("must be {expected}, but is {}", self.value));
        }
    }

    pub fn one_of(&self, allowed: &[&str]) {
        self.must_be(&allowed.join(" or "), |text| allowed.contains(&text));
    }

    pub fn dns_label(&self) {
        self.must_be("at most 63 lower-case letters, digits and `-`", names::is_dns_label);
    }

    pub fn dns_subdomain(&self) {
        self.must_be("a name of lower-case letters, digits, `-` and `.`", names::is_dns_subdomain);
    }

    pub fn qualified_name(&self) {
        self.must_be("valid as the key of a label", names::is_qualified_name);
    }

    pub fn label_value(&self) {
        self.must_be("valid as the value of a label", names::is_label_value);
    }

    pub fn path_segment(&self) {
        self.must_be("a name without `/` and `%`", is_path_segment);
    }

    pub fn ip_address(&self) {
        self.must_be("an IP address", is_ip_address);
    }

    pub fn cidr(&self) {
        self.must_be("a range such as 10.0.0.0/8", |text| crate::lang::schema::format_accepts("cidr", text.trim()));
    }

    pub fn config_key(&self) {
        self.must_be("a key of letters, digits, `-`, `_` and `.`", is_config_key);
    }

    pub fn relative_path(&self) {
        self.must_be("a relative path without `..`", |path| !path.starts_with('/') && !has_back_step(path));
    }

    pub fn within(&self, range: RangeInclusive<i64>) {
        if let Some(number) = self.int()
            && !range.contains(&number)
        {
            self.refuse(format!("must be from {} to {}, but is {number}", range.start(), range.end()));
        }
    }

    pub fn at_least(&self, minimum: i64) {
        if let Some(number) = self.int()
            && number < minimum
        {
            self.refuse(format!("must be at least {minimum}, but is {number}"));
        }
    }

    pub fn not_negative(&self) {
        if self.quantity().is_some_and(|quantity| quantity.sign() < 0) {
            self.refuse("cannot be negative");
        }
    }

    /// Checks a port's number, or its name.
    pub fn port(&self) {
        self.within(1..=65535);
        self.must_be("a number, or a name of at most 15 lower-case letters, digits and `-`", is_port_name);
    }

    /// Checks a number of pods that may be written as a percentage, and returns the number that is written.
    pub fn count_or_percent(&self, max_percent: Option<i64>) -> Option<i64> {
        self.at_least(0);
        let percent = |text: &str| {
            let digits = text.strip_suffix('%').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
            digits.parse::<i64>().ok()
        };
        self.must_be("a number, or a percentage such as 25%", |text| percent(text).is_some());
        if let Some(limit) = max_percent {
            self.must_be(&format!("at most {limit}%"), |text| percent(text).is_none_or(|percent| percent <= limit));
        }
        self.int().or(percent(self.text()))
    }

    pub fn labels(&self) {
        for error in label_errors(self.value) {
            self.report(error);
        }
    }

    /// Checks the labels and annotations in a `metadata` field.
    pub fn metadata(&self) {
        self.get("labels").labels();
        for error in annotation_errors(&self.value["annotations"]) {
            self.get("annotations").report(error);
        }
    }

    /// Requires that exactly one of the fields `names` is set in this one.
    pub fn exactly_one(&self, names: &[&str]) {
        let count = names.iter().filter(|name| !self.value[**name].is_null()).count();
        if self.is_set() && count != 1 {
            let message = format!("must have exactly one of `{}`, but has {count}", names.join("`, `"));
            let code = if count == 0 { Code::Empty } else { Code::Other };
            self.report(FieldError::new(FieldPath::root(), message).with_code(code));
        }
    }

    /// Requires that this string is the `name` of an item of `list`. `what` says what the items are, in the plural.
    pub fn refers_to(&self, list: &Field<'_>, what: &str) {
        let names = list.each("name");
        if !self.is_set() || names.iter().any(|name| name.value == self.value || name.has_variable()) {
            return;
        }
        let error = FieldError::new(FieldPath::root(), format!("{} is none of the {what}", self.value));
        self.report(error.maybe_hint(suggest(self.text(), what, names.iter().map(Field::text))));
    }
}

/// Refuses each of `fields` that repeats an earlier one.
pub fn must_differ(fields: &[Field<'_>]) {
    let mut seen = HashSet::new();
    for field in fields {
        if field.is_set() && !seen.insert(field.value.to_string()) {
            field.refuse(format!("must be unique, but {} appears twice", field.value));
        }
    }
}

pub fn is_path_segment(name: &str) -> bool {
    !matches!(name, "." | "..") && !name.contains(['/', '%'])
}

pub fn is_ip_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok() || crate::lang::schema::format_accepts("ipv4", text)
}

pub fn is_config_key(key: &str) -> bool {
    let has_valid_characters = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    (1..=253).contains(&key.len()) && has_valid_characters && key != "." && !key.starts_with("..")
}

pub fn has_back_step(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

fn is_port_name(name: &str) -> bool {
    let has_letter = name.bytes().any(|byte| byte.is_ascii_lowercase());
    name.len() <= 15 && names::is_dns_label(name) && has_letter && !name.contains("--")
}
