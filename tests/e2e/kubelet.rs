//! The API server has no nodes, so this runs a Job's pod on Docker, as a kubelet would.

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, objects};

/// What is applied for one namespace, and the Jobs in it.
pub struct Kubelet<'a> {
    pub sandbox: &'a Sandbox,
    pub namespace: &'a str,
}

impl Kubelet<'_> {
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.sandbox.ok(&format!("kubectl -n {} {arguments}", self.namespace))
    }

    pub fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {object} -o json"))).unwrap()
    }

    pub fn secret(&self, name: &str, key: &str) -> String {
        self.kubectl(&format!("get secret {name} -o jsonpath='{{.data.{key}}}' | base64 -d"))
    }

    /// Renders and applies `paths`, and returns the name of the one Job.
    pub fn apply(&self, paths: &str) -> String {
        let rendered = self.sandbox.ok(&format!("krm-expand render {paths}"));
        self.sandbox.write(".rendered.yaml", &rendered);
        self.kubectl("apply --server-side --warnings-as-errors -f .rendered.yaml");
        let job = objects(&rendered).into_iter().find(|object| object["kind"] == "Job").unwrap();
        job["metadata"]["name"].as_str().unwrap().to_owned()
    }

    /// `injected` are more flags for Docker, such as the variables of a workload identity.
    pub fn run(&self, job: &str, injected: &str) -> Run {
        crate::hosts::image();
        let pod = self.get(&format!("job/{job}"))["spec"]["template"]["spec"].take();
        let (container, text) = (&pod["containers"][0], |value: &Value| value.as_str().unwrap().to_owned());
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let mut environment = String::new();
        for variable in list(&container["env"]) {
            let value = match &variable["valueFrom"]["secretKeyRef"] {
                Value::Null => text(&variable["value"]),
                reference => self.secret(&text(&reference["name"]), &text(&reference["key"])),
            };
            environment += &format!("{}={value}\n", text(&variable["name"]));
        }
        let server = self.kubectl("config view -o jsonpath='{.clusters[0].cluster.server}'");
        let (host, port) = server.trim_start_matches("https://").split_once(':').unwrap();
        environment += &format!("KUBERNETES_SERVICE_HOST={host}\nKUBERNETES_SERVICE_PORT={port}\n");

        let files = self.get(&format!("configmap/{}", text(&pod["volumes"][0]["configMap"]["name"])));
        for (name, content) in files["data"].as_object().unwrap() {
            self.sandbox.write(&format!(".pod/volume/{name}"), text(content));
        }
        let authority =
            "config view --flatten -o jsonpath='{.clusters[0].cluster.certificate-authority-data}' | base64 -d";
        self.sandbox
            .write(".pod/environment", environment)
            .write(".pod/account/namespace", self.namespace)
            .write(".pod/account/ca.crt", self.kubectl(authority))
            .write(".pod/account/token", self.kubectl(&format!("create token {}", text(&pod["serviceAccountName"]))));
        let arguments: Vec<String> = list(&container["args"]).iter().map(text).collect();
        self.sandbox.run(&format!(
            "docker run --rm --network host --read-only --cap-drop ALL --user {} --env-file .pod/environment {injected} \
             -v $PWD/.pod/account:/var/run/secrets/kubernetes.io/serviceaccount:ro -v $PWD/.pod/volume:{}:ro {} {}",
            pod["securityContext"]["runAsUser"],
            text(&container["volumeMounts"][0]["mountPath"]),
            text(&container["image"]),
            arguments.join(" ")
        ))
    }

    /// The log of a run that must succeed.
    #[track_caller]
    pub fn succeeds(&self, job: &str) -> String {
        let run = self.run(job, "");
        assert_eq!(run.code, 0, "{}", run.stderr);
        run.stdout + &run.stderr
    }

    /// The log of a run that must fail, and say `expected`.
    #[track_caller]
    pub fn fails(&self, job: &str, expected: &str) -> String {
        let run = self.run(job, "");
        assert!(run.code == 1 && run.stderr.contains(expected), "exit {}: {}", run.code, run.stderr);
        run.stdout + &run.stderr
    }

    /// What the Job controller reports once a pod has succeeded.
    pub fn complete(&self, job: &str) {
        self.kubectl(&format!(
            "patch job {job} --subresource status --type merge -p '{}'",
            json!({"status": {"succeeded": 1}})
        ));
    }

    /// What the Job controller reports once the retries are used up.
    pub fn give_up(&self, job: &str) {
        let condition = |kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded", "message": "backoff limit"});
        let status = json!({"startTime": "2026-01-01T00:00:00Z", "conditions": [condition("FailureTarget"), condition("Failed")]});
        self.kubectl(&format!("patch job {job} --subresource status --type merge -p '{}'", json!({"status": status})));
    }
}
