//! What the suites share: the commands, the image, and a small kind to expand.

use std::sync::Once;

use crate::support::Sandbox;

pub const BUILD: &str = "kustomize build --enable-alpha-plugins --enable-exec";
pub const BUILD_IN_CONTAINER: &str = "kustomize build --enable-alpha-plugins";
pub const RENDER: &str = "kpt fn render --allow-exec --image-pull-policy never";
pub const IMAGE: &str = concat!("localhost/krm-expand:", env!("CARGO_PKG_VERSION"));
pub const EXEC: &str = "exec:\n        path: krm-expand";

pub const APP: &str = "apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: app
spec:
  schema:
    group: example.com
    apiVersion: v1
    kind: App
    spec:
      config: string | default=settings
      replicas: integer | default=1 minimum=0
      own: boolean | default=true
      env: map[string]string | default={}
  resources:
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
          annotations: ${schema.metadata.annotations}
        spec:
          replicas: ${schema.spec.replicas}
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
                - name: app
                  image: ${values.?image.orValue('nginx')}
                  envFrom:
                    - configMapRef:
                        name: ${schema.spec.config}
                    - configMapRef:
                        name: ${schema.metadata.name}-own
    - id: own
      includeWhen:
        - ${schema.spec.own}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-own
        data: ${schema.spec.env}
";

pub const WEB: &str = "# The shop.\napiVersion: example.com/v1\nkind: App\nmetadata:\n  name: web\nspec:\n  config: 'settings' # quoted\n";

/// Builds the image from the static binary, once.
pub fn image() {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        _ = Sandbox::new().ok(&format!("docker build -q -t {IMAGE} --build-arg BINARY=dist/krm-expand $REPO"))
    });
}

/// `App web`, its definition, and the function as `expand.yaml`.
pub fn kustomization(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", APP).write("web.yaml", WEB).write("kustomization.yaml", body);
    sandbox.ok("cp $REPO/fn-config/exec/expand.yaml .");
    sandbox
}

pub fn kptfile(steps: &str) -> String {
    format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: package\npipeline:\n  mutators:\n  - exec: krm-expand\n{steps}"
    )
}

/// `App web` and its definition, as a kpt package.
pub fn package() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", APP).write("web.yaml", WEB).write("Kptfile", kptfile(""));
    sandbox
}

/// Points every exec function under the sandbox at the image instead.
pub fn use_container(sandbox: &Sandbox) {
    sandbox.ok("grep -rlE '(path|exec): krm-expand$' .").lines().for_each(|file| use_container_for(sandbox, file));
}

pub fn use_container_for(sandbox: &Sandbox, file: &str) {
    image();
    let text = sandbox.read(file).replace(EXEC, &format!("container:\n        image: {IMAGE}"));
    sandbox.write(file, text.replace("- exec: krm-expand", &format!("- image: {IMAGE}")));
}

pub fn server_accepts(sandbox: &Sandbox, manifests: &str) {
    for object in crate::support::objects(manifests) {
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            sandbox.run(&format!("kubectl create namespace {namespace}"));
        }
    }
    sandbox
        .write(".apply.yaml", manifests)
        .ok("kubectl apply --server-side --dry-run=server --validate=strict -f .apply.yaml");
}
