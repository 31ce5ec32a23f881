//! Names a field in a way that fits both versions of an object, though the items of its lists may have moved.

use std::fmt;

use crate::data::value::{FieldPath, Str};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Key(Str),
    /// The item of a list that has this name.
    Named(Str),
    /// The item of a list at this position.
    Position(usize),
    /// The order of a list's named items.
    Order,
}

/// A label prints as `spec.containers[web].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label(pub Vec<Part>);

impl Label {
    /// Returns this label with one more part at its end.
    pub fn with(&self, part: Part) -> Label {
        Label(self.0.iter().cloned().chain([part]).collect())
    }

    /// Returns the parts that follow `field`, which is written as keys with dots between them.
    pub fn below(&self, field: &str) -> Option<&[Part]> {
        let mut rest = self.0.as_slice();
        for key in field.split('.') {
            match rest {
                [Part::Key(first), others @ ..] if first == key => rest = others,
                _ => return None,
            }
        }
        Some(rest)
    }

    pub fn is(&self, field: &str) -> bool {
        self.below(field).is_some_and(<[Part]>::is_empty)
    }

    /// Returns true if this names `field` or something inside it.
    pub fn is_under(&self, field: &str) -> bool {
        self.below(field).is_some()
    }

    pub fn is_list_item(&self) -> bool {
        matches!(self.0.last(), Some(Part::Named(_) | Part::Position(_)))
    }

    /// For `a.b[0]`, this yields `a`, `a.b` and `a.b[0]`.
    pub fn with_ancestors(&self) -> impl Iterator<Item = &[Part]> {
        (1..=self.0.len()).map(|length| &self.0[..length])
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, part) in self.0.iter().enumerate() {
            match part {
                Part::Key(key) => {
                    // An unusual key prints in brackets, and needs no dot before it.
                    let key = FieldPath::of(&[key]).to_string();
                    let dot = if position == 0 || key.starts_with('[') { "" } else { "." };
                    write!(out, "{dot}{key}")?;
                }
                Part::Named(name) => write!(out, "[{name}]")?,
                Part::Position(index) => write!(out, "[{index}]")?,
                Part::Order => out.write_str(" order")?,
            }
        }
        Ok(())
    }
}
