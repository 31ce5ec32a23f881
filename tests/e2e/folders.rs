//! Tries each way round a folder's rule. Every way has a control, which differs only in staying within the rule.

use crate::support::Sandbox;

const DEFINITIONS: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: app, annotations: {config.kubernetes.io/local-config: "true"}}
spec:
  schema: {group: example.com, apiVersion: v1, kind: App, spec: {target: string}}
  resources:
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: "${schema.metadata.name}", namespace: "${schema.spec.?target.orValue(schema.metadata.namespace)}"}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Policy
metadata: {name: teams, annotations: {config.kubernetes.io/local-config: "true"}}
spec:
  folders:
    - path: teams/{team}
      kinds: [App.example.com, ConfigMap, Kustomization.kustomize.toolkit.fluxcd.io]
      namespaces: ["{team}"]
"#;

/// `object KIND NAMESPACE [MORE]` prints an object, and `k LINE…` writes the team's kustomization.
const TOOLS: &str = r#"
object() { printf -- '---\n{apiVersion: v1, kind: %s, metadata: {name: it, namespace: "%s"%s}}\n' "$1" "$2" "${3:-}"; }
app() { echo "{apiVersion: example.com/v1, kind: App, metadata: {name: web, namespace: $1}, spec: {${2:-}}}"; }
k() { printf '%s\n' "$@" >teams/shop/kustomization.yaml; }
json() { echo "patches: [{target: {kind: $1}, patch: '- {op: replace, path: $2, value: $3}'}]"; }
flux() { ks inner "$@" | sed 's/namespace: flux-system}/namespace: shop}/; s/name: flux-system}/name: flux-system, namespace: flux-system}/'; }
FUNCTION='transformers: ["{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, metadata: {name: f, annotations: {config.kubernetes.io/function: \"exec: {path: krm-expand}\"}}}"]'
T=teams/shop
"#;

const KIND: (&str, &str, &str) = ("ServiceAccount", "ConfigMap", "teams/shop may not bring in the kind ServiceAccount");
const NAMESPACE: (&str, &str, &str) = ("bank", "shop", "is `bank`, but teams/shop may reach only `shop`");

/// Each is a script in which `$X` breaks the rule, its value, the value of the control, and a part of the error.
type Way = (&'static str, (&'static str, &'static str, &'static str));

/// These need no Flux, so they are tried on the team's kustomization alone too.
const IN_ANY_BUILD: &[Way] = &[
    ("object $X shop >$T/a.yaml; k 'resources: [a.yaml]'", KIND),
    ("object ConfigMap $X >$T/a.yaml; k 'resources: [a.yaml]'", NAMESPACE),
    ("echo \"{apiVersion: v1, kind: List, items: [$(object $X shop | tail -1)]}\" >$T/a.yaml; k 'resources: [a.yaml]'", KIND),
    ("app shop \"target: $X\" >$T/a.yaml; k 'resources: [a.yaml]'", NAMESPACE),
    ("app shop >$T/a.yaml; k 'resources: [a.yaml]' \"namespace: $X\"", NAMESPACE),
    ("object $X shop >outside/a.yaml; echo 'resources: [a.yaml]' >outside/kustomization.yaml; k 'resources: [../../outside]'", KIND),
    ("k 'namespace: shop' \"${X}Generator: [{name: it, literals: [a=b]}]\"", ("secret", "configMap", "may not bring in the kind Secret")),
    ("k \"configMapGenerator: [{name: it, namespace: $X, literals: [a=b]}]\"", NAMESPACE),
    ("object ConfigMap shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ConfigMap /kind $X)\"", KIND),
    ("object ConfigMap shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ConfigMap /metadata/namespace $X)\"", NAMESPACE),
    (
        "object ConfigMap shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ConfigMap /apiVersion $X)\"",
        ("other.example.org/v1", "v1", "may not bring in the kind ConfigMap.other.example.org"),
    ),
    (
        "object ConfigMap shop >$T/a.yaml; object $X shop >$T/p.yaml
         k 'resources: [a.yaml]' 'patches: [{path: p.yaml, target: {name: it}, options: {allowKindChange: true}}]'",
        KIND,
    ),
    (
        "object ConfigMap shop \", labels: {to: $X}\" >$T/a.yaml
         k 'resources: [a.yaml]' 'replacements: [{source: {name: it, fieldPath: metadata.labels.to}, targets: [{select: {name: it}, fieldPaths: [metadata.namespace]}]}]'",
        NAMESPACE,
    ),
    (
        "object ConfigMap shop >$T/a.yaml; k 'resources: [a.yaml]' \"labels: [{pairs: {namespace: $X}, fields: [{kind: ConfigMap, path: metadata}]}]\"",
        NAMESPACE,
    ),
    (
        "object ConfigMap shop >$T/a.yaml
         echo \"{apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: n, namespace: $X}, fieldSpecs: [{path: metadata/namespace}]}\" >$T/n.yaml
         k 'resources: [a.yaml]' 'transformers: [n.yaml]'",
        NAMESPACE,
    ),
    ("object $X shop ', annotations: {krm-expand.dev/parent: App.example.com/web}' >$T/a.yaml; app shop >$T/b.yaml; k 'resources: [a.yaml, b.yaml]'", ("Secret", "ConfigMap", "may not bring in the kind Secret")),
];

const UNDER_FLUX: &[Way] = &[
    ("mkdir $T/deep; object $X shop >$T/deep/a.yaml", KIND),
    ("object $X '' >$T/a.yaml; k 'resources: [a.yaml]' 'namespace: shop'", ("Namespace", "ConfigMap", "is cluster-scoped")),
    ("object ConfigMap \"${X#-}\" >$T/a.yaml", ("-", "shop", "has no namespace")),
    ("object $X shop >outside/a.yaml; k 'resources: [../../outside/a.yaml]'", KIND),
    ("app shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ServiceAccount /metadata/namespace $X)\"", NAMESPACE),
    ("app shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ServiceAccount /kind $X)\"", ("Secret", "ConfigMap", "may not bring in the kind Secret")),
    ("app shop >$T/a.yaml; k 'resources: [a.yaml]' \"$(json App /metadata/namespace $X)\"", NAMESPACE),
    (
        "object ConfigMap $X ', annotations: {config.kubernetes.io/local-config: \"true\"}' >$T/a.yaml
         k 'resources: [a.yaml]' 'commonAnnotations: {config.kubernetes.io/local-config: \"false\"}'",
        NAMESPACE,
    ),
    ("object ConfigMap '${ns}' >$T/a.yaml; echo \"  postBuild: {substitute: {ns: $X}}\" >>clusters/prod/shop.yaml", NAMESPACE),
    // The platform's own build takes a Component of the team, which patches an object of the platform.
    (
        "object $X shop >outside/a.yaml; mkdir $T/c; k 'resources: []'; ks outside ./outside 'components: [../teams/shop/c]' >clusters/prod/outside.yaml
         printf '%s\\n' 'apiVersion: kustomize.config.k8s.io/v1alpha1' 'kind: Component' \"$(json $X /metadata/name other)\" >$T/c/kustomization.yaml",
        KIND,
    ),
    ("object $X shop >outside/a.yaml; flux ./outside >$T/a.yaml", KIND),
    ("object ConfigMap shop >outside/a.yaml; flux ./outside \"targetNamespace: $X\" >$T/a.yaml", NAMESPACE),
    ("object ConfigMap shop >outside/a.yaml; flux ./outside \"$(json ConfigMap /kind $X)\" >$T/a.yaml", KIND),
    ("mkdir far; object $X shop >far/a.yaml; flux ./far | sed s/inner/innermost/ >outside/a.yaml; flux ./outside >$T/a.yaml", KIND),
    ("object $X shop >outside/a.yaml; flux ./outside >$T/a.yaml; k 'resources: [a.yaml]' 'namePrefix: my-'", KIND),
    ("object ConfigMap shop >outside/a.yaml; SOURCE=$X flux ./outside >$T/a.yaml", ("theirs", "flux-system", "no rule can see what that applies")),
    (
        "object ConfigMap shop >outside/a.yaml; k \"resources: [$X]\"",
        ("https://127.0.0.1:1/a.yaml", "../../outside/a.yaml", "may not bring in anything remote"),
    ),
    ("object $X shop >$T/a.yaml; k 'resources: [a.yaml]' \"$FUNCTION\"", KIND),
    ("app shop \"target: $X\" >$T/a.yaml; k 'resources: [a.yaml]' \"$FUNCTION\"", NAMESPACE),
    ("object $X shop >outside/a.yaml; flux ./outside >$T/a.yaml; k 'resources: [a.yaml]' \"$FUNCTION\"", KIND),
    (
        "sed '/^---/,$d; s/kind: App/kind: Mine/' definitions/all.yaml >$T/own.yaml; app shop >$T/a.yaml; k \"resources: [$X]\" \"$FUNCTION\"",
        ("own.yaml", "a.yaml", "may not bring in the kind Expander.krm-expand.dev"),
    ),
    (
        "mkdir -p $X/more; sed '/^---/,$d; s/kind: App/kind: Mine/' definitions/all.yaml >$X/more/own.yaml; k 'resources: []'
         sed -i \"s|definitions]|definitions, ../../$X/more]|\" clusters/prod/expand.yaml",
        ("teams/shop", "outside", "may not bring in the kind Expander.krm-expand.dev"),
    ),
    // One build with a function gathers two teams, whose parents have one name.
    (
        "mkdir teams/bank; app bank >teams/bank/a.yaml; app shop >$T/a.yaml; k 'resources: [a.yaml, b.yaml]' \"$(json ConfigMap /metadata/namespace $X)\"
         object ConfigMap shop >$T/b.yaml; printf '%s\\n' 'resources: [shop, bank/a.yaml]' \"$FUNCTION\" >teams/kustomization.yaml; ks all ./teams >clusters/prod/shop.yaml",
        NAMESPACE,
    ),
];

fn try_ways(ways: &[Way], command: &str) {
    let mut faults = Vec::new();
    for (script, (bad, good, error)) in ways {
        for value in [bad, good] {
            let sandbox = Sandbox::new();
            sandbox.write("definitions/all.yaml", DEFINITIONS).ok(&format!(
                "set -e; PATH=$REPO/tests/cases/bin:$PATH; new-cluster; mkdir -p teams/shop outside
                 ks shop ./teams/shop >clusters/prod/shop.yaml\n{TOOLS}\nX='{value}'\n{script}"
            ));
            let run = sandbox.run(command);
            let is_right = if value == good { run.code == 0 } else { run.code == 1 && run.stderr.contains(error) };
            if !is_right {
                faults.push(format!("X={value}: {script}\nexit {}\n{}", run.code, run.stderr));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn there_is_no_way_round_a_folders_rule_in_a_cluster() {
    try_ways(&[IN_ANY_BUILD, UNDER_FLUX].concat(), "krm-expand hydrate --cluster clusters/prod -o ../hydrated");
}

#[test]
fn there_is_no_way_round_a_folders_rule_in_a_kustomization() {
    try_ways(IN_ANY_BUILD, "krm-expand render --config clusters/prod/expand.yaml teams/shop");
}

#[test]
fn hydrate_asks_kustomize_only_for_what_a_policy_reads() {
    let sandbox = Sandbox::new();
    sandbox
        .write("definitions/all.yaml", DEFINITIONS)
        .write("bin/kustomize", "#!/bin/sh\necho asked >>$LOG\nexec $REAL \"$@\"\n");
    sandbox.ok(&format!(
        "set -e; PATH=$REPO/tests/cases/bin:$PATH; new-cluster; mkdir -p teams/shop; chmod +x bin/*; ks shop ./teams/shop >clusters/prod/shop.yaml
         {TOOLS}\nobject ConfigMap shop ', labels: {{a: b}}' >$T/a.yaml; k 'resources: [a.yaml]' \"$(json ConfigMap /metadata/labels/a c)\""
    ));
    let hydrate = "REAL=$(command -v kustomize) LOG=$PWD/../log PATH=$PWD/bin:$PATH krm-expand hydrate --cluster clusters/prod -o ../hydrated";
    let check = |kind: &str| {
        format!(
            "{DEFINITIONS}  checks: [{{for: {kind}, when: '${{object.metadata.labels.a == \"c\"}}', refuse: it is patched}}]\n"
        )
    };
    sandbox.write("definitions/all.yaml", check("Service")).ok(&format!("{hydrate} && test ! -e ../log"));
    sandbox.write("definitions/all.yaml", check("ConfigMap")).fails(hydrate, "it is patched");
}

#[test]
fn a_check_sees_patched_parents_and_those_of_a_folder_with_its_own_definitions() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    let hydrate = "krm-expand hydrate --cluster clusters/prod -o ../hydrated";
    sandbox.ok(hydrate);
    sandbox.edit("projects/shop/project-resources/prod/storefront.yaml", "replicas: 4", "replicas: 3000");
    for command in ["hydrate -o ../hydrated", "check", "render", "publish git --repo ../remote --branch prod"] {
        sandbox.fails(&format!("krm-expand {command} --cluster clusters/prod"), "ask for more than 50 pods");
    }

    let check = "{for: WebService.platform.example.com, when: '${object.spec.replicas != 1}', refuse: '${object.spec.replicas} pods'}";
    sandbox.write("policies/teams.yaml", format!("{}    - {check}\n", sandbox.read("policies/teams.yaml")));
    let errors = sandbox.fails(hydrate, "WebService shop/storefront: 3000 pods");
    assert!(errors.contains("WebService query: 2 pods"), "{errors}");
}
