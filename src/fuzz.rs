//! Seeded mutation fuzzing of the parsers that are ours. `FUZZ_SECONDS` and `FUZZ_SEED` make it a long run.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::Diagnostics;
use crate::expand::{HostPolicy, Inputs, NoFiles, Session, Settings};
use crate::k8s;
use crate::lang::manifest;
use crate::lang::{schema, simple_schema, validate};
use crate::random::Random;

/// The number of texts that are kept to be mutated.
const POOL_SIZE: usize = 512;
/// A text of this length or more is not mutated further.
const MAX_POOLED_LENGTH: usize = 600;

/// Returns a random range of whole characters in `text`, of about `max_length` bytes at most.
fn random_span(random: &mut Random, text: &str, max_length: usize) -> Range<usize> {
    let start = text.floor_char_boundary(random.below(text.len() + 1));
    start..text.floor_char_boundary(start + random.below(max_length + 1))
}

/// Takes a text from the pool, and makes up to three edits. Each puts in a token or a piece of another text.
fn mutate(random: &mut Random, pool: &[String], tokens: &[&str]) -> String {
    let mut text = pool[random.below(pool.len())].clone();
    for _ in 0..=random.below(3) {
        let other = &pool[random.below(pool.len())];
        let replacement = if random.below(4) == 0 {
            &other[random_span(random, other, 40)]
        } else {
            tokens[random.below(tokens.len())]
        };
        let max_replaced = [0, 1, 8][random.below(3)];
        text.replace_range(random_span(random, &text, max_replaced), replacement);
    }
    text
}

fn number_from_environment(name: &str) -> u64 {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Calls `check` with `rounds` mutants of the seeds. `check` panics at a bug, and returns true if the parser accepted
/// the text. Accepted texts are mutated further. `tokens` are the pieces to insert, separated by `¦`.
fn fuzz(seeds: &[&str], tokens: &str, rounds: usize, check: fn(&str) -> bool) {
    let mut random = Random(number_from_environment("FUZZ_SEED"));
    let min_seconds = number_from_environment("FUZZ_SECONDS");
    let tokens: Vec<&str> = tokens.split('¦').collect();
    let mut pool: Vec<String> = seeds.iter().cycle().take(POOL_SIZE).map(|seed| (*seed).to_owned()).collect();
    let start = Instant::now();
    let mut tried = 0;
    let mut accepted = 0;
    while tried < rounds || start.elapsed().as_secs() < min_seconds {
        let text = mutate(&mut random, &pool, &tokens);
        tried += 1;
        let Ok(is_accepted) = std::panic::catch_unwind(|| check(&text)) else {
            panic!("on the input {text:?}");
        };
        if is_accepted {
            accepted += 1;
            // The first slots of the pool always keep the seeds.
            let slot = seeds.len() + random.below(pool.len() - seeds.len());
            pool[slot] =
                if text.len() < MAX_POOLED_LENGTH { text } else { seeds[random.below(seeds.len())].to_owned() };
        }
    }
    println!("{tried} inputs, {accepted} accepted");
    assert!(accepted > 0);
}

/// Values are compared by this text, because `==` is false for NaN.
fn debug_text(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
}

/// Checks that the quick parser agrees with libyaml, and that what is emitted or copied reads back the same.
fn check_yaml(text: &str) -> bool {
    let source = SourceText::decode("fuzz", None, text.into()).unwrap_or_else(|_| SourceText::new("fuzz", ""));
    let by_libyaml = yaml::read_with_libyaml(&source.text);
    if let Some(Ok(quick)) = yaml::read_with_quick_parser(&source.text) {
        assert_eq!(debug_text(&Ok::<_, ()>(quick)), debug_text(&by_libyaml));
    }
    let mut diagnostics = Diagnostics::default();
    manifest::load(&source, &mut diagnostics);
    diagnostics.masked(&crate::diagnostic::Secrets::default()).in_full(false);
    let Ok(documents) = by_libyaml else { return false };
    for node in documents.into_iter().flat_map(|document| document.items.into_iter().chain([document.root])) {
        let object = k8s::Object::read(node, &source, false);
        assert_eq!(debug_text(&yaml::read_value(&yaml::to_string(&object.value)).unwrap()), debug_text(&object.value));
        if object.value.as_map().is_some() {
            let mut list = "items:\n".to_owned();
            object.write(Layout::ListItem, &mut list);
            object.write(Layout::ListItem, &mut list);
            assert_eq!(debug_text(&yaml::read_value(&list).unwrap()["items"].items()), debug_text(&[&object.value; 2]));
            object.write_as_local_config(Layout::Document, &mut String::new());
        }
    }
    true
}

#[test]
fn yaml() {
    let seeds = [
        "kind: ResourceList\nitems:\n# one\n- apiVersion: v1\n  kind: A # a\n  metadata:\n    name: 'a b'\n  list:\n  - 1\n  - - x\n    - y: \"z\"\n  none:\n\n- kind: B\n  text: |+\n    one\n\nfunctionConfig:\n  a: on\n",
        "# head\n---\na: &x\n  b: [1, {c: 2}]\nd:\n  <<: *x\n  e: two\n    lines\n--- # next\nitems:\n  - f: -1.5e3\n  -\n    g: >-\n      é\n---\n",
        "{\"kind\": \"List\", \"items\": [{\"a\": \"\\ud83d\\ude00\"}]}\n{\"b\": null}",
    ];
    let tokens = "¦\n¦\n  ¦\n- ¦\n  - ¦ ¦  ¦- ¦: ¦:¦:\n¦a: b\n¦#¦ #¦\t¦'¦\"¦\\¦[¦]¦{¦}¦,¦? ¦&x ¦*x¦!!str ¦|¦>¦|2¦---¦\n---\n¦\n...\n¦%¦~¦0¦.¦é¦\u{85}¦\u{feff}¦\r¦no¦items:\n";
    fuzz(&seeds, tokens, 5000, check_yaml);
}

#[test]
fn simple_schema() {
    let seeds = [
        r#"string | required=true default="a b" enum="a b,c" pattern="^[a-z ]+$" maxLength=9"#,
        r#"[]map[string]integer | default=[{"a": 1}] uniqueItems=true minItems=1"#,
        r#"float | minimum=-1.5 maximum=1e3 immutable=true validation="self > 0" description="é""#,
    ];
    let tokens = r#"¦ ¦|¦=¦"¦'¦\¦[¦]¦{¦}¦,¦é¦-¦99999999999999999999¦[]¦map[string]¦Own¦object¦boolean¦ default=¦ enum=¦ minimum=¦null"#;
    fuzz(&seeds, tokens, 2000, |text| {
        let mut errors = Vec::new();
        let root = FieldPath::root();
        let types = literal!({"Own": {"b": "string"}});
        let types = simple_schema::named_types(&types, &root);
        let notation = simple_schema::Notation::Extended(&|_, _, _| None);
        let openapi = simple_schema::simple_to_openapi(&literal!({"a": text}), &types, notation, &root, &mut errors);
        let compiled = validate::compile_schema(&openapi, &root, &mut errors);
        let mut value = literal!({});
        schema::apply_defaults(&compiled, &mut value);
        validate::validate(&compiled, &value);
        errors.is_empty()
    });
}

/// Returns true if a definition with `logic` in its spec expands a parent without an error.
fn expands(logic: Value) -> bool {
    let mut spec =
        literal!({"schema": {"group": "a.b", "apiVersion": "v1", "kind": "A", "spec": {"n": "integer | default=2"}}});
    spec.deep_merge(&logic);
    let definition = literal!({"apiVersion": k8s::API_VERSION, "kind": "Expander", "spec": spec});
    let parent = literal!({"apiVersion": "a.b/v1", "kind": "A", "metadata": {"name": "a"}, "spec": {}});
    let source: Arc<SourceText> = SourceText::new("fuzz", yaml::to_stream([definition, parent].into_iter()));
    let objects = manifest::load(&source, &mut Diagnostics::default());
    let mut session = Session::prepare(Inputs::new("fuzz", HostPolicy::Files, objects), &Settings::default(), &NoFiles);
    session.config.limits.cel_cost = 20_000;
    match session.run(|_, _| ()).finish() {
        Ok(_) => true,
        Err(errors) => {
            assert!(!errors.to_string().contains("cannot account"), "{errors}");
            false
        }
    }
}

#[test]
fn templates() {
    let seeds = [
        r#"a-${schema.metadata.name + "}"}-${'${B}'}"#,
        "${lists.range(schema.spec.n).map(i, {'k': i * 2 % 3}).sortBy(m, m.k)[?0].orValue(omit())}",
        "${[quantity('1.5Gi').add(1).asInteger(), url('https://a/b?c=d').getQuery(), semver('1.2.3').major(), cidr('10.0.0.0/8').containsIP('10.1.1.1')]}",
        "${'héllo'.substring(1, 3).replace('l', '', -1).split('', 2) + ['%d'.format([1]), string(duration('1h')), 'a'.charAt(0), string('ab'.lastIndexOf('b', 1))]}",
        "${[[1, 2].slice(0, 1), lists.insertAtIndex([1], 0, 2), random.seededInt(0, 9, 's'), json.unmarshal('[1]'), 'ab'.findAll('a', 1), [[1]].flatten(1)]}",
    ];
    let tokens = r#"¦${¦}¦{¦(¦)¦[¦]¦'¦"¦\¦r'¦'''¦.¦.?¦,¦:¦é¦-¦0¦1u¦1e308¦9223372036854775807¦-9223372036854775808¦null¦ + ¦ / ¦ == ¦ in ¦has(¦size(¦int(¦.size()¦E¦Ei"#;
    fuzz(&seeds, tokens, 1000, |text| {
        let child = literal!({"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}, "field": text});
        expands(literal!({"resources": [{"id": "b", "template": child}]}))
    });
}

#[test]
fn small_formats() {
    let seeds = [
        "${A:=${B}} ${A:1:2} ${A/b/c} ${A%%é*} ${#A} ${A^^} $$",
        "a.b[0][\"c.d\"]",
        "-1.5e3",
        "12Gi",
        "3 days 1h",
        "2024-02-29T10:00:00Z",
        "10.0.0.0/8",
        r"^\Qa.\E[[:alpha:]\d]\b$",
    ];
    let tokens = r#"¦${¦}¦A¦:¦:-¦/¦//¦#¦%¦*¦?¦[¦]¦\¦"¦.¦-¦é¦ ¦0¦9223372036854775807¦99999999999999999999¦e¦Ei¦n¦w"#;
    fuzz(&seeds, tokens, 2000, |text| {
        let formats = [
            "byte",
            "date",
            "date-time",
            "duration",
            "uuid",
            "ipv4",
            "ipv6",
            "cidr",
            "mac",
            "hostname",
            "email",
            "uri",
        ];
        let verdicts = [
            crate::lang::envsubst::expand(text, &|name| if name == "A" { Some("abéc".to_owned()) } else { None })
                .is_ok()
                && text.contains("${"),
            FieldPath::parse(text).is_ok_and(|path| path.steps().len() > 1),
            k8s::Quantity::parse(text).is_some_and(|amount| amount.as_integer().is_some()),
            formats.map(|format| schema::format_accepts(format, text)).contains(&true),
            text.starts_with('^') && schema::compile_pattern(text).is_ok(),
        ];
        verdicts.contains(&true)
    });
}

/// Checks that JSON input means the same to the YAML reader as to `serde_json`, wherever both accept it.
#[test]
fn json() {
    let seeds = [
        r#"{"a": {"b": ["]}\"]}\\", "\\ud83d \\\"{[ \\", [[{}]]], "c": "}"}, "d": 1} {"\ud83d\ude00": 2}"#,
        r#"{"a": [1, -0, 2.5e3, true, null, {}], "b": "\"é\\", "c": {"d": "\u00e9\ud83d\ude00\n"}}"#,
    ];
    let tokens = "¦ ¦\n¦\"¦\\¦\\u¦\\\"¦\\ud83d¦\\uD83D\\uDE00¦{¦}¦[¦]¦,¦:¦\"a\":1¦-¦.¦0¦é¦!¦\u{1f}¦false";
    fuzz(&seeds, tokens, 5000, |text| {
        let by_serde: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
        let source = SourceText::decode("fuzz", None, text.into()).unwrap();
        let (Ok(expected), Ok(documents)) = (by_serde, yaml::read(&source.text)) else { return false };
        // A number that is too large for a float is a string in YAML, as it is to Go.
        if !expected.iter().all(|value| value.as_map().is_some()) || debug_text(&expected).contains("Float(inf)") {
            return false;
        }
        let values: Vec<Value> = documents.into_iter().map(|document| document.root.value).collect();
        assert_eq!(values, expected);
        true
    });
}

#[test]
fn earlier_findings() {
    for text in ["items:\n  - f: 1\u{85}  -\n    g: 2\n", "items:\n- list:\n  - \u{85}- a: 1\n"] {
        assert!(check_yaml(text), "{text:?}");
    }
    assert!(yaml::read("a: 1\n!tag\n  b: 2\n").is_err());
}
