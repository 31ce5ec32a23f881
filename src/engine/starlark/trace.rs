//! Finds the line at which a script built a child, or one field of it.
//!
//! A dict does not know where it was made. So a message that needs the line has the call repeated, in a copy of the
//! program that notes each dict that it builds and each entry that it assigns. Scripts are pure, so it builds the same.

use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use starlark::codemap::Span;
use starlark::environment::{Globals, GlobalsBuilder};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::syntax::ast::{ArgumentP, AssignP, AssignTargetP, AstExpr, AstStmt, ExprP, StmtP};
use starlark::values::Value as Star;

use super::Program;
use super::context::{CallState, Context, call_with, state};
use super::convert::from_starlark;
use super::modules::{Unit, parse};
use super::syntax::{identifier, literal_text};
use crate::api::config::Limits;
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::Site;
use crate::engine::{Cluster, NoAnswer, Phase, Query, Request};
use crate::k8s::{Identity, Object, Scope};
use crate::lang::cel::Budget;

/// Each note holds a copy of its dict, so a script that builds more is traced only this far.
const MAX_NOTES: usize = 100_000;

static GLOBALS: LazyLock<Globals> = LazyLock::new(|| super::library::globals().with(tracing).build());

#[starlark_module]
fn tracing(builder: &mut GlobalsBuilder) {
    fn note_built_<'v>(place: u32, value: Star<'v>, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<Star<'v>> {
        let mut built = state(eval)?.built.borrow_mut();
        if built.len() < MAX_NOTES {
            built.extend(from_starlark(value).ok().map(|data| (place as usize, data)));
        }
        Ok(value)
    }
}

/// A call that has made children, with all that is needed to repeat it.
pub struct Replay {
    argument: Value,
    context: Option<Context>,
    answers: Vec<Vec<Value>>,
    limits: Limits,
    trace: OnceLock<Option<Trace>>,
}

struct Trace {
    children: Value,
    /// Each dict or entry in the order in which it was built, with the number of its place.
    notes: Vec<(usize, Value)>,
}

#[derive(Debug)]
pub(super) struct Traced {
    program: Program,
    places: Vec<Place>,
    /// What the top levels have built.
    notes: Vec<(usize, Value)>,
}

/// An expression that builds a dict, or whose value is assigned to a key.
#[derive(Debug)]
struct Place {
    module: usize,
    span: Span,
    /// The keys that are written as constants, with the places of their values.
    keys: Vec<(String, Span)>,
    is_assignment: bool,
}

/// Gives the look-ups the answers that they got the first time.
struct SameAnswers(Mutex<std::vec::IntoIter<Vec<Value>>>);

impl Cluster for SameAnswers {
    fn scope(&self, _: &str, _: &str) -> Option<Scope> {
        None
    }

    fn find(&self, _: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).next().ok_or(NoAnswer::Unknown)
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}

impl Replay {
    pub(super) fn new(argument: Value, context: Option<Context>, answers: Vec<Vec<Value>>, limits: Limits) -> Replay {
        Replay { argument, context, answers, limits, trace: OnceLock::new() }
    }

    /// Returns the place that gave `field` to the child at `position`. If that is not known, it is the place of the
    /// nearest field above it that is.
    pub fn site_of(&self, program: &Program, position: usize, field: &FieldPath) -> Option<Site> {
        let trace = self.trace.get_or_init(|| self.repeat(program)).as_ref()?;
        let places = &program.traced.get()?.as_ref()?.places;
        let site = |number: usize, key: &str| {
            let place = &places[trace.notes[number].0];
            let span = place.keys.iter().find(|(written, _)| written == key).map_or(place.span, |(_, span)| *span);
            program.texts[place.module].site_of(span)
        };

        let mut holder = trace.children.items().get(position)?;
        let mut nearest = trace.best_note(holder, "kind", trace.notes.len())?;
        let mut found = site(nearest, "kind");
        for step in field.steps() {
            let Some(inner) = holder.at(&FieldPath::from_iter([step.clone()])) else { break };
            if let Step::Key(key) = step
                && let Some(number) = trace.best_note(holder, key, nearest)
            {
                (nearest, found) = (number, site(number, key));
            }
            holder = inner;
        }
        Some(found)
    }

    fn repeat(&self, program: &Program) -> Option<Trace> {
        // The notes take steps and memory of their own.
        let Limits { starlark_steps: steps, starlark_mib: mib, .. } = self.limits;
        let limits = Limits { starlark_steps: steps.saturating_mul(4), starlark_mib: mib * 4, ..self.limits };
        let parent = Object::made(self.argument.clone());
        let (cluster, budget) = (SameAnswers(Mutex::new(self.answers.clone().into_iter())), Budget::new(0));
        let (values, phase) = (&Value::Null, Phase::Build);
        let request = Request { parent: &parent, values, cluster: &cluster, phase, limits: &limits, budget: &budget };

        let traced = program.traced.get_or_init(|| Traced::of(program, &request).map(Box::new)).as_ref()?;
        let state = CallState::of(&request);
        let result = traced.program.call(program.entry(), &parent.identity(), &limits, &state, |callee, evaluator| {
            Ok(from_starlark(call_with(callee, &self.argument, self.context.clone(), evaluator)?)?)
        });
        let result = result.ok()?;
        let mut notes = [traced.notes.clone(), state.built.take()].concat();
        for (place, value) in &mut notes {
            if let Place { is_assignment: true, keys, .. } = &traced.places[*place] {
                let assigned = std::mem::take(value);
                value.make_map().insert(&keys[0].0, assigned);
            }
        }
        Some(Trace { children: result.get("children").unwrap_or(&result).clone(), notes })
    }
}

impl Trace {
    /// Returns the note that has the entry at `key` as `holder` has it, and is otherwise most like it. Of equals, it
    /// takes the one that was built last before the note `around`, since a dict is built before the one that holds it.
    fn best_note(&self, holder: &Value, key: &str, around: usize) -> Option<usize> {
        let wanted = holder.get(key)?;
        let has_entry =
            |note: &Value| note.get(key).is_some_and(|value| value == wanted || likeness(value, wanted) > 0);
        let candidates = self.notes.iter().enumerate().filter(|(_, (_, note))| has_entry(note));
        let rank = |(number, (_, note)): &(usize, &(usize, Value))| {
            (likeness(note, holder), *number <= around, std::cmp::Reverse(number.abs_diff(around)))
        };
        candidates.max_by_key(rank).map(|(number, _)| number)
    }
}

/// Counts the scalars that two values have in the same places.
fn likeness(first: &Value, second: &Value) -> usize {
    match first {
        Value::Map(map) => map.entries().iter().filter_map(|(key, it)| Some(likeness(it, second.get(key)?))).sum(),
        Value::List(items) => items.iter().zip(second.items()).map(|(one, other)| likeness(one, other)).sum(),
        scalar => usize::from(scalar == second),
    }
}

impl Traced {
    fn of(program: &Program, request: &Request<'_>) -> Option<Traced> {
        let mut places = Vec::new();
        let mut units = Vec::new();
        for (module, (text, loads)) in program.texts.iter().zip(&program.loads).enumerate() {
            let first = places.len();
            let tree = parse(text).ok()?;
            add_assignments(tree.statement(), module, &mut places);
            tree.statement().node.visit_expr(|expression| add_dicts(expression, module, &mut places));

            // An assignment comes before a dict with the same span, so it ends up on the outside.
            let mut insertions = Vec::new();
            for (number, Place { span, .. }) in places.iter().enumerate().skip(first) {
                insertions.push((span.begin().get() as usize, number + 1, format!(" note_built_({number}, (")));
                insertions.push((span.end().get() as usize, 0, "))".to_owned()));
            }
            insertions.sort();
            let mut code = text.source.text.clone();
            for (offset, _, inserted) in insertions.into_iter().rev() {
                code.insert_str(offset, &inserted);
            }
            let text = text.rewritten(code);
            units.push(Unit { tree: parse(&text).ok()?, text, loads: loads.clone() });
        }
        let state = CallState::of(request);
        let program = Program::load(units, &request.parent.identity(), request.limits, (&GLOBALS, &state)).ok()?;
        Some(Traced { program, places, notes: state.built.take() })
    }
}

fn add_assignments(statement: &AstStmt, module: usize, places: &mut Vec<Place>) {
    if let StmtP::Assign(AssignP { lhs, rhs, .. }) = &statement.node
        && let AssignTargetP::Index(target) = &lhs.node
        && let Some(key) = literal_text(&target.1)
    {
        places.push(Place { module, span: rhs.span, keys: vec![(key.to_owned(), rhs.span)], is_assignment: true });
    }
    statement.node.visit_stmt(|inner| add_assignments(inner, module, places));
}

fn add_dicts(expression: &AstExpr, module: usize, places: &mut Vec<Place>) {
    let mut add = |keys| places.push(Place { module, span: expression.span, keys, is_assignment: false });
    match &expression.node {
        ExprP::Dict(entries) => {
            add(entries.iter().filter_map(|(key, value)| Some((literal_text(key)?.to_owned(), value.span))).collect());
        }
        ExprP::DictComprehension(..) => add(Vec::new()),
        ExprP::Call(callee, arguments) if matches!(identifier(callee), Some("dict" | "struct")) => {
            let named = arguments.args.iter().filter_map(|argument| match &argument.node {
                ArgumentP::Named(keyword, value) => Some((keyword.node.clone(), value.span)),
                _ => None,
            });
            add(named.collect());
        }
        _ => {}
    }
    expression.node.visit_expr(|inner| add_dicts(inner, module, places));
}
