//! Runs a checked expression.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::expr::{Access, Binding, Expr, Select, Selector};
use super::read::Lookup;
use super::{Budget, Error, ErrorKind, Result, Slot, Val, operators};
use crate::diagnostic::{MAX_CANDIDATES, did_you_mean};

pub struct Evaluator<'s, 'a> {
    pub slots: &'s [Slot<'a>],
    pub locals: Vec<Val<'a>>,
    pub budget: &'s Budget,
}

impl<'a> Evaluator<'_, 'a> {
    pub fn eval(&mut self, expr: &Expr) -> Result<Val<'a>> {
        self.budget.charge(1)?;
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Slot(slot) => self.slots[*slot].clone(),
            Expr::Local(index) => Ok(self.locals[*index].clone()),
            Expr::Select(select) => self.select(select),
            Expr::List(items) => {
                let present = items.iter().filter_map(|(item, optional)| self.element(item, *optional).transpose());
                Ok(Val::List(Arc::new(present.collect::<Result<_>>()?)))
            }
            Expr::Map(entries) => self.map(entries),
            Expr::Not(operand) => Ok(Val::Bool(!self.condition(operand)?)),
            Expr::Negate(operand) => operators::negate(self.eval(operand)?),
            Expr::Binary(operator, operands) => {
                operators::binary(*operator, self.eval(&operands[0])?, self.eval(&operands[1])?, self.budget)
            }
            Expr::Logic(decisive, operands) => self.logic(*decisive, operands).map(Val::Bool),
            Expr::Conditional(parts) => {
                let branch = if self.condition(&parts[0])? { &parts[1] } else { &parts[2] };
                self.eval(branch)
            }
            Expr::Call { function, member, arguments } => {
                let arguments = arguments.iter().map(|argument| self.eval(argument)).collect::<Result<_>>()?;
                function.call(*member, arguments, self.budget)
            }
            Expr::Fallback { unwrap, operands } => match self.optional(&operands[0])? {
                Some(value) if *unwrap => Ok(value),
                Some(value) => Ok(Val::optional(Some(value))),
                None => self.eval(&operands[1]),
            },
            Expr::Bind(binding, parts) => self.bind(*binding, &parts[0], &parts[1]),
            Expr::Loop(each) => self.run_loop(each),
        }
    }

    pub fn condition(&mut self, expr: &Expr) -> Result<bool> {
        match self.eval(expr)? {
            Val::Bool(flag) => Ok(flag),
            other => Err(Error::new(format!("a condition must be bool, but is {}", other.type_name()))),
        }
    }

    fn optional(&mut self, expr: &Expr) -> Result<Option<Val<'a>>> {
        match self.eval(expr)? {
            Val::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => Err(Error::new(format!("an optional is needed, but this is {}", other.type_name()))
                .with_hint("select the field with `.?`".to_owned())),
        }
    }

    fn element(&mut self, expr: &Expr, is_optional: bool) -> Result<Option<Val<'a>>> {
        if is_optional { self.optional(expr) } else { self.eval(expr).map(Some) }
    }

    fn map(&mut self, entries: &[(Expr, Expr, bool)]) -> Result<Val<'a>> {
        // A tree node has room for a dozen entries, however few it holds.
        self.budget.charge(16)?;
        let mut map = BTreeMap::new();
        for (key, value, is_optional) in entries {
            let key = self.eval(key)?.to_key()?;
            if let Some(value) = self.element(value, *is_optional)? {
                map.insert(key, value);
            }
        }
        Ok(Val::Map(Arc::new(map)))
    }

    /// The deciding value wins over an error on either side.
    fn logic(&mut self, decisive: bool, [left, right]: &[Expr; 2]) -> Result<bool> {
        match self.condition(left) {
            Ok(flag) if flag == decisive => Ok(flag),
            Ok(_) => self.condition(right),
            Err(error) => self.condition(right).ok().filter(|flag| *flag == decisive).ok_or(error),
        }
    }

    fn bind(&mut self, binding: Binding, value: &Expr, body: &Expr) -> Result<Val<'a>> {
        let Some(value) = self.element(value, binding != Binding::Plain)? else { return Ok(Val::Optional(None)) };
        self.locals.push(value);
        let result = self.eval(body);
        self.locals.pop();
        if binding == Binding::OptMap { Ok(Val::optional(Some(result?))) } else { result }
    }

    fn select(&mut self, select: &Select) -> Result<Val<'a>> {
        let unknown = || Error::unknown(format!("`{}`", select.text)).reading(select.input.clone());
        // The whole path is named, not just the first step of it that is missing.
        let is_path = || matches!(&select.operand, Expr::Select(inner) if inner.input.is_some());
        let operand = self
            .eval(&select.operand)
            .map_err(|error| if error.kind == ErrorKind::Unknown && is_path() { unknown() } else { error })?;
        let (operand, access) = match (operand, select.access) {
            (Val::Optional(None), Access::Test) => return Ok(Val::Bool(false)),
            (Val::Optional(None), _) => return Ok(Val::Optional(None)),
            (Val::Optional(Some(inner)), Access::Required) => (Arc::unwrap_or_clone(inner), Access::Optional),
            (Val::Optional(Some(inner)), access) => (Arc::unwrap_or_clone(inner), access),
            plain => plain,
        };
        let key = match &select.key {
            Selector::Field(name, _) => Val::String(name.clone()),
            Selector::Index(index) => self.eval(index)?,
        };
        let mut found = operators::lookup(&operand, &key);
        if let (Lookup::Absent | Lookup::Unknown, Selector::Field(_, Some(unescaped))) = (&found, &select.key) {
            found = operators::lookup(&operand, &Val::String(unescaped.clone()));
        }
        match (found, access) {
            (Lookup::Unknown, _) => Err(unknown()),
            (Lookup::Found(value), Access::Required) => Ok(value),
            (Lookup::Found(value), Access::Optional) => Ok(Val::optional(Some(value))),
            (Lookup::Absent, Access::Optional) => Ok(Val::Optional(None)),
            (found, Access::Test) => Ok(Val::Bool(matches!(found, Lookup::Found(_)))),
            (Lookup::Absent, Access::Required) => absent(select, &operand, &key, self.budget),
        }
    }
}

fn absent<'a>(select: &Select, operand: &Val<'a>, key: &Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let (text, mut hint) = (&select.text, None);
    if let (Val::Data(data), Val::String(name)) = (operand, key) {
        if let Some(implied) = data.implied(name) {
            return Ok(implied);
        }
        let is_declared = data.schema.is_some_and(|schema| schema.property(name).is_some());
        if !is_declared && data.value.entries().len() <= MAX_CANDIDATES {
            // The hint compares every key, and a loop may raise and absorb this error many times.
            budget.charge(data.value.entries().len())?;
            hint = did_you_mean(name, data.value.entries().iter().map(|(key, _)| key.as_str()));
        }
    }
    let message = match (operand.type_name(), key) {
        ("list", Val::Int(index)) => format!("`{text}`: the list has no item {index}"),
        ("map", Val::String(name)) if matches!(select.key, Selector::Index(_)) => {
            format!("`{text}`: there is no key {:?}", name.as_str())
        }
        ("map" | "list" | "null_type", _) => format!("`{text}` is not set"),
        (other, _) => {
            return Err(Error::new(format!("`{text}` selects from {other}, which is neither a map nor a list")));
        }
    };
    let general = || "set it, give it a default, or allow for it with has(), `.?field.orValue(…)` or omit()".to_owned();
    Err(Error::of(ErrorKind::Missing, message).with_hint(hint.unwrap_or_else(general)).reading(select.input.clone()))
}
