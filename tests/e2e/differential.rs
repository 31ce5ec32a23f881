//! Seeded Flux repositories with patches, generators, prefixes and look-ups. Each has a twin in which this file has
//! expanded the parents by hand. The real Flux CLI must build the same objects from the twin and from the hydrated
//! tree, and `render --cluster` must give them too.

use serde_json::{Value, json};

use crate::platform::remove_flux_labels;
use crate::support::random::Random;
use crate::support::{Sandbox, sorted};

const SEEDS: u64 = 30;

const DEFINITIONS: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: app}
spec:
  schema: {group: example.com, apiVersion: v1, kind: App, spec: {size: integer | default=1, image: string | required=true}}
  resources:
    - id: env
      externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: env, namespace: "${schema.metadata.namespace}"}}
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${schema.metadata.name}"}
        spec:
          replicas: ${schema.spec.size}
          template:
            spec:
              containers:
                - name: app
                  image: ${schema.spec.image}
                  args: ["${env.data.db}", "${schema.metadata.name}.${schema.metadata.namespace}"]
                  envFrom: [{configMapRef: {name: env}}]
    - id: balancer
      includeWhen: ["${schema.spec.size > 1}"]
      template: {apiVersion: v1, kind: Service, metadata: {name: "${schema.metadata.name}"}, spec: {type: ClusterIP}}
---
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: index}
spec:
  schema: {group: example.com, apiVersion: v1, kind: Index, spec: {}}
  starlark:
    source: |
      def expand(parent, ctx):
          apps = ctx.list("example.com/v1", "App", namespace = "*")
          sizes = {"%s.%s" % (app["metadata"]["name"], app["metadata"]["namespace"]): str(app["spec"]["size"]) for app in apps}
          return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "index"}, "data": sizes}]
"#;

/// A parent as its definition must see it.
struct App {
    name: &'static str,
    size: usize,
    image: String,
}

/// The kustomization of one team's overlay, and the `spec` of its Flux Kustomization.
#[derive(Clone)]
struct Team {
    overlay: Value,
    flux: Value,
}

struct Generator<'a> {
    random: Random,
    sandbox: &'a Sandbox,
    /// The fields that the base has besides its resources.
    base: Value,
    /// What the Index must list.
    sizes: serde_json::Map<String, Value>,
}

fn push(fields: &mut Value, key: &str, item: Value) {
    fields.as_object_mut().unwrap().entry(key).or_insert(json!([])).as_array_mut().unwrap().push(item);
}

fn object(api_version: &str, kind: &str, name: &str, field: &str, content: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, field: content})
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object:#}\n")).collect()
}

fn set(target: Value, path: &str, value: Value) -> Value {
    json!({"target": target, "patch": json!([{"op": "add", "path": path, "value": value}]).to_string()})
}

fn flux_kustomization(name: &str, mut spec: Value) -> Value {
    spec["interval"] = "10m".into();
    spec["prune"] = true.into();
    spec["sourceRef"] = json!({"kind": "GitRepository", "name": "flux-system"});
    let mut kustomization = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "spec", spec);
    kustomization["metadata"]["namespace"] = "flux-system".into();
    kustomization
}

impl App {
    fn children(&self, namespace: &str, db: &str) -> Vec<Value> {
        let container = json!({
            "name": "app",
            "image": self.image,
            "args": [db, format!("{}.{namespace}", self.name)],
            "envFrom": [{"configMapRef": {"name": "env"}}],
        });
        let spec = json!({"replicas": self.size, "template": {"spec": {"containers": [container]}}});
        let mut children = vec![object("apps/v1", "Deployment", self.name, "spec", spec)];
        if self.size > 1 {
            children.push(object("v1", "Service", self.name, "spec", json!({"type": "ClusterIP"})));
        }
        for child in &mut children {
            child["metadata"]["annotations"] =
                json!({"krm-expand.dev/parent": format!("App.example.com/{}", self.name)});
        }
        children
    }
}

impl Generator<'_> {
    fn one_in(&mut self, count: usize) -> bool {
        self.random.below(count) == 0
    }

    fn write(&self, trees: &[&str], path: &str, objects: &[Value]) {
        for tree in trees {
            self.sandbox.write(&format!("{tree}/{path}"), stream(objects));
        }
    }

    fn write_base(&self, tree: &str, folder: &str, mut objects: Vec<Value>) {
        if self.base.get("configMapGenerator").is_none() {
            objects.push(object("v1", "ConfigMap", "env", "data", json!({"db": "db.base"})));
        }
        self.write(&[tree], &format!("{folder}/objects.yaml"), &objects);
        self.write(&[tree], &format!("{folder}/kustomization.yaml"), std::slice::from_ref(&self.base));
    }

    fn generate(&mut self) {
        if self.one_in(2) {
            self.base["configMapGenerator"] = json!([{"name": "env", "literals": ["db=db.base"]}]);
        }
        if self.one_in(3) {
            self.base["namePrefix"] = "base-".into();
        }
        self.base["labels"] = json!([{"pairs": {"from": "base"}}]);
        let parent = |name| object("example.com/v1", "App", name, "spec", json!({"image": "app:base"}));
        self.write_base("source", "base", vec![parent("web"), parent("api")]);

        let (mut sources, mut twins) = (Vec::new(), Vec::new());
        for name in &["red", "blue", "green"][..=self.random.below(3)] {
            let (source, twin) = self.team(name);
            sources.push(flux_kustomization(name, source));
            twins.push(flux_kustomization(name, twin));
        }
        let mut index = object("v1", "ConfigMap", "index", "data", self.sizes.clone().into());
        index["metadata"]["annotations"] = json!({"krm-expand.dev/parent": "Index.example.com/index"});
        twins.push(index);
        sources.push(object("example.com/v1", "Index", "index", "spec", json!({})));
        let mut config =
            object("krm-expand.dev/v1alpha1", "ExpandConfig", "prod", "spec", json!({"paths": ["../../kinds"]}));
        config["metadata"]["annotations"] = json!({"config.kubernetes.io/local-config": "true"});
        sources.push(config);
        self.write(&["source"], "clusters/prod/all.yaml", &sources);
        self.write(&["twin"], "clusters/prod/all.yaml", &twins);
        self.sandbox.write("source/kinds/kinds.yaml", DEFINITIONS);
        self.write(&["."], "top.yaml", &[flux_kustomization("top", json!({"path": "./clusters/prod"}))]);
    }

    /// Returns the `spec` of the team's Flux Kustomization, in the source and in the twin.
    fn team(&mut self, name: &str) -> (Value, Value) {
        let mut apps = ["web", "api"].map(|name| App { name, size: 1, image: "app:base".to_owned() });
        let mut twin = Team { overlay: json!({"resources": [format!("../../{name}-base")]}), flux: json!({}) };
        // A team with no overlay of its own builds the base itself.
        let has_overlay = !self.one_in(4);
        let mut db = "db.base".to_owned();
        if has_overlay && self.one_in(2) {
            twin.overlay["namespace"] = name.into();
        } else {
            twin.flux["targetNamespace"] = name.into();
        }
        if has_overlay {
            self.decorate(name, &mut twin, &mut db);
        }
        if self.one_in(4) {
            twin.flux["nameSuffix"] = "-live".into();
        }

        let mut source = twin.clone();
        source.overlay["resources"] = json!(["../../base"]);
        if has_overlay {
            self.patch_parents(name, &mut source.overlay, &mut apps);
        }
        if self.one_in(3) {
            apps[1].size = 7;
            push(&mut source.flux, "patches", set(json!({"kind": "App", "name": "api"}), "/spec/size", 7.into()));
        }
        if has_overlay && apps[0].size > 1 {
            // Only a patch of its parent has brought this child.
            let patch =
                json!({"patch": object("v1", "Service", "web", "spec", json!({"type": "NodePort"})).to_string()});
            push(&mut source.overlay, "patches", patch.clone());
            push(&mut twin.overlay, "patches", patch);
        }

        for app in &apps {
            // The Index is in another build, so it sees each parent with the prefixes that its children get.
            let text = |fields: &Value, key: &str| fields[key].as_str().unwrap_or_default().to_owned();
            let prefix = text(&twin.overlay, "namePrefix") + &text(&self.base, "namePrefix");
            self.sizes.insert(
                format!("{prefix}{}{}.{name}", app.name, text(&twin.flux, "nameSuffix")),
                app.size.to_string().into(),
            );
        }
        self.write_base("twin", &format!("{name}-base"), apps.iter().flat_map(|app| app.children(name, &db)).collect());
        for (tree, team, base) in
            [("source", &mut source, "base".to_owned()), ("twin", &mut twin, format!("{name}-base"))]
        {
            team.flux["path"] = if has_overlay { format!("./teams/{name}") } else { base }.into();
            if has_overlay {
                self.write(&[tree], &format!("teams/{name}/kustomization.yaml"), std::slice::from_ref(&team.overlay));
            }
        }
        (source.flux, twin.flux)
    }

    /// Adds what both trees have: prefixes, labels, and changes to the object that is looked up.
    fn decorate(&mut self, name: &str, team: &mut Team, db: &mut String) {
        if self.one_in(3) {
            team.overlay["namePrefix"] = format!("{name}-").into();
        }
        if self.one_in(3) {
            team.overlay["labels"] = json!([{"pairs": {"team": name}, "includeSelectors": true}]);
        }
        if self.one_in(3) {
            team.overlay["images"] = json!([{"name": "app", "newName": "mirror/app"}]);
        }
        if self.one_in(3) {
            *db = format!("db.merged.{name}");
            let generator = json!({"name": "env", "behavior": "merge", "literals": [format!("db={db}")]});
            push(&mut team.overlay, "configMapGenerator", generator);
        }
        if self.one_in(3) {
            *db = format!("db.patched.{name}");
            push(
                &mut team.overlay,
                "patches",
                set(json!({"kind": "ConfigMap", "name": "env"}), "/data/db", "db.patched.${team}".into()),
            );
            team.flux["postBuild"] = json!({"substitute": {"team": name}});
        }
    }

    /// Adds changes to the parents, in the order in which kustomize makes them.
    fn patch_parents(&mut self, name: &str, overlay: &mut Value, apps: &mut [App; 2]) {
        if self.one_in(3) {
            apps.iter_mut().for_each(|app| app.size = 2);
            let patch = set(json!({"kind": "App", "labelSelector": "from=base"}), "/spec/size", 2.into());
            let component =
                json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": [patch]});
            self.write(&["source"], "larger/kustomization.yaml", &[component]);
            push(overlay, "components", "../../larger".into());
        }
        if self.one_in(2) {
            apps[0].size = 1 + self.random.below(4);
            let patch = object("example.com/v1", "App", "web", "spec", json!({"size": apps[0].size}));
            self.write(&["source"], &format!("teams/{name}/web.yaml"), &[patch]);
            push(overlay, "patches", json!({"path": "web.yaml"}));
        }
        if self.one_in(3) {
            // The source is the child of the other parent.
            apps[1].image = format!("app:{}", apps[0].size);
            let source = json!({"kind": "Deployment", "name": "web", "fieldPath": "spec.replicas"});
            let options = json!({"delimiter": ":", "index": 1});
            let target =
                json!({"select": {"kind": "App", "name": "api"}, "fieldPaths": ["spec.image"], "options": options});
            push(overlay, "replacements", json!({"source": source, "targets": [target]}));
        }
    }
}

/// Leaves out the Flux Kustomizations, whose paths and patches differ in the twin.
fn without_flux(mut objects: Vec<serde_yaml::Value>) -> Vec<serde_yaml::Value> {
    objects.retain(|object| object["kind"] != "Kustomization");
    objects
}

fn built_by_flux(sandbox: &Sandbox, tree: &str) -> Vec<serde_yaml::Value> {
    let mut objects = sorted(&sandbox.ok(&format!(
        "cd {tree} && KUBECONFIG=/dev/null flux build kustomization top --dry-run --recursive --path clusters/prod \
         --kustomization-file ../top.yaml --local-sources GitRepository/flux-system/flux-system=."
    )));
    objects.iter_mut().for_each(remove_flux_labels);
    without_flux(objects)
}

#[test]
fn flux_builds_from_the_hydrated_tree_what_it_builds_from_a_twin_that_is_expanded_by_hand() {
    let mut trees_with_copies = 0;
    for seed in 0..SEEDS {
        let sandbox = Sandbox::new();
        let base = json!({"resources": ["objects.yaml"]});
        Generator { random: Random(seed), sandbox: &sandbox, base, sizes: Default::default() }.generate();
        let context = format!("seed {seed}\n{}", sandbox.snapshot("source"));
        let wanted = built_by_flux(&sandbox, "twin");

        let run = sandbox.run(
            "cd source && krm-expand hydrate --strict --cluster clusters/prod -o ../hydrated \
             && krm-expand render --strict --cluster clusters/prod",
        );
        assert_eq!(run.code, 0, "{}\n{context}", run.stderr);
        for (route, objects) in
            [("render", without_flux(sorted(&run.stdout))), ("hydrate", built_by_flux(&sandbox, "hydrated"))]
        {
            let text = |objects: &[serde_yaml::Value]| serde_yaml::to_string(objects).unwrap();
            let (wanted_text, text) = (text(&wanted), text(&objects));
            let diff = similar::TextDiff::from_lines(&wanted_text, &text);
            assert!(objects == wanted, "{route}:\n{}\n{context}", diff.unified_diff());
        }
        trees_with_copies += usize::from(sandbox.snapshot("hydrated").contains("krm-expand.routes"));
    }
    assert!(trees_with_copies >= 10, "only {trees_with_copies} repositories had two routes to one file");
}
