//! Finds what Flux would refuse or change by accident, when it decrypts and substitutes.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::FieldError;
use crate::host::flux::{Delivery, PostBuild};
use crate::k8s::{builtin_scope, group_of, secret, sops};
use crate::lang::envsubst;
use crate::lang::validate::Findings;

const OPT_OUT: &str = "or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`";
/// A shell sets these, whatever its script says.
const SHELL_VARIABLES: [&str; 7] = ["HOME", "HOSTNAME", "PATH", "PWD", "RANDOM", "SECONDS", "USER"];

/// Looks at one object.
pub struct Hazards<'a> {
    /// It is `None` if the object is not one of a cluster.
    delivery: Option<&'a Delivery>,
    /// Whether to warn also of what may well be meant.
    is_wary: bool,
    /// The object as postBuild gets it.
    object: &'a Value,
    /// All the texts in the object, once they are needed.
    texts: OnceCell<HashSet<&'a str>>,
}

impl<'a> Hazards<'a> {
    pub fn new(object: &'a Value, delivery: Option<&'a Delivery>, is_wary: bool) -> Hazards<'a> {
        Hazards { delivery, is_wary, object, texts: OnceCell::new() }
    }

    /// Adds each variable that postBuild reads to `variables`.
    pub fn find(&self, variables: &mut BTreeSet<String>) -> Findings {
        let mut findings = self.of_decryption();
        let is_checked = self.is_wary || self.post_build() != PostBuild::Unknown;
        if is_checked && !envsubst::is_disabled(self.object) {
            self.walk(self.object, FieldPath::root(), variables, &mut findings.warnings);
        }
        findings
    }

    fn post_build(&self) -> PostBuild {
        self.delivery.map_or(PostBuild::Unknown, |delivery| delivery.post_build)
    }

    fn of_decryption(&self) -> Findings {
        let mut findings = Findings::default();
        let is_from_env = sops::is_generated_from_encrypted_env(self.object);
        let Some(Delivery { title, may_decrypt, .. }) = self.delivery else {
            // In a cluster's own build, Flux decrypts the file before the generator reads it.
            if is_from_env && self.is_wary {
                let message = "is generated from a file that SOPS encrypted, and in this form Flux cannot decrypt it";
                let hint =
                    "publish the repository as it is, with --cluster; Flux needs the file with its `sops_` lines";
                findings.warnings.push(FieldError::new(FieldPath::root(), message).hint(hint));
            }
            return findings;
        };
        // An operator in the cluster decrypts a SopsSecret.
        let is_encrypted = sops::is_encrypted_document(self.object) && self.object["kind"].text() != "SopsSecret";
        if *may_decrypt || !is_encrypted && !is_from_env && !has_encrypted_file(self.object) {
            return findings;
        }
        let field = if is_encrypted { FieldPath::of(&["sops"]) } else { FieldPath::root() };
        let error = FieldError::new(field, format!("is encrypted with SOPS, but {title} has no `decryption`"));
        let error = error.at_key().hint("give it `decryption: {provider: sops, secretRef: {name: sops-age}}`");
        let group = group_of(self.object["apiVersion"].text());
        if is_from_env || is_encrypted && (builtin_scope(group, "").is_some() || group.ends_with(".fluxcd.io")) {
            findings.errors.push(error);
        } else {
            findings.warnings.push(error);
        }
        findings
    }

    fn walk(&self, value: &Value, path: FieldPath, variables: &mut BTreeSet<String>, hazards: &mut Vec<FieldError>) {
        for (index, item) in value.items().iter().enumerate() {
            self.walk(item, path.index(index), variables, hazards);
        }
        for (key, field) in value.entries() {
            let path = path.key(key);
            hazards.extend(self.hazard_in(key, &path, variables).map(FieldError::at_key));
            self.walk(field, path, variables, hazards);
        }
        hazards.extend(self.hazard_in(value.text(), &path, variables));
    }

    fn hazard_in(&self, text: &str, path: &FieldPath, variables: &mut BTreeSet<String>) -> Option<FieldError> {
        if !text.contains('$') {
            return None;
        }
        let names = envsubst::variables_in(text);
        let looks_like_script = text.trim_end().contains('\n') || has_any_key(path, &["command", "args"]);
        let hazard = |message: String, hint: String| Some(FieldError::new(path.clone(), message).hint(hint));
        if let Some(Delivery { title, post_build: PostBuild::Absent, .. }) = self.delivery {
            // A CRD's descriptions speak of variables, and a ResourceSet hands its text on to other objects.
            let is_for_others = matches!(self.object["kind"].text(), "CustomResourceDefinition" | "ResourceSet");
            let name = names.iter().find(|name| !looks_like_script && !is_for_others && !self.sets(name, text))?;
            return hazard(
                format!("nothing will fill in `${{{name}}}`, since {title} has no postBuild variables"),
                format!("give it `postBuild.substitute`, {OPT_OUT}"),
            );
        }
        variables.extend(names.iter().cloned());

        if let Err(error) = envsubst::expand(text, &|_| Some(String::new())) {
            // Where the variables have been filled in, this is an error already.
            let hazard = hazard(format!("postBuild would fail: {error}"), format!("write `$${{` for `${{`, {OPT_OUT}"));
            return hazard.filter(|_| self.post_build() != PostBuild::Applied);
        }
        if has_stray_pair_of_dollars(text, self.is_wary) {
            return hazard("postBuild would turn each `$$` into `$`".to_owned(), format!("double each `$`, {OPT_OUT}"));
        }
        if looks_like_script {
            let name = names.iter().find(|name| self.is_wary || self.sets(name, text))?;
            return hazard(
                format!("postBuild would replace `${{{name}}}` in what looks like a script, or fail if it is unset"),
                format!("if it is the script's own, write `${name}` or `$${{{name}}}`, {OPT_OUT}"),
            );
        }
        let name = names.first()?;
        let is_single_variable = names.len() == 1 && text.starts_with("${") && text.ends_with('}');
        if self.is_wary && is_single_variable && must_be_string(path) {
            return hazard(
                format!("postBuild drops quotes, so if `{name}` is `123`, `yes` or empty this is no longer a string"),
                format!("add other text, or with a variable that holds a quote mark write `${{q}}{text}${{q}}`"),
            );
        }
        None
    }

    /// Whether the object or the script itself gives a variable a value, other than one that it takes from postBuild.
    fn sets(&self, name: &str, script: &str) -> bool {
        let words: Vec<&str> = script.split(|letter: char| letter.is_whitespace() || letter == ';').collect();
        let reference = format!("${{{name}");
        let assigns =
            |word: &&str| word.strip_prefix(name).is_some_and(|it| it.starts_with('=') && !it.contains(&reference));
        // An object names its own variables, as a container does under `env`.
        let texts = || secret::scalars(self.object, FieldPath::root()).iter().map(|(_, value)| value.text()).collect();
        let is_named = self.texts.get_or_init(texts).contains(name);
        SHELL_VARIABLES.contains(&name)
            || words.iter().any(assigns)
            || words.windows(2).any(|pair| matches!(pair[0], "for" | "read" | "-r") && pair[1] == name)
            || is_named
    }
}

/// `$${`, `$$(` and `$$name` are how people keep a `$` from postBuild. Elsewhere, `$$` is likely meant as it stands.
fn has_stray_pair_of_dollars(text: &str, is_wary: bool) -> bool {
    let is_escape = |(start, _): (usize, &str)| {
        let is_inside_word = text[..start].ends_with(|letter: char| letter.is_alphanumeric());
        match text[start + 2..].chars().next() {
            Some('{') => true,
            Some(next) => !is_wary && !is_inside_word && (next.is_alphanumeric() || matches!(next, '_' | '(')),
            None => false,
        }
    };
    text.replace("$$$$", "").contains("$$") && !text.match_indices("$$").all(is_escape)
}

/// Flux also decrypts a file that a generator has put into a Secret whole.
fn has_encrypted_file(object: &Value) -> bool {
    let is_encrypted = |(_, value): &(_, Value)| {
        let file = STANDARD.decode(value.text().replace('\n', "")).unwrap_or_default();
        sops::holds_ciphertext(&String::from_utf8_lossy(&file))
    };
    secret::is_secret(object) && object["data"].entries().iter().any(is_encrypted)
}

/// Returns true for the common fields in which Kubernetes accepts nothing but a string.
fn must_be_string(path: &FieldPath) -> bool {
    let is_environment_value = has_any_key(path, &["env"]) && has_any_key(path, &["value"]);
    is_environment_value || has_any_key(path, &["labels", "annotations", "data", "stringData"])
}

fn has_any_key(path: &FieldPath, keys: &[&str]) -> bool {
    path.steps().iter().any(|step| matches!(step, Step::Key(key) if keys.contains(&key.as_str())))
}
