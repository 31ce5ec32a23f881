//! Plants a marked secret by each way in, provokes each kind of output and error, and looks for it in all that is printed.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::support::Sandbox;
use crate::support::random::Random;

const FAULTS_PER_WAY: usize = 3;

/// `Login` has the Secret. Each other kind hands a field on to it, or makes a Secret in its own way.
const DEFINITIONS: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: login}
spec:
  schema: {group: example.com, apiVersion: v2, kind: Login, spec: {word: 'string | maxLength=40 pattern="^[^!]*$"', size: integer | default=1}}
  resources:
    - id: secret
      template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.name}"}, stringData: {url: "db://app:${schema.spec.word}@${values.host}"}}
    - id: copy
      includeWhen: ["${schema.spec.size == 2}"]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {size: "${string(int(schema.spec.word + values.host))}"}}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: login-v1}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Login, spec: {pass: 'string | pattern="^[^!]*$"', size: integer | default=1}}
  resources:
    - id: next
      template: {apiVersion: example.com/v2, kind: Login, metadata: {name: "${schema.metadata.name}"}, spec: {word: "${schema.spec.pass}", size: "${schema.spec.size}"}}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: session}
spec:
  mode: Live
  schema: {group: example.com, apiVersion: v1, kind: Session, spec: {key: 'string | pattern="^[^!]*$"', size: integer | default=1}}
  resources:
    - id: login
      template: {apiVersion: example.com/v1, kind: Login, metadata: {name: "${schema.metadata.name}"}, spec: {pass: "${schema.spec.key}"}}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: script}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Script, spec: {phrase: 'string | pattern="^[^!]*$"', size: integer | default=1}}
  starlark:
    source: |
      def secret(name, text):
          return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"a": base64.encode("x:" + text)}}
      def expand(parent, ctx):
          spec = parent["spec"]
          if spec["size"] == 2:
              fail("cannot use " + spec["phrase"])
          return [secret(parent["metadata"]["name"], spec["phrase"])]
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: marked}
spec:
  mode: Live
  schema: {group: example.com, apiVersion: v1, kind: Marked, spec: {code: 'string | secret=true pattern="^[^!]*$"', size: integer | default=1}}
  resources:
    - id: settings
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: reader}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Reader, spec: {size: integer | default=1}}
  resources:
    - id: login
      externalRef: {apiVersion: v1, kind: Secret, metadata: {name: it}}
    - id: copy
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: it}
        data: {a: "${schema.spec.size == 2 ? string(int(string(base64.decode(login.data.a)))) : 'small'}"}
"#;

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: it, namespace: shop}, stringData: {a: MARK}}";

fn parent(version: &str, kind: &str, fields: &str) -> String {
    format!(
        "{{apiVersion: example.com/{version}, kind: {kind}, metadata: {{name: it, namespace: shop}}, spec: {{size: 1, {fields}}}}}\n"
    )
}

/// Returns the files of each way in. `MARK` stands for the secret, and every other file has the word `other`.
fn ways_in() -> Vec<Vec<(&'static str, String)>> {
    let reader = || ("apps/reader.yaml", parent("v1", "Reader", ""));
    let generator = |source: &str| {
        let generator = format!("secretGenerator: [{{name: it, namespace: shop, {source}}}]");
        ("apps/kustomization.yaml", format!("resources: [reader.yaml]\n{generator}\n"))
    };
    let in_flux = |patch: &str| ("clusters/prod/more", format!("  patches: [{patch}]\n"));
    let written = || ("apps/secret.yaml", SECRET.replace("MARK", "other"));
    let by_path = r#"{target: {kind: KIND}, patch: '[{"op": "replace", "path": "PATH", "value": "MARK"}]'}"#;
    vec![
        vec![("apps/secret.yaml", SECRET.to_owned()), reader()],
        vec![generator("literals: [a=MARK]"), reader()],
        vec![generator("envs: [a.env]"), ("apps/a.env", "a=MARK\n".to_owned()), reader()],
        vec![generator("files: [a]"), ("apps/a", "MARK".to_owned()), reader()],
        vec![written(), reader(), in_flux(&format!("{{patch: '{SECRET}'}}"))],
        vec![written(), reader(), in_flux(&by_path.replace("KIND", "Secret").replace("PATH", "/stringData/a"))],
        vec![("apps/it.yaml", parent("v2", "Login", "word: MARK"))],
        vec![
            ("apps/it.yaml", parent("v2", "Login", "word: other")),
            in_flux(&by_path.replace("KIND", "Login").replace("PATH", "/spec/word")),
        ],
        vec![("apps/it.yaml", parent("v2", "Login", "word: other")), ("clusters/prod/host", "MARK".to_owned())],
        vec![("apps/it.yaml", parent("v1", "Login", "pass: MARK"))],
        vec![("apps/it.yaml", parent("v1", "Session", "key: MARK"))],
        vec![("apps/it.yaml", parent("v1", "Script", "phrase: MARK"))],
        vec![("apps/it.yaml", parent("v1", "Marked", "code: MARK"))],
    ]
}

/// Each is a change to the files of `apps`. All but the first cause an error.
const FAULTS: [&str; 6] =
    ["", "s/size: 1/size: 2/", "s/size: 1/size: big/", "s/}$//", "s/kind: /kind: X/", "s/literals: \\[/&broken, /"];

const REPORTS: &str = r#"
    c='--cluster clusters/prod'
    for format in text json github gitlab; do krm-expand check --verbose --format $format $c; done
    for format in text markdown json; do krm-expand diff --base HEAD --format $format $c; done
    krm-expand check --defaults $c
    krm-expand explain $c ConfigMap/it data; krm-expand explain $c Secret/it stringData.url; krm-expand explain $c Secret/it data
    krm-expand publish git --allow-plain-secrets --repo ../remote --branch prod $c
    git -C ../remote log prod; true"#;

fn write(sandbox: &Sandbox, files: &[(&str, String)], mark: &str) {
    sandbox.write("clusters/prod/more", "").write("clusters/prod/host", "other");
    for (name, text) in files {
        sandbox.write(name, text.replace("MARK", mark));
    }
    sandbox.ok(
        r#"PATH=$REPO/tests/cases/bin:$PATH && new-cluster && cd clusters/prod && (ks apps ./apps && cat more) >apps.yaml &&
           echo "  values: {host: $(cat host)}" >>expand.yaml && rm more host"#,
    );
}

#[test]
fn a_secret_is_in_no_report_and_no_error() {
    for (way, files) in ways_in().iter().enumerate() {
        let sandbox = Sandbox::new();
        let mut random = Random(way as u64);
        let mut new_mark =
            || format!("s3{}", (0..14).map(|_| char::from(b'a' + random.below(26) as u8)).collect::<String>());
        let mut marks = vec![new_mark()];
        write(sandbox.write("definitions/all.yaml", DEFINITIONS), files, &marks[0]);
        sandbox.ok("git init -q && git init -q --bare ../remote && git add -A && git commit -qm start");
        sandbox
            .ok("krm-expand publish git --allow-plain-secrets --repo ../remote --branch prod --cluster clusters/prod");

        // Each way gets the change of its secret, a secret that its schema refuses, and some of the other faults.
        let mut faults = FAULTS[1..].to_vec();
        Random(way as u64).shuffle(&mut faults);
        let trials = [("", ""), ("", "!")].into_iter().chain(faults[..FAULTS_PER_WAY].iter().map(|fault| (*fault, "")));
        for (fault, flaw) in trials {
            marks.push(new_mark());
            write(&sandbox, files, &format!("{}{flaw}", marks[marks.len() - 1]));
            let printed = sandbox.ok(&format!("sed -i '{fault}' apps/*.yaml; ({REPORTS}) 2>&1"));
            if fault.is_empty() && flaw.is_empty() {
                assert!(printed.contains("(secret) -> ") || printed.contains("(secret)@"), "way {way}: {printed}");
            }
            for mark in &marks {
                for spelling in [
                    mark[..12].to_owned(),
                    STANDARD.encode(&mark[..12]),
                    STANDARD.encode(&mark[1..13]),
                    STANDARD.encode(&mark[2..14]),
                ] {
                    let line = printed.lines().find(|line| line.contains(&spelling));
                    assert_eq!(line, None, "way {way}, `{fault}{flaw}`, shows {mark}");
                }
            }
        }
    }
}
