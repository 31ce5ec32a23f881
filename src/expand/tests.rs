//! Runs whole sessions on objects in memory.

use super::parent::LiveReport;
use super::*;
use crate::data::value::{Value, literal};
use crate::data::yaml::SourceText;
use crate::diagnostic::Diagnostics;
use crate::engine::{Cluster, Live, NoAnswer, Phase, Query};
use crate::k8s::{Identity, Scope, annotations};
use crate::lang::manifest;

const SETTINGS: &str = "{id: settings, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}";
const READS_STATUS: &str = "{id: reader, template: {apiVersion: v1, kind: Secret, metadata: {name: reader}, stringData: {id: '${settings.status.id}'}}}";
const UNRELATED: &str = "{apiVersion: v1, kind: Service, metadata: {name: other}}";

/// Returns an Expander for `kind`, whose parents have the integer field `size`. `fields` is the rest of its spec.
fn definition(kind: &str, fields: &str) -> String {
    let schema = format!("{{group: example.com, apiVersion: v1, kind: {kind}, spec: {{size: 'integer | default=1'}}}}");
    let metadata = format!("{{name: {}}}", kind.to_lowercase());
    format!(
        "{{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, metadata: {metadata}, spec: {{schema: {schema}, {fields}}}}}"
    )
}

fn app(name: &str, spec: &str) -> String {
    format!("{{apiVersion: example.com/v1, kind: App, metadata: {{name: {name}, namespace: shop}}, spec: {spec}}}")
}

fn config(spec: &str) -> String {
    format!("{{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, metadata: {{name: config}}, spec: {spec}}}")
}

fn session(policy: HostPolicy, documents: &[&str]) -> Session {
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load(&SourceText::new("input.yaml", documents.join("\n---\n")), &mut diagnostics);
    assert!(diagnostics.is_empty(), "{diagnostics}");
    Session::prepare(Inputs::new("test", policy, objects), &Settings::default(), &NoFiles)
}

/// Returns the objects of the output, or else the headline of each diagnostic.
fn run(policy: HostPolicy, documents: &[&str]) -> Result<Vec<Value>, Vec<String>> {
    let session = session(policy, documents);
    let attempt = session.run(|_, children| children.into_iter().map(|child| child.value).collect::<Vec<_>>());
    let output = match attempt.finish() {
        Ok(checked) => checked.value,
        Err(errors) => return Err(errors.diagnostics().iter().map(|error| error.headline()).collect()),
    };
    let mut objects = Vec::new();
    for piece in output.into_pieces() {
        match piece {
            Piece::Object { object, .. } => objects.push(object.value.clone()),
            Piece::Children { children, .. } => objects.extend(children),
        }
    }
    Ok(objects)
}

fn render(documents: &[&str]) -> Vec<Value> {
    run(HostPolicy::Files, documents).unwrap()
}

fn errors(documents: &[&str]) -> Vec<String> {
    run(HostPolicy::Files, documents).unwrap_err()
}

fn identities(objects: &[Value]) -> Vec<String> {
    objects.iter().map(|object| Identity::of(object).to_string()).collect()
}

#[test]
fn children_take_the_place_and_the_namespace_of_their_parent() {
    let objects = render(&[&definition("App", &format!("resources: [{SETTINGS}]")), &app("a", "{}"), UNRELATED]);
    assert_eq!(identities(&objects), ["ConfigMap shop/settings", "Service other"]);
    assert_eq!(objects[0]["metadata"]["annotations"], literal!({annotations::PARENT: "App.example.com/a"}));
}

#[test]
fn only_kpt_gets_its_parents_and_definitions_back() {
    let documents: [&str; 2] = [&definition("App", &format!("resources: [{SETTINGS}]")), &app("a", "{}")];
    for policy in [HostPolicy::Files, HostPolicy::Pipe, HostPolicy::Kustomize] {
        assert_eq!(identities(&run(policy, &documents).unwrap()), ["ConfigMap shop/settings"], "{policy:?}");
    }
    let objects = run(HostPolicy::Kpt, &documents).unwrap();
    assert_eq!(identities(&objects), ["Expander app", "App shop/a", "ConfigMap shop/settings"]);
}

#[test]
fn a_broken_definition_gives_no_output_and_its_parents_are_still_validated() {
    let broken = definition("App", "starlark: {source: 'def other(): pass'}");
    let headlines = errors(&[&broken, &app("a", "{}"), &app("b", "{size: large}"), UNRELATED]);
    assert_eq!(headlines.len(), 2, "{headlines:?}");
    assert!(headlines[0].starts_with("Expander app: the module must define"), "{headlines:?}");
    assert!(headlines[1].starts_with("App shop/b: spec.size:"), "{headlines:?}");
}

#[test]
fn two_parents_cannot_make_one_child() {
    let headlines =
        errors(&[&definition("App", &format!("resources: [{SETTINGS}]")), &app("a", "{}"), &app("b", "{}")]);
    assert!(headlines.len() == 1 && headlines[0].contains("ConfigMap shop/settings appears twice"), "{headlines:?}");
}

#[test]
fn a_live_parent_passes_through_unless_the_config_asks_for_its_children() {
    let live = definition("App", &format!("mode: Live, resources: [{SETTINGS}]"));
    assert_eq!(identities(&render(&[&live, &app("a", "{}")])), ["App shop/a"]);
    let objects = render(&[&live, &app("a", "{}"), &config("{expandLive: true}")]);
    assert_eq!(identities(&objects), ["ConfigMap shop/settings"]);
}

#[test]
fn the_config_says_what_becomes_of_a_parent_that_needs_a_cluster() {
    let reader = definition("App", &format!("resources: [{SETTINGS}, {READS_STATUS}]"));
    let parent = app("a", "{}");
    assert_eq!(errors(&[&reader, &parent]), ["App shop/a: `settings.status.id` is known only to a cluster"]);
    assert_eq!(identities(&render(&[&reader, &parent, &config("{unknowns: PassThrough}")])), ["App shop/a"]);
    assert_eq!(identities(&render(&[&reader, &parent, &config("{unknowns: Partial}")])), ["ConfigMap shop/settings"]);
}

#[test]
fn a_nested_parent_is_defaulted_and_expanded_and_a_cycle_is_refused() {
    let making = |kind: &str| {
        format!(
            "resources: [{{id: a, template: {{apiVersion: example.com/v1, kind: {kind}, metadata: {{name: a}}, spec: {{}}}}}}]"
        )
    };
    let sized = "resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'size-${schema.spec.size}'}}}]";
    let outer = definition("App", &making("Part"));
    assert_eq!(identities(&render(&[&outer, &definition("Part", sized), &app("a", "{}")])), ["ConfigMap shop/size-1"]);
    let headlines = errors(&[&outer, &definition("Part", &making("App")), &app("a", "{}")]);
    assert!(headlines[0].ends_with("in a cycle: App shop/a -> Part shop/a -> App shop/a"), "{headlines:?}");
}

#[test]
fn a_parent_past_the_limit_of_children_fails_whole() {
    let source = "def expand(parent, ctx): return [{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'n%d' % n}} for n in range(parent['spec']['size'])]";
    let many = definition("App", &format!("starlark: {{source: \"{source}\"}}"));
    let limited = config("{limits: {children: 2}}");
    assert_eq!(render(&[&many, &limited, &app("a", "{size: 2}")]).len(), 2);
    let headlines = errors(&[&many, &limited, &app("a", "{size: 3}")]);
    assert!(headlines.len() == 1 && headlines[0].ends_with("more than the limit of 2 children"), "{headlines:?}");
}

#[test]
fn a_substituted_variable_fills_a_typed_field() {
    let sized = "resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'size-${schema.spec.size + 1}'}}}]";
    let objects =
        render(&[&definition("App", sized), &config("{substitute: {SIZE: '4'}}"), &app("a", "{size: '${SIZE}'}")]);
    assert_eq!(identities(&objects), ["ConfigMap shop/size-5"]);
}

#[test]
fn ciphertext_may_not_move_to_another_key() {
    let copying_to = |section: &str| {
        let template =
            format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {section}: '${{schema.stringData}}'}}");
        let schema = "{group: example.com, apiVersion: v1, kind: App, openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
        format!(
            "{{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, metadata: {{name: app}}, spec: {{schema: {schema}, resources: [{{id: a, template: {template}}}]}}}}"
        )
    };
    let parent = "{apiVersion: example.com/v1, kind: App, metadata: {name: a}, stringData: {key: 'ENC[AES256_GCM,data:x]'}, sops: {encrypted_regex: ^stringData$}}";
    assert_eq!(render(&[&copying_to("stringData"), parent])[0]["sops"], literal!({"encrypted_regex": "^stringData$"}));
    let headlines = errors(&[&copying_to("data"), parent]);
    assert!(headlines[0].contains("data.key: holds SOPS ciphertext that has moved"), "{headlines:?}");
}

#[test]
fn an_actions_job_is_named_by_what_it_will_do() {
    let job_name = |fields: &str| {
        let spec = format!(
            "{{starlark: {{source: 'def apply(input, ctx): pass'}}, endpoint: {{url: 'https://example.com'}}, {fields}}}"
        );
        let objects = render(&[&format!(
            "{{apiVersion: krm-expand.dev/v1alpha1, kind: Action, metadata: {{name: a}}, spec: {spec}}}"
        )]);
        let job = objects.iter().find(|object| object["kind"].text() == "Job").unwrap();
        job["metadata"]["name"].text().to_owned()
    };
    assert_eq!(job_name("input: {a: 1, b: 2}"), job_name("input: {b: 2, a: 1}, state: Present"));
    assert_ne!(job_name("input: {a: 1, b: 2}"), job_name("input: {a: 1, b: 3}"));
}

struct EmptyCluster;

impl Cluster for EmptyCluster {
    fn scope(&self, _: &str, _: &str) -> Option<Scope> {
        None
    }

    fn find(&self, _: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        Ok(Vec::new())
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}

/// Expands one parent with the Starlark `source`. Returns the messages of what is blocked, and the live report.
fn expand_script(source: &str, phase: Phase<'_>) -> (Vec<String>, LiveReport) {
    let definition = definition("App", &format!("starlark: {}", literal!({"source": source})));
    let session = session(HostPolicy::Files, &[&definition, &app("a", "{}")]);
    let parent = session.objects().last().unwrap();
    let expander = ParentExpander::new(&session.catalog, &session.config, &EmptyCluster, phase);
    let result = expander.expand(parent, session.definition_of(parent).unwrap());
    match result.outcome {
        ParentOutcome::Expanded(_) => (Vec::new(), result.live),
        ParentOutcome::Waiting { blocked, .. } => {
            (blocked.iter().map(|field| field.message.clone()).collect(), result.live)
        }
        ParentOutcome::Failed | ParentOutcome::LeftForCluster => panic!("{}", result.diagnostics),
    }
}

#[test]
fn a_ported_hook_holds_the_finalizer_only_if_it_ever_answers_finalized() {
    let finalizing = Phase::Sync(Live { children: &[], finalizing: true });
    for (source, expected) in [
        ("# these objects need not be finalized\ndef sync(request): return {'children': []}", false),
        ("def sync(request): return {'children': [], 'finalized': True}", false),
        ("def sync(request): return {'children': [], 'finalized': False}", true),
        ("def sync(request): return {'children': [], 'final' + 'ized': False}", true),
        (
            "def sync(request): return dict(children = [], finalized = True) if request['related'] else {'children': []}",
            true,
        ),
    ] {
        assert_eq!(expand_script(source, finalizing).1.holds_finalizer, expected, "{source}");
    }
}

#[test]
fn a_script_is_told_in_the_words_of_its_phase_what_it_cannot_read() {
    let sync = Phase::Sync(Live { children: &[], finalizing: false });
    let looks_up = "def expand(parent, ctx): return [ctx.lookup('v1', 'Secret', 'login')]";
    for phase in [sync, Phase::Freeze] {
        assert_eq!(expand_script(looks_up, phase).0, ["Secret shop/login is not there yet"]);
    }
    let observes = "def expand(parent, ctx): return getattr(ctx, 'observed').values()";
    assert!(expand_script(observes, sync).0.is_empty());
    assert_eq!(
        expand_script(observes, Phase::Freeze).0,
        ["`ctx.observed` cannot be read; a kept expansion is made whole, so it cannot read its own children"]
    );
}
