//! Compiled modules, and calls into them under the limits.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use starlark::environment::{FrozenModule, Module};
use starlark::eval::{Evaluator, ReturnFileLoader};

use super::library::GLOBALS;
use super::modules::{Text, Unit};
use super::syntax::Syntax;
use crate::api::config::Limits;
use crate::diagnostic::{Diagnostic, Site};
use crate::engine::meter::Meter;
use crate::k8s::Identity;

const MAX_CALL_DEPTH: usize = 200;
const MAX_CALLERS_SHOWN: usize = 3;

/// Frozen, so that every thread can call it.
#[derive(Debug)]
pub struct Program {
    pub(super) main: FrozenModule,
    /// The main module is last.
    texts: Vec<Text>,
    syntax: Syntax,
}

/// A failed call: what went wrong, where, and from where that was called.
pub struct Failure {
    pub message: String,
    pub hint: Option<String>,
    pub sites: Vec<Site>,
}

impl Failure {
    pub fn into_diagnostic(self, first: &str) -> Diagnostic {
        let reasons = [first].into_iter().chain(std::iter::repeat("called from here"));
        let error = Diagnostic::error(self.message).maybe_hint(self.hint);
        reasons.zip(self.sites).fold(
            error,
            |error, (reason, site)| if reason.is_empty() { error.at(site) } else { error.also(reason, site) },
        )
    }
}

impl Program {
    /// Runs each module's top level. `owner` is named if that takes too much memory.
    pub fn compile(units: Vec<Unit>, owner: &Identity, limits: &Limits) -> Result<Program, Diagnostic> {
        let texts: Vec<Text> = units.iter().map(|unit| unit.text.clone()).collect();
        let syntax = Syntax::of(&units);
        let mut frozen: Vec<FrozenModule> = Vec::new();
        for Unit { tree, loads, .. } in units {
            let modules: HashMap<&str, &FrozenModule> =
                loads.iter().map(|(name, index)| (name.as_str(), &frozen[*index])).collect();
            let loader = ReturnFileLoader { modules: &modules };
            let module = Module::with_temp_heap(|module| {
                limited(&module, owner, limits, &texts, |evaluator| {
                    evaluator.set_loader(&loader);
                    evaluator.eval_module(tree, &GLOBALS).map(drop)
                })?;
                let _meter = Meter::start(owner, limits);
                module.freeze().map_err(|error| describe(&error.into(), &texts))
            });
            frozen.push(module.map_err(|failure| failure.into_diagnostic(""))?);
        }
        let main = frozen.pop().ok_or_else(|| Diagnostic::error("there is no module"))?;
        Ok(Program { main, texts, syntax })
    }

    pub fn syntax(&self) -> &Syntax {
        &self.syntax
    }

    /// Whether any of the modules holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.sources().any(|source| source.text.contains(text))
    }

    pub fn defines(&self, function: &str) -> bool {
        self.main.names().any(|name| name.as_str() == function)
    }

    /// Where `function` is defined, or else the start of the main module.
    pub fn site_of(&self, function: &str) -> Option<Site> {
        let text = self.texts.last()?;
        let start = text.source.text.find(&format!("def {function}(")).map(|at| at + "def ".len());
        Some(text.site(start.map_or(0..0, |start| start..start + function.len())))
    }

    /// The modules that are not written inline, each with its key in a ConfigMap.
    pub fn shared_modules(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().filter_map(|text| Some((text.key()?, text.source.text.as_str())))
    }

    pub fn sources(&self) -> impl Iterator<Item = &crate::data::yaml::SourceText> {
        self.texts.iter().map(|text| &*text.source)
    }

    /// Runs `work`, which is given `function`, on a heap of its own. `state` is for native functions.
    pub fn call<'e, T>(
        &self,
        function: &str,
        subject: &Identity,
        limits: &Limits,
        state: &dyn starlark::any::AnyLifetime<'e>,
        work: impl for<'v> FnOnce(starlark::values::Value<'v>, &mut Evaluator<'v, '_, 'e>) -> starlark::Result<T>,
    ) -> Result<T, Failure> {
        let result = Module::with_temp_heap(|module| {
            limited(&module, subject, limits, &self.texts, |evaluator| {
                evaluator.extra = Some(state);
                let callee = self.main.get(function)?;
                work(module.heap().access_owned_frozen_value(&callee), evaluator)
            })
        });
        result.map_err(|mut failure| {
            if failure.sites.is_empty() {
                failure.sites.extend(self.site_of(function));
            }
            failure
        })
    }
}

fn limited<'v, 'a, 'e: 'a, T>(
    module: &'a Module<'v>,
    subject: &Identity,
    limits: &Limits,
    texts: &[Text],
    work: impl FnOnce(&mut Evaluator<'v, 'a, 'e>) -> starlark::Result<T>,
) -> Result<T, Failure> {
    let (mib, steps) = (limits.starlark_mib, limits.starlark_steps);
    let meter = Meter::start(subject, limits);
    let was_over = std::rc::Rc::new(Cell::new(false));
    let flag = was_over.clone();
    let mut evaluator = Evaluator::new(module);
    evaluator.disable_gc();
    evaluator.set_check_cancelled(Box::new(move || {
        flag.set(meter.is_over());
        flag.get()
    }));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        evaluator.set_max_callstack_size(MAX_CALL_DEPTH)?;
        evaluator.set_max_tick_count(steps)?;
        work(&mut evaluator)
    }));
    let error = match outcome {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(error)) => error,
        Err(_) => {
            anyhow::anyhow!("the Starlark interpreter failed on this input, perhaps on a value that is far too large")
                .into()
        }
    };
    let mut failure = describe(&error, texts);
    let raise = |field: &str| Some(format!("look for a runaway loop, or raise `limits.{field}` in the ExpandConfig"));
    if was_over.get() {
        (failure.message, failure.hint) =
            (format!("Starlark passed the memory limit of {mib} MiB"), raise("starlarkMib"));
    } else if evaluator.get_total_tick_count() > steps {
        (failure.message, failure.hint) =
            (format!("Starlark passed the limit of {steps} steps"), raise("starlarkSteps"));
    } else if matches!(error.kind(), starlark::ErrorKind::StackOverflow(_)) {
        failure.message = format!("Starlark calls nest deeper than the limit of {MAX_CALL_DEPTH}");
    }
    Err(failure)
}

fn describe(error: &starlark::Error, texts: &[Text]) -> Failure {
    let callers = error.call_stack().frames.iter().rev().filter_map(|frame| frame.location.as_ref());
    let mut spans: Vec<_> = error.span().into_iter().chain(callers).collect();
    spans.dedup();
    let site = |at: &starlark::codemap::FileSpan| {
        Some(texts.iter().find(|text| text.source.name == at.filename())?.site_of(at.span))
    };
    let message = error.without_diagnostic().to_string();
    let message = message.strip_prefix("fail: ").unwrap_or(&message).to_owned();
    let hint = message
        .starts_with("Key `")
        .then(|| "give the field a default in the schema, or read it with .get()".to_owned());
    Failure { message, hint, sites: spans.into_iter().take(1 + MAX_CALLERS_SHOWN).filter_map(site).collect() }
}
