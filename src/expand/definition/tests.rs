use super::*;
use crate::api::config::Config;
use crate::data::value::{Value, literal};
use crate::diagnostic::Diagnostics;
use crate::engine::starlark::Modules;
use crate::k8s::{API_VERSION, Object, Scope, annotations};

/// The modules that every test may load or name.
const MODULES: [(&str, &str); 3] = [
    ("api.star", "def apply(input, ctx):\n    return {}\n"),
    ("reads.star", "def login(ctx):\n    return ctx.lookup('v1', 'Secret', 'login')\n"),
    ("ends.star", "def done():\n    return {'children': [], 'finalized': True}\n"),
];

/// Returns an Expander of `example.com/v1` that defines `kind`, with `fields` laid over its spec.
fn expander(kind: &str, fields: Value) -> Value {
    let mut spec = literal!({"schema": {"group": "example.com", "apiVersion": "v1", "kind": kind, "spec": {}}});
    spec.deep_merge(&fields);
    literal!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": kind.to_lowercase()}, "spec": spec})
}

fn script(source: &str) -> Value {
    let child_kinds = literal!([{"apiVersion": API_VERSION, "kind": "Action"}]);
    expander("App", literal!({"starlark": {"source": source}, "childKinds": child_kinds}))
}

/// Returns the fields of a definition with one template for each `apiVersion` and kind.
fn making(kinds: &[(&str, &str)]) -> Value {
    let mut resources = Vec::new();
    for (index, (api_version, kind)) in kinds.iter().enumerate() {
        let template = literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}});
        resources.push(literal!({"id": format!("child{index}"), "template": template}));
    }
    literal!({"resources": resources})
}

fn compile(definitions: &[Value]) -> (Catalog, Vec<String>) {
    let mut config_map = literal!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "modules", "labels": {annotations::MODULES_LABEL: "true"}},
    });
    for (name, source) in MODULES {
        config_map.map_at(&["data"]).insert(name, source);
    }
    let config_map = Object::made(config_map);
    let modules = Modules { file_of: &|_| None, read: &|_| None, config_maps: vec![&config_map] };
    let objects: Vec<Object> = definitions.iter().cloned().map(Object::made).collect();
    let drafts = objects.iter().map(Draft::of).collect();
    let mut diagnostics = Diagnostics::default();
    let catalog = Catalog::compile(drafts, objects.iter(), &Config::default(), &modules, &mut diagnostics);
    (catalog, diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect())
}

/// Compiles definitions that have no errors, and asks a question about `App`.
fn ask<T>(definitions: &[Value], question: impl FnOnce(&Catalog, &Definition) -> T) -> T {
    let (catalog, messages) = compile(definitions);
    assert!(messages.is_empty(), "{messages:?}");
    question(&catalog, catalog.get("example.com/v1", "App").unwrap())
}

#[test]
fn equal_copies_count_once_and_different_ones_are_refused() {
    let first = expander("App", making(&[("v1", "ConfigMap")]));
    assert_eq!(ask(&[first.clone(), first.clone()], |catalog, _| catalog.definitions().len()), 1);
    let (_, messages) = compile(&[first, expander("App", making(&[("v1", "Secret")]))]);
    assert_eq!(messages, ["App of example.com/v1 has two different definitions"]);
}

#[test]
fn a_template_is_checked_against_the_scope_of_a_kind_that_is_defined_later() {
    let template =
        literal!({"apiVersion": "example.com/v1", "kind": "Zone", "metadata": {"name": "a", "namespace": "b"}});
    let (catalog, messages) = compile(&[
        expander("App", literal!({"resources": [{"id": "zone", "template": template}]})),
        expander("Zone", literal!({"schema": {"scope": "Cluster"}})),
    ]);
    assert_eq!(messages, ["must not be set, since Zone is cluster-scoped"]);
    assert_eq!(catalog.scope("example.com", "Zone"), Some(Scope::Cluster));
    assert!(matches!(catalog.get("example.com/v1", "App").unwrap().engine, Engine::Broken));
}

#[test]
fn a_resource_graph_definition_has_none_of_an_expanders_additions() {
    let mut definition = expander("App", literal!({"mode": "Live"}));
    definition.deep_merge(&literal!({"apiVersion": "kro.run/v1alpha1", "kind": "ResourceGraphDefinition"}));
    assert_eq!(compile(&[definition]).1, ["a ResourceGraphDefinition has no such field"]);
}

#[test]
fn a_version_has_all_its_numbers() {
    let is_accepted =
        |version: &str| compile(&[expander("App", literal!({"schema": {"apiVersion": version}}))]).1.is_empty();
    for version in ["v1", "v12", "v1alpha1", "v2beta10"] {
        assert!(is_accepted(version), "{version}");
    }
    for version in ["", "1", "v", "V1", "v1alpha", "valpha1", "v1gamma1", "v1beta+1", "example.com/v1"] {
        assert!(!is_accepted(version), "{version}");
    }
}

#[test]
fn an_undefined_kind_is_judged_by_how_near_it_is() {
    let (catalog, _) = compile(&[expander("WebService", making(&[]))]);
    for (api_version, kind, expected) in [
        ("example.com/v1", "WebService", "defined"),
        ("example.com/v2", "WebService", "mistake"),
        ("example.com/v1", "Webservice", "mistake"),
        ("example.com/v1", "WebServcie", "mistake"),
        ("exampel.com/v1", "WebService", "mistake"),
        ("example.com/v1", "Database", "doubtful"),
        ("other.org/v1", "WebService", "other"),
        ("apps/v1", "Deployment", "other"),
    ] {
        let verdict = match catalog.find(api_version, kind) {
            Match::Defined(_) => "defined",
            Match::Mistake(_) => "mistake",
            Match::Doubtful(_) => "doubtful",
            Match::Other => "other",
        };
        assert_eq!(verdict, expected, "{kind} of {api_version}");
    }
}

#[test]
fn a_closure_survives_a_cycle_and_ends_at_a_live_kind() {
    let mut live = expander("Queue", making(&[("v1", "Secret")]));
    live.map_at(&["spec"]).insert("mode", "Live");
    let definitions = [
        expander("App", making(&[("example.com/v1", "Part"), ("example.com/v1", "Queue")])),
        expander("Part", making(&[("example.com/v1", "App"), ("v1", "ConfigMap")])),
        live,
    ];
    ask(&definitions, |catalog, app| {
        let closure: Vec<&str> = catalog.closure_of(app).iter().map(|member| member.kind()).collect();
        assert_eq!(closure, ["App", "Part"]);
        let children: Vec<&str> = catalog.live_child_kinds(app).iter().map(|child| child.kind.as_str()).collect();
        assert_eq!(children, ["Queue", "ConfigMap"]);
    });
}

#[test]
fn only_a_hook_that_writes_finalized_gets_a_finalizer() {
    let needs_finalizer = |source: &str| ask(&[script(source)], Catalog::needs_finalizer);
    for source in [
        "def sync(request): return {'children': [], 'finalized': True}",
        "def sync(request): return dict(children = [], finalized = True)",
        "KEY = 'finalized'\ndef sync(request): return {'children': [], KEY: True}",
        "def sync(request):\n  response = {'children': []}\n  response['finalized'] = True\n  return response",
        "def sync(request):\n  response = {'children': []}\n  response.setdefault('finalized', True)\n  return response",
        "load('ends.star', 'done')\ndef sync(request): return done()",
    ] {
        assert!(needs_finalizer(source), "{source}");
    }
    for source in [
        "# these objects need not be finalized\ndef sync(request): return {'children': []}",
        "def sync(request):\n  'Nothing is finalized.'\n  return {'children': []}  # 'finalized': True",
        "def sync(request): return {'children': [], 'status': {'phase': 'finalized'}}",
        "def sync(request): return {'children': [], 'status': {'done': request['parent'].get('finalized')}}",
        "def expand(parent, ctx): return [{'data': {'finalized': 'yes'}}]",
    ] {
        assert!(!needs_finalizer(source), "{source}");
    }
}

#[test]
fn a_kind_gets_a_finalizer_if_its_actions_may_have_a_deletion_policy() {
    let templated = |spec: Value| {
        let template = literal!({"apiVersion": API_VERSION, "kind": "Action", "metadata": {"name": "a"}, "spec": spec});
        let schema = literal!({"spec": {"action": "object"}});
        expander("App", literal!({"schema": schema, "resources": [{"id": "call", "template": template}]}))
    };
    for (definition, expected) in [
        (templated(literal!({"deletionPolicy": "Delete"})), true),
        (templated(literal!("${schema.spec.action}")), true),
        (templated(literal!({"input": "no deletionPolicy is set"})), false),
        (script("def expand(parent, ctx): return [{'spec': dict(deletionPolicy = 'Delete')}]"), true),
        (script("def expand(parent, ctx): return [yaml.decode('spec: {deletionPolicy: Delete}')]"), true),
        (script("def expand(parent, ctx): return []  # 'deletionPolicy': 'Delete'"), false),
    ] {
        assert_eq!(ask(std::slice::from_ref(&definition), Catalog::needs_finalizer), expected, "{definition}");
    }
}

#[test]
fn look_ups_are_found_in_code_and_not_in_comments() {
    let expand = |body: &str| format!("def expand(parent, ctx):\n  {}\n  return []", body.replace('\n', "\n  "));
    let cases: [(String, bool, &[&str]); 8] = [
        (expand("ctx.lookup('v1', 'ConfigMap', 'a')\n# ctx.list(\"v1\", \"Secret\")"), true, &["ConfigMap"]),
        (expand("get = ctx.lookup\nget('v1', 'ConfigMap', 'a')"), true, &["ConfigMap"]),
        (expand("ctx.list(\n  # All of them.\n  kind = 'Pod', apiVersion = 'v1')"), true, &["Pod"]),
        (expand("ctx.lookup('v1', parent['kind'], 'a')"), true, &[]),
        (expand("getattr(ctx, 'lookup')('v1', 'ConfigMap', 'a')"), true, &[]),
        (format!("load('reads.star', 'login')\n{}", expand("login(ctx)")), true, &["Secret"]),
        (expand("# ctx.list(\"v1\", \"Secret\")"), false, &[]),
        (expand("ctx.warn('use ctx.list(\"v1\", \"Secret\")')"), false, &[]),
    ];
    for (source, needs_related, kinds) in cases {
        ask(&[script(&source)], |catalog, app| {
            assert_eq!(catalog.needs_related(app), needs_related, "{source}");
            let read: Vec<String> = app.read_sites().into_iter().map(|read| read.kind.kind).collect();
            assert_eq!(read, kinds, "{source}");
        });
    }
}

#[test]
fn the_modules_of_actions_are_found_in_code_and_not_in_comments() {
    let returning = |children: &str| script(&format!("def expand(parent, ctx): return {children}"));
    let cases: [(&str, &[&str]); 5] = [
        ("[{'starlark': {'file': 'api.star'}}]", &["api.star"]),
        (r#"[yaml.decode('starlark: {file: "api.star"}')]"#, &["api.star"]),
        ("[yaml.decode('starlark: {file: api.star}')]", &["api.star"]),
        ("[]  # {'file': 'gone.star'}", &[]),
        ("[{'data': {'profile': 'gone.star'}}]", &[]),
    ];
    for (children, expected) in cases {
        let found: Vec<String> = ask(&[returning(children)], |_, app| app.action_modules.keys().cloned().collect());
        assert_eq!(found, expected, "{children}");
    }
    let (_, messages) = compile(&[returning("[{'starlark': {'file': 'gone.star'}}]")]);
    assert_eq!(messages, ["the module `gone.star` was not found"]);
}

/// Parents and snapshots store the digest. This one is what release 0.1.0 gives.
#[test]
fn the_digest_of_a_definition_with_modules_stays_the_same() {
    let source = "load('reads.star', 'login')\nCALL = {'kind': 'Action', 'file': 'api.star'}\ndef expand(parent, ctx): return []";
    let digest = ask(&[script(source)], |catalog, app| catalog.digest_of(app).to_owned());
    assert_eq!(digest, "sha256:896fcefbbb7b5ef388c466f308a87137ae2805ca6b28a168d186e4b4c7844a63");
}
