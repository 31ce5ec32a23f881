//! Makes up the statuses that a ported hook may be waiting for. They serve only to refuse such a hook.

use super::syntax::Syntax;
use crate::data::value::{Value, literal};

/// Each text that a hook compares something with costs one more call.
const MAX_TEXTS: usize = 16;
const USUAL_CONDITIONS: [&str; 3] = ["Ready", "Available", "Complete"];

/// Returns the children in several states. In each, the status has every field that the code may name. Those fields
/// hold the wanted number of replicas at first, and then each text that the code compares something with.
pub fn later_states<'a>(children: &'a [Value], syntax: &'a Syntax) -> impl Iterator<Item = Vec<Value>> + 'a {
    let texts = syntax.compared_strings().take(MAX_TEXTS).map(|text| Some(Value::from(text)));
    let fillings = [None].into_iter().chain(texts).filter(|_| !children.is_empty());
    fillings.map(|filling| children.iter().map(|child| with_status(child, filling.clone(), syntax)).collect())
}

fn with_status(child: &Value, filling: Option<Value>, syntax: &Syntax) -> Value {
    let count = child["spec"].get("replicas").or(child["spec"].get("completions")).cloned();
    let filling = filling.or(count).unwrap_or(Value::Int(1));
    let types = USUAL_CONDITIONS.into_iter().chain(syntax.compared_strings());
    let conditions: Value = types.map(|name| literal!({"type": name, "status": "True"})).collect();

    let mut child = child.clone();
    let status = child.map_at(&["status"]);
    for name in syntax.strings().filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        status.insert(name, filling.clone());
    }
    status.insert("conditions", conditions);
    status.insert("observedGeneration", Value::Int(1));
    status.insert("loadBalancer", literal!({"ingress": [{"ip": "192.0.2.1", "hostname": "example.com"}]}));
    child
}
