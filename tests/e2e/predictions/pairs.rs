//! For pairs of objects, `diff` must say what the API server does when the second is applied over the first.

use serde_json::{Value, json};

use super::{Api, workloads};
use crate::servers::wait_until;
use crate::support::Sandbox;

/// Each line names a workload, then a merge patch that makes the old object, then one that makes the new from that.
/// In a patch, a map with numbers as its keys changes those items of a list. `POD` leads to a pod's spec.
const PAIRS: &str = r#"
Deployment/web | {} | {spec: {replicas: 3}}
Deployment/web | {spec: {replicas: 1}} | {spec: {replicas: null}}
Deployment/web | {} | {metadata: {labels: {new: label}}}
Deployment/web | {} | {spec: {template: {metadata: {annotations: {new: note}}}}}
Deployment/web | {} | {spec: {selector: {matchLabels: {tier: front}}}}
Deployment/web | {spec: {paused: true}} | POD{containers: {0: {image: "example.com/web:2"}}}
Deployment/web | {} | {spec: {paused: false}}
Deployment/web | {spec: {strategy: null}} | {spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}}}
Deployment/web | {spec: {revisionHistoryLimit: null}} | {spec: {revisionHistoryLimit: 10}}
Deployment/web | {} | POD{containers: {0: {image: "example.com/web:2"}}}
Deployment/web | {} | POD{containers: {0: {resources: {requests: {cpu: "0.1", memory: 131072Ki}}}}}
Deployment/web | {} | POD{containers: {0: {resources: {limits: {cpu: 1}}}}}
Deployment/web | {} | POD{containers: {0: {resources: {limits: {memory: 268435456}}}}}
Deployment/web | {} | POD{containers: {0: {resources: {limits: {memory: 256M}}}}}
Deployment/web | {} | POD{containers: {0: {imagePullPolicy: null}}}
Deployment/web | {} | POD{containers: {0: {imagePullPolicy: Always}}}
Deployment/web | POD{containers: {1: {image: logs}}} | POD{containers: {1: {imagePullPolicy: Always}}}
Deployment/web | {} | POD{containers: {0: {ports: {1: {protocol: TCP}}}}}
Deployment/web | {} | POD{containers: {0: {livenessProbe: {timeoutSeconds: 1, failureThreshold: 3}}}}
Deployment/web | {} | POD{containers: {0: {livenessProbe: {timeoutSeconds: 2}}}}
Deployment/web | {} | POD{containers: {0: {env: {1: {valueFrom: {fieldRef: {apiVersion: v1}}}}}}}
Deployment/web | {} | POD{containers: {0: {volumeMounts: {1: {readOnly: false}}}}}
Deployment/web | {} | POD{containers: {1: {args: [], env: [], resources: {}, workingDir: ""}}}
Deployment/web | {} | POD{containers: {1: {securityContext: {}}}}
Deployment/web | {} | POD{containers: {1: {terminationMessagePolicy: null}}}
Deployment/web | {} | POD{restartPolicy: Always, schedulerName: default-scheduler, dnsPolicy: null, hostNetwork: false}
Deployment/web | {} | POD{automountServiceAccountToken: true}
Deployment/web | {} | POD{volumes: {2: {secret: {defaultMode: 420}}}}
Deployment/web | {} | POD{volumes: {2: {secret: {defaultMode: 256}}}}
Deployment/web | {} | POD{volumes: {0: {emptyDir: {sizeLimit: 1024Mi}}}}
StatefulSet/db | {} | {spec: {volumeClaimTemplates: {0: {spec: {resources: {requests: {storage: 4Gi}}}}}}}
StatefulSet/db | {} | {spec: {volumeClaimTemplates: {0: {spec: {resources: {requests: {storage: 5Gi}}}}}}}
StatefulSet/db | {} | {spec: {volumeClaimTemplates: {0: {spec: {volumeMode: Filesystem}}}}}
StatefulSet/db | {} | {spec: {volumeClaimTemplates: {0: {apiVersion: v1, kind: PersistentVolumeClaim}}}}
StatefulSet/db | {} | {spec: {volumeClaimTemplates: {0: {metadata: {labels: {new: label}}}}}}
StatefulSet/db | {} | {spec: {serviceName: other}}
StatefulSet/db | {} | {spec: {revisionHistoryLimit: 3, minReadySeconds: 5}}
StatefulSet/db | {spec: {podManagementPolicy: null}} | {spec: {podManagementPolicy: OrderedReady}}
StatefulSet/db | {} | {spec: {podManagementPolicy: null}}
StatefulSet/db | {} | POD{containers: {0: {resources: {requests: {cpu: "2"}}}}}
StatefulSet/db | {} | POD{containers: {0: {resources: {requests: {cpu: "3"}}}}}
StatefulSet/db | {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}} | POD{hostname: db}
DaemonSet/agent | {} | POD{restartPolicy: null, securityContext: {}, terminationGracePeriodSeconds: 30}
DaemonSet/agent | {} | POD{volumes: {0: {hostPath: {type: null}}}}
Job/import | {} | POD{containers: {0: {image: other}}}
Job/import | {} | POD{dnsPolicy: ClusterFirst}
Job/import | {} | {spec: {parallelism: 3, backoffLimit: 5, ttlSecondsAfterFinished: 5}}
Job/import | {} | {spec: {completions: 4}}
Job/import | {} | {spec: {completions: 4, parallelism: 4}}
Job/import | {} | {spec: {suspend: false}}
Job/import | {} | POD{nodeSelector: {pool: batch}}
Job/import | {spec: {suspend: true}} | POD{nodeSelector: {pool: batch}}
CronJob/report | {} | {spec: {suspend: false, failedJobsHistoryLimit: 1}}
CronJob/report | {} | {spec: {jobTemplate: POD{containers: {0: {image: other}}}}}
Service/web | {} | {spec: {ports: {1: {targetPort: null, protocol: TCP}}}}
Service/web | {} | {spec: {ports: {1: {targetPort: 9091}}}}
Service/web | {} | {spec: {externalTrafficPolicy: null, internalTrafficPolicy: Cluster}}
Service/web | {} | {spec: {loadBalancerClass: example.com/edge}}
Service/db | {} | {spec: {type: ClusterIP, sessionAffinity: None}}
Service/db | {} | {spec: {clusterIP: null}}
Service/db | {spec: {clusterIP: null}} | {spec: {clusterIP: None}}
ConfigMap/settings | {} | {data: {level: chatty}}
ConfigMap/settings | {} | {metadata: {labels: {}, annotations: {}}}
ConfigMap/settings | {immutable: true} | {data: {level: chatty}}
ConfigMap/settings | {immutable: true} | {metadata: {labels: {new: label}}}
Secret/keys | {} | {stringData: null, data: {tls.key: dGV4dA==}}
Secret/keys | {} | {stringData: {tls.key: other}}
Secret/keys | {} | {type: Opaque}
Secret/keys | {type: null} | {type: Opaque}
PersistentVolumeClaim/data | {} | {spec: {volumeMode: null, resources: {requests: {storage: 4096Mi}}}}
PersistentVolumeClaim/data | {} | {spec: {resources: {requests: {storage: 5Gi}}}}
PersistentVolumeClaim/data | {} | {spec: {resources: {requests: {storage: 3Gi}}}}
PersistentVolumeClaim/data | {} | {spec: {accessModes: [ReadWriteMany]}}
PersistentVolumeClaim/data | {} | {spec: {storageClassName: slow}}
RoleBinding/reader | {} | {roleRef: {name: other}}
RoleBinding/reader | {} | {subjects: {1: {apiGroup: null}}}
HorizontalPodAutoscaler/web | {spec: {minReplicas: 1}} | {spec: {minReplicas: null, metrics: {1: {pods: {target: {averageValue: "1000"}}}}}}
NetworkPolicy/web | {} | {spec: {policyTypes: null, egress: {0: {ports: {0: {protocol: TCP}}}}}}
ResourceQuota/limits | {} | {spec: {hard: {count/secrets: "1000"}}}
Pod/shell | {} | {spec: {containers: {0: {image: "example.com/shell:2"}}}}
Pod/shell | {} | {spec: {containers: {0: {env: {0: {value: c}}}}}}
Pod/shell | {} | {spec: {activeDeadlineSeconds: 300}}
Pod/shell | {} | {spec: {activeDeadlineSeconds: 900}}
Shelf/one | {} | {spec: {depth: 2}}
Shelf/one | {} | {spec: {depth: 3}}
Shelf/one | {} | {spec: {room: cellar}}
Shelf/one | {spec: {room: attic}} | {spec: {room: cellar}}
"#;

const CLUSTER_OBJECTS: &str = "
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: example.com/disk
allowVolumeExpansion: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shelfs.pairs.example.com}
spec:
  group: pairs.example.com
  scope: Namespaced
  names: {kind: Shelf, plural: shelfs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                depth: {type: integer, default: 2}
                room: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
";

#[test]
fn diff_says_what_the_api_server_does() {
    let sandbox = Sandbox::new();
    let api = Api::start(&sandbox, "pairs");
    sandbox.write("old/cluster.yaml", CLUSTER_OBJECTS).write("new/cluster.yaml", CLUSTER_OBJECTS);
    sandbox.ok("kubectl apply --server-side -f old/cluster.yaml");
    let shelf = json!({"apiVersion": "pairs.example.com/v1", "kind": "Shelf", "metadata": {"name": "one"}, "spec": {}});
    sandbox.ok("kubectl wait --for=condition=Established crd/shelfs.pairs.example.com");
    wait_until("the kind is served", || api.apply(&shelf, true).is_ok());
    let mut originals = workloads();
    originals.push(shelf);

    let mut disagreements = Vec::new();
    let mut verdicts = Vec::new();
    for (number, line) in PAIRS.trim().lines().enumerate() {
        let [name, first, second] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (kind, name) = name.split_once('/').unwrap();
        let original = originals.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
        let mut old = patched(original.unwrap(), &parse(first));
        old["metadata"]["name"] = format!("pair-{number}").into();
        let new = patched(&old, &parse(second));
        sandbox.write("old/object.json", old.to_string()).write("new/object.json", new.to_string());
        let (theirs, ours) = (verdict_of_server(&api, &old, &new), verdict_of_diff(&sandbox));
        if theirs != ours {
            disagreements.push(format!("{line}: the server says {theirs:?}, and diff says {ours:?}"));
        }
        verdicts.push(theirs);
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    for expected in [Verdict::NoChange, Verdict::Changes, Verdict::Restarts, Verdict::MustBeRecreated] {
        assert!(verdicts.iter().filter(|verdict| **verdict == expected).count() >= 9, "too few of {expected:?}");
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    NoChange,
    Changes,
    Restarts,
    MustBeRecreated,
}

fn verdict_of_diff(sandbox: &Sandbox) -> Verdict {
    match sandbox.ok("krm-expand diff old new") {
        text if text.contains("must be recreated") => Verdict::MustBeRecreated,
        text if text.contains(" restarts: ") => Verdict::Restarts,
        text if text.starts_with("No changes") => Verdict::NoChange,
        _ => Verdict::Changes,
    }
}

fn verdict_of_server(api: &Api, old: &Value, new: &Value) -> Verdict {
    let before = comparable(api.apply(old, false).unwrap());
    if old["kind"] == "PersistentVolumeClaim" {
        api.set_status(old, &json!({"phase": "Bound", "capacity": old["spec"]["resources"]["requests"]}));
    }
    let Ok(after) = api.apply(new, false).map(comparable) else {
        // The new object must be valid by itself, or creating it again would not help.
        api.apply(&patched(new, &json!({"metadata": {"name": "fresh"}})), true).unwrap();
        return Verdict::MustBeRecreated;
    };
    let spec = &after["spec"];
    let rolls_out =
        new["apiVersion"] == "apps/v1" && spec["paused"] != true && spec["updateStrategy"]["type"] != "OnDelete";
    // The server raises the generation only if the spec differs in meaning. It respells some equal quantities.
    let is_same_generation = before["metadata"]["generation"].is_number() && before["metadata"] == after["metadata"];
    if before == after || is_same_generation {
        Verdict::NoChange
    } else if rolls_out && before["spec"]["template"] != spec["template"] {
        Verdict::Restarts
    } else {
        Verdict::Changes
    }
}

/// Leaves out the server's own bookkeeping.
fn comparable(stored: Value) -> Value {
    patched(&stored, &json!({"status": null, "metadata": {"managedFields": null, "resourceVersion": null}}))
}

fn parse(patch: &str) -> Value {
    let mut text = patch.replace("POD{", "{spec: {template: {spec: {");
    if patch.contains("POD{") {
        text += "}}}";
    }
    serde_json::to_value(serde_yaml::from_str::<serde_yaml::Value>(&text).unwrap()).unwrap()
}

fn patched(original: &Value, patch: &Value) -> Value {
    let Value::Object(changes) = patch else { return patch.clone() };
    let mut result = if original.is_null() { json!({}) } else { original.clone() };
    for (key, change) in changes {
        match &mut result {
            Value::Array(items) => {
                let item = &mut items[key.parse::<usize>().unwrap()];
                *item = patched(item, change);
            }
            Value::Object(map) if change.is_null() => _ = map.remove(key),
            other => other[key] = patched(&other[key], change),
        }
    }
    result
}
