//! The example platform's FSXFileSystem, against moto and against a fake that has a lifecycle. Neither is AWS.

use serde_json::{Value, json};

use crate::live::PLATFORM;
use crate::metacontroller::post;
use crate::servers::Server;
use crate::support::{Sandbox, objects};

const RUN: &str = "echo $$ > runner.pid; AWS_ACCESS_KEY_ID=test-key AWS_SECRET_ACCESS_KEY=aws-s3cr3t exec krm-expand action run action.yaml";

struct Fsx {
    server: Server,
    sandbox: Sandbox,
}

impl Fsx {
    fn start(script: &str) -> Fsx {
        let sandbox = Sandbox::from("kustomization-examples/platform");
        Fsx { server: Server::start(&sandbox, script), sandbox }
    }

    fn fake() -> Fsx {
        Fsx::start("exec python3 $REPO/tests/fakes/fsx.py $PORT")
    }

    /// Writes the file that the Job of such a parent reads.
    fn declare(&self, name: &str, spec: Value) -> &Sandbox {
        let mut parent = json!({"apiVersion": "platform.example.com/v1", "kind": "FSXFileSystem", "metadata": {"name": name, "namespace": "a"}, "spec": spec});
        parent["spec"].as_object_mut().unwrap().entry("subnetId").or_insert("subnet-0a1b2c3d".into());
        let render = format!("krm-expand render {PLATFORM} parent.json --set fsxUrl=http://{}", self.server.host());
        let rendered = objects(&self.sandbox.write("parent.json", parent.to_string()).ok(&render));
        self.sandbox
            .write("action.yaml", rendered.iter().find_map(|object| object["data"]["action.yaml"].as_str()).unwrap())
    }

    fn state(&self, change: Value) -> Value {
        post(&self.sandbox, &format!("{}/state", self.server.host()), &change).unwrap()
    }

    fn systems(&self) -> Vec<Value> {
        self.state(json!({}))["systems"].as_object().unwrap().values().cloned().collect()
    }

    /// The writes that one run makes.
    #[track_caller]
    fn run(&self, name: &str, spec: Value) -> Value {
        self.state(json!({"writes": []}));
        self.declare(name, spec).ok(RUN);
        self.state(json!({}))["writes"].take()
    }

    fn edit_by_hand(&self, edit: impl Fn(&mut Value)) {
        let mut systems = self.state(json!({}))["systems"].take();
        systems.as_object_mut().unwrap().values_mut().for_each(edit);
        self.state(json!({"systems": systems}));
    }
}

#[test]
fn moto_accepts_the_requests() {
    let moto = Fsx::start("exec moto_server -H 127.0.0.1 -p $PORT");
    let first = moto.declare("data", json!({})).ok(RUN);
    assert!(first.contains("id: fs-"), "{first}");
    assert_eq!(moto.sandbox.ok(RUN), first);
    moto.declare("data", json!({"state": "Absent"})).ok(RUN);
    assert_ne!(moto.declare("data", json!({})).ok(RUN), first);
}

#[test]
fn a_file_system_is_created_grown_repaired_and_deleted() {
    let fsx = Fsx::fake();
    assert!(
        fsx.declare("data", json!({})).ok(&format!("{RUN} --plan")).starts_with("would POST / {\"ClientRequestToken")
    );
    assert_eq!(
        (fsx.run("other", json!({})), fsx.run("data", json!({}))),
        (json!(["CreateFileSystem"]), json!(["CreateFileSystem"]))
    );
    assert_eq!(fsx.run("data", json!({})), json!([]));

    let larger = json!({"storageGiB": 4800, "compressed": true});
    assert_eq!(fsx.run("data", larger.clone()), json!(["UpdateFileSystem", "UpdateFileSystem"]));
    for _ in 0..2 {
        fsx.edit_by_hand(|system| system["LustreConfiguration"]["DataCompressionType"] = "NONE".into());
        assert_eq!(fsx.run("data", larger.clone()), json!(["UpdateFileSystem"]));
    }
    let data = &fsx.systems()[1];
    assert_eq!(
        json!([data["StorageCapacity"], data["LustreConfiguration"]["DataCompressionType"]]),
        json!([4800, "LZ4"])
    );
    for (field, value) in
        [("storageGiB", json!(2400)), ("subnetId", json!("subnet-99999999")), ("deploymentType", json!("SCRATCH_2"))]
    {
        let mut spec = larger.clone();
        spec[field] = value;
        fsx.declare("data", spec).fails(RUN, &format!("FSx cannot change {field} of fs-"));
    }

    assert_eq!((fsx.run("data", json!({"state": "Absent"})), fsx.systems().len()), (json!(["DeleteFileSystem"]), 1));
    assert_eq!(fsx.run("data", json!({"state": "Absent"})), json!([]));
    assert_eq!((fsx.run("data", json!({})), fsx.systems().len()), (json!(["CreateFileSystem"]), 2));
    fsx.edit_by_hand(|system| system["Lifecycle"] = "FAILED".into());
    fsx.sandbox.fails(RUN, "is FAILED");
    let refused = fsx.sandbox.fails(&RUN.replace("aws-s3cr3t", "wrong-s3cr3t"), "InvalidSignatureException");
    assert!(!refused.contains("s3cr3t") && !refused.contains("Signature="), "{refused}");
}

#[test]
fn what_we_did_not_create_is_touched_only_when_adopted() {
    let fsx = Fsx::fake();
    fsx.run("first", json!({}));
    let id = fsx.systems()[0]["FileSystemId"].clone();
    fsx.declare("data", json!({"adopt": id})).fails(RUN, "belongs to test/a/first");
    fsx.edit_by_hand(|system| _ = system.as_object_mut().unwrap().remove("Tags"));
    assert_eq!(fsx.run("first", json!({"state": "Absent"})), json!([]));
    assert_eq!(fsx.run("data", json!({"state": "Absent", "adopt": id})), json!([]));
    assert_eq!((fsx.run("data", json!({"adopt": id})), fsx.systems().len()), (json!(["TagResource"]), 1));
}

#[test]
fn a_run_killed_after_any_call_and_repeated_leaves_one_file_system() {
    let fsx = Fsx::fake();
    for (spec, left) in [(json!({}), 1), (json!({"storageGiB": 2400}), 1), (json!({"state": "Absent"}), 0)] {
        let mut start = fsx.state(json!({"writes": []}));
        fsx.declare("data", spec);
        let first = start["calls"].as_u64().unwrap() + 1;
        for call in first.. {
            start["killAt"] = call.into();
            fsx.state(start.clone());
            let was_killed = fsx.sandbox.run(RUN).code != 0;
            fsx.state(json!({"killAt": null}));
            fsx.sandbox.ok(RUN);
            assert_eq!(
                (fsx.systems().len(), fsx.state(json!({}))["writes"].as_array().unwrap().len()),
                (left, 1),
                "call {call}"
            );
            if !was_killed {
                assert!(call > first + 3);
                break;
            }
        }
    }
}

#[test]
fn a_final_backup_is_taken_only_where_aws_allows_one() {
    let link = json!([{"AssociationId": "dra-0123456789abcdef0"}]);
    for (deployment_type, associations, has_import_path, backups) in [
        ("PERSISTENT_2", json!([]), false, 1),
        ("PERSISTENT_2", link, false, 0),
        ("PERSISTENT_2", json!([]), true, 0),
        ("SCRATCH_2", json!([]), false, 0),
    ] {
        let fsx = Fsx::fake();
        fsx.run("data", json!({"deploymentType": deployment_type}));
        assert_eq!(fsx.systems()[0]["FileSystemTypeVersion"], "2.15");
        fsx.state(json!({"associations": associations}));
        if has_import_path {
            fsx.edit_by_hand(|system| {
                system["LustreConfiguration"]["DataRepositoryConfiguration"] = json!({"ImportPath": "s3://data"});
            });
        }
        fsx.run("data", json!({"deploymentType": deployment_type, "state": "Absent"}));
        assert_eq!((fsx.systems().len(), fsx.state(json!({}))["backups"].take()), (0, json!(backups)));
    }
}
