//! Rules for the source tree that the compiler does not keep.

mod layers;
mod source;

#[test]
fn imports_go_down_the_layers_and_folders_form_no_circle() {
    let violations = layers::violations(&source::read_crate());
    assert!(violations.is_empty(), "see the layers in docs/architecture.md:\n{}", violations.join("\n"));
}
