//! The address of a field inside an object.

use std::fmt;

use super::Str;

/// One step from a map or a list to a value inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(Str),
    Index(usize),
}

/// A path prints as `spec.ports[0].name`, with unusual keys as `labels["a.b/c"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(Vec<Step>);

impl FieldPath {
    pub fn root() -> FieldPath {
        FieldPath::default()
    }

    pub fn of(keys: &[&str]) -> FieldPath {
        keys.iter().map(|key| Step::Key((*key).into())).collect()
    }

    /// Reads a path as it is printed.
    pub fn parse(text: &str) -> Result<FieldPath, String> {
        let malformed = || "write it like spec.ports[0].name or metadata.labels[\"a.b/c\"]".to_owned();
        let mut path = FieldPath::root();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(after_bracket) = rest.strip_prefix('[') {
                let (inside, after) = after_bracket.split_once(']').ok_or_else(malformed)?;
                match inside.parse() {
                    Ok(index) => path.push(Step::Index(index)),
                    Err(_) => path.push(Step::Key(inside.trim_matches(['"', '\'']).into())),
                }
                rest = after;
            } else {
                let after_dot = rest.strip_prefix('.').unwrap_or(rest);
                let key_length = after_dot.find(['.', '[']).unwrap_or(after_dot.len());
                if key_length == 0 {
                    return Err(malformed());
                }
                path.push(Step::Key(after_dot[..key_length].into()));
                rest = &after_dot[key_length..];
            }
        }
        Ok(path)
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns this path with one more key at its end.
    pub fn key(&self, key: &str) -> FieldPath {
        self.0.iter().cloned().chain([Step::Key(key.into())]).collect()
    }

    /// Returns this path with one more list index at its end.
    pub fn index(&self, index: usize) -> FieldPath {
        self.0.iter().cloned().chain([Step::Index(index)]).collect()
    }

    pub fn join(&self, rest: &FieldPath) -> FieldPath {
        self.0.iter().chain(&rest.0).cloned().collect()
    }

    /// Returns the steps that follow `base`, if this path starts with it.
    pub fn below(&self, base: &FieldPath) -> Option<FieldPath> {
        self.0.strip_prefix(base.steps()).map(|rest| FieldPath(rest.to_vec()))
    }

    pub fn push(&mut self, step: Step) {
        self.0.push(step);
    }

    pub fn pop(&mut self) -> Option<Step> {
        self.0.pop()
    }
}

impl FromIterator<Step> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> FieldPath {
        FieldPath(steps.into_iter().collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if needs_brackets(key) => write!(out, "[{:?}]", key.as_str())?,
                Step::Key(key) if position == 0 => out.write_str(key)?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}

fn needs_brackets(key: &str) -> bool {
    key.is_empty() || !key.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'))
}
