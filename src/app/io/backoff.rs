//! How long to wait before another attempt.

use std::time::Duration;

/// The pause doubles from `first` up to `longest`. Up to half of it is left out at random, so that clients that failed
/// together do not come back together.
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pauses between tries at an HTTP request.
    pub const REQUEST: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };

    pub fn pause(&self, earlier_retries: u32) -> Duration {
        let doubled = self.first.saturating_mul(2_u32.saturating_pow(earlier_retries));
        doubled.min(self.longest).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn pauses_grow_to_a_limit_and_differ() {
        for (retries, longest) in [(0, 250), (2, 1000), (20, 30_000), (u32::MAX, 30_000)] {
            let pauses: BTreeSet<u128> = (0..100).map(|_| Backoff::REQUEST.pause(retries).as_millis()).collect();
            assert!(pauses.len() > 10 && pauses.iter().all(|pause| (longest / 2..=longest).contains(pause)));
        }
    }
}
