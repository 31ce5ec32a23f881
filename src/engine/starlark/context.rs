//! The `ctx` that `expand` and `status` are given.

#![allow(unsafe_code, reason = "Starlark's derive macros write unsafe impls")]
#![allow(non_snake_case, reason = "parameters are named as in Kubernetes")]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use allocative::Allocative;
use anyhow::{Context as _, Result, bail};
use starlark::environment::{Methods, MethodsBuilder};
use starlark::eval::Evaluator;
use starlark::values::none::{NoneOr, NoneType};
use starlark::values::{Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value as Star, starlark_value};
use starlark::{starlark_module, starlark_simple_value};

use super::convert::{from_starlark, to_starlark};
use crate::data::value::Value;
use crate::engine::{NoAnswer, Phase, Query, Request};
use crate::k8s::Selector;

const MAX_WARNINGS: usize = 100;

/// What the methods of `ctx` read and write during one call.
#[derive(ProvidesStaticType)]
pub struct CallState<'a> {
    pub request: &'a Request<'a>,
    pub warnings: RefCell<Vec<String>>,
    /// Whether the call has lacked an object that a cluster may have.
    pub is_blocked: Cell<bool>,
    /// What each look-up has found, so that the call can be repeated.
    pub answers: RefCell<Vec<Vec<Value>>>,
    /// In a traced program, each dict that has been built, with the number of its place.
    pub built: RefCell<Vec<(usize, Value)>>,
}

/// The state of a call that has no `ctx`.
#[derive(ProvidesStaticType)]
pub struct NoState;

/// Starlark gives an attribute no access to the [`CallState`], so the attributes' data is here.
#[derive(Clone, Debug, ProvidesStaticType, NoSerialize, Allocative)]
pub struct Context {
    #[allocative(skip)]
    pub values: Value,
    /// The parent's children, in the phases that see them.
    #[allocative(skip)]
    pub observed: Option<Value>,
    /// Whether the call failed because it read `observed` in another phase.
    #[allocative(skip)]
    pub missed_observed: Arc<AtomicBool>,
}

starlark_simple_value!(Context);

impl fmt::Display for Context {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ctx")
    }
}

starlark::methods_static!(METHODS = methods);

#[starlark_value(type = "ctx")]
impl<'v> StarlarkValue<'v> for Context {
    fn get_methods() -> Option<&'static Methods> {
        Some(METHODS.methods())
    }
}

/// Calls a function with an argument, and with a `ctx` if it takes one.
pub(super) fn call_with<'v>(
    callee: Star<'v>,
    argument: &Value,
    context: Option<Context>,
    evaluator: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Star<'v>> {
    let argument = to_starlark(argument, evaluator.heap());
    match context {
        Some(context) => evaluator.eval_function(callee, &[argument, evaluator.heap().alloc(context)], &[]),
        None => evaluator.eval_function(callee, &[argument], &[]),
    }
}

pub(super) fn state<'a, 'e>(evaluator: &Evaluator<'_, 'a, 'e>) -> Result<&'a CallState<'e>> {
    evaluator.extra.and_then(|extra| extra.downcast_ref::<CallState<'e>>()).context("ctx cannot be used here")
}

impl<'a> CallState<'a> {
    pub fn of(request: &'a Request<'a>) -> CallState<'a> {
        let (warnings, is_blocked, answers, built) = Default::default();
        CallState { request, warnings, is_blocked, answers, built }
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        let found = self.request.cluster.find(query)?;
        self.answers.borrow_mut().push(found.clone());
        Ok(found)
    }

    fn warn(&self, message: String) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&message) {
            warnings.push(message);
        }
    }
}

#[starlark_module]
fn methods(builder: &mut MethodsBuilder) {
    #[starlark(attribute)]
    fn values<'v>(this: &Context, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        Ok(to_starlark(&this.values, heap))
    }

    #[starlark(attribute)]
    fn observed<'v>(this: &Context, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        let Some(observed) = &this.observed else {
            this.missed_observed.store(true, Ordering::Relaxed);
            bail!("`ctx.observed` cannot be read here");
        };
        Ok(to_starlark(observed, heap))
    }

    fn lookup<'v>(
        #[starlark(this)] _this: &Context,
        apiVersion: &str,
        kind: &str,
        name: &str,
        #[starlark(default = NoneOr::None)] namespace: NoneOr<&str>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Star<'v>> {
        let state = state(eval)?;
        let namespace = namespace.into_option().unwrap_or(state.request.namespace());
        let query =
            Query { api_version: apiVersion, kind, namespace: Some(namespace), name: Some(name), selector: None };
        match state.find(&query).as_deref() {
            Ok([.., object]) => return Ok(to_starlark(object, eval.heap())),
            Ok([]) | Err(NoAnswer::Unknown) => {}
            Err(NoAnswer::Refused(reason)) => bail!("{reason}"),
        }
        state.is_blocked.set(true);
        // A trial goes on to the next look-ups, until it uses what this one would have found.
        if matches!(state.request.phase, Phase::Customize) {
            return Ok(Star::new_none());
        }
        let wanted = if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") };
        if state.request.phase.is_in_cluster() {
            bail!("{wanted} is not there yet");
        }
        bail!("{wanted} is not in the input, so it is known only to a cluster")
    }

    fn list<'v>(
        #[starlark(this)] _this: &Context,
        apiVersion: &str,
        kind: &str,
        #[starlark(default = NoneOr::None)] namespace: NoneOr<&str>,
        #[starlark(default = NoneOr::None)] labels: NoneOr<Star<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Star<'v>> {
        let state = state(eval)?;
        let labels = labels.into_option().map(from_starlark).transpose()?.unwrap_or_default();
        let match_labels: Option<BTreeMap<String, String>> =
            serde_json::from_str(&labels.to_string()).ok().context("`labels` must be a dict of strings")?;
        let selector = Selector { match_labels: match_labels.unwrap_or_default(), ..Selector::default() };
        let namespace = match namespace.into_option() {
            Some("*") => None,
            Some(namespace) => Some(namespace),
            None if state.request.is_cluster_scoped() => None,
            None => Some(state.request.namespace()),
        };
        let query = Query { api_version: apiVersion, kind, namespace, name: None, selector: Some(&selector) };
        match state.find(&query) {
            Ok(found) => Ok(to_starlark(&found.into(), eval.heap())),
            Err(NoAnswer::Refused(reason)) => bail!(reason),
            Err(NoAnswer::Unknown) => {
                state.is_blocked.set(true);
                bail!(state.request.phase.describe_unknown(&format!("the list of {kind} objects")))
            }
        }
    }

    fn warn<'v>(
        #[starlark(this)] _this: &Context,
        message: Star<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        state(eval)?.warn(message.to_str());
        Ok(NoneType)
    }
}
