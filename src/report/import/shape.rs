//! Finds what the objects of one slot have in common. The method is anti-unification: where they differ, there is a hole.

use super::slots::Slot;
use super::{Instance, Words, commonest, merged_order, types, versions};
use crate::data::pattern::{Part, Pattern};
use crate::data::value::{FieldPath, Value};
use crate::k8s::{annotations, builtin, flux_kinds};

/// A part that takes anything, as Helm's `values` does, is one field once it would need more than these.
const MAX_HOLES_IN_FREE_FORM: usize = 3;
/// People know these types whole, so two holes in one become one field.
const WELL_KNOWN_TYPES: [&str; 5] = [
    "core.v1.ResourceRequirements",
    "core.v1.Affinity",
    "core.v1.SecurityContext",
    "core.v1.PodSecurityContext",
    "meta.v1.LabelSelector",
];

/// What one instance has at one place.
#[derive(Clone)]
pub enum Cell {
    /// It lacks the object, or the part of it that holds this place.
    Unused,
    Absent,
    Found(Found),
}

#[derive(Clone)]
pub struct Found {
    pub value: Value,
    /// The position of the object in its instance, and the path in that object.
    pub object: usize,
    pub path: FieldPath,
}

/// For each instance, whether it has something. It is `None` where that does not matter.
pub type Presence = Vec<Option<bool>>;

pub enum Shape {
    Constant(Value),
    Text(Pattern),
    Map(Vec<(Pattern, Shape)>),
    List(Vec<Shape>),
    Hole(Hole),
    Optional { presence: Presence, place: Place, inner: Box<Shape> },
}

pub struct Hole {
    pub cells: Vec<Cell>,
    pub place: Place,
    pub type_name: String,
    /// It holds a version or a bot's marker, so each parent writes it.
    pub is_pinned: bool,
}

/// A place in a template, as far as its name and its type depend on that.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub resource: String,
    pub kind: String,
    /// The keys on the way. An item of a list adds its name, or else an empty key.
    pub keys: Vec<String>,
    /// This tells it from every other place of its resource.
    pub path: FieldPath,
    /// It is null if the kind is not known.
    pub schema: Value,
}

impl Cell {
    pub fn found(&self) -> Option<&Found> {
        if let Cell::Found(found) = self { Some(found) } else { None }
    }

    /// Returns the cell of the part that `locate` finds in this one's value.
    fn part(&self, locate: impl FnOnce(&Value) -> Option<FieldPath>) -> Cell {
        let Cell::Found(Found { value, object, path }) = self else { return Cell::Unused };
        let part = locate(value).and_then(|step| Some((value.at(&step)?.clone(), path.join(&step))));
        part.map_or(Cell::Absent, |(value, path)| Cell::Found(Found { value, object: *object, path }))
    }
}

pub fn presence_of(cells: &[Cell]) -> Presence {
    cells.iter().map(|cell| if matches!(cell, Cell::Unused) { None } else { Some(cell.found().is_some()) }).collect()
}

/// If `presence` always goes with `other` or always against it, this tells which. One instance that is special in two
/// ways is no sign that they belong together.
pub fn follows(presence: &Presence, other: &Presence) -> Option<bool> {
    let relevant: Vec<(bool, Option<bool>)> =
        presence.iter().zip(other).filter_map(|(own, other)| Some(((*own)?, *other))).collect();
    let count = |wanted: bool| relevant.iter().filter(|(own, _)| *own == wanted).count();
    let is_alike = |is_same: &bool| relevant.iter().all(|(own, other)| *other == Some(own == is_same));
    [true, false].into_iter().find(is_alike).filter(|_| count(true).min(count(false)) > 1)
}

impl Shape {
    /// Returns this shape and all those inside it, in the order of the template.
    pub fn all(&self) -> Vec<&Shape> {
        let inner: Vec<&Shape> = match self {
            Shape::Map(entries) => entries.iter().map(|(_, shape)| shape).collect(),
            Shape::List(items) => items.iter().collect(),
            Shape::Optional { inner, .. } => vec![inner],
            Shape::Constant(_) | Shape::Text(_) | Shape::Hole(_) => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Shape::all)).collect()
    }

    /// Whether the objects of this shape have more in common than their kind and their name.
    pub fn shares_something(&self) -> bool {
        match self {
            Shape::Map(entries) => entries.iter().any(|(key, inner)| {
                let is_identity =
                    matches!(key.render(&[None, None]).as_str(), "apiVersion" | "kind" | "name" | "namespace");
                !is_identity && inner.shares_something()
            }),
            Shape::List(items) => items.iter().any(Shape::shares_something),
            Shape::Optional { inner, .. } => inner.shares_something(),
            Shape::Constant(_) | Shape::Text(_) => true,
            // The same key under `data` or `spec` is something, even if its value differs.
            Shape::Hole(hole) => {
                hole.place.keys.len() > 1 && hole.cells.iter().all(|cell| !matches!(cell, Cell::Absent))
            }
        }
    }

    fn holes(&self) -> usize {
        self.all().into_iter().filter(|shape| matches!(shape, Shape::Hole(_) | Shape::Optional { .. })).count()
    }

    /// Returns the lines that all parents together would have to write. A field counts as one more line in each.
    fn cost(&self) -> usize {
        let mut cost = 0;
        for shape in self.all() {
            if let Shape::Optional { presence, .. } = shape {
                let count = |wanted| presence.iter().filter(|it| **it == Some(wanted)).count();
                cost += presence.len() + count(true).min(count(false));
            } else if let Shape::Hole(Hole { cells, is_pinned, .. }) = shape {
                let values: Vec<&Value> = cells.iter().filter_map(Cell::found).map(|found| &found.value).collect();
                let has_default = !is_pinned && cells.iter().all(|cell| !matches!(cell, Cell::Absent));
                let default = commonest_value(&values).filter(|(_, count)| has_default && *count > 1);
                let written = values.iter().filter(|value| default.is_none_or(|(default, _)| default != **value));
                cost += cells.len() + written.map(|value| lines_of(value)).sum::<usize>();
            }
        }
        cost
    }
}

pub fn commonest_value<'v>(values: &[&'v Value]) -> Option<(&'v Value, usize)> {
    let texts: Vec<String> = values.iter().map(|value| value.sorted().to_string()).collect();
    let (text, count) = commonest(&texts)?;
    Some((values[texts.iter().position(|other| other == text)?], count))
}

/// Returns the pattern that gives most of the texts, each with its own words, and how many those are.
pub fn commonest_pattern(texts: &[(&str, &Words)]) -> Option<(Pattern, usize)> {
    // A word may be in one text by chance, so each pattern is also tried without the namespace.
    let patterns =
        |length: usize| texts.iter().map(move |(text, words)| Pattern::of(text, &words[..length.min(words.len())]));
    let candidates = [commonest(patterns(1)), commonest(patterns(usize::MAX))].into_iter().flatten();
    let count = |pattern: &Pattern| texts.iter().filter(|(text, words)| pattern.gives(text, words)).count();
    let counted = candidates.map(|(pattern, _)| (count(&pattern), pattern));
    counted.rev().max_by_key(|(count, _)| *count).map(|(count, pattern)| (pattern, count))
}

fn lines_of(value: &Value) -> usize {
    let items = value.items().iter().map(|item| lines_of(item) - usize::from(!item.entries().is_empty()));
    1 + items.sum::<usize>() + value.entries().iter().map(|(_, inner)| lines_of(inner)).sum::<usize>()
}

pub struct Learner<'a> {
    instances: &'a [Instance],
    words: &'a [Words],
    namespaces: &'a [Option<String>],
    /// Which instances have each slot.
    presences: Vec<Presence>,
}

impl<'a> Learner<'a> {
    pub fn new(
        instances: &'a [Instance],
        words: &'a [Words],
        namespaces: &'a [Option<String>],
        slots: &[Slot],
    ) -> Self {
        let presences = slots.iter().map(|slot| slot.members.iter().map(|member| Some(member.is_some())).collect());
        Learner { instances, words, namespaces, presences: presences.collect() }
    }

    /// Returns `None` if the objects do not fit together.
    pub fn learn_object(&self, slot: &Slot, id: &str) -> Option<Shape> {
        let object = |number: usize| {
            slot.members[number].map(|position| (position, &self.instances[number].objects[position].value))
        };
        let inherits = |number| {
            object(number)
                .is_none_or(|(_, it)| it["metadata"]["namespace"].as_str() == self.namespaces[number].as_deref())
        };
        let all_inherit = (0..self.instances.len()).all(inherits);
        let mut cells = Vec::new();
        for number in 0..self.instances.len() {
            let Some((position, written)) = object(number) else {
                cells.push(Cell::Unused);
                continue;
            };
            let mut value = written.clone();
            annotations::remove(&mut value, |key| key == annotations::PARENT);
            if all_inherit {
                value.map_at(&["metadata"]).remove("namespace");
            }
            cells.push(Cell::Found(Found { value, object: position, path: FieldPath::root() }));
        }
        let schema =
            builtin::openapi(&slot.api_version, &slot.kind).or(flux_kinds::openapi(&slot.api_version, &slot.kind));
        let (resource, kind) = (id.to_owned(), slot.kind.clone());
        let place =
            Place { resource, kind, keys: Vec::new(), path: FieldPath::root(), schema: schema.unwrap_or_default() };
        let shape = self.learn_map(&cells, &place)?;
        // A ConfigMap may go with the other objects, but one free-form `spec` would only be the object in disguise.
        let is_free_form = shape.all().iter().any(|it| matches!(it, Shape::Hole(hole) if hole.place.keys == ["spec"]));
        (!is_free_form).then_some(shape)
    }

    /// Returns `None` if no field could hold the values, so that the part around them must become one.
    fn learn(&self, cells: &[Cell], place: &Place) -> Option<Shape> {
        let presence = presence_of(cells);
        if !presence.contains(&Some(false)) {
            return self.learn_present(cells, place);
        }
        let present: Vec<Cell> =
            cells.iter().map(|cell| cell.found().cloned().map_or(Cell::Unused, Cell::Found)).collect();
        let inner = self.learn_present(&present, place);
        let follows_resource = self.presences.iter().any(|other| follows(&presence, other).is_some());
        let optional = inner.map(|inner| Shape::Optional {
            presence: presence.clone(),
            place: place.clone(),
            inner: Box::new(inner),
        });
        let (with, without) =
            (present.iter().filter_map(Cell::found).count(), presence.iter().filter(|it| **it == Some(false)).count());
        match (optional, self.hole(cells, place)) {
            (Some(optional), Some(hole)) => {
                // A switch says less than the value does, so it must save more than a line in each parent that has it.
                let is_short = hole.cost() <= optional.cost() + with && with <= without;
                let prefers_hole = !follows_resource && (with == 1 || is_short || hole.cost() < optional.cost());
                Some(if prefers_hole { hole } else { optional })
            }
            (optional, hole) => optional.or(hole),
        }
    }

    fn learn_present(&self, cells: &[Cell], place: &Place) -> Option<Shape> {
        let values: Vec<&Value> = cells.iter().filter_map(Cell::found).map(|found| &found.value).collect();
        let is_same = values.iter().all(|value| *value == values[0]);
        let is_pinned = self.is_pinned(cells);
        if is_same && !is_pinned && place.keys != ["metadata"] {
            return Some(Shape::Constant(values[0].clone()));
        }
        if values.iter().all(|value| value.as_str().is_some()) && !is_pinned {
            let found =
                cells.iter().zip(self.words).filter_map(|(cell, words)| Some((cell.found()?.value.text(), words)));
            if let Some((pattern, _)) =
                commonest_pattern(&found.collect::<Vec<_>>()).filter(|(_, count)| *count == values.len())
            {
                return Some(Shape::Text(pattern));
            }
        }
        let structured = if values.iter().all(|value| value.as_map().is_some()) {
            self.learn_map(cells, place)
        } else if values.iter().all(|value| matches!(value, Value::List(_))) {
            self.learn_list(cells, place)
        } else {
            None
        };
        let (Some(structured), whole) = (structured, self.hole(cells, place)) else { return self.hole(cells, place) };
        let is_free_form = place.schema["x-kubernetes-preserve-unknown-fields"].as_bool() == Some(true);
        let is_well_known = WELL_KNOWN_TYPES.contains(&place.schema["title"].text());
        let has_too_many = structured.holes() > if is_well_known { 1 } else { MAX_HOLES_IN_FREE_FORM }
            && (is_free_form || is_well_known);
        // A parent that had the whole `spec` would only be the object in disguise.
        let is_backbone = place.keys == ["metadata"] || place.keys == ["spec"] && structured.shares_something();
        let is_better = |whole: &Shape| !is_backbone && (has_too_many || whole.cost() < structured.cost());
        whole.filter(is_better).or(Some(structured))
    }

    fn hole(&self, cells: &[Cell], place: &Place) -> Option<Shape> {
        let values: Vec<&Value> = cells.iter().filter_map(Cell::found).map(|found| &found.value).collect();
        let type_name = types::of(&values, &place.schema)?;
        Some(Shape::Hole(Hole {
            cells: cells.to_vec(),
            place: place.clone(),
            type_name,
            is_pinned: self.is_pinned(cells),
        }))
    }

    fn is_pinned(&self, cells: &[Cell]) -> bool {
        let mut found = cells.iter().zip(self.instances).filter_map(|(cell, instance)| Some((cell.found()?, instance)));
        found.any(|(found, instance)| versions::is_tracked(&instance.objects[found.object], &found.path))
    }

    fn learn_map(&self, cells: &[Cell], place: &Place) -> Option<Shape> {
        let keys = self.as_patterns(cells, |map| map.entries().iter().map(|(key, _)| key.to_string()).collect());
        let mut entries = Vec::new();
        for key in merged_order(&keys) {
            let part = |(number, cell): (usize, &Cell)| {
                let position = keys[number].iter().position(|other| *other == key);
                cell.part(|map| Some(FieldPath::of(&[&map.entries()[position?].0])))
            };
            let name = key.render(&[Some("name".to_owned()), Some("namespace".to_owned())]);
            let schema = place.schema["properties"].get(&name).unwrap_or(&place.schema["additionalProperties"]);
            let inner = place.inner(name, FieldPath::root().index(entries.len()), schema);
            let shape = self.learn(&cells.iter().enumerate().map(part).collect::<Vec<_>>(), &inner)?;
            entries.push((key, shape));
        }
        Some(Shape::Map(entries))
    }

    /// Items are paired by their names where that pairs any, or else by their positions.
    fn learn_list(&self, cells: &[Cell], place: &Place) -> Option<Shape> {
        let lists: Vec<&[Value]> = cells.iter().filter_map(Cell::found).map(|found| found.value.items()).collect();
        let is_uniform = lists.iter().all(|items| items.len() == lists[0].len());
        if !is_uniform && lists.iter().copied().flatten().any(|item| item.as_map().is_none()) {
            return None;
        }
        let mut keys =
            self.as_patterns(cells, |list| list.items().iter().map(|item| item["name"].text().to_owned()).collect());
        let order = merged_order(&keys);
        let keeps_order = |own: &Vec<Pattern>| order.iter().filter(|key| own.contains(key)).eq(own);
        let is_named = keys.iter().all(keeps_order)
            && order.len() < keys.iter().map(Vec::len).sum()
            && !(is_uniform && lists[0].len() == 1);
        if !is_named {
            keys.iter_mut().for_each(|own| {
                *own = (0..own.len()).map(|position| Pattern(vec![Part::Variable(position)])).collect()
            });
        }
        let mut items = Vec::new();
        for key in merged_order(&keys) {
            let part = |(number, cell): (usize, &Cell)| {
                cell.part(|_| keys[number].iter().position(|other| *other == key).map(|at| FieldPath::root().index(at)))
            };
            let name = if is_named { key.render(&[None, None]) } else { String::new() };
            let inner = place.inner(name, FieldPath::root().index(items.len()), &place.schema["items"]);
            items.push(self.learn(&cells.iter().enumerate().map(part).collect::<Vec<_>>(), &inner)?);
        }
        Some(Shape::List(items))
    }

    /// Returns the keys of each instance. One that holds the instance's name is a pattern, if that pairs it with more.
    fn as_patterns(&self, cells: &[Cell], keys_of: impl Fn(&Value) -> Vec<String>) -> Vec<Vec<Pattern>> {
        let keys: Vec<Vec<String>> =
            cells.iter().map(|cell| cell.found().map(|it| keys_of(&it.value)).unwrap_or_default()).collect();
        let count = |pattern: &Pattern| {
            keys.iter().zip(self.words).filter(|(own, words)| own.iter().any(|key| pattern.gives(key, words))).count()
        };
        let best = |key: &String, words: &Words| {
            let (literal, pattern) = (Pattern::of(key, &[]), Pattern::of(key, &words[..1]));
            if pattern != literal && count(&pattern) > count(&literal) { pattern } else { literal }
        };
        keys.iter().zip(self.words).map(|(own, words)| own.iter().map(|key| best(key, words)).collect()).collect()
    }
}

impl Place {
    fn inner(&self, key: String, step: FieldPath, schema: &Value) -> Place {
        let keys = self.keys.iter().cloned().chain([key]).collect();
        Place { keys, path: self.path.join(&step), schema: schema.clone(), ..self.clone() }
    }
}
