//! Money as whole picodollars, so that sums are exact and do not depend on their order.

use std::{iter::Sum, ops::AddAssign};

use super::PriceError;

const PICODOLLARS_PER_DOLLAR: f64 = 1e12;

/// An exact amount of money. Sums saturate instead of overflowing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(u128);

impl Cost {
    /// The amount in US dollars, for display. Add costs before converting them.
    pub fn usd(self) -> f64 {
        self.0 as f64 / PICODOLLARS_PER_DOLLAR
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        Self(costs.fold(0, |total, cost| total.saturating_add(cost.0)))
    }
}

/// The price of one token or one search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate(u64);

impl Rate {
    /// No charge.
    pub const FREE: Self = Self(0);

    /// Far above any real price, and low enough that its picodollars fit in a `u64`.
    pub(super) const MAX_USD: f64 = 1e6;

    /// The rate at which a million tokens cost `usd` dollars, to six decimal places.
    pub fn per_million(usd: f64) -> Result<Self, PriceError> {
        Self::per(1e6, usd)
    }

    /// The rate at which one use costs `usd` dollars.
    pub fn each(usd: f64) -> Result<Self, PriceError> {
        Self::per(1.0, usd)
    }

    fn per(units: f64, usd: f64) -> Result<Self, PriceError> {
        if !(0.0..=Self::MAX_USD).contains(&usd) {
            return Err(PriceError::RateOutOfRange);
        }
        let picodollars = (usd * (PICODOLLARS_PER_DOLLAR / units)).round() as u64;
        if picodollars == 0 && usd > 0.0 {
            return Err(PriceError::RateTooSmall);
        }
        Ok(Self(picodollars))
    }

    /// The rate in trillionths of a dollar.
    pub fn picodollars(self) -> u64 {
        self.0
    }

    /// The product of two `u64`s always fits in a `u128`.
    pub(super) fn times(self, count: u64) -> Cost {
        Cost(u128::from(self.0) * u128::from(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_exact_where_floats_are_not() {
        let mut total = Rate::each(0.1).unwrap().times(1);
        total += Rate::per_million(0.2).unwrap().times(1_000_000);
        assert_eq!(total.usd(), 0.3);
    }

    #[test]
    fn sums_saturate() {
        let mut total: Cost = [Cost(u128::MAX), Cost(1)].into_iter().sum();
        total += Cost(1);
        assert_eq!(total, Cost(u128::MAX));
    }

    #[test]
    fn impossible_rates_are_refused() {
        for usd in [-0.01, 1e7, f64::NAN, f64::INFINITY] {
            assert_eq!(Rate::per_million(usd), Err(PriceError::RateOutOfRange), "{usd}");
        }
    }

    #[test]
    fn a_charge_is_never_rounded_to_free() {
        assert_eq!(Rate::per_million(0.000_001), Ok(Rate(1)));
        assert_eq!(Rate::per_million(0.000_000_1), Err(PriceError::RateTooSmall));
        assert_eq!(Rate::per_million(0.0), Ok(Rate::FREE));
    }
}
