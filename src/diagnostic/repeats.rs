//! Shows a diagnostic once, however often it came up.

use std::collections::HashMap;

use super::{Diagnostic, Diagnostics, Severity};

/// A warning that more objects than this draw is shown for the first of them alone.
const MAX_ALIKE: usize = 3;
/// Finding the line of a diagnostic takes time, so no more than these are compared by their places.
const MAX_COMPARED: usize = 10_000;

/// Keeps the first of each set of equal diagnostics, with their number.
pub fn count_equal(all: Diagnostics) -> Diagnostics {
    let key_of = |it: &Diagnostic| (it.severity, it.headline());
    let mut namesakes: HashMap<(Severity, String), usize> = HashMap::new();
    for diagnostic in all.iter().take(MAX_COMPARED) {
        *namesakes.entry(key_of(diagnostic)).or_default() += 1;
    }
    let mut positions: HashMap<(Severity, String), usize> = HashMap::new();
    let mut unique: Vec<Diagnostic> = Vec::new();
    for (number, diagnostic) in all.into_iter().enumerate() {
        if number < MAX_COMPARED && namesakes[&key_of(&diagnostic)] > 1 {
            let position = *positions.entry((diagnostic.severity, diagnostic.one_line())).or_insert(unique.len());
            if let Some(first) = unique.get_mut(position) {
                first.count += 1;
                continue;
            }
        }
        unique.push(diagnostic);
    }
    Diagnostics(unique)
}

/// Returns each diagnostic to show, with the warnings that say the same of other objects or fields, if there are many.
pub fn fold_alike<'d>(all: &[&'d Diagnostic]) -> Vec<(&'d Diagnostic, Vec<&'d Diagnostic>)> {
    let key_of = |it: &'d Diagnostic| (it.message.as_str(), it.0.hint.as_deref());
    let mut alike: HashMap<_, Vec<&Diagnostic>> = HashMap::new();
    for &warning in all.iter().filter(|it| it.severity == Severity::Warning) {
        alike.entry(key_of(warning)).or_default().push(warning);
    }
    let mut folded = Vec::new();
    for &diagnostic in all {
        match alike.get(&key_of(diagnostic)).map(Vec::as_slice) {
            Some([first, others @ ..]) if others.len() >= MAX_ALIKE && diagnostic.severity == Severity::Warning => {
                if std::ptr::eq(*first, diagnostic) {
                    folded.push((diagnostic, others.to_vec()));
                }
            }
            _ => folded.push((diagnostic, Vec::new())),
        }
    }
    folded
}
