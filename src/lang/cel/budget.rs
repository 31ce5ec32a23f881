//! Limits the work that expressions may do.

use std::cell::Cell;

use super::{Error, ErrorKind, Result};

pub const TEXT_BYTES_PER_UNIT: usize = 8;
/// Building a map costs this much, because a tree node has space for a dozen entries however few it holds.
pub const NEW_MAP_COST: usize = 16;

/// A budget bounds time and memory together. One unit is an evaluation step, a list item or eight bytes of text.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    spent: Cell<u64>,
}

impl Budget {
    pub fn new(limit: u64) -> Budget {
        Budget::partly_spent(limit, 0)
    }

    pub fn partly_spent(limit: u64, spent: u64) -> Budget {
        Budget { limit, spent: Cell::new(spent) }
    }

    /// Records the work, and fails if the total has passed the limit.
    pub fn charge(&self, units: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(units as u64));
        if self.is_spent() {
            let message = format!("CEL work passed the limit of {} units", self.limit);
            let hint = "simplify the expression, or raise `limits.celCost` in the ExpandConfig";
            return Err(Error::of(ErrorKind::Limit, message).with_hint(hint.to_owned()));
        }
        Ok(())
    }

    pub fn charge_text(&self, bytes: usize) -> Result<()> {
        self.charge(bytes / TEXT_BYTES_PER_UNIT)
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > self.limit
    }
}
