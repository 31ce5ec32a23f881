//! Constants that every thread copies again and again. If they shared one count of references, the cores
//! would take turns at it, so each thread keeps a copy of its own.

use std::cell::RefCell;
use std::sync::Arc;

use super::{Map, Str, Value};

/// Enough for the constants of hundreds of definitions. Those of replaced ones go when it is full.
const MAX_KEPT: usize = 4096;

thread_local! {
    /// By the address of the original, which is held so that nothing else can take that address.
    static COPIES: RefCell<foldhash::HashMap<usize, (Value, Value)>> = RefCell::default();
}

impl Value {
    /// Equal to a clone.
    #[inline]
    pub fn local_clone(&self) -> Value {
        match self {
            Value::String(text) => text.local_clone().into(),
            Value::List(items) => local(Arc::as_ptr(items).addr(), || self.clone()),
            Value::Map(map) => local(map.address(), || self.clone()),
            scalar => scalar.clone(),
        }
    }

    fn unshared(&self) -> Value {
        match self {
            Value::String(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Value::unshared).collect(),
            Value::Map(map) => Map::from_unique(
                map.entries().iter().map(|(key, value)| (key.as_str().into(), value.unshared())).collect(),
            )
            .into(),
            scalar => scalar.clone(),
        }
    }
}

impl Str {
    #[inline]
    pub fn local_clone(&self) -> Str {
        match self.is_shared().then(|| local(self.as_ptr().addr(), || self.clone().into())) {
            Some(Value::String(own)) => own,
            _ => self.clone(),
        }
    }
}

fn local(address: usize, original: impl Fn() -> Value) -> Value {
    COPIES.with_borrow_mut(|copies| {
        if let Some((_, own)) = copies.get(&address) {
            return own.clone();
        }
        if copies.len() == MAX_KEPT {
            copies.clear();
        }
        let own = original().unshared();
        copies.insert(address, (original(), own.clone()));
        own
    })
}
