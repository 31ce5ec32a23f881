//! The rules of volumes and of claims on them.

use super::container::check_pod_field;
use super::field::{Field, has_back_step, must_differ};

const POD_FIELDS: [&str; 5] =
    ["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];

pub fn check(type_name: &str, field: &Field<'_>) {
    match type_name {
        "core.v1.Volume" => check_volume(field),
        "core.v1.SecretVolumeSource" => {
            field.get("secretName").require();
        }
        "core.v1.ConfigMapVolumeSource" | "core.v1.ConfigMapProjection" | "core.v1.SecretProjection" => {
            field.get("name").require();
        }
        "core.v1.PersistentVolumeClaimVolumeSource" => {
            field.get("claimName").require();
        }
        "core.v1.EmptyDirVolumeSource" => field.get("sizeLimit").not_negative(),
        "core.v1.HostPathVolumeSource" => {
            field.get("path").require().must_be("a path without `..`", |path| !has_back_step(path));
        }
        "core.v1.NFSVolumeSource" => {
            field.get("server").require();
            field.get("path").require().must_be("an absolute path", |path| path.starts_with('/'));
        }
        "core.v1.KeyToPath" => {
            field.get("key").require();
            check_file(field);
        }
        "core.v1.DownwardAPIVolumeFile" => {
            check_file(field);
            field.exactly_one(&["fieldRef", "resourceFieldRef"]);
            if field.get("fieldRef").is_set() {
                check_pod_field(&field.get("fieldRef").get("fieldPath"), &POD_FIELDS);
            }
            if field.get("resourceFieldRef").is_set() {
                field.get("resourceFieldRef").get("containerName").require();
            }
        }
        "core.v1.ProjectedVolumeSource" => check_projections(&field.get("sources").items()),
        "core.v1.ServiceAccountTokenProjection" => {
            check_file(field);
            field.get("expirationSeconds").within(600..=1 << 32);
        }
        "core.v1.EphemeralVolumeSource" => field.get("volumeClaimTemplate").require().get("metadata").metadata(),
        "core.v1.PersistentVolumeClaimSpec" => check_claim(field),
        _ => {}
    }
}

fn check_volume(volume: &Field<'_>) {
    volume.get("name").require().dns_label();
    let mut sources = volume.entries();
    sources.retain(|(key, _)| *key != "name");
    if let [(first, _), (_, second), ..] = &sources[..]
        && sources.iter().all(|(_, source)| source.value.as_map().is_some())
    {
        second.forbid(&format!("beside `{first}`, since a volume has one source"));
    }
    for (_, source) in sources {
        source.get("defaultMode").within(0..=0o777);
    }
}

fn check_file(file: &Field<'_>) {
    let path = file.get("path");
    path.require().must_be("a relative path without `..`", |path| !path.starts_with("..") || has_back_step(path));
    path.relative_path();
    file.get("mode").within(0..=0o777);
}

fn check_projections(projections: &[Field<'_>]) {
    let mut paths = Vec::new();
    for projection in projections {
        if projection.entries().len() > 1 {
            projection.refuse("must have only one source");
        }
        for (_, source) in projection.entries() {
            paths.extend(source.get("items").each("path"));
        }
    }
    must_differ(&paths);
}

fn check_claim(spec: &Field<'_>) {
    let modes = spec.get("accessModes");
    let names: Vec<&str> = modes.require().items().iter().map(Field::text).collect();
    if names.contains(&"ReadWriteOncePod") && names.iter().any(|name| *name != "ReadWriteOncePod") {
        modes.refuse("cannot have another mode beside ReadWriteOncePod");
    }
    let storage = spec.get("resources").get("requests").get("storage");
    if storage.require().quantity().is_some_and(|quantity| quantity.sign() <= 0) {
        storage.refuse("must be above zero");
    }
    let class = spec.get("storageClassName");
    if !class.text().is_empty() {
        class.dns_subdomain();
    }
}
