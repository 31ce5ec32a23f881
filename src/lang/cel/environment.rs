//! The variables and functions that an expression may use.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::Type;
use crate::data::value::Str;

/// The functions that an expression may call depend on where it stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FunctionSet {
    /// Validation rules have the API server's functions.
    ApiServer,
    /// `includeWhen`, `readyWhen`, `forEach` and status fields have kro's functions.
    Kro,
    /// Templates have kro's functions and `omit()`.
    Template,
    /// Status conditions have kro's functions and the `runtime` library.
    Conditions,
}

/// Each variable gets the next slot when it is declared. Clones share their variables, so cloning is cheap.
#[derive(Clone, Debug)]
pub struct Environment {
    pub function_set: FunctionSet,
    /// Whether the functions that an Expander adds to kro's are there too.
    pub has_extensions: bool,
    /// The slots that hold the resources of a definition, which `included()` may ask about.
    pub resource_slots: Range<usize>,
    scope: Arc<VariableScope>,
}

#[derive(Clone, Debug, Default)]
struct VariableScope {
    outer: Option<Arc<VariableScope>>,
    /// The slot and type of each name. A later declaration hides an earlier one.
    variables: HashMap<Str, (usize, Type)>,
    next_slot: usize,
}

impl Environment {
    pub fn new(function_set: FunctionSet) -> Environment {
        Environment { function_set, has_extensions: false, resource_slots: 0..0, scope: Arc::default() }
    }

    /// The name may contain one dot, as in `vars.app`. An empty name reserves a slot that no expression can read.
    pub fn declare(&mut self, name: &str, variable_type: Type) {
        let scope = Arc::make_mut(&mut self.scope);
        scope.variables.insert(name.into(), (scope.next_slot, variable_type));
        scope.next_slot += 1;
    }

    pub fn with_function_set(&self, function_set: FunctionSet) -> Environment {
        Environment { function_set, ..self.clone() }
    }

    /// Returns an environment in which more variables can be declared without copying these.
    pub fn nested(&self) -> Environment {
        let outer = Some(self.scope.clone());
        let scope = VariableScope { outer, variables: HashMap::new(), next_slot: self.scope.next_slot };
        Environment { scope: Arc::new(scope), ..self.clone() }
    }

    /// Returns the slot and the type of the variable.
    pub fn find(&self, name: &str) -> Option<&(usize, Type)> {
        self.scopes().find_map(|scope| scope.variables.get(name))
    }

    /// Returns the names of the variables, in no fixed order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.scopes().flat_map(|scope| scope.variables.keys()).map(Str::as_str)
    }

    /// Returns the scopes from the innermost to the outermost.
    fn scopes(&self) -> impl Iterator<Item = &VariableScope> {
        std::iter::successors(Some(&*self.scope), |scope| scope.outer.as_deref())
    }
}
