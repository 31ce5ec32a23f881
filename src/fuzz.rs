//! Seeded mutation fuzzing of the parsers that are ours. `FUZZ_SECONDS` and `FUZZ_SEED` make it a long run.

use std::sync::Arc;
use std::time::Instant;

use crate::data::value::{FieldPath, Value, literal, read_json};
use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::Diagnostics;
use crate::expand::{HostPolicy, Inputs, NoFiles, Session, Settings};
use crate::k8s;
use crate::lang::manifest;
use crate::lang::{schema, simple_schema, validate};
use crate::random::Random;

impl Random {
    fn span(&mut self, text: &str, longest: usize) -> std::ops::Range<usize> {
        let start = text.floor_char_boundary(self.below(text.len() + 1));
        start..text.floor_char_boundary(start + self.below(longest + 1))
    }
}

/// Gives `check` each of `rounds` mutants of the seeds. It returns whether the text was accepted; such
/// texts are mutated further. `words` are separated by `¦`.
fn fuzz(seeds: &[&str], words: &str, rounds: usize, check: fn(&str) -> bool) {
    let setting = |name| std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    let (mut random, seconds, start) = (Random(setting("FUZZ_SEED")), setting("FUZZ_SECONDS"), Instant::now());
    let (words, mut pool): (Vec<&str>, Vec<String>) =
        (words.split('¦').collect(), seeds.iter().cycle().take(512).map(|seed| (*seed).to_owned()).collect());
    let (mut tried, mut accepted) = (0, 0);
    while tried < rounds || start.elapsed().as_secs() < seconds {
        let mut text = pool[random.below(pool.len())].clone();
        for _ in 0..=random.below(3) {
            let other = &pool[random.below(pool.len())];
            let piece =
                if random.below(4) == 0 { &other[random.span(other, 40)] } else { words[random.below(words.len())] };
            let longest = [0, 1, 8][random.below(3)];
            text.replace_range(random.span(&text, longest), piece);
        }
        tried += 1;
        if std::panic::catch_unwind(|| check(&text)).unwrap_or_else(|_| panic!("on the input {text:?}")) {
            accepted += 1;
            let slot = seeds.len() + random.below(pool.len() - seeds.len());
            pool[slot] = if text.len() < 600 { text } else { seeds[random.below(seeds.len())].to_owned() };
        }
    }
    println!("{tried} inputs, {accepted} accepted");
    assert!(accepted > 0);
}

/// Unlike `==`, it holds for NaN.
fn shown(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
}

/// The quick reader agrees with libyaml, and what is emitted or copied reads back the same.
fn yaml_holds(text: &str) -> bool {
    let source = SourceText::decode("fuzz", None, text.into()).unwrap_or_else(|_| SourceText::new("fuzz", ""));
    let thorough = yaml::read_thoroughly(&source.text);
    if let Some(Ok(quick)) = yaml::read_quickly(&source.text) {
        assert_eq!(shown(&Ok::<_, ()>(quick)), shown(&thorough));
    }
    let mut diagnostics = Diagnostics::default();
    manifest::load(&source, &mut diagnostics);
    diagnostics.in_full(false);
    let Ok(documents) = thorough else { return false };
    for node in documents.into_iter().flat_map(|document| document.items.into_iter().chain([document.root])) {
        let object = k8s::Object::read(node, &source, false);
        assert_eq!(shown(&yaml::read_value(&yaml::to_string(&object.value)).unwrap()), shown(&object.value));
        if object.value.as_map().is_some() {
            let mut list = "items:\n".to_owned();
            (0..2).for_each(|_| object.write(Layout::ListItem, &mut list));
            assert_eq!(shown(&yaml::read_value(&list).unwrap()["items"].items()), shown(&[&object.value; 2]));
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
    let words = "¦\n¦\n  ¦\n- ¦\n  - ¦ ¦  ¦- ¦: ¦:¦:\n¦a: b\n¦#¦ #¦\t¦'¦\"¦\\¦[¦]¦{¦}¦,¦? ¦&x ¦*x¦!!str ¦|¦>¦|2¦---¦\n---\n¦\n...\n¦%¦~¦0¦.¦é¦\u{85}¦\u{feff}¦\r¦no¦items:\n";
    fuzz(&seeds, words, 5000, yaml_holds);
}

#[test]
fn simple_schema() {
    let seeds = [
        r#"string | required=true default="a b" enum="a b,c" pattern="^[a-z ]+$" maxLength=9"#,
        r#"[]map[string]integer | default=[{"a": 1}] uniqueItems=true minItems=1"#,
        r#"float | minimum=-1.5 maximum=1e3 immutable=true validation="self > 0" description="é""#,
    ];
    let words = r#"¦ ¦|¦=¦"¦'¦\¦[¦]¦{¦}¦,¦é¦-¦99999999999999999999¦[]¦map[string]¦Own¦object¦boolean¦ default=¦ enum=¦ minimum=¦null"#;
    fuzz(&seeds, words, 2000, |text| {
        let (mut problems, root) = (Vec::new(), FieldPath::root());
        let openapi = simple_schema::simple_to_openapi(
            &literal!({"a": text}),
            &literal!({"Own": {"b": "string"}}),
            &root,
            &mut problems,
        );
        let (compiled, mut value) = (validate::compile_schema(&openapi, &root, &mut problems), literal!({}));
        schema::apply_defaults(&compiled, &mut value);
        validate::validate(&compiled, &value);
        problems.is_empty()
    });
}

/// Whether a definition with `logic` expands a parent.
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
    let words = r#"¦${¦}¦{¦(¦)¦[¦]¦'¦"¦\¦r'¦'''¦.¦.?¦,¦:¦é¦-¦0¦1u¦1e308¦9223372036854775807¦-9223372036854775808¦null¦ + ¦ / ¦ == ¦ in ¦has(¦size(¦int(¦.size()¦E¦Ei"#;
    fuzz(&seeds, words, 1000, |text| {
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
    let words = r#"¦${¦}¦A¦:¦:-¦/¦//¦#¦%¦*¦?¦[¦]¦\¦"¦.¦-¦é¦ ¦0¦9223372036854775807¦99999999999999999999¦e¦Ei¦n¦w"#;
    fuzz(&seeds, words, 2000, |text| {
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
            crate::lang::envsubst::expand(text, &|name| (name == "A").then(|| "abéc".to_owned())).is_ok()
                && text.contains("${"),
            FieldPath::parse(text).is_ok_and(|path| path.steps().len() > 1),
            crate::k8s::Quantity::parse(text).is_some_and(|amount| amount.as_integer().is_some()),
            formats.map(|format| schema::format_accepts(format, text)).contains(&true),
            text.starts_with('^') && schema::compile_pattern(text).is_ok(),
        ];
        verdicts.contains(&true)
    });
}

#[test]
fn json() {
    let seeds = [
        r#"{"far": {"b": ["]}\"]}\\", "a string that crosses the end of a block \\\"{[ \\", [[{}]]], "c": "}"}, "after": 1}"#,
        r#"{"a": [1, -0, 2.5e3, true, null, {}], "long enough to be kept apart": "\"é\\", "c": {"d": "\u00e9\ud83d\ude00\n"}}"#,
    ];
    let words = "¦ ¦\n¦\"¦\\¦\\u¦\\\"¦{¦}¦[¦]¦,¦:¦\"a\":1¦-¦+¦.¦e¦0¦99999999999999999999¦é¦!¦\u{1f}¦false";
    fuzz(&seeds, words, 5000, |text| {
        let (ours, theirs) = (read_json(text, |_, _, _| false), serde_json::from_str::<Value>(text));
        let skipping = read_json(text, |_, _, _| true);
        match (&ours, &theirs) {
            (Ok(ours), _) => {
                assert_eq!(shown(&Ok::<_, ()>(ours)), shown(&theirs));
                let scalars =
                    ours.entries().iter().filter(|(_, value)| !matches!(value, Value::List(_) | Value::Map(_)));
                assert!(skipping.unwrap().entries().iter().eq(scalars));
                assert!(ours.to_string() == serde_json::to_string(ours).unwrap());
            }
            // Only a key that comes twice, which is noticed where its map ends.
            (Err(at), Ok(_)) => assert!(text[..*at].ends_with('}')),
            _ => {}
        }
        ours.is_ok()
    });
}

#[test]
fn earlier_findings() {
    for text in ["items:\n  - f: 1\u{85}  -\n    g: 2\n", "items:\n- list:\n  - \u{85}- a: 1\n"] {
        assert!(yaml_holds(text), "{text:?}");
    }
    assert!(yaml::read("a: 1\n!tag\n  b: 2\n").is_err());
}
