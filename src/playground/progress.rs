//! Tells the page's worker which Starlark statement is running, so that the page can mark one that never ends.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use wasm_bindgen::prelude::wasm_bindgen;

use crate::data::yaml::SourceText;
use crate::engine::starlark::{Text, progress};

#[wasm_bindgen]
extern "C" {
    pub type Listener;

    /// Returns the number by which `reach` is to name this place.
    #[wasm_bindgen(method)]
    fn register(this: &Listener, file: &str, line: usize, column: usize) -> u32;

    /// There is no place once a script has ended.
    #[wasm_bindgen(method)]
    fn reach(this: &Listener, place: Option<u32>);
}

/// The number of each statement that has run, by the address of its source and its offset. The source is held so that
/// no other gets its address.
type Statements = BTreeMap<(*const SourceText, usize), (Option<u32>, Arc<SourceText>)>;

thread_local! {
    static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) };
    static STATEMENTS: RefCell<Statements> = const { RefCell::new(BTreeMap::new()) };
}

#[wasm_bindgen]
pub fn follow_scripts(listener: Listener) {
    LISTENER.set(Some(listener));
    progress::observe(report);
}

pub fn forget_statements() {
    STATEMENTS.take();
}

fn report(statement: Option<(&Text, usize)>) {
    LISTENER.with_borrow(|listener| {
        if let Some(listener) = listener {
            listener.reach(statement.and_then(|(text, offset)| number_of(text, offset, listener)));
        }
    });
}

fn number_of(text: &Text, offset: usize, listener: &Listener) -> Option<u32> {
    let register = || {
        let location = text.site(offset..offset).locate();
        let (line, column) = location.position?;
        Some(listener.register(&location.file?, line, column))
    };
    let key = (Arc::as_ptr(&text.source), offset);
    STATEMENTS
        .with_borrow_mut(|statements| statements.entry(key).or_insert_with(|| (register(), text.source.clone())).0)
}
