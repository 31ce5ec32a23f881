//! `substitute`, with the Flux CLI as the judge.

use crate::hosts::kustomization;
use crate::support::find;

const FORMS: &str = r"${v} $v $$ $${v} $$${v} ${e:=d} ${u:-d} ${v=d} ${u:=${v}-x} ${u:+d} ${v:?d} ${#v} ${v:2} ${v:1:3} ${v:99} ${v^} ${v^^} ${U,} ${U,,}
    ${v#*.} ${v##*.} ${v%.*} ${v%%.*} ${v#?} ${v#x} ${v/./-} ${v//./-} ${v//./} ${v/#ab/X} ${v/%ef/X} ${p//\//-} ${p##*/} ${u} ${v-d} ${a.b} ${a[0]} ${{x}} ${v ${} ${v/a}";

#[test]
fn substitution_agrees_with_flux() {
    let sandbox = kustomization("");
    let variables = [("v", "ab.cd.ef"), ("e", ""), ("U", "ABC"), ("p", "a/b/c")];
    let config = serde_json::json!({"substitute": std::collections::BTreeMap::from(variables)});
    sandbox
        .write("config.yaml", format!("{{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, spec: {config}}}"));
    let environment = variables.map(|(name, value)| format!("{name}={value}")).join(" ");
    for form in FORMS.split_whitespace() {
        let theirs =
            sandbox.write("text", format!("<{form}>\n")).run(&format!("{environment} flux envsubst --strict < text"));
        sandbox.write(
            "web.yaml",
            format!(
                "{{apiVersion: example.com/v1, kind: App, metadata: {{name: web}}, spec: {{env: {{k: '<{form}>'}}}}}}"
            ),
        );
        let ours = sandbox.run("krm-expand render app.yaml web.yaml config.yaml");
        assert_eq!(ours.code, theirs.code, "{form}: {}{}", ours.stderr, theirs.stderr);
        if ours.code == 0 {
            assert_eq!(find(&ours.stdout, "ConfigMap/web-own")["data"]["k"], theirs.stdout.trim_end(), "{form}");
        }
    }
}
