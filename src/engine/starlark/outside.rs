//! The `ctx` that an Action's `apply` and `delete` are given.

#![allow(unsafe_code, reason = "Starlark's derive macros write unsafe impls")]

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use allocative::Allocative;
use anyhow::{Context as _, Result};
use starlark::environment::{Methods, MethodsBuilder};
use starlark::eval::Evaluator;
use starlark::values::none::{NoneOr, NoneType};
use starlark::values::structs::AllocStruct;
use starlark::values::{Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value as Star, starlark_value};
use starlark::{starlark_module, starlark_simple_value};

use super::Program;
use super::convert::{from_starlark, to_starlark};
use crate::api::config::Limits;
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::k8s::Identity;

/// One HTTP request that a module makes.
pub struct Call {
    pub method: String,
    pub path: String,
    pub json: Option<Value>,
    pub headers: BTreeMap<String, String>,
    /// Whether the call changes nothing.
    pub is_read: bool,
    /// Whether sending the call twice does no more than sending it once.
    pub is_repeatable: bool,
}

pub struct Reply {
    pub status: u16,
    pub json: Value,
    pub headers: Value,
}

/// The API, or a recording of it.
pub trait Outside {
    fn http(&self, call: &Call) -> Result<Reply>;
    fn wait(&self, time: Duration) -> Result<()>;
    fn renew_token(&self);
}

#[derive(ProvidesStaticType)]
struct State<'a> {
    outside: &'a dyn Outside,
}

#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct Context {
    #[allocative(skip)]
    results: Value,
}

starlark_simple_value!(Context);

impl fmt::Display for Context {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ctx")
    }
}

starlark::methods_static!(METHODS = methods);

#[starlark_value(type = "action_ctx")]
impl<'v> StarlarkValue<'v> for Context {
    fn get_methods() -> Option<&'static Methods> {
        Some(METHODS.methods())
    }
}

impl Program {
    /// Calls `function(input, ctx)`. `results` are those of the run before.
    pub fn act(
        &self,
        function: &str,
        subject: &Identity,
        input: &Value,
        results: &Value,
        outside: &dyn Outside,
    ) -> Result<Value, Diagnostic> {
        // An Action spends its time waiting for the API, and the runner has a deadline for that.
        let limits = Limits { starlark_seconds: u64::MAX, ..Limits::default() };
        let returned = self.call(function, subject, &limits, &State { outside }, |callee, evaluator| {
            let context = evaluator.heap().alloc(Context { results: results.clone() });
            let arguments = [to_starlark(input, evaluator.heap()), context];
            Ok(from_starlark(evaluator.eval_function(callee, &arguments, &[])?)?)
        });
        returned.map_err(|failure| failure.into_diagnostic())
    }
}

fn outside<'e>(evaluator: &Evaluator<'_, '_, 'e>) -> Result<&'e dyn Outside> {
    let state = evaluator.extra.and_then(|extra| extra.downcast_ref::<State<'e>>());
    Ok(state.context("ctx cannot be used here")?.outside)
}

#[starlark_module]
fn methods(builder: &mut MethodsBuilder) {
    #[starlark(attribute)]
    fn results<'v>(this: &Context, heap: Heap<'v>) -> anyhow::Result<Star<'v>> {
        Ok(to_starlark(&this.results, heap))
    }

    #[allow(clippy::too_many_arguments, reason = "they are Starlark's named parameters")]
    fn http<'v>(
        #[starlark(this)] _this: &Context,
        method: &str,
        path: &str,
        #[starlark(default = NoneOr::None)] json: NoneOr<Star<'v>>,
        #[starlark(default = NoneOr::None)] headers: NoneOr<Star<'v>>,
        #[starlark(require = named, default = false)] read_only: bool,
        #[starlark(require = named, default = false)] idempotent: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Star<'v>> {
        let headers = headers.into_option().map(from_starlark).transpose()?.unwrap_or_default();
        let headers: Option<_> =
            serde_json::from_str(&headers.to_string()).ok().context("`headers` must be a dict of strings")?;
        let method = method.to_ascii_uppercase();
        let is_read = read_only || matches!(method.as_str(), "GET" | "HEAD");
        let reply = outside(eval)?.http(&Call {
            is_repeatable: is_read || idempotent || matches!(method.as_str(), "PUT" | "DELETE"),
            json: json.into_option().map(from_starlark).transpose()?,
            headers: headers.unwrap_or_default(),
            path: path.to_owned(),
            method,
            is_read,
        });
        // Starlark would show only the outermost message, so the causes are written into it.
        let reply = reply.map_err(|error| anyhow::anyhow!("{error:#}"))?;
        let heap = eval.heap();
        Ok(heap.alloc(AllocStruct([
            ("status", heap.alloc(i32::from(reply.status))),
            ("json", to_starlark(&reply.json, heap)),
            ("headers", to_starlark(&reply.headers, heap)),
        ])))
    }

    fn wait<'v>(
        #[starlark(this)] _this: &Context,
        seconds: Star<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let time = from_starlark(seconds)?.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        outside(eval)?.wait(time.context("`seconds` must be a number that is not negative")?)?;
        Ok(NoneType)
    }

    fn renew_token<'v>(
        #[starlark(this)] _this: &Context,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        outside(eval)?.renew_token();
        Ok(NoneType)
    }
}
