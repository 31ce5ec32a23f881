//! The address of a field inside an object.

use std::fmt;

use super::Str;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(Str),
    Index(usize),
}

/// Prints as `spec.ports[0].name`, with unusual keys as `labels["a.b/c"]`.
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
        let (mut path, mut rest) = (FieldPath::root(), text);
        let fault = || "write it like spec.ports[0].name or metadata.labels[\"a.b/c\"]".to_owned();
        while !rest.is_empty() {
            let (step, after) = if let Some(inside) = rest.strip_prefix('[') {
                let (inside, after) = inside.split_once(']').ok_or_else(fault)?;
                (inside.parse().map_or_else(|_| Step::Key(inside.trim_matches(['"', '\'']).into()), Step::Index), after)
            } else {
                let name = rest.strip_prefix('.').unwrap_or(rest);
                let (key, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                (Some(key).filter(|key| !key.is_empty()).map(|key| Step::Key(key.into())).ok_or_else(fault)?, after)
            };
            path.push(step);
            rest = after;
        }
        Ok(path)
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn key(&self, key: &str) -> FieldPath {
        self.0.iter().cloned().chain([Step::Key(key.into())]).collect()
    }

    pub fn index(&self, index: usize) -> FieldPath {
        self.0.iter().cloned().chain([Step::Index(index)]).collect()
    }

    pub fn join(&self, rest: &FieldPath) -> FieldPath {
        self.0.iter().chain(&rest.0).cloned().collect()
    }

    /// What follows `base`, if this path starts with it.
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
        let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if !is_word(key) => write!(out, "[{:?}]", key.as_str())?,
                Step::Key(key) if position == 0 => out.write_str(key)?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}
