//! Turns holes into fields. Places that vary together are one field, and one that holds another's value follows it.

use super::shape::{
    Cell, Found, Hole, Place, Presence, Shape, commonest_pattern, commonest_value, follows, presence_of,
};
use super::syntax::template_of;
use super::{Instance, Resource, Words, naming};
use crate::data::pattern::Pattern;
use crate::data::value::Value;

pub struct Fields {
    pub all: Vec<Field>,
    /// The places whose text is made of a field. That field's value is the third word of the pattern.
    derived: Vec<(Place, Pattern, Place)>,
    conditions: Vec<(Presence, String)>,
}

pub struct Field {
    pub name: String,
    pub type_name: String,
    pub default: Option<Usual>,
    pub is_required: bool,
    /// For each instance, what its parent writes.
    pub written: Vec<Option<Written>>,
    places: Vec<Place>,
    cells: Vec<Cell>,
    is_pinned: bool,
}

/// What a parent gets that does not write a field.
pub enum Usual {
    Value(Value),
    /// The usual value follows the parent's name.
    Text(Pattern),
    /// So does a text somewhere in this list or map.
    Template(Value),
}

#[derive(Clone)]
pub enum Written {
    Found(Found),
    Switch(bool),
}

/// What takes the place of a hole.
pub enum Filling<'f> {
    Field(&'f Field),
    Text(&'f Pattern, &'f Field),
}

impl Fields {
    pub fn of(resources: &[Resource], instances: &[Instance], words: &[Words]) -> Fields {
        let mut fields = Fields { all: Vec::new(), derived: Vec::new(), conditions: Vec::new() };
        let shapes: Vec<&Shape> = resources.iter().flat_map(|resource| resource.shape.all()).collect();
        for shape in &shapes {
            if let Shape::Hole(hole) = shape {
                fields.add(hole);
            }
        }
        fields.derive_texts(words);
        // The fields that matter to most instances get the best names.
        let mut positions = Vec::from_iter(0..fields.all.len());
        positions.sort_by_key(|at| fields.all[*at].cells.iter().filter(|cell| cell.found().is_none()).count());
        for position in positions {
            let places: Vec<&Place> = fields.all[position].places.iter().collect();
            fields.all[position].name = naming::field_name(&places, |name| fields.has(name));
            fields.all[position].choose_default(instances, words);
        }

        for Resource { id, slot, .. } in resources {
            let presence: Presence = slot.members.iter().map(|member| Some(member.is_some())).collect();
            let name = naming::first_free(&[id.clone(), naming::camel_case(&["with", id])], |name| fields.has(name));
            fields.add_condition(&presence, name);
        }
        for shape in shapes {
            if let Shape::Optional { presence, place, .. } = shape {
                let name = naming::camel_case(&["with", &naming::field_name(&[place], |_| false)]);
                let longer = naming::camel_case(&[&place.resource, &name]);
                fields.add_condition(presence, naming::first_free(&[name, longer], |name| fields.has(name)));
            }
        }
        // A reader wants the short and the necessary first.
        fields.all.sort_by_key(|field| {
            (
                field.type_name.contains(['[', '.']) || field.type_name == "object",
                field.type_name == "object",
                !field.is_required,
            )
        });
        fields
    }

    fn has(&self, name: &str) -> bool {
        self.all.iter().any(|field| field.name == name)
    }

    fn add(&mut self, hole: &Hole) {
        let Some(field) = self.all.iter_mut().find(|field| field.varies_with(hole)) else {
            return self.all.push(Field {
                places: vec![hole.place.clone()],
                cells: hole.cells.clone(),
                is_pinned: hole.is_pinned,
                ..Field::new(String::new(), &hole.type_name)
            });
        };
        field.places.push(hole.place.clone());
        for (cell, other) in field.cells.iter_mut().zip(&hole.cells) {
            if matches!(cell, Cell::Unused) || hole.is_pinned && !field.is_pinned && other.found().is_some() {
                *cell = other.clone();
            }
        }
        field.is_pinned |= hole.is_pinned;
    }

    /// Replaces each text field that is only another field with some text around it.
    fn derive_texts(&mut self, words: &[Words]) {
        for position in (0..self.all.len()).rev() {
            let field = &self.all[position];
            let is_source = self.derived.iter().any(|(_, _, source)| field.places.contains(source));
            if field.type_name != "string"
                || field.is_pinned
                || is_source
                || presence_of(&field.cells).contains(&Some(false))
            {
                continue;
            }
            let others = self.all.iter().enumerate().filter(|(other, _)| *other != position);
            let found = others
                .filter_map(|(_, other)| Some((field.pattern_over(other, words)?, other.places[0].clone())))
                .next();
            if let Some((pattern, source)) = found {
                let places = self.all.remove(position).places;
                self.derived.extend(places.into_iter().map(|place| (place, pattern.clone(), source.clone())));
            }
        }
    }

    pub fn filling_of(&self, hole: &Hole) -> Filling<'_> {
        let field_at = |place: &Place| {
            self.all.iter().find(|field| field.places.contains(place)).expect("each hole has gone into a field")
        };
        match self.derived.iter().find(|(place, ..)| *place == hole.place) {
            Some((_, pattern, source)) => Filling::Text(pattern, field_at(source)),
            None => Filling::Field(field_at(&hole.place)),
        }
    }

    /// Returns the expression that holds for the instances that have something, unless all have.
    pub fn condition(&self, presence: &Presence) -> Option<String> {
        if let Some((_, expression)) = self.conditions.iter().find(|(known, _)| known == presence) {
            return Some(expression.clone());
        }
        self.conditions.iter().find_map(|(known, expression)| {
            follows(presence, known).map(|is_same| if is_same { expression.clone() } else { format!("!{expression}") })
        })
    }

    /// A field that only those instances write tells whether they have it. Without one, a switch called `name` does.
    fn add_condition(&mut self, presence: &Presence, name: String) {
        if !presence.contains(&Some(false)) || self.condition(presence).is_some() {
            return;
        }
        let tells = |field: &&Field| {
            let is_only_there = |(has, cell): (&Option<bool>, &Cell)| match has {
                Some(true) => cell.found().is_some(),
                Some(false) | None => matches!(cell, Cell::Unused),
            };
            field.default.is_none() && !field.cells.is_empty() && presence.iter().zip(&field.cells).all(is_only_there)
        };
        if let Some(field) = self.all.iter().find(tells) {
            return self.conditions.push((presence.clone(), format!("has(schema.spec.{})", field.name)));
        }
        let count = |wanted| presence.iter().filter(|has| **has == Some(wanted)).count();
        let usual = count(true) > count(false);
        let written = presence.iter().map(|has| has.filter(|has| *has != usual).map(Written::Switch)).collect();
        self.conditions.push((presence.clone(), format!("schema.spec.{name}")));
        self.all.push(Field { default: Some(Usual::Value(usual.into())), written, ..Field::new(name, "boolean") });
    }
}

impl Field {
    fn new(name: String, type_name: &str) -> Field {
        let (written, places, cells) = (Vec::new(), Vec::new(), Vec::new());
        Field {
            name,
            type_name: type_name.to_owned(),
            default: None,
            is_required: false,
            written,
            places,
            cells,
            is_pinned: false,
        }
    }

    /// Whether some instances leave its places out.
    pub fn may_be_omitted(&self) -> bool {
        presence_of(&self.cells).contains(&Some(false))
    }

    /// A small number or a switch that is special in one instance may equal another by chance.
    fn varies_with(&self, hole: &Hole) -> bool {
        let mut shared = Vec::new();
        for pair in self.cells.iter().zip(&hole.cells) {
            match pair {
                (Cell::Found(own), Cell::Found(other)) if own.value == other.value => shared.push(&own.value),
                (Cell::Absent, Cell::Absent) => shared.push(&Value::Null),
                (Cell::Unused, Cell::Absent) | (Cell::Absent, Cell::Unused) => shared.push(&Value::Null),
                (Cell::Unused, _) | (_, Cell::Unused) => {}
                _ => return false,
            }
        }
        let Some((usual, count)) = commonest_value(&shared) else { return false };
        let is_telling = |value: &&Value| {
            *value != usual && !value.is_null() && value.as_bool().is_none() && value.as_int().is_none_or(|it| it > 20)
        };
        let omits_alike = self.may_be_omitted() == presence_of(&hole.cells).contains(&Some(false));
        self.type_name == hole.type_name && omits_alike && (shared.len() - count > 1 || shared.iter().any(is_telling))
    }

    /// Returns the pattern that gives each of this field's values from that of `other`.
    fn pattern_over(&self, other: &Field, words: &[Words]) -> Option<Pattern> {
        let mut rows: Vec<(&str, Words)> = Vec::new();
        for ((cell, source), words) in self.cells.iter().zip(&other.cells).zip(words) {
            let Some(found) = cell.found() else { continue };
            let word = match &source.found()?.value {
                Value::String(text) if text.len() > 2 => text.to_string(),
                Value::Int(number) if *number > 20 => number.to_string(),
                _ => return None,
            };
            rows.push((found.value.text(), words.iter().cloned().chain([Some(word)]).collect()));
        }
        let (pattern, count) = commonest_pattern(&rows.iter().map(|(text, words)| (*text, words)).collect::<Vec<_>>())?;
        let varies = rows.iter().any(|(_, words)| words[2] != rows[0].1[2]);
        let is_text = pattern.0.len() > 1 && pattern.variables().any(|variable| variable == 2);
        (count == rows.len() && varies && is_text && !other.may_be_omitted()).then_some(pattern)
    }

    /// The commonest value is the default, unless it is so rare as to be chance. A parent still writes a value that has a comment.
    fn choose_default(&mut self, instances: &[Instance], words: &[Words]) {
        let found: Vec<_> =
            self.cells.iter().zip(words).filter_map(|(cell, words)| Some((&cell.found()?.value, words))).collect();
        if !self.is_pinned && !self.may_be_omitted() {
            let value = commonest_value(&found.iter().map(|(value, _)| *value).collect::<Vec<_>>());
            let texts: Vec<_> = found.iter().filter_map(|(value, words)| Some((value.as_str()?, *words))).collect();
            let templates: Vec<Value> = found.iter().map(|(value, words)| template_of(value, words)).collect();
            let template = commonest_value(&Vec::from_iter(&templates)).filter(|_| texts.is_empty());
            // Of equally common ones, the last and simplest wins.
            let candidates = [
                template.map(|(template, count)| (count, Usual::Template(template.clone()))),
                commonest_pattern(&texts).map(|(pattern, count)| (count, Usual::Text(pattern))),
                value.map(|(value, count)| (count, Usual::Value(value.clone()))),
            ];
            let best = candidates.into_iter().flatten().max_by_key(|(count, _)| *count);
            self.default = best.filter(|(count, _)| *count >= found.len().div_ceil(5).max(2)).map(|(_, usual)| usual);
        }
        self.is_required = self.default.is_none() && found.len() == instances.len();
        for ((cell, instance), words) in self.cells.iter().zip(instances).zip(words) {
            let is_needed = |found: &&Found| {
                let is_default = match &self.default {
                    Some(Usual::Value(value)) => *value == found.value,
                    Some(Usual::Text(pattern)) => found.value.as_str().is_some_and(|text| pattern.gives(text, words)),
                    Some(Usual::Template(template)) => *template == template_of(&found.value, words),
                    None => false,
                };
                !is_default || instance.objects[found.object].comments_at(&found.path).next().is_some()
            };
            self.written.push(cell.found().filter(is_needed).cloned().map(Written::Found));
        }
    }

    pub fn describe(&self) -> String {
        let count = self.written.iter().flatten().count();
        let mut places = Vec::new();
        for Place { resource, keys, .. } in &self.places {
            let keys: Vec<&str> = keys.iter().map(String::as_str).filter(|key| !key.is_empty()).collect();
            places.push(format!("{resource}.{}", keys.join(".")));
        }
        let places = if places.is_empty() { "a switch".to_owned() } else { places.join(", ") };
        format!("field {}, which {count} of them set: {places}", self.name)
    }
}
