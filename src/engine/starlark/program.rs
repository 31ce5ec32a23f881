//! Compiled modules, and calls into them under the limits.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::OnceLock;

use starlark::PrintHandler;
use starlark::any::AnyLifetime;
use starlark::codemap::Span;
use starlark::environment::{FrozenModule, Globals, Module};
use starlark::eval::{Evaluator, ReturnFileLoader};

use super::context::NoState;
use super::library::GLOBALS;
use super::modules::{Text, Unit};
use super::syntax::{Syntax, selects_from_values};
use super::trace::Traced;
use crate::api::config::Limits;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Site};
use crate::engine::meter::{Meter, mib_to_bytes};
use crate::k8s::Identity;

const MAX_CALL_DEPTH: usize = 200;
const MAX_CALLERS_SHOWN: usize = 3;
const MAX_PRINTED_LINES: usize = 100;

/// A module with all that it loads. It is frozen, so that every thread can call it.
#[derive(Debug)]
pub struct Program {
    pub(super) main: FrozenModule,
    /// The text of each module. The main module is last.
    pub(super) texts: Vec<Text>,
    /// For each module, each name in a `load()` and the index of the module that it stands for.
    pub(super) loads: Vec<Vec<(String, usize)>>,
    syntax: Syntax,
    /// What the top levels have printed.
    pub printed: Vec<String>,
    /// A copy that notes where it builds each dict. It is made when a message first needs it.
    pub(super) traced: OnceLock<Option<Box<Traced>>>,
}

/// Gathers what `print` writes, since only masked text may leave the program.
#[derive(Default)]
pub struct Printed(pub RefCell<Vec<String>>);

impl PrintHandler for Printed {
    fn println(&self, text: &str) -> starlark::Result<()> {
        let mut lines = self.0.borrow_mut();
        if lines.len() < MAX_PRINTED_LINES {
            lines.push(text.to_owned());
        } else if lines.len() == MAX_PRINTED_LINES {
            lines.push(format!("no more than {MAX_PRINTED_LINES} lines of one call are shown"));
        }
        Ok(())
    }
}

/// A failed call: what went wrong, where, and from where that was called.
pub struct Failure {
    pub message: String,
    pub hint: Option<String>,
    /// The key that a dict did not have, if that is what went wrong. It serves hints only.
    pub missing_key: Option<String>,
    pub sites: Vec<Site>,
    /// Whether the expression that failed selects from the config's values. It serves hints only.
    pub reads_values: bool,
    /// How far the function that we have called had got.
    pub stop: Option<Span>,
}

impl Failure {
    /// Returns an error at the line that failed.
    pub fn into_diagnostic(self) -> Diagnostic {
        let mut error = Diagnostic::error(self.message).maybe_hint(self.hint);
        let mut sites = self.sites.into_iter();
        error.site = sites.next();
        for caller in sites {
            error = error.also("called from here", caller);
        }
        error
    }

    /// Returns an error whose own site is left for the caller to set. The line that failed is shown with `label`.
    pub fn into_related(self, label: &str) -> Diagnostic {
        let mut error = self.into_diagnostic();
        if let Some(site) = error.site.take() {
            error.related.insert(0, (label.to_owned(), site));
        }
        error
    }
}

impl Program {
    /// Runs each module's top level. `owner` is named if that takes too much memory.
    pub fn compile(units: Vec<Unit>, owner: &Identity, limits: &Limits) -> Result<Program, Diagnostic> {
        Program::load(units, owner, limits, (&GLOBALS, &NoState))
    }

    /// The functions among `globals` can reach `state`.
    pub(super) fn load<'e>(
        units: Vec<Unit>,
        owner: &Identity,
        limits: &Limits,
        (globals, state): (&Globals, &dyn AnyLifetime<'e>),
    ) -> Result<Program, Diagnostic> {
        let texts: Vec<Text> = units.iter().map(|unit| unit.text.clone()).collect();
        let all_loads = units.iter().map(|unit| unit.loads.clone()).collect();
        let printed = Printed::default();
        let syntax = Syntax::of(&units);
        let mut frozen: Vec<FrozenModule> = Vec::new();
        for Unit { tree, loads, .. } in units {
            let modules: HashMap<&str, &FrozenModule> =
                loads.iter().map(|(name, index)| (name.as_str(), &frozen[*index])).collect();
            let loader = ReturnFileLoader { modules: &modules };
            let module = Module::with_temp_heap(|module| {
                with_limits(&module, owner, limits, &texts, |evaluator| {
                    evaluator.set_loader(&loader);
                    evaluator.set_print_handler(&printed);
                    evaluator.extra = Some(state);
                    evaluator.eval_module(tree, globals).map(drop)
                })?;
                let _meter = Meter::start(owner, limits);
                module.freeze().map_err(|error| describe(&error.into(), &texts))
            });
            frozen.push(module.map_err(|failure| failure.into_diagnostic())?);
        }
        let main = frozen.pop().ok_or_else(|| Diagnostic::error("there is no module"))?;
        Ok(Program { main, texts, loads: all_loads, syntax, printed: printed.0.take(), traced: OnceLock::new() })
    }

    pub fn syntax(&self) -> &Syntax {
        &self.syntax
    }

    pub fn defines(&self, function: &str) -> bool {
        self.main.names().any(|name| name.as_str() == function)
    }

    /// Returns the site where `function` is defined, or else the start of the main module.
    pub fn site_of(&self, function: &str) -> Option<Site> {
        let main = self.texts.last()?;
        Some(match self.syntax.span_of_function(function) {
            Some(span) => main.site_of(span),
            None => main.site(0..0),
        })
    }

    /// Returns the ConfigMap key and the text of each module that is not written inline.
    pub fn shared_modules(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().filter_map(|text| Some((text.key()?, text.source.text.as_str())))
    }

    pub fn sources(&self) -> impl Iterator<Item = &SourceText> {
        self.texts.iter().map(|text| &*text.source)
    }

    /// Hands `function` to `work`, which runs on a heap of its own. Native functions can reach `state`.
    pub fn call<'e, T>(
        &self,
        function: &str,
        subject: &Identity,
        limits: &Limits,
        state: &dyn AnyLifetime<'e>,
        work: impl for<'v> FnOnce(starlark::values::Value<'v>, &mut Evaluator<'v, '_, 'e>) -> starlark::Result<T>,
    ) -> Result<T, Failure> {
        self.call_printing(function, subject, limits, (state, &Printed::default()), work)
    }

    /// Works like [`Program::call`], and keeps what the call prints.
    pub fn call_printing<'e, T>(
        &self,
        function: &str,
        subject: &Identity,
        limits: &Limits,
        (state, printed): (&dyn AnyLifetime<'e>, &Printed),
        work: impl for<'v> FnOnce(starlark::values::Value<'v>, &mut Evaluator<'v, '_, 'e>) -> starlark::Result<T>,
    ) -> Result<T, Failure> {
        let result = Module::with_temp_heap(|module| {
            with_limits(&module, subject, limits, &self.texts, |evaluator| {
                evaluator.extra = Some(state);
                evaluator.set_print_handler(printed);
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

/// Runs `work` on a new evaluator, under the limits on memory, steps and call depth.
fn with_limits<'v, 'a, 'e: 'a, T>(
    module: &'a Module<'v>,
    subject: &Identity,
    limits: &Limits,
    texts: &[Text],
    work: impl FnOnce(&mut Evaluator<'v, 'a, 'e>) -> starlark::Result<T>,
) -> Result<T, Failure> {
    let meter = Meter::start(subject, limits);
    let meter_was_over = Rc::new(Cell::new(false));
    let mut evaluator = Evaluator::new(module);
    evaluator.disable_gc();
    #[cfg(feature = "playground")]
    let last_statement = super::progress::LastStatement::follow(&mut evaluator, texts);
    evaluator.set_check_cancelled(Box::new({
        let meter_was_over = meter_was_over.clone();
        move || {
            meter_was_over.set(meter.is_over());
            meter_was_over.get()
        }
    }));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        evaluator.set_max_callstack_size(MAX_CALL_DEPTH)?;
        evaluator.set_max_tick_count(limits.starlark_steps)?;
        // The meter counts only where our allocator is installed. This limit holds in every build.
        evaluator.set_max_heap_size(mib_to_bytes(limits.starlark_mib))?;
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
    // Starlark names no place when a call passes one of its limits.
    #[cfg(feature = "playground")]
    if failure.sites.is_empty() {
        failure.sites.extend(last_statement.site(texts));
    }
    let hint = |field: &str| Some(format!("look for a runaway loop, or raise `limits.{field}` in the ExpandConfig"));
    let heap_bytes = evaluator.heap().peak_allocated_bytes() + evaluator.frozen_heap().allocated_bytes();
    if meter_was_over.get() || heap_bytes > mib_to_bytes(limits.starlark_mib) {
        failure.message = format!("Starlark passed the memory limit of {} MiB", limits.starlark_mib);
        failure.hint = hint("starlarkMib");
    } else if evaluator.get_total_tick_count() > limits.starlark_steps {
        failure.message = format!("Starlark passed the limit of {} steps", limits.starlark_steps);
        failure.hint = hint("starlarkSteps");
    } else if matches!(error.kind(), starlark::ErrorKind::StackOverflow(_)) {
        failure.message = format!("Starlark calls nest deeper than the limit of {MAX_CALL_DEPTH}");
    }
    Err(failure)
}

fn describe(error: &starlark::Error, texts: &[Text]) -> Failure {
    let callers = error.call_stack().frames.iter().rev().filter_map(|frame| frame.location.as_ref());
    let mut locations: Vec<_> = error.span().into_iter().chain(callers).collect();
    locations.dedup();
    let stop = locations.last().map(|location| location.span);
    let mut sites = Vec::new();
    for location in locations.into_iter().take(1 + MAX_CALLERS_SHOWN) {
        if let Some(text) = texts.iter().find(|text| text.source.name == location.filename()) {
            sites.push(text.site_of(location.span));
        }
    }

    let message = error.without_diagnostic().to_string();
    let message = message.strip_prefix("fail: ").unwrap_or(&message).to_owned();
    // Starlark has no public type for a missing key. Only the hint rests on its wording.
    let (mut hint, mut missing_key) = (None, None);
    if let Some((key, _)) = message.strip_prefix("Key `").and_then(|rest| rest.split_once('`')) {
        hint = Some("give the field a default in the schema, or read it with .get()".to_owned());
        missing_key = Some(key.trim_matches('"').to_owned());
    }
    let reads_values = error.span().is_some_and(|at| selects_from_values(at.source_span()));
    Failure { message, hint, missing_key, reads_values, sites, stop }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::{FieldPath, literal};
    use crate::engine::meter;
    use crate::engine::starlark::{Modules, gather};
    use crate::k8s::Object;

    #[test]
    fn memory_is_limited_even_if_the_meter_sees_nothing() {
        let source = "def grow(): return [str(n) * 50 for n in range(100000)]";
        let owner = Object::made(literal!({"spec": {"source": source}}));
        let modules = Modules { file_of: &|_| None, read: &|_| None, config_maps: Vec::new() };
        let units = gather(&owner, &FieldPath::of(&["spec"]), &modules).unwrap();
        let limits = Limits { starlark_mib: 2, ..Limits::default() };
        let program = Program::compile(units, &owner.identity(), &limits).unwrap();
        let result = program.call("grow", &owner.identity(), &limits, &NoState, |callee, evaluator| {
            // This credit stands for a build in which no allocator reports to the meter.
            meter::admit(isize::MIN / 2);
            evaluator.eval_function(callee, &[], &[]).map(drop)
        });
        assert_eq!(result.err().unwrap().message, "Starlark passed the memory limit of 2 MiB");
    }
}
