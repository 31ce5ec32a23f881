//! Puts resources in the order in which they can be made.

/// Always takes the earliest resource whose dependencies are done. Fails with a cycle.
pub fn order(dependencies: &[&[usize]]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut order, mut done) = (Vec::new(), vec![false; dependencies.len()]);
    while let Some(first) = done.iter().position(|done| !done) {
        let is_ready = |index: &usize| !done[*index] && dependencies[*index].iter().all(|other| done[*other]);
        let Some(next) = (first..done.len()).find(is_ready) else { return Err(cycle(dependencies, &done, first)) };
        done[next] = true;
        order.push(next);
    }
    Ok(order)
}

/// Follows unmet dependencies until one repeats. The result starts and ends with that one.
fn cycle(dependencies: &[&[usize]], done: &[bool], start: usize) -> Vec<usize> {
    let (mut trail, mut current) = (Vec::new(), start);
    while !trail.contains(&current) {
        trail.push(current);
        current = dependencies[current].iter().copied().find(|other| !done[*other]).unwrap_or(current);
    }
    trail.into_iter().skip_while(|index| *index != current).chain([current]).collect()
}
