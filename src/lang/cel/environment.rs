//! The variables and functions that an expression may use.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Dialect, Type};
use crate::data::value::Str;

/// Each variable has a slot, in order of declaration. Clones share their variables, so they are cheap.
#[derive(Clone, Debug)]
pub struct Environment {
    pub dialect: Dialect,
    scope: Arc<Scope>,
}

#[derive(Clone, Debug, Default)]
struct Scope {
    outer: Option<Arc<Scope>>,
    /// The slot and type of each name. A later declaration hides an earlier one.
    variables: HashMap<Str, (usize, Type)>,
    next_slot: usize,
}

impl Environment {
    pub fn new(dialect: Dialect) -> Environment {
        Environment { dialect, scope: Arc::default() }
    }

    /// `name` may hold one dot, as in `vars.app`. An empty name keeps a slot that cannot be read.
    pub fn declare(&mut self, name: &str, of: Type) {
        let scope = Arc::make_mut(&mut self.scope);
        scope.variables.insert(name.into(), (scope.next_slot, of));
        scope.next_slot += 1;
    }

    pub fn with_dialect(&self, dialect: Dialect) -> Environment {
        Environment { dialect, scope: self.scope.clone() }
    }

    /// Returns an environment in which more variables can be declared without copying these.
    pub fn nested(&self) -> Environment {
        let outer = Some(self.scope.clone());
        let scope = Scope { outer, variables: HashMap::new(), next_slot: self.scope.next_slot };
        Environment { dialect: self.dialect, scope: Arc::new(scope) }
    }

    /// Returns the slot and the type of the variable.
    pub fn find(&self, name: &str) -> Option<&(usize, Type)> {
        self.scopes().find_map(|scope| scope.variables.get(name))
    }

    /// The names come in no fixed order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.scopes().flat_map(|scope| scope.variables.keys()).map(Str::as_str)
    }

    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(&*self.scope), |scope| scope.outer.as_deref())
    }
}
