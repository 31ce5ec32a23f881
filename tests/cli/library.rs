//! The public Rust API.

use krm_expand::{Catalog, run_function};

use crate::support::Sandbox;

const DEFINITION: &str = include_str!("../../kustomization-examples/quickstart/resources/definition.yaml");
const PARENT: &str = include_str!("../../kustomization-examples/quickstart/resources/hello.yaml");

fn catalog() -> Catalog {
    Catalog::compile("definition.yaml", DEFINITION).unwrap().value
}

#[test]
fn a_catalog_gives_the_bytes_of_render_on_many_threads() {
    let rendered = Sandbox::from("kustomization-examples/quickstart/resources").ok("krm-expand render .");
    let catalog = catalog();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(catalog.expand("hello.yaml", PARENT).unwrap().value, rendered));
        }
    });
}

#[test]
fn text_as_windows_saves_it_gives_the_same_children() {
    let as_saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let saved_catalog = Catalog::compile("definition.yaml", &as_saved(DEFINITION)).unwrap().value;
    let children = saved_catalog.expand("hello.yaml", &as_saved(PARENT)).unwrap().value;
    assert_eq!(children, catalog().expand("hello.yaml", PARENT).unwrap().value);
}

#[test]
fn run_function_gives_the_bytes_of_the_function() {
    let indent = |text: &str| format!("- {}\n", text.trim().replace('\n', "\n  "));
    let input = format!("kind: ResourceList\nitems:\n{}{}", indent(DEFINITION), indent(PARENT));
    let expected = Sandbox::new().write("input.yaml", &input).ok("krm-expand < input.yaml");
    assert!(expected.contains("kind: Deployment"));
    assert_eq!(run_function(&input).unwrap().value, expected);
    assert!(run_function("kind: List").unwrap_err().to_string().contains("not one ResourceList"));
}

#[test]
fn an_error_tells_where_it_is() {
    let parent = "apiVersion: example.com/v1\nkind: WebApp\nmetadata: {name: a}\nspec:\n  image: a\n  replicas: many\n";
    let errors = catalog().expand("a.yaml", parent).unwrap_err().diagnostics();
    assert_eq!(errors.len(), 1);
    assert!(errors[0].is_error());
    assert_eq!(errors[0].field(), Some("spec.replicas"));
    assert_eq!(errors[0].file().as_deref(), Some("a.yaml"));
    assert_eq!(errors[0].position(), Some((6, 13)));
    assert!(errors[0].message().starts_with("WebApp a: spec.replicas: "), "{}", errors[0]);
}

#[test]
fn a_warning_comes_with_the_value() {
    let parent = "{apiVersion: example.com/v1, kind: WebApp, metadata: {name: a}, spec: {image: a}, status: {ok: yes}}";
    let checked = catalog().expand("a.yaml", parent).unwrap();
    assert!(checked.value.contains("kind: Deployment"));
    assert!(checked.warnings.iter().any(|warning| !warning.is_error() && warning.message().contains("`yes`")));
}

#[test]
fn an_object_in_the_wrong_call_is_an_error_and_is_not_dropped() {
    let both = format!("{DEFINITION}\n---\n{PARENT}");
    assert!(Catalog::compile("both.yaml", &both).unwrap_err().to_string().contains("pass it to `Catalog::expand`"));
    assert!(catalog().expand("both.yaml", &both).unwrap_err().to_string().contains("pass it to `Catalog::compile`"));
}

#[test]
fn deep_input_does_not_overflow_the_stack_of_a_small_caller() {
    let nested = format!("{}{}", "[".repeat(190), "]".repeat(190));
    let object = format!("{{apiVersion: a.example/v1, kind: Deep, metadata: {{name: a}}, spec: {nested}}}\n");
    let catalog = catalog();
    let caller = std::thread::Builder::new().stack_size(64 << 10);
    let output = std::thread::scope(|scope| {
        caller.spawn_scoped(scope, || catalog.expand("deep.yaml", &object).unwrap().value).unwrap().join().unwrap()
    });
    assert!(output.contains(&nested));
}
