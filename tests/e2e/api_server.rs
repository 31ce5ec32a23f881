//! `crd` and `check`, with a real API server as the judge.

use crate::support::{Sandbox, objects, shared_data};

const DRY_RUN: &str = "kubectl apply --server-side --dry-run=server -f -";

const DEFINITIONS: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: simple}
spec:
  schema:
    group: judge.example.com
    apiVersion: v1
    kind: Policy
    shortNames: [jpol]
    types:
      Port: {number: integer | required=true minimum=1 maximum=65535, protocol: 'string | default=TCP enum="TCP,UDP"'}
    spec:
      name: string | required=true minLength=2 maxLength=8 pattern="^\w+$"
      ratio: float | default=0.5 maximum=1
      tags: "[]string | uniqueItems=true maxItems=2"
      ports: "[]Port | listType=map listMapKey=number"
      byName: map[string]Port
      nested: {inner: {flag: boolean | default=true}}
      guarded: {key: string | required=true, size: integer | default=3}
      free: object
      even: integer | validation="self % 2 == 0" immutable=true
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: open}
spec:
  schema:
    group: judge.example.com
    apiVersion: v1
    kind: Open
    openAPIV3Schema:
      type: object
      properties:
        spec:
          type: object
          default: {}
          x-kubernetes-validations: [{rule: "!has(self.max) || self.min <= self.max"}]
          oneOf: [{not: {required: [a]}}, {required: [a, b]}]
          properties:
            min: {type: integer, default: 1, multipleOf: 1}
            max: {type: integer, exclusiveMaximum: true, maximum: 10}
            a: {type: string, nullable: true, default: x}
            b: {x-kubernetes-int-or-string: true, default: 1}
            at: {type: string, format: date-time}
            ip: {type: string, format: ipv4}
            host: {type: string, format: hostname}
            raw: {type: string, format: byte}
            wait: {type: string, format: duration, x-kubernetes-validations: [{rule: "self > duration('1h')"}]}
            list: {type: array, items: {type: integer, default: 7}}
"#;

const POLICIES: &str = r#"{name: ab} ; {name: ab, ratio: 1, nested: {}} ; {name: ab, ratio: null, nested: null} ; {name: ab, ratio: 1.5}
    {name: a} ; {name: abcdefghi} ; {name: "éé"} ; {name: 12} ; {name: NO} ; {name: null} ; {} ; null ; {name: ab, nmae: x}
    {name: ab, tags: [a, b]} ; {name: ab, tags: [a, a]} ; {name: ab, tags: [a, b, c]} ; {name: ab, tags: [null]} ; {name: ab, tags: a}
    {name: ab, ports: [{number: 80}, {number: 1e2, protocol: UDP}]} ; {name: ab, ports: [{number: 80}, {number: 80}]}
    {name: ab, ports: [{number: 0}]} ; {name: ab, ports: [{number: 1.5}]} ; {name: ab, ports: [{number: 1, protocol: tcp}]}
    {name: ab, byName: {a: {number: 010}, b: null}} ; {name: ab, byName: {a: {}}} ; {name: ab, guarded: {key: k}} ; {name: ab, guarded: {}}
    {name: ab, free: {a: [1, {b: null}]}} ; {name: ab, free: 1} ; {name: ab, even: 2} ; {name: ab, even: 3} ; {name: ab, nested: {inner: {flag: "true"}}}"#;
const OPENS: &str = r#"{} ; null ; {min: 5, max: 4} ; {max: 9} ; {max: 10} ; {a: null} ; {b: 50%} ; {b: true} ; {list: [1, null]}
    {at: "2024-01-01T10:00:00+01:00"} ; {at: "2024-01-01"} ; {at: "2024-01-01T23:59:60Z"} ; {ip: 01.2.3.4} ; {ip: 1.2.3.400} ; {host: a.example.com} ; {host: a.b1}
    {raw: aGk=} ; {raw: aGk} ; {raw: ""} ; {wait: 2d} ; {wait: 30m} ; {wait: soon}"#;

#[test]
fn check_and_the_api_server_agree_on_verdicts_and_defaults() {
    let sandbox = Sandbox::new();
    sandbox.write("kinds.yaml", DEFINITIONS).ok("krm-expand crd kinds.yaml | kubectl apply --server-side -f -");
    sandbox.ok("kubectl wait --for=condition=Established crd/policies.judge.example.com crd/opens.judge.example.com");
    let mut verdicts = [0, 0];
    for (kind, specs) in [("Policy", POLICIES), ("Open", OPENS)] {
        for spec in specs.split([';', '\n']).map(str::trim) {
            sandbox.write(
                "parent.yaml",
                format!("apiVersion: judge.example.com/v1\nkind: {kind}\nmetadata: {{name: p}}\nspec: {spec}\n"),
            );
            let theirs = sandbox.run("kubectl create --dry-run=server --validate=strict -f parent.yaml -o yaml");
            let ours = sandbox.run("krm-expand check --defaults kinds.yaml parent.yaml");
            assert_eq!(ours.code, theirs.code, "{spec}\n{}{}", ours.stderr, theirs.stderr);
            if ours.code == 0 {
                assert_eq!(objects(&ours.stdout)[0]["spec"], objects(&theirs.stdout)[0]["spec"], "{spec}");
            }
            verdicts[ours.code as usize] += 1;
        }
    }
    assert!(verdicts.iter().all(|count| *count > 15), "{verdicts:?}");
}

#[test]
fn the_api_server_accepts_the_crds_of_the_examples() {
    Sandbox::new().ok(&format!("krm-expand crd $REPO/kustomization-examples/platform/package | {DRY_RUN}"));
}

#[test]
#[ignore = "needs upstream data: kro-corpus"]
fn the_api_server_accepts_the_crds_of_kros_corpus() {
    let corpus = shared_data("kro-corpus");
    let each =
        format!("for file in {}/*/rgd.yaml; do krm-expand crd $file 2>/dev/null && echo ---; done", corpus.display());
    assert!(Sandbox::new().ok(&format!("{{ {each}; true; }} | {DRY_RUN}")).lines().count() >= 48);
}
