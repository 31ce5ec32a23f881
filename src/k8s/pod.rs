//! The pods that krm-expand itself runs in.

use k8s_openapi::api::core::v1::{
    Capabilities, Container, PodSecurityContext, PodSpec, SeccompProfile, SecurityContext,
};

const NOBODY: i64 = 65534;

/// Returns a pod spec for one container that meets the `restricted` Pod Security Standard.
pub fn locked_down_pod(mut container: Container) -> PodSpec {
    container.security_context = Some(SecurityContext {
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        ..SecurityContext::default()
    });
    let security_context = PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(NOBODY),
        run_as_group: Some(NOBODY),
        fs_group: Some(NOBODY),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..PodSecurityContext::default()
    };
    PodSpec {
        enable_service_links: Some(false),
        security_context: Some(security_context),
        containers: vec![container],
        ..PodSpec::default()
    }
}
