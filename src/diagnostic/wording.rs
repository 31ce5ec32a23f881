//! Phrases that many messages and hints share.

/// A hint compares a word with every candidate. Without this limit, many errors would take quadratic time.
pub const MAX_CANDIDATES: usize = 1000;
/// A hint lists the candidates only if there are no more than this.
const MAX_LISTED: usize = 20;
/// A candidate whose length differs from the word's by more than this is not compared with it.
const MAX_LENGTH_DIFFERENCE: usize = 8;

/// Writes a count with its noun, such as `1 child` or `2 children`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Returns a hint that names the candidate closest to `word`, if one is close and there are at most
/// [`MAX_CANDIDATES`].
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let candidates = collect_within_limit(candidates)?;
    let lowercase_word = word.to_lowercase();
    let mut distances = Vec::new();
    for candidate in candidates {
        if candidate != word && candidate.len().abs_diff(word.len()) <= MAX_LENGTH_DIFFERENCE {
            distances.push((strsim::damerau_levenshtein(&lowercase_word, &candidate.to_lowercase()), candidate));
        }
    }
    let (distance, closest) = distances.into_iter().min()?;
    let is_close = distance <= word.len().div_ceil(3) && distance < word.len();
    if is_close { Some(format!("did you mean `{closest}`?")) } else { None }
}

/// Returns the hint of [`did_you_mean`], or else a list of the candidates if they are few. `what` says what they
/// are, in the plural.
pub fn suggest<'a>(word: &str, what: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut names = collect_within_limit(candidates)?;
    names.sort_unstable();
    names.dedup();
    if let Some(hint) = did_you_mean(word, names.iter().copied()) {
        return Some(hint);
    }
    if names.is_empty() || names.len() > MAX_LISTED {
        return None;
    }
    Some(format!("the {what} are: {}", names.join(", ")))
}

fn collect_within_limit<'a>(candidates: impl IntoIterator<Item = &'a str>) -> Option<Vec<&'a str>> {
    let candidates: Vec<&str> = candidates.into_iter().take(MAX_CANDIDATES + 1).collect();
    if candidates.len() <= MAX_CANDIDATES { Some(candidates) } else { None }
}
