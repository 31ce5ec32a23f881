//! Finds the lines in which two texts differ, in time that is linear in their length.
//!
//! Myers' algorithm takes time in proportion to the length times the number of edits, so it runs only
//! where the edits are known to be few.

use std::hash::BuildHasher;

use foldhash::HashSet;
use similar::{Algorithm, DiffOp, DiffableStr, capture_diff_slices};

const MAX_EDITS: usize = 1000;

/// Returns the removed lines and the added lines. They are the fewest possible, unless more than [`MAX_EDITS`]
/// of them are lines that both texts have. In that case they reach from the first difference to the last.
pub(super) fn changed_lines<'a>(old: &'a str, new: &'a str) -> [Vec<&'a str>; 2] {
    let old = old.tokenize_lines();
    let new = new.tokenize_lines();
    let kept =
        common_lines(&old, &new).or_else(|| common_shared_lines(&old, &new)).unwrap_or_else(|| common_ends(&old, &new));
    let (kept_in_old, kept_in_new): (Vec<usize>, Vec<usize>) = kept.into_iter().unzip();
    [without(&old, &kept_in_old), without(&new, &kept_in_new)]
}

/// The old and the new position of each line that stays.
type Kept = Vec<(usize, usize)>;

/// Returns a longest common subsequence, or `None` if there are too many edits.
fn common_lines(old: &[&str], new: &[&str]) -> Option<Kept> {
    if !has_few_edits(old, new) {
        return None;
    }
    let mut kept = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, old, new) {
        if matches!(operation, DiffOp::Equal { .. }) {
            kept.extend(operation.old_range().zip(operation.new_range()));
        }
    }
    Some(kept)
}

/// Does what [`common_lines`] does, after leaving out the lines that only one text has. Those cannot stay, so
/// that saves edits and loses no match.
fn common_shared_lines(old: &[&str], new: &[&str]) -> Option<Kept> {
    let (old_positions, old_shared) = shared_with(old, new);
    let (new_positions, new_shared) = shared_with(new, old);
    let kept = common_lines(&old_shared, &new_shared)?;
    Some(kept.into_iter().map(|(old_at, new_at)| (old_positions[old_at], new_positions[new_at])).collect())
}

/// Returns the positions and the text of those `lines` that are among the `others`.
fn shared_with<'a>(lines: &[&'a str], others: &[&str]) -> (Vec<usize>, Vec<&'a str>) {
    // A set of hashes fits the processor's cache far better than one of texts. A collision only keeps a line in vain.
    let hasher = foldhash::quality::FixedState::default();
    let others: HashSet<u64> = others.iter().map(|line| hasher.hash_one(line)).collect();
    lines.iter().copied().enumerate().filter(|(_, line)| others.contains(&hasher.hash_one(line))).unzip()
}

/// Returns the lines before the first difference and after the last.
fn common_ends(old: &[&str], new: &[&str]) -> Kept {
    let prefix = common_prefix(old, new);
    let from_the_end = old[prefix..].iter().rev().zip(new[prefix..].iter().rev());
    let suffix = from_the_end.take_while(|(a, b)| a == b).count();
    let mut kept: Kept = (0..prefix).zip(0..prefix).collect();
    kept.extend((old.len() - suffix..old.len()).zip(new.len() - suffix..new.len()));
    kept
}

fn common_prefix(old: &[&str], new: &[&str]) -> usize {
    old.iter().zip(new).take_while(|(a, b)| a == b).count()
}

/// Returns true if at most [`MAX_EDITS`] edits turn `old` into `new`. This is the forward pass of Myers' algorithm.
fn has_few_edits(old: &[&str], new: &[&str]) -> bool {
    // For each number of deletions among the edits so far, this holds the furthest position reached in `old`.
    let mut furthest: Vec<usize> = Vec::new();
    for edits in 0..=MAX_EDITS {
        let mut next = Vec::with_capacity(edits + 1);
        for deletions in 0..=edits {
            let after_insertion = furthest.get(deletions).copied().unwrap_or(0);
            let after_deletion = if deletions > 0 { furthest[deletions - 1] + 1 } else { 0 };
            let old_at = after_insertion.max(after_deletion);
            let new_at = old_at - deletions + (edits - deletions);
            let equal = common_prefix(old.get(old_at..).unwrap_or_default(), new.get(new_at..).unwrap_or_default());
            if old_at + equal >= old.len() && new_at + equal >= new.len() {
                return true;
            }
            next.push(old_at + equal);
        }
        furthest = next;
    }
    false
}

fn without<'a>(lines: &[&'a str], positions: &[usize]) -> Vec<&'a str> {
    let mut remaining: Vec<Option<&str>> = lines.iter().copied().map(Some).collect();
    for &position in positions {
        remaining[position] = None;
    }
    remaining.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use similar::{ChangeTag, TextDiff};

    use super::*;
    use crate::random::Random;

    fn numbered(word: &str, numbers: impl Iterator<Item = usize>) -> String {
        numbers.map(|number| format!("{word} {number}\n")).collect()
    }

    #[test]
    fn short_texts_differ_as_a_full_diff_says() {
        let mut random = Random(3);
        for _ in 0..500 {
            let [old, new] = [(); 2].map(|()| numbered("line", (0..random.below(30)).map(|_| random.below(6))));
            let diff = TextDiff::from_lines(&old, &new);
            let expected = [ChangeTag::Delete, ChangeTag::Insert].map(|tag| {
                diff.iter_all_changes().filter(|line| line.tag() == tag).map(|line| line.value()).collect::<Vec<_>>()
            });
            assert_eq!(changed_lines(&old, &new), expected);
        }
    }

    #[test]
    fn edits_are_counted_exactly() {
        let old = [vec!["same"], vec!["a"; MAX_EDITS - 1], vec!["same"]].concat();
        assert!(has_few_edits(&old, &["same", "same", "b"]));
        assert!(!has_few_edits(&old, &["b", "same", "same", "b"]));
    }

    #[test]
    fn lines_that_stay_are_left_out_however_many_others_change() {
        let [old, new] = ["old", "new"].map(|word| numbered(&format!("stays\n{word}"), 0..2000));
        let changed = changed_lines(&old, &new).map(|lines| lines.concat());
        assert_eq!(changed, [numbered("old", 0..2000), numbered("new", 0..2000)]);
    }

    #[test]
    fn a_large_reordering_is_shown_from_its_first_line_to_its_last() {
        let middles = [numbered("line", 0..2000), numbered("line", (0..2000).rev())];
        let [old, new] = middles.clone().map(|middle| format!("head\n{middle}tail\n"));
        assert_eq!(changed_lines(&old, &new).map(|lines| lines.concat()), middles);
    }
}
