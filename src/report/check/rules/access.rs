//! The rules of roles and their bindings.

use super::field::Field;

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "rbac.v1.Role" => {
            for urls in field.get("rules").each("nonResourceURLs") {
                urls.forbid("in a Role, but only in a ClusterRole");
            }
        }
        "rbac.v1.PolicyRule" => check_rule(field),
        "rbac.v1.RoleBinding" => field.get("roleRef").get("kind").require().one_of(&["Role", "ClusterRole"]),
        "rbac.v1.ClusterRoleBinding" => {
            field.get("roleRef").get("kind").require().one_of(&["ClusterRole"]);
            for subject in field.get("subjects").items() {
                if subject.get("kind").text() == "ServiceAccount" {
                    subject.get("namespace").require();
                }
            }
        }
        "rbac.v1.RoleRef" => {
            field.get("apiGroup").one_of(&[GROUP]);
            field.get("name").require().path_segment();
        }
        "rbac.v1.Subject" => {
            field.get("kind").require().one_of(&["ServiceAccount", "User", "Group"]);
            field.get("name").require();
            if field.get("kind").text() == "ServiceAccount" {
                field.get("name").dns_subdomain();
                field.get("apiGroup").forbid("for a ServiceAccount");
            } else {
                field.get("apiGroup").one_of(&[GROUP]);
            }
        }
        _ => {}
    }
}

fn check_rule(rule: &Field<'_>) {
    rule.get("verbs").require();
    if rule.get("nonResourceURLs").is_set() {
        for name in ["apiGroups", "resources", "resourceNames"] {
            rule.get(name).forbid("beside nonResourceURLs");
        }
    } else {
        rule.get("apiGroups").require();
        rule.get("resources").require();
    }
}
