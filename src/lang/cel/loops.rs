//! Runs comprehensions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::eval::Evaluator;
use super::expr::{Loop, LoopKind};
use super::{Error, Result, Val, operators};

/// An index or key, and the value there.
type Entry<'a> = (Val<'a>, Val<'a>);

impl<'a> Evaluator<'_, 'a> {
    pub fn run_loop(&mut self, each: &Loop) -> Result<Val<'a>> {
        let entries: Vec<Entry<'a>> = match self.eval(&each.range)?.force(self.budget)? {
            Val::List(items) => {
                items.iter().enumerate().map(|(index, item)| (Val::count(index), item.clone())).collect()
            }
            Val::Map(map) if each.two_variables => map.iter().map(|(key, value)| (key.into(), value.clone())).collect(),
            Val::Map(map) => map.keys().map(|key| (key.into(), key.into())).collect(),
            other => {
                return Err(Error::new(format!("only a list or a map can be looped over, not {}", other.type_name())));
            }
        };
        self.budget.charge(entries.len())?;
        if matches!(each.kind, LoopKind::All | LoopKind::Exists) {
            return self.quantify(each, &entries, each.kind == LoopKind::Exists).map(Val::Bool);
        }
        let mut results = Vec::new();
        for entry in entries {
            let result = self.with(each, &entry, |this| match &each.filter {
                Some(filter) if !this.condition(filter)? => Ok(None),
                _ if each.kind == LoopKind::ExistsOne => Ok(this.condition(&each.body)?.then_some(Val::Null)),
                _ => this.eval(&each.body).map(Some),
            })?;
            results.extend(result.map(|result| (entry, result)));
        }
        self.collect(each.kind, results)
    }

    fn with<T>(&mut self, each: &Loop, (key, value): &Entry<'a>, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.extend(each.two_variables.then(|| key.clone()));
        self.locals.push(value.clone());
        let result = body(self);
        self.locals.truncate(outer);
        result
    }

    /// Like `&&` and `||`, a deciding item wins over an error in another.
    fn quantify(&mut self, each: &Loop, entries: &[Entry<'a>], decisive: bool) -> Result<bool> {
        let mut outcome = Ok(!decisive);
        for entry in entries {
            match self.with(each, entry, |this| this.condition(&each.body)) {
                Ok(flag) if flag == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(error) => {
                    self.budget.charge(8)?;
                    outcome = outcome.and(Err(error));
                }
            }
        }
        outcome
    }

    fn collect(&self, kind: LoopKind, results: Vec<(Entry<'a>, Val<'a>)>) -> Result<Val<'a>> {
        let mut map = BTreeMap::new();
        match kind {
            LoopKind::ExistsOne => return Ok(Val::Bool(results.len() == 1)),
            LoopKind::SortBy => {
                return operators::sort(results.into_iter().map(|((_, item), key)| (key, item)).collect(), self.budget);
            }
            LoopKind::Map => {
                for ((key, _), result) in results {
                    map.insert(key.to_key()?, result);
                }
            }
            LoopKind::MapEntries => {
                for (_, result) in results {
                    let Val::Map(entries) = result.force(self.budget)? else {
                        return Err(Error::new("transformMapEntry needs a map for each entry"));
                    };
                    self.budget.charge(entries.len())?;
                    for (key, value) in entries.iter() {
                        if map.insert(key.clone(), value.clone()).is_some() {
                            return Err(Error::new(format!("transformMapEntry gives one key twice: {key:?}")));
                        }
                    }
                }
            }
            _ => return Ok(Val::list(results.into_iter().map(|(_, result)| result))),
        }
        self.budget.charge(16)?;
        Ok(Val::Map(Arc::new(map)))
    }
}
