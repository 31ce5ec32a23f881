//! The expressions of one check of a policy.

use std::sync::Arc;

use super::Leaf;
use super::fill::Filler;
use super::node::{Compiler, Node};
use super::run::as_condition;
use super::user_checks::{check_condition, parse_field};
use super::views::with_plain_lists;
use crate::api::definition::Dialect;
use crate::api::policy::Check;
use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Budget, Environment, ErrorKind, FunctionSet, Knowledge, Slot, Type, Val};
use crate::lang::schema::Schema;

const OBJECT: usize = 0;
const UNTYPED_OBJECTS: usize = 2;

/// Returns the schema of a kind, if that is known. The path says where the policy names the kind.
pub type SchemaOf<'a> = &'a mut dyn FnMut(&str, &FieldPath) -> Option<Arc<Schema>>;

#[derive(Debug)]
pub struct PolicyCheck {
    schema: Option<Schema>,
    expressions: Expressions,
    /// The kinds that it passes to `objects()`, in the order of their slots.
    lists: Vec<(String, Option<Schema>)>,
    /// The field of the object that the message is about, or the root.
    pub field: FieldPath,
}

#[derive(Debug)]
struct Expressions {
    condition: Option<Leaf>,
    unique: Option<Leaf>,
    message: Option<Node>,
}

/// What a check says of an object that it applies to.
pub struct Finding {
    pub message: Option<String>,
    /// The values that the object claims, if the check has `unique`.
    pub claims: Vec<Value>,
}

/// The variables of a check, for the objects of one cluster.
pub struct Scope<'c> {
    check: &'c PolicyCheck,
    slots: Vec<Slot<'c>>,
}

impl Expressions {
    fn compile(check: &Check, path: &FieldPath, environment: &Environment, problems: &mut Vec<FieldError>) -> Self {
        let mut compiler = Compiler { environment, dialect: Dialect::Expander, problems };
        let condition = check.when.as_ref().and_then(|text| compiler.standalone(text, path.key("when")));
        let unique = check.unique.as_ref().and_then(|text| compiler.standalone(text, path.key("unique")));
        let mut message = None;
        for (key, text) in [("refuse", &check.refuse), ("warn", &check.warn)] {
            if let Some(text) = text {
                message = Some(compiler.node(&text.as_str().into(), &path.key(key)));
            }
        }
        Expressions { condition, unique, message }
    }

    fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.condition.iter().chain(&self.unique).chain(self.message.iter().flat_map(Node::leaves))
    }
}

impl PolicyCheck {
    pub fn compile(check: &Check, path: &FieldPath, schema_of: SchemaOf<'_>, problems: &mut Vec<FieldError>) -> Self {
        let type_of = |schema: &Option<Arc<Schema>>| match schema {
            Some(schema) if !schema.keeps_unknown => Type::of(schema),
            _ => Type::Dyn,
        };
        let schema = schema_of(&check.kind, &path.key("for"));
        let mut environment = Environment::new(FunctionSet::Kro);
        environment.has_extensions = true;
        environment.declare("object", type_of(&schema));
        environment.declare("values", Type::map(Type::Dyn));
        environment.declare(&cel::objects_variable(""), Type::Dyn);

        // The first pass finds out which kinds are listed, so that the second knows their types.
        let untyped = Expressions::compile(check, path, &environment, &mut Vec::new());
        let mut lists: Vec<(String, Option<Schema>)> = Vec::new();
        for leaf in untyped.leaves() {
            for (slot, field) in &leaf.expression.inputs {
                let (UNTYPED_OBJECTS, [Step::Key(kind)]) = (*slot, field.steps()) else { continue };
                if lists.iter().all(|(known, _)| known != kind.as_str()) {
                    let schema = schema_of(kind, &leaf.path);
                    environment.declare(&cel::objects_variable(kind), type_of(&schema));
                    lists.push((kind.to_string(), schema.as_deref().map(with_plain_lists)));
                }
            }
        }
        let expressions = Expressions::compile(check, path, &environment, problems);
        problems.extend(expressions.condition.as_ref().and_then(check_condition));

        let mut field = FieldPath::root();
        if let Some(written) = &check.field {
            match parse_field(written, schema.as_deref().unwrap_or(&Schema::default())) {
                Ok(parsed) => field = parsed,
                Err(problem) => problems.push(problem.under(&path.key("field"))),
            }
        } else if let Some(leaf) = &expressions.unique
            && let Some((_, read)) = leaf.expression.inputs.iter().find(|(slot, _)| *slot == OBJECT)
        {
            field = read.clone();
        }
        PolicyCheck { schema: schema.as_deref().map(with_plain_lists), expressions, lists, field }
    }

    pub fn listed_kinds(&self) -> impl Iterator<Item = &str> {
        self.lists.iter().map(|(kind, _)| kind.as_str())
    }

    /// `objects_of` returns the objects of a kind.
    pub fn scope<'v>(&self, values: &Value, objects_of: impl Fn(&str) -> Vec<&'v Value>) -> Scope<'_> {
        let mut slots = vec![Ok(Val::Null), Ok(Val::read(values, None, Knowledge::Whole)), Ok(Val::Null)];
        for (kind, schema) in &self.lists {
            let read = |object: &Value| {
                (object["metadata"]["namespace"].text().into(), Val::read(object, schema.as_ref(), Knowledge::Whole))
            };
            slots.push(Ok(Val::by_namespace(objects_of(kind).into_iter().map(read))));
        }
        Scope { check: self, slots }
    }
}

impl<'c> Scope<'c> {
    /// Returns `None` if the check's condition does not hold. An error has the path of the expression that has failed.
    pub fn evaluate(&mut self, object: &Value, budget: &Budget) -> Result<Option<Finding>, FieldError> {
        let PolicyCheck { schema, expressions, .. } = self.check;
        self.slots[OBJECT] = Ok(Val::read(object, schema.as_ref(), Knowledge::Whole));
        let mut filler = Filler::new(&self.slots, budget, Dialect::Expander);
        let applies =
            expressions.condition.as_ref().is_none_or(|leaf| filler.evaluate(leaf, as_condition) == Some(true));
        let mut finding = None;
        if applies {
            let mut claims = Vec::new();
            if let Some(leaf) = &expressions.unique {
                match filler.evaluate(leaf, |value| value.into_value(budget)).flatten().unwrap_or_default() {
                    Value::Null => {}
                    list @ Value::List(_) => claims = list.items().to_vec(),
                    value => claims.push(value),
                }
                // An optional field that is not set claims nothing. With a schema, it cannot be a misspelt one.
                if schema.is_some() && leaf.expression.is_path() && leaf.expression.reads(OBJECT) {
                    filler.failures.retain(|(_, error)| error.kind != ErrorKind::Missing);
                }
            }
            let is_told = expressions.unique.is_none() || !claims.is_empty();
            let message = expressions.message.as_ref().filter(|_| is_told).and_then(|node| filler.fill(node));
            let message = message.map(|text| text.as_str().map_or_else(|| text.to_string(), str::to_owned));
            finding = Some(Finding { message, claims });
        }
        match filler.failures.into_iter().next() {
            Some((leaf, error)) => Err(error.at(leaf.path.clone())),
            None => Ok(finding),
        }
    }
}
