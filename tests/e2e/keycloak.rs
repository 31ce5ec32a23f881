//! The example platform's Keycloak kinds: their own Jobs, a real Keycloak and a real API server.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::live::PLATFORM;
use crate::servers::{Server, wait_until};
use crate::support::Sandbox;

const REALM: &str = "package/tests/keycloak-realm/input.yaml";
const CLIENT: &str = "package/tests/keycloak-client/input.yaml";
const CREDENTIAL: &str = "project-s3cr3t";

struct Keycloak<'a> {
    sandbox: &'a Sandbox,
    server: Server,
}

impl Keycloak<'_> {
    fn start(sandbox: &Sandbox) -> Keycloak<'_> {
        let script = "export KC_BOOTSTRAP_ADMIN_CLIENT_ID=root KC_BOOTSTRAP_ADMIN_CLIENT_SECRET=root JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1
            exec $E2E_KEYCLOAK start --optimized --http-enabled=true --http-host=127.0.0.1 --http-port=$PORT --hostname-strict=false --cache=local";
        let keycloak = Keycloak { sandbox, server: Server::start(sandbox, script) };
        wait_until("Keycloak gives tokens", || keycloak.token("master", "root", "root").is_some());
        keycloak
    }

    fn token(&self, realm: &str, client: &str, secret: &str) -> Option<String> {
        let url = format!("{}/realms/{realm}/protocol/openid-connect/token", self.server.host());
        let reply = self.sandbox.run(&format!("curl -s -u {client}:{secret} -d grant_type=client_credentials {url}"));
        Some(serde_json::from_str::<Value>(&reply.stdout).ok()?["access_token"].as_str()?.to_owned())
    }

    /// As an administrator would, by hand.
    #[track_caller]
    fn admin(&self, method: &str, path: &str, body: &Value) -> Value {
        let headers = format!(
            "-H 'Authorization: Bearer {}' -H Content-Type:application/json",
            self.token("master", "root", "root").unwrap()
        );
        let url = format!("{}/admin/realms{path}", self.server.host());
        let reply = self
            .sandbox
            .write(".body", body.to_string())
            .ok(&format!("curl -sS --fail-with-body -X {method} {headers} -d @.body '{url}'"));
        serde_json::from_str(&reply).unwrap_or_default()
    }

    fn get(&self, path: &str) -> Value {
        self.admin("GET", path, &Value::Null)
    }

    /// A client that may create realms, and so manage those and no others.
    fn add_project(&self, name: &str) {
        self.admin(
            "POST",
            "/master/clients",
            &json!({"id": name, "clientId": name, "secret": CREDENTIAL, "serviceAccountsEnabled": true}),
        );
        let user = self.get(&format!("/master/clients/{name}/service-account-user"));
        let path = format!("/master/users/{}/role-mappings/realm", user["id"].as_str().unwrap());
        self.admin("POST", &path, &json!([self.get("/master/roles/create-realm")]));
    }
}

fn writes(log: &str) -> Vec<&str> {
    log.lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|word| ["POST", "PUT", "DELETE"].contains(word))
        .collect()
}

#[test]
fn realms_and_clients_are_created_repaired_and_deleted() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    let (keycloak, kubelet) = (Keycloak::start(&sandbox), Kubelet { sandbox: &sandbox, namespace: "sso" });
    keycloak.add_project("sso");
    sandbox.ok(&format!("sed -i 's/namespace: shop/namespace: sso/' {REALM} {CLIENT}"));
    kubelet.kubectl("create namespace sso && kubectl label namespace sso pod-security.kubernetes.io/warn=restricted");
    kubelet.kubectl(&format!("create secret generic keycloak-credentials --from-literal clientId=sso --from-literal clientSecret={CREDENTIAL}"));
    let apply = |parent: &str| {
        kubelet.apply(&format!("{PLATFORM} {parent} --set keycloakUrl=http://{}", keycloak.server.host()))
    };
    let (realm, client) = (apply(REALM), apply(CLIENT));
    let mut logs = kubelet.succeeds(&realm) + &kubelet.succeeds(&client);
    assert_eq!(writes(&logs), ["POST", "POST"]);
    let secret = kubelet.secret("storefront-oidc", "clientSecret");
    assert!(keycloak.token("customers", &kubelet.secret("storefront-oidc", "clientId"), &secret).is_some());

    let versions = || kubelet.kubectl("get configmaps,secrets -o jsonpath='{.items[*].metadata.resourceVersion}'");
    let (before, again) = (versions(), kubelet.succeeds(&realm) + &kubelet.succeeds(&client));
    assert_eq!((writes(&again), versions()), (vec![], before));

    let id = kubelet.get("configmap/client-storefront-results")["data"]["id"].take();
    let path = format!("/customers/clients/{}", id.as_str().unwrap());
    let edit = json!({"redirectUris": ["https://other.example.com"], "description": "by hand", "serviceAccountsEnabled": true, "authorizationServicesEnabled": true});
    keycloak.admin("PUT", &path, &edit);
    keycloak.admin("PUT", "/customers", &json!({"displayName": "Edited", "rememberMe": true, "smtpServer": {"host": "mail.example.com", "from": "a@example.com"}}));
    logs += &(kubelet.succeeds(&realm) + &kubelet.succeeds(&client));
    let (in_realm, in_client) = (keycloak.get("/customers"), keycloak.get(&path));
    assert_eq!(
        json!([in_realm["displayName"], in_realm["rememberMe"], in_realm["smtpServer"]["host"]]),
        json!(["Customers", true, "mail.example.com"])
    );
    assert_eq!(
        json!([in_client["redirectUris"], in_client["description"], in_client["authorizationServicesEnabled"]]),
        json!([["https://shop.example.com/callback"], "by hand", true])
    );
    assert!(keycloak.token("customers", "storefront", &secret).is_some());

    // Once the parent has changed, the run of the old one may change nothing.
    sandbox.edit(REALM, "Customers", "Buyers");
    logs += &kubelet.succeeds(&apply(REALM));
    logs += &kubelet.fails(&realm, "changes nothing more");
    assert_eq!(keycloak.get("/customers")["displayName"], "Buyers");

    // As kustomize's `namespace` would move it after expansion.
    sandbox.ok(
        "kubectl create namespace sso-moved && sed 's/^  namespace: sso/&-moved/' .rendered.yaml | kubectl apply -f -",
    );
    let moved = Kubelet { sandbox: &sandbox, namespace: "sso-moved" };
    moved.kubectl(
        "create secret generic keycloak-credentials --from-literal clientId=a --from-literal clientSecret=unused",
    );
    moved.fails(&apply(REALM), "was moved to the namespace sso-moved");

    keycloak.admin("POST", "/customers/clients", &json!({"clientId": "legacy"}));
    let count = |name: &str| keycloak.get(&format!("/customers/clients?clientId={name}")).as_array().unwrap().len();
    let variant = |name: &str, more: &str| {
        sandbox.write("variant.yaml", sandbox.read(CLIENT).replace("storefront", name) + more);
        apply("variant.yaml")
    };
    logs += &kubelet.fails(&variant("legacy", ""), "set `adopt: true`");
    logs += &kubelet.fails(&variant("legacy", "  state: Absent"), "set `adopt: true`");
    assert_eq!(writes(&kubelet.succeeds(&variant("legacy", "  adopt: true"))), ["PUT"]);

    logs += &kubelet.succeeds(&variant("storefront", "  state: Absent"));
    assert_eq!(
        (count("storefront"), count("legacy"), kubelet.secret("storefront-oidc", "clientSecret")),
        (0, 1, "".into())
    );
    sandbox.write(REALM, sandbox.read(REALM) + "  state: Absent");
    let removal = apply(REALM);
    assert_eq!(writes(&(kubelet.succeeds(&removal) + &kubelet.succeeds(&removal))), ["DELETE"]);
    assert_eq!(keycloak.get("").as_array().unwrap().len(), 1);

    logs += &kubelet.kubectl("get configmaps,jobs,cronjobs -o yaml");
    // Every token starts with `eyJ`.
    assert!(![CREDENTIAL, &secret, "eyJ"].iter().any(|secret| logs.contains(secret)), "{logs}");
}
