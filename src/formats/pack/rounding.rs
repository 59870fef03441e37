//! Rounds values to a grid whose steps lie within a tolerance, so that near-equal repeats become equal.

/// The values that can be stored. With no tolerance, a value is its own code.
pub(super) struct Grid {
    points: Vec<i64>,
    per_million: i128,
}

impl Grid {
    pub fn new(per_million: u32) -> Self {
        let mut grid = Self { points: Vec::new(), per_million: per_million.into() };
        if per_million > 0 {
            grid.points = std::iter::successors(Some(0i64), |&point| point.checked_add(grid.slack(point).max(1)))
                .take(1 << 20)
                .collect();
        }
        grid
    }

    fn slack(&self, value: i64) -> i64 {
        (i128::from(value) * self.per_million / 1_000_000) as i64
    }

    pub fn value(&self, code: i64) -> i64 {
        self.points.get(code as usize).copied().unwrap_or(code)
    }

    /// The codes of the points at or below a value and at or above it. One that is off the grid is its own code.
    fn around(&self, value: i64) -> [i64; 2] {
        let above = self.points.partition_point(|&point| point < value);
        match self.points.get(above) {
            Some(&point) if value >= 0 => [above as i64 - i64::from(point > value), above as i64],
            _ => [value; 2],
        }
    }

    /// The code of the last repeat if that is near enough, and else the nearest.
    pub fn code(&self, value: i64, last: &mut i64) -> i64 {
        if value < 0 {
            return value;
        }
        let off = |code: &i64| self.value(*code).abs_diff(value);
        if off(last) > self.slack(value) as u64 {
            *last = self.around(value).into_iter().min_by_key(off).unwrap_or(value);
        }
        *last
    }
}

/// Rounds one thread's intervals so that their errors cancel: no time is off by more than the tolerance of the longest.
#[derive(Default)]
pub(super) struct Clock {
    error_ns: i64,
    bound_ns: i64,
}

impl Clock {
    pub fn code(&mut self, grid: &Grid, interval_ns: i64, last: &mut i64) -> i64 {
        self.bound_ns = self.bound_ns.max(grid.slack(interval_ns));
        let error_with = |code: i64| self.error_ns.saturating_add(grid.value(code).saturating_sub(interval_ns));
        let mut code = grid.code(interval_ns, last);
        if error_with(code).saturating_abs() > self.bound_ns {
            code = grid.around(interval_ns)[usize::from(self.error_ns < 0)];
        }
        (self.error_ns, *last) = (error_with(code), code);
        code
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]
        #[test]
        fn every_value_and_every_time_stays_within_its_bound(
            per_million in prop_oneof![Just(0), 100..=500_000u32],
            values in prop::collection::vec(prop_oneof![0..50i64, 9_000..11_000i64, 0..1i64 << 40], 1..500),
        ) {
            let (grid, mut clock, mut lasts) = (Grid::new(per_million), Clock::default(), [0; 2]);
            let (mut error_ns, mut longest_ns) = (0i64, 0);
            let allowed = |value: i64| value as f64 * f64::from(per_million) / 1e6;
            for value in values {
                let [counted, timed] = [grid.code(value, &mut lasts[0]), clock.code(&grid, value, &mut lasts[1])].map(|code| grid.value(code));
                (error_ns, longest_ns) = (error_ns + timed - value, longest_ns.max(value));
                prop_assert!(counted.abs_diff(value).max(timed.abs_diff(value)) as f64 <= allowed(value));
                prop_assert!(error_ns.abs() as f64 <= allowed(longest_ns));
            }
        }
    }
}
