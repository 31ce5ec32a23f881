//! The conformance tests of CEL's specification.

use crate::support::{Sandbox, shared_data};

#[test]
#[ignore = "needs upstream data: cel-spec"]
fn every_test_that_kro_passes_passes() {
    let data = shared_data("cel-spec");
    let script = format!("KRM_EXPAND=krm-expand python3 $REPO/tests/cel_conformance.py {}", data.display());
    assert_eq!(Sandbox::new().ok(&script).lines().last(), Some("1443/1443"));
}
