//! Names resources and fields as a person would.

use super::shape::Place;
use super::slots::Slot;
use crate::api::definition::Dialect;
use crate::engine::template::is_reserved;

/// These say nothing without the key above them.
const VAGUE: &str = "name key value type kind data spec metadata template enabled number items ref";
/// These only lead to other keys.
const FILLERS: &str = "spec metadata template value containers env";
/// CEL cannot select a field with such a name.
const KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package namespace \
    return var void while";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub fn resource_id(slot: &Slot, is_taken: impl Fn(&str) -> bool) -> String {
    let kind = match slot.kind.as_str() {
        "HorizontalPodAutoscaler" => "autoscaler",
        "PersistentVolumeClaim" => "claim",
        "PodDisruptionBudget" => "disruptionBudget",
        kind => kind,
    };
    let candidates = [camel_case(&[&slot.suffix, kind]), camel_case(&["own", &slot.suffix, kind])];
    first_free(&candidates, |id| is_taken(id) || is_reserved_name(id))
}

pub fn is_reserved_name(name: &str) -> bool {
    is_reserved(name, Dialect::Expander)
}

/// Returns the first name of any of the places that says something, and that no other field has.
pub fn field_name(places: &[&Place], is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidates: Vec<(usize, String)> = Vec::new();
    for place in places {
        candidates.extend(names_of(place).into_iter().enumerate());
    }
    candidates.sort_by_key(|(rank, _)| *rank);
    let candidates: Vec<String> = candidates.into_iter().map(|(_, name)| name).collect();
    first_free(&candidates, |name| is_taken(name) || is_among(name, VAGUE) || is_among(name, KEYWORDS))
}

/// Returns ever longer names for a place.
fn names_of(place: &Place) -> Vec<String> {
    let keys: Vec<&str> = place.keys.iter().map(String::as_str).collect();
    let usual = match (place.kind.as_str(), &keys[..]) {
        (_, [.., "containerPort" | "targetPort"] | [.., "port", "number"]) => "port".to_owned(),
        (_, [.., "hostnames" | "hosts" | "dnsNames", ""] | [.., "hostname"]) => "host".to_owned(),
        (_, [.., "requests", "storage"]) => "storage".to_owned(),
        (_, [.., "requests", resource]) => camel_case(&[resource, "request"]),
        (_, [.., "limits", resource]) => camel_case(&[resource, "limit"]),
        (_, [.., "image", part @ ("repository" | "tag")]) => camel_case(&["image", part]),
        ("OCIRepository" | "GitRepository", ["spec", "ref", "tag"]) => "version".to_owned(),
        ("ConfigMap", ["data"]) => "config".to_owned(),
        _ => String::new(),
    };

    // An item is called after its list, and a label or an annotation after the end of its key.
    let mut words: Vec<String> = Vec::new();
    for (position, key) in keys.iter().enumerate() {
        if key.is_empty() {
            words.last_mut().into_iter().for_each(|list| *list = singular(list));
        } else if !is_among(key, FILLERS) || position + 1 == keys.len() && *key != "value" {
            words.push(key.rsplit('/').next().unwrap_or(key).to_owned());
        }
    }
    let last = if usual.is_empty() { words.pop().unwrap_or_default() } else { usual };
    let mut names = vec![camel_case(&[&last])];
    let above =
        words.iter().rev().find(|word| !camel_case(&[word]).eq_ignore_ascii_case(&last) && !is_among(word, VAGUE));
    names.extend(above.filter(|_| is_among(&last, VAGUE)).map(|above| camel_case(&[above, &last])));
    names.push(camel_case(&[&place.resource, &last]));
    names.extend(above.map(|above| camel_case(&[above, &last])));
    names
}

fn singular(word: &str) -> String {
    match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.strip_suffix('s').filter(|stem| !stem.ends_with('s') && stem.len() > 2).unwrap_or(word).to_owned(),
    }
}

/// If all are taken, the last one gets a number.
pub fn first_free(candidates: &[String], is_taken: impl Fn(&str) -> bool) -> String {
    let last = candidates.last().filter(|name| !name.is_empty()).map_or("field", String::as_str);
    let numbered = (2..).map(|number| format!("{last}{number}"));
    let mut all = candidates.iter().filter(|name| !name.is_empty()).cloned().chain(numbered);
    all.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Joins words such as `LOG_LEVEL` and `OCIRepository` into a name that starts with a lower-case letter.
pub fn camel_case(phrases: &[&str]) -> String {
    let mut name = String::new();
    for word in phrases.iter().flat_map(|phrase| phrase.split(|letter: char| !letter.is_ascii_alphanumeric())) {
        let word = if name.is_empty() { word.trim_start_matches(|it: char| it.is_ascii_digit()) } else { word };
        // Of a run of capitals, the last one starts the next word.
        let capitals =
            word.find(|letter: char| letter.is_ascii_lowercase()).map_or(word.len(), |at| at.saturating_sub(1).max(1));
        let mut word = word[..capitals].to_ascii_lowercase() + &word[capitals..];
        if !name.is_empty() && !word.is_empty() {
            word[..1].make_ascii_uppercase();
        }
        name += &word;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_become_one_name() {
        for (words, expected) in [
            (&["LOG_LEVEL"][..], "logLevel"),
            (&["OCIRepository"], "ociRepository"),
            (&["-cache", "ConfigMap"], "cacheConfigMap"),
            (&["2fa", "é"], "fa"),
        ] {
            assert_eq!(camel_case(words), expected);
        }
    }
}
