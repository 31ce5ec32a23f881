//! Tests of the test support itself.

use std::time::Duration;

use crate::support::Sandbox;

#[test]
#[should_panic(expected = "still running after")]
fn a_process_that_outlives_its_script_meets_the_deadline_too() {
    Sandbox::new().run_within("sleep 60 &", Duration::from_millis(200));
}
