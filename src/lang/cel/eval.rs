//! Evaluates the tree of a checked expression.

use std::sync::Arc;

use super::budget::NEW_MAP_COST;
use super::expr::{Access, Binding, BindingKind, Element, Expr, FunctionCall, Operands, Select, SelectKey};
use super::read::Lookup;
use super::val::{ALL_NAMESPACES, Entries};
use super::{Budget, Error, ErrorKind, Result, Slot, Val, operators};
use crate::diagnostic::{MAX_CANDIDATES, did_you_mean};

pub struct Evaluator<'s, 'a> {
    pub slots: &'s [Slot<'a>],
    /// The variables of the enclosing loops and bindings, outermost first.
    pub locals: Vec<Slot<'a>>,
    pub budget: &'s Budget,
}

impl<'a> Evaluator<'_, 'a> {
    pub fn eval(&mut self, expr: &Expr) -> Result<Val<'a>> {
        self.budget.charge(1)?;
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Slot(slot) => self.slots[*slot].clone(),
            Expr::Included(slot) => match &self.slots[*slot] {
                Ok(_) => Ok(Val::Bool(true)),
                Err(error) if error.kind == ErrorKind::Skipped => Ok(Val::Bool(false)),
                Err(error) => Err(error.clone()),
            },
            Expr::Objects(slot, namespace) => {
                let key = match namespace {
                    Some(namespace) => self.eval(namespace)?.to_key()?,
                    None => ALL_NAMESPACES,
                };
                match self.slots[*slot].as_ref().map_err(Error::clone)? {
                    Val::Map(lists) if let Some(list) = lists.get(&key) => Ok(list.clone()),
                    _ => Ok(Val::list([])),
                }
            }
            Expr::Local(index) => self.locals[*index].clone(),
            Expr::Select(select) => self.eval_select(select),
            Expr::List(elements) => self.eval_list(elements),
            Expr::Map(entries) => self.eval_map(entries),
            Expr::Not(operand) => Ok(Val::Bool(!self.eval_bool(operand)?)),
            Expr::Negate(operand) => operators::negate(self.eval(operand)?),
            Expr::Binary(operator, operands) => {
                let left = self.eval(&operands.left)?;
                let right = self.eval(&operands.right)?;
                operators::binary(*operator, left, right, self.budget)
            }
            Expr::And(operands) => self.eval_short_circuit(operands, false).map(Val::Bool),
            Expr::Or(operands) => self.eval_short_circuit(operands, true).map(Val::Bool),
            Expr::Conditional(conditional) => {
                let is_true = self.eval_bool(&conditional.condition)?;
                self.eval(if is_true { &conditional.if_true } else { &conditional.if_false })
            }
            Expr::Call(call) => self.eval_call(call),
            Expr::OptionalOr(operands) => match self.eval_optional(&operands.left)? {
                Some(value) => Ok(Val::optional(Some(value))),
                None => self.eval(&operands.right),
            },
            Expr::OptionalOrValue(operands) => match self.eval_optional(&operands.left)? {
                Some(value) => Ok(value),
                None => self.eval(&operands.right),
            },
            Expr::Bind(binding) => self.eval_binding(binding),
            Expr::Loop(comprehension) => self.eval_loop(comprehension),
        }
    }

    pub fn eval_bool(&mut self, expr: &Expr) -> Result<bool> {
        match self.eval(expr)? {
            Val::Bool(flag) => Ok(flag),
            other => Err(Error::new(format!("a condition must be bool, but is {}", other.type_name()))),
        }
    }

    /// Evaluates an expression that must give an optional, and returns the content of that optional.
    fn eval_optional(&mut self, expr: &Expr) -> Result<Option<Val<'a>>> {
        match self.eval(expr)? {
            Val::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => {
                let error = Error::new(format!("an optional is needed, but this is {}", other.type_name()));
                Err(error.with_hint("select the field with `.?`".to_owned()))
            }
        }
    }

    /// Returns `None` if the element is to be left out.
    fn eval_element(&mut self, element: &Element) -> Result<Option<Val<'a>>> {
        if element.is_optional { self.eval_optional(&element.value) } else { self.eval(&element.value).map(Some) }
    }

    fn eval_list(&mut self, elements: &[Element]) -> Result<Val<'a>> {
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            if let Some(item) = self.eval_element(element)? {
                items.push(item);
            }
        }
        Ok(Val::List(Arc::new(items)))
    }

    fn eval_map(&mut self, entries: &[(Expr, Element)]) -> Result<Val<'a>> {
        self.budget.charge(NEW_MAP_COST)?;
        let mut map = Entries::new();
        for (key, element) in entries {
            let key = self.eval(key)?.to_key()?;
            if let Some(value) = self.eval_element(element)? {
                map.insert(key, value);
            }
        }
        Ok(Val::Map(Arc::new(map)))
    }

    /// Evaluates `&&`, which false decides, or `||`, which true decides. As CEL requires, an operand with the deciding
    /// value wins over an error in the other operand, whichever comes first.
    fn eval_short_circuit(&mut self, operands: &Operands, deciding_value: bool) -> Result<bool> {
        match self.eval_bool(&operands.left) {
            Ok(left) if left == deciding_value => Ok(left),
            Ok(_) => self.eval_bool(&operands.right),
            Err(left_error) => match self.eval_bool(&operands.right) {
                Ok(right) if right == deciding_value => Ok(right),
                _ => Err(left_error),
            },
        }
    }

    fn eval_call(&mut self, call: &FunctionCall) -> Result<Val<'a>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(self.eval(argument)?);
        }
        call.function.call(call.is_method, arguments, self.budget)
    }

    fn eval_binding(&mut self, binding: &Binding) -> Result<Val<'a>> {
        let value = match binding.kind {
            // An error in the value counts only if the body reads it.
            BindingKind::Plain => self.eval(&binding.value),
            BindingKind::OptMap | BindingKind::OptFlatMap => match self.eval_optional(&binding.value)? {
                Some(content) => Ok(content),
                None => return Ok(Val::Optional(None)),
            },
        };
        self.locals.push(value);
        let result = self.eval(&binding.body);
        self.locals.pop();
        if binding.kind == BindingKind::OptMap { Ok(Val::optional(Some(result?))) } else { result }
    }

    fn eval_select(&mut self, select: &Select) -> Result<Val<'a>> {
        let mut operand = match self.eval(&select.operand) {
            Ok(operand) => operand,
            // The error should name the whole path, and not only the first step of it that is unknown.
            Err(error) if error.kind == ErrorKind::Unknown && continues_path(select) => return Err(unknown(select)),
            Err(error) => return Err(error),
        };

        // A selection from an optional is optional itself, so one `?` covers the rest of `a.?b.c`.
        let mut access = select.access;
        if let Val::Optional(content) = operand {
            let Some(content) = content else {
                return Ok(if access == Access::Test { Val::Bool(false) } else { Val::Optional(None) });
            };
            operand = Arc::unwrap_or_clone(content);
            if access == Access::Required {
                access = Access::Optional;
            }
        }

        let key = match &select.key {
            SelectKey::Field { name, .. } => Val::String(name.clone()),
            SelectKey::Index(index) => self.eval(index)?,
        };
        let mut lookup = operators::lookup(&operand, &key);
        if !matches!(lookup, Lookup::Found(_))
            && let SelectKey::Field { unescaped: Some(unescaped), .. } = &select.key
        {
            lookup = operators::lookup(&operand, &Val::String(unescaped.clone()));
        }
        match (lookup, access) {
            (Lookup::Unknown, _) => Err(unknown(select)),
            (Lookup::Found(value), Access::Required) => Ok(value),
            (Lookup::Found(value), Access::Optional) => Ok(Val::optional(Some(value))),
            (Lookup::Found(_), Access::Test) => Ok(Val::Bool(true)),
            (Lookup::Absent, Access::Required) => select_absent(select, &operand, &key, self.budget),
            (Lookup::Absent, Access::Optional) => Ok(Val::Optional(None)),
            (Lookup::Absent, Access::Test) => Ok(Val::Bool(false)),
        }
    }
}

/// Returns whether the operand is itself a chain of fields from a variable.
fn continues_path(select: &Select) -> bool {
    matches!(&select.operand, Expr::Select(inner) if inner.input.is_some())
}

fn unknown(select: &Select) -> Error {
    Error::unknown(format!("`{}`", select.text)).with_input(select.input.clone())
}

/// Handles a required key that is absent. That is an error, unless the key has an implied value.
fn select_absent<'a>(select: &Select, operand: &Val<'a>, key: &Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let mut spelling_hint = None;
    if let (Val::Data(data), Val::String(name)) = (operand, key) {
        if let Some(implied) = data.implied_field(name) {
            return Ok(implied);
        }
        let entries = data.value.entries();
        if !data.declares(name) && entries.len() <= MAX_CANDIDATES {
            // The hint compares every key, and a loop may raise and absorb this error many times.
            budget.charge(entries.len())?;
            spelling_hint = did_you_mean(name, entries.iter().map(|(key, _)| key.as_str()));
        }
    }

    let text = &select.text;
    if !operand.is_map() && !operand.is_list() && !matches!(operand, Val::Null) {
        let found = operand.type_name();
        return Err(Error::new(format!("`{text}` selects from {found}, which is neither a map nor a list")));
    }
    let message = match key {
        Val::Int(index) if operand.is_list() => format!("`{text}`: the list has no item {index}"),
        Val::String(name) if operand.is_map() && matches!(select.key, SelectKey::Index(_)) => {
            format!("`{text}`: there is no key {:?}", name.as_str())
        }
        _ => format!("`{text}` is not set"),
    };
    let general_hint = "set it, give it a default, or allow for it with has(), `.?field.orValue(…)` or omit()";
    let hint = spelling_hint.unwrap_or_else(|| general_hint.to_owned());
    Err(Error::of(ErrorKind::Missing, message).with_hint(hint).with_input(select.input.clone()))
}
