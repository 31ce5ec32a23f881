//! Evaluates comprehensions such as `all`, `map` and `transformMap`.

use std::sync::Arc;

use super::budget::NEW_MAP_COST;
use super::eval::Evaluator;
use super::expr::{Loop, LoopKind};
use super::val::Entries;
use super::{Budget, Error, Result, Val, operators};

/// `all` and `exists` go on after an error, so they pay this much for the work of making one.
const ABSORBED_ERROR_COST: usize = 8;

/// The values of the loop variables in one pass. A loop with one variable binds only `value`.
struct Iteration<'a> {
    index_or_key: Val<'a>,
    value: Val<'a>,
}

/// Each iteration that passed the filter, with the result of the body.
type BodyResults<'a> = Vec<(Iteration<'a>, Val<'a>)>;

impl<'a> Evaluator<'_, 'a> {
    pub fn eval_loop(&mut self, comprehension: &Loop) -> Result<Val<'a>> {
        let range = self.eval(&comprehension.range)?.force(self.budget)?;
        let iterations = iterations_over(&range, comprehension.has_two_variables)?;
        self.budget.charge(iterations.len())?;
        match comprehension.kind {
            LoopKind::All => self.eval_quantifier(comprehension, &iterations, false).map(Val::Bool),
            LoopKind::Exists => self.eval_quantifier(comprehension, &iterations, true).map(Val::Bool),
            LoopKind::ExistsOne => self.eval_exists_one(comprehension, &iterations).map(Val::Bool),
            LoopKind::TransformList => {
                let results = self.eval_bodies(comprehension, iterations)?;
                Ok(Val::list(results.into_iter().map(|(_, result)| result)))
            }
            LoopKind::TransformMap => collect_map(self.eval_bodies(comprehension, iterations)?, self.budget),
            LoopKind::TransformMapEntry => merge_entries(self.eval_bodies(comprehension, iterations)?, self.budget),
            LoopKind::SortBy => {
                let results = self.eval_bodies(comprehension, iterations)?;
                let keyed_items = results.into_iter().map(|(iteration, sort_key)| (sort_key, iteration.value));
                operators::sort(keyed_items.collect(), self.budget)
            }
        }
    }

    /// Runs `action` with the loop variables bound.
    fn with_variables<T>(
        &mut self,
        comprehension: &Loop,
        iteration: &Iteration<'a>,
        action: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer_count = self.locals.len();
        if comprehension.has_two_variables {
            self.locals.push(Ok(iteration.index_or_key.clone()));
        }
        self.locals.push(Ok(iteration.value.clone()));
        let result = action(self);
        self.locals.truncate(outer_count);
        result
    }

    fn eval_predicate(&mut self, comprehension: &Loop, iteration: &Iteration<'a>) -> Result<bool> {
        self.with_variables(comprehension, iteration, |evaluator| evaluator.eval_bool(&comprehension.body))
    }

    /// Evaluates `all`, which false decides, or `exists`, which true decides. As with `&&` and `||`, an item with the
    /// deciding value wins over an error in another item.
    fn eval_quantifier(
        &mut self,
        comprehension: &Loop,
        iterations: &[Iteration<'a>],
        deciding_value: bool,
    ) -> Result<bool> {
        let mut first_error = None;
        for iteration in iterations {
            match self.eval_predicate(comprehension, iteration) {
                Ok(result) if result == deciding_value => return Ok(deciding_value),
                Ok(_) => {}
                Err(error) => {
                    self.budget.charge(ABSORBED_ERROR_COST)?;
                    if first_error.is_none() {
                        first_error = Some(error);
                    }
                }
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(!deciding_value),
        }
    }

    fn eval_exists_one(&mut self, comprehension: &Loop, iterations: &[Iteration<'a>]) -> Result<bool> {
        let mut matches = 0;
        for iteration in iterations {
            if self.eval_predicate(comprehension, iteration)? {
                matches += 1;
            }
        }
        Ok(matches == 1)
    }

    fn eval_bodies(&mut self, comprehension: &Loop, iterations: Vec<Iteration<'a>>) -> Result<BodyResults<'a>> {
        let mut results = Vec::new();
        for iteration in iterations {
            let result = self.with_variables(comprehension, &iteration, |evaluator| {
                if let Some(filter) = &comprehension.filter
                    && !evaluator.eval_bool(filter)?
                {
                    return Ok(None);
                }
                evaluator.eval(&comprehension.body).map(Some)
            })?;
            if let Some(result) = result {
                results.push((iteration, result));
            }
        }
        Ok(results)
    }
}

fn iterations_over<'a>(range: &Val<'a>, has_two_variables: bool) -> Result<Vec<Iteration<'a>>> {
    match range {
        Val::List(items) => {
            let iteration = |(index, item): (usize, &Val<'a>)| Iteration {
                index_or_key: Val::from_usize(index),
                value: item.clone(),
            };
            Ok(items.iter().enumerate().map(iteration).collect())
        }
        Val::Map(entries) => {
            let mut iterations = Vec::with_capacity(entries.len());
            for (key, value) in entries.iter() {
                // A single variable ranges over the keys of a map.
                let value = if has_two_variables { value.clone() } else { key.into() };
                iterations.push(Iteration { index_or_key: key.into(), value });
            }
            Ok(iterations)
        }
        other => Err(Error::new(format!("only a list or a map can be looped over, not {}", other.type_name()))),
    }
}

/// Builds the result of `transformMap`, where each key keeps its place and takes the result of the body.
fn collect_map<'a>(results: BodyResults<'a>, budget: &Budget) -> Result<Val<'a>> {
    let mut map = Entries::new();
    for (iteration, result) in results {
        map.insert(iteration.index_or_key.to_key()?, result);
    }
    budget.charge(NEW_MAP_COST)?;
    Ok(Val::Map(Arc::new(map)))
}

/// Builds the result of `transformMapEntry`, where each result of the body is a map of entries to add.
fn merge_entries<'a>(results: BodyResults<'a>, budget: &Budget) -> Result<Val<'a>> {
    let mut map = Entries::new();
    for (_, result) in results {
        let Val::Map(entries) = result.force(budget)? else {
            return Err(Error::new("transformMapEntry needs a map for each entry"));
        };
        budget.charge(entries.len())?;
        for (key, value) in entries.iter() {
            if map.insert(key.clone(), value.clone()).is_some() {
                return Err(Error::new(format!("transformMapEntry gives one key twice: {key:?}")));
            }
        }
    }
    budget.charge(NEW_MAP_COST)?;
    Ok(Val::Map(Arc::new(map)))
}
