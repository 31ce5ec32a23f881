//! Tells an observer which statement is running.
//!
//! A browser ends a script that takes too long or too much from outside, so no error can say where it was. The
//! playground shows the last statement that it heard of. This rests on the hook that Starlark has for its debugger.

use std::cell::Cell;
use std::rc::Rc;

use starlark::codemap::{FileSpanRef, Span};
use starlark::eval::{BeforeStmtFunc, BeforeStmtFuncDyn, Evaluator};

use super::modules::Text;
use crate::diagnostic::Site;

/// It gets a module and the offset of a statement, and `None` when the call has ended.
pub type Observer = fn(Option<(&Text, usize)>);

thread_local! {
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
}

/// Reports the statements of every later call on this thread.
pub fn observe(observer: Observer) {
    OBSERVER.set(Some(observer));
}

/// The index of a module, and the statement of it that has started last.
#[derive(Clone, Default)]
pub(super) struct LastStatement(Rc<Cell<Option<(usize, Span)>>>);

impl LastStatement {
    /// It stays unknown unless there is an observer.
    pub fn follow(evaluator: &mut Evaluator<'_, '_, '_>, texts: &[Text]) -> LastStatement {
        let last = LastStatement::default();
        if let Some(observer) = OBSERVER.get() {
            let hook = Hook { observer, texts: texts.to_vec(), last: last.clone() };
            evaluator.before_stmt_for_dap(BeforeStmtFunc::from_dyn(Box::new(hook)));
        }
        last
    }

    pub fn site(&self, texts: &[Text]) -> Option<Site> {
        self.0.get().map(|(module, span)| texts[module].site_of(span))
    }
}

struct Hook {
    observer: Observer,
    texts: Vec<Text>,
    last: LastStatement,
}

impl<'e> BeforeStmtFuncDyn<'e> for Hook {
    fn call<'v>(&mut self, at: FileSpanRef, _: bool, _: &mut Evaluator<'v, '_, 'e>) -> starlark::Result<()> {
        if let Some(module) = self.texts.iter().position(|text| text.source.name == at.filename()) {
            self.last.0.set(Some((module, at.span)));
            (self.observer)(Some((&self.texts[module], at.span.begin().get() as usize)));
        }
        Ok(())
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        (self.observer)(None);
    }
}
