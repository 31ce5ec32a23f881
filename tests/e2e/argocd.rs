//! The plugin under Argo CD's real repo-server and plugin server, which need no cluster.

use serde_yaml::Value;

use crate::hosts::server_accepts;
use crate::servers::{Server, free_port, wait_until};
use crate::support::{Sandbox, find, label};

const DEFINITION: &str = "
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: greeting}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Greeting, spec: {name: string}}
  resources:
    - id: text
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: '${schema.metadata.name}'}
        data: {text: '${values.word}, ${schema.spec.name} in ${schema.metadata.namespace}'}
";
const CONFIG: &str = "{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, metadata: {name: apps},
  spec: {paths: [kinds], values: {word: Hello}}}";
const PARENT: &str = "{apiVersion: example.com/v1, kind: Greeting, metadata: {name: hello}, spec: {name: Ada}}";

/// The number of each field is from `ManifestRequest` and the messages in it, in Argo CD's `repository.proto`.
fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    let mut length = content.as_ref().len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    [&bytes, content.as_ref()].concat()
}

/// Returns the objects of a `ManifestResponse`, which starts with one field for each, in JSON.
fn manifests(mut reply: &[u8]) -> Vec<Value> {
    let mut objects = Vec::new();
    while let [0x0a, rest @ ..] = reply {
        let (digits, rest) = rest.split_at(rest.iter().position(|byte| *byte < 0x80).unwrap() + 1);
        let length = digits.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
        objects.push(serde_json::from_slice(&rest[..length]).unwrap());
        reply = &rest[length..];
    }
    objects
}

fn string_parameter(name: &str, value: &str) -> Vec<u8> {
    field(3, [field(1, name), field(5, value)].concat())
}

fn map_parameter(name: &str, key: &str, value: &str) -> Vec<u8> {
    let entry = [field(1, key), field(2, value)].concat();
    field(3, [field(1, name), field(3, field(1, entry))].concat())
}

struct ArgoCd<'a> {
    sandbox: &'a Sandbox,
    repo_server: Server,
    _others: [Server; 2],
}

impl ArgoCd<'_> {
    fn start(sandbox: &Sandbox) -> ArgoCd<'_> {
        let redis = Server::start(sandbox, "exec redis-server --bind 127.0.0.1 --port $PORT --save ''");
        sandbox.ok("mkdir sockets tmp");
        let settings = "export TMPDIR=$PWD/tmp ARGOCD_PLUGINSOCKFILEPATH=$PWD/sockets ARGOCD_ASK_PASS_SOCK=$PWD/ask.sock \
                        ARGOCD_GPG_ENABLED=false ARGOCD_EXEC_TIMEOUT=5m";
        let script = format!(
            "{settings}; ARGOCD_BINARY_NAME=argocd-cmp-server exec argocd --config-dir-path $REPO/fn-config/argocd"
        );
        let plugin = Server::spawn(sandbox, &script, free_port());
        let script = format!(
            "{settings}; ARGOCD_BINARY_NAME=argocd-repo-server exec argocd --disable-tls --redis {} \
             --address 127.0.0.1 --port $PORT --metrics-address 127.0.0.1 --metrics-port {}",
            redis.host(),
            free_port()
        );
        let repo_server = Server::start(sandbox, &script);
        wait_until("the plugin listens", || sandbox.path("sockets/krm-expand.sock").exists());
        ArgoCd { sandbox, repo_server, _others: [redis, plugin] }
    }

    /// Asks for the objects of a folder over gRPC, as the application controller does. An error is the reply's headers.
    fn generate(&self, folder: &str, parameters: &[u8]) -> Result<Vec<Value>, String> {
        let url = format!("file://{}", self.sandbox.path("repo").display());
        let plugin = [&field(1, "krm-expand"), parameters].concat();
        let source = [field(1, &url), field(2, folder), field(4, "main"), field(11, plugin)].concat();
        let mut request =
            [field(1, field(1, &url)), field(2, "main"), field(5, "app"), field(8, "shop"), field(10, source)].concat();
        for served in ["v1", "v1/ConfigMap", "cert-manager.io/v1", "cert-manager.io/v1/Certificate"] {
            request.extend(field(15, served));
        }
        let frame = [&[0][..], &(request.len() as u32).to_be_bytes(), &request].concat();
        let headers = self.sandbox.write("request", frame).write("reply", "").ok(&format!(
            "curl --silent --show-error --http2-prior-knowledge --header content-type:application/grpc --header te:trailers \
             --data-binary @request --dump-header - --output reply http://{}/repository.RepoServerService/GenerateManifest",
            self.repo_server.host()
        ));
        let reply = std::fs::read(self.sandbox.path("reply")).unwrap();
        if headers.lines().any(|line| line.trim() == "grpc-status: 0") {
            return Ok(manifests(&reply[5..]));
        }
        assert!(reply.is_empty(), "{headers}");
        Err(headers)
    }
}

#[test]
fn the_repo_server_gets_the_children_or_an_error() {
    let sandbox = Sandbox::new();
    let certificate = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: tls}}";
    // The patches name no namespace, as they would for objects that are written by hand.
    let wired = "resources: [hello.yaml, definition.yaml, tls.yaml]\ncomponents: [function]\npatches:
      - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: hello}, data: {more: patched}}'
      - patch: '{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: tls}, spec: {secretName: tls}}'";
    for (file, content) in [
        ("kinds/greeting.yaml", DEFINITION),
        ("expand.yaml", CONFIG),
        ("plain/hello.yaml", PARENT),
        ("plain/tls.yaml", certificate),
        ("overlay/hello.yaml", PARENT),
        ("overlay/kustomization.yaml", "resources: [hello.yaml]\nnamePrefix: prod-"),
        ("wired/hello.yaml", PARENT),
        ("wired/tls.yaml", certificate),
        ("wired/definition.yaml", DEFINITION),
        ("wired/kustomization.yaml", wired),
        ("misspelt/good.yaml", PARENT),
        ("misspelt/bad.yaml", &PARENT.replace("hello", "bad").replace("name: Ada", "nane: Ada")),
        ("undefined/good.yaml", PARENT),
        ("undefined/queue.yaml", "{apiVersion: queues.test/v1, kind: Queue, metadata: {name: jobs}}"),
        ("empty/kustomization.yaml", "resources: []"),
        ("moved/kustomization.yaml", "resources: [../wired]\nnamespace: other"),
    ] {
        sandbox.write(&format!("repo/{file}"), content);
    }
    sandbox.ok("cd repo && cp -r $REPO/fn-config/exec wired/function");
    sandbox.ok("cd repo && git init -q -b main && git add -A && git commit -qm first");
    let argocd = ArgoCd::start(&sandbox);
    let config = string_parameter("config", "../expand.yaml");
    let values = map_parameter("values", "word", "NO");

    for (folder, parameters, labels, text) in [
        ("plain", config.clone(), "ConfigMap/hello Certificate/tls", "Hello, Ada in shop"),
        ("overlay", [&config[..], &values].concat(), "ConfigMap/prod-hello", "NO, Ada in shop"),
        ("wired", values.clone(), "ConfigMap/hello Certificate/tls", "NO, Ada in shop"),
    ] {
        let objects = argocd.generate(folder, &parameters).unwrap();
        assert_eq!(objects.iter().map(label).collect::<Vec<_>>().join(" "), labels);
        assert_eq!(objects[0]["data"]["text"], text);
        assert_eq!(objects[0]["data"]["more"] == "patched", folder == "wired");
        assert_eq!(objects[0]["metadata"]["namespace"], "shop");
        assert!(objects[1..].iter().all(|other| other["metadata"]["namespace"].is_null()), "{objects:?}");
    }

    for (folder, parameters, expected) in [
        ("misspelt", &config[..], "bad.yaml:1:"),
        ("undefined", &config, "Queue of queues.test/v1 may be a parent that did not expand"),
        ("plain", &[], "Greeting of example.com/v1 may be a parent that did not expand"),
        ("overlay", &[], "Greeting of example.com/v1 may be a parent that did not expand"),
        ("moved", &values, "kustomize then moves it to `other`"),
        ("empty", &config, "the folder gives no object"),
    ] {
        let error = argocd.generate(folder, parameters).unwrap_err();
        assert!(error.contains(expected), "{folder}: {error}");
    }
}

/// The Deployment stands in for Argo CD's, and has the two volumes that it offers to plugins.
#[test]
fn the_component_adds_the_plugin_to_the_repo_server() {
    let sandbox = Sandbox::new();
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: argocd-repo-server}, spec: {
      selector: {matchLabels: {app: repo}}, template: {metadata: {labels: {app: repo}}, spec: {
        containers: [{name: argocd-repo-server, image: argocd}],
        volumes: [{name: var-files, emptyDir: {}}, {name: plugins, emptyDir: {}}]}}}}";
    sandbox.write("install.yaml", deployment).write("kustomization.yaml", "resources: [install.yaml]\n");
    let page = sandbox.ok("cat $REPO/docs/argocd.md");
    let commands = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let built = sandbox.ok(&format!("set -e; KRM_EXPAND_SOURCE=$REPO\n{commands}\nkustomize build"));

    let pod = &find(&built, "Deployment/argocd-repo-server")["spec"]["template"]["spec"];
    assert!(pod["containers"][1]["image"].as_str().unwrap().starts_with("registry.example.com/"));
    let settings = find(&built, &format!("ConfigMap/{}", pod["volumes"][2]["configMap"]["name"].as_str().unwrap()));
    assert_eq!(settings["data"]["plugin.yaml"], sandbox.read("krm-expand/plugin.yaml"));
    server_accepts(&sandbox, &built);
}
