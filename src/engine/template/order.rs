//! Puts resources in the order in which they can be made.

use std::collections::BTreeSet;

/// Sorts topologically, always taking the earliest resource whose dependencies are done. The error is a cycle.
pub fn order(dependencies: &[&[usize]]) -> Result<Vec<usize>, Vec<usize>> {
    let mut unmet: Vec<usize> = dependencies.iter().map(|needed| needed.len()).collect();
    let mut dependants = vec![Vec::new(); dependencies.len()];
    for (index, needed) in dependencies.iter().enumerate() {
        for &dependency in *needed {
            dependants[dependency].push(index);
        }
    }
    let mut ready: BTreeSet<usize> = (0..unmet.len()).filter(|index| unmet[*index] == 0).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &dependant in &dependants[next] {
            unmet[dependant] -= 1;
            if unmet[dependant] == 0 {
                ready.insert(dependant);
            }
        }
    }
    match unmet.iter().position(|count| *count > 0) {
        Some(stuck) => Err(cycle(dependencies, &unmet, stuck)),
        None => Ok(order),
    }
}

/// Follows unmet dependencies until one repeats. The result starts and ends with that one.
fn cycle(dependencies: &[&[usize]], unmet: &[usize], start: usize) -> Vec<usize> {
    let mut is_visited = vec![false; dependencies.len()];
    let mut trail = Vec::new();
    let mut current = start;
    while !is_visited[current] {
        is_visited[current] = true;
        trail.push(current);
        current = dependencies[current].iter().copied().find(|other| unmet[*other] > 0).unwrap_or(current);
    }
    trail.into_iter().skip_while(|index| *index != current).chain([current]).collect()
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn the_earliest_ready_resource_comes_next() {
        assert_eq!(order(&[&[2], &[], &[], &[], &[0, 3]]), Ok(vec![1, 2, 0, 3, 4]));
    }

    #[test]
    fn a_cycle_is_named_without_what_leads_to_it() {
        assert_eq!(order(&[&[], &[0, 2], &[3], &[0, 2]]), Err(vec![2, 3, 2]));
        assert_eq!(order(&[&[0]]), Err(vec![0, 0]));
    }
}
