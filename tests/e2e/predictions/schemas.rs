//! Schemas and values on which `crd` and `check` must agree with the API server.

use serde_json::{Value, json};

use super::Api;
use crate::servers::wait_until;
use crate::support::Sandbox;

/// Each line is the schema of one field.
const SCHEMAS: &str = r#"
{type: array, items: {type: string}, uniqueItems: true}
{type: array, items: {type: string}, x-kubernetes-list-type: set}
{description: anything}
{x-kubernetes-preserve-unknown-fields: true}
{type: object, x-kubernetes-preserve-unknown-fields: false}
{type: array}
{type: object, properties: {b: {type: string}}, additionalProperties: {type: string}}
{type: object, properties: {b: {type: string}}, additionalProperties: false}
{type: object, properties: {b: {type: string}}, additionalProperties: true}
{type: object, properties: {b: {type: string}}, oneOf: [{type: object, required: [b]}]}
{type: object, properties: {b: {type: string}}, oneOf: [{required: [b]}, {properties: {b: {minLength: 2}}}]}
{type: object, properties: {b: {type: string}}, not: {properties: {b: {default: x}}}}
{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
{type: object, x-kubernetes-embedded-resource: true}
{type: string, x-kubernetes-list-type: set}
{type: array, x-kubernetes-list-type: set, items: {type: object, properties: {b: {type: string}}}}
{type: array, x-kubernetes-list-type: set, items: {type: array, items: {type: string}}}
{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: object, properties: {b: {type: string}}}}
{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: object, properties: {b: {type: string, default: x}}}}
{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [c], items: {type: object, properties: {b: {type: string}}}}
{type: array, maxItems: 2, items: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}
{type: object, additionalProperties: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}
{type: integer, x-kubernetes-validations: [{rule: "self in [1, 2.0]"}]}
{type: integer, x-kubernetes-validations: [{rule: self == 1.0}]}
{type: integer, x-kubernetes-validations: [{rule: self < 1.5}]}
{type: integer, x-kubernetes-validations: [{rule: "'%d %s'.format([self, 'a']) != ''"}]}
{type: integer, x-kubernetes-validations: [{rule: self > 1, optionalOldSelf: true}]}
{type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
{type: string, x-kubernetes-validations: [{rule: "self.matches('^[a-z]+$')"}]}
{type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(x, x.matches('^[a-z]+$'))"}]}
{type: array, maxItems: 50, items: {type: string, maxLength: 63}, x-kubernetes-validations: [{rule: "self.all(x, x.matches('^[a-z]+$'))"}]}
{type: array, maxItems: 50, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(x, x.matches('^[a-z]+$'))"}]}
{type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(x, self.all(y, x.contains(y)))"}]}
{type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(x, x.startsWith('a'))"}]}
{type: array, items: {type: integer}, x-kubernetes-validations: [{rule: "self.all(x, x > 0)"}]}
{type: array, items: {type: integer}, x-kubernetes-validations: [{rule: "self.all(x, self.exists_one(y, x == y))"}]}
{type: array, maxItems: 100, items: {type: integer}, x-kubernetes-validations: [{rule: "self.all(x, self.exists_one(y, x == y))"}]}
{type: array, items: {type: string, x-kubernetes-validations: [{rule: "self.contains('a')"}]}}
{type: array, items: {type: string, x-kubernetes-validations: [{rule: "self != 'a'"}]}}
{type: object, additionalProperties: {type: string}, x-kubernetes-validations: [{rule: "self.all(key, key.size() < 9)"}]}
"#;

/// Each line is the schema of a field, and then values for it.
const VALUES: &str = r#"
{type: integer, format: int32} | [2147483648, 1.5]
{type: integer, maximum: 9007199254740992} | [9007199254740992, 9007199254740993]
{type: array, items: {type: string}} | [null, [null], []]
{type: string, nullable: true} | [null]
{type: string, default: x} | [null]
{type: object, additionalProperties: {type: string}} | [{a: null}]
{type: object, x-kubernetes-preserve-unknown-fields: true} | [{a: null}]
{type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true} | [{apiVersion: a/b/c, kind: K}, {apiVersion: v1, kind: ""}, {apiVersion: v1, kind: K}, {apiVersion: v1, kind: K, metadata: {labels: {a: b c}}}]
{type: string, format: date-time} | ["2024-01-01t00:00:00z", "2024-01-01T00:00:00", "2024-01-01T00:00:00,5Z", "2024-01-01T00:00:00+24:00", "2024-01-01T24:00:00Z", ""]
{type: string, format: duration} | [1.5h, -1h, P1D, "", "+0", 1μs]
{type: string, format: hostname} | [my-host, a.b1, example.com., a_b.com, a-, -a, a-b]
{type: string, format: uri} | [a/b, "*", "mailto:a@b", "http://a b", //a]
{type: string, format: email} | ['"a b"@c.d', "a@[1.2.3.4]", " a@b.c", a@b.c (x), a, a b@c.d]
{type: string, format: uuid} | [0-1234567-89ab-cdef-0123-456789abcdef, 01234567-89ab-cdef-0123-456789abcdef, 0123456789abcdef0123456789abcdef]
"#;

fn parse(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn crd(plural: &str, kind: &str, fields: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": kind, "plural": plural});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.schemas.example.com")},
        "spec": {"group": "schemas.example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    })
}

#[test]
fn crd_refuses_or_warns_of_just_the_schemas_that_the_server_refuses() {
    let sandbox = Sandbox::new();
    let mut disagreements = Vec::new();
    for line in SCHEMAS.trim().lines() {
        let crd = crd("shapes", "Shape", json!({"a": parse(line)}));
        let openapi = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let schema =
            json!({"group": "schemas.example.com", "apiVersion": "v1", "kind": "Shape", "openAPIV3Schema": openapi});
        let definition = json!({"apiVersion": "krm-expand.dev/v1alpha1", "kind": "Expander", "metadata": {"name": "shape"}, "spec": {"schema": schema}});
        sandbox.write("crd.json", crd.to_string()).write("definition.json", definition.to_string());

        let theirs = sandbox.run("kubectl apply --server-side --dry-run=server -f crd.json");
        let is_only_too_dear = theirs.stderr.contains("estimated rule cost") && !theirs.stderr.contains("oldSelf");
        for command in ["krm-expand crd definition.json", "krm-expand check crd.json"] {
            let ours = sandbox.run(command);
            let expected = if is_only_too_dear { (0, true) } else { (theirs.code, false) };
            if (ours.code, ours.code == 0 && ours.stderr.contains("estimated cost")) != expected {
                disagreements.push(format!("{command} on {line}\n{}{}", ours.stderr, theirs.stderr));
            }
        }
        // A kind that never reaches a cluster needs no CRD.
        sandbox.ok("krm-expand check --strict definition.json");
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn check_and_a_server_side_apply_agree_on_values() {
    let sandbox = Sandbox::new();
    let api = Api::start(&sandbox, "values");
    let rows: Vec<(&str, &str)> = VALUES.trim().lines().map(|line| line.split_once(" | ").unwrap()).collect();
    let fields = rows.iter().enumerate().map(|(number, (schema, _))| (format!("f{number}"), parse(schema))).collect();
    sandbox
        .write("crd.json", crd("samples", "Sample", fields).to_string())
        .ok("kubectl apply --server-side -f crd.json");
    sandbox.ok("kubectl wait --for=condition=Established crd/samples.schemas.example.com");
    let sample = |spec: Value| json!({"apiVersion": "schemas.example.com/v1", "kind": "Sample", "metadata": {"name": "one"}, "spec": spec});
    wait_until("the kind is served", || api.apply(&sample(json!({})), true).is_ok());

    let mut disagreements = Vec::new();
    for (number, (schema, values)) in rows.iter().enumerate() {
        for value in parse(values).as_array().unwrap() {
            let object = sample(json!({format!("f{number}"): value}));
            let ours = sandbox.write("object.json", object.to_string()).run("krm-expand check crd.json object.json");
            let theirs = api.apply(&object, true).err();
            if (ours.code == 0) != theirs.is_none() {
                disagreements.push(format!("{value} for {schema}\n{}{theirs:?}", ours.stderr));
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
