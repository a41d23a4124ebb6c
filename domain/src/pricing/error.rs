//! Why a price cannot go into a table.

use super::{ContextBand, Rate};

/// An invalid price. Each message says how to correct it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PriceError {
    /// A rate is negative, absurdly high or not a number.
    #[error("a rate must be between 0 and {} dollars", Rate::MAX_USD)]
    RateOutOfRange,
    /// A rate above zero would be rounded to zero.
    #[error("this rate would round to 0; token rates are in dollars per million tokens")]
    RateTooSmall,
    /// A tier starts inside a [`ContextBand`].
    #[error("a tier cannot start above {0} tokens; use one of {all:?}", all = ContextBand::THRESHOLDS)]
    UnknownThreshold(u64),
    /// A model or a date has no price for short calls at standard speed.
    #[error("each date needs a base price; add one that is neither fast nor for long contexts")]
    NoBasePrice,
    /// Two prices apply to the same calls.
    #[error("two prices have the same date, tier and speed; remove one")]
    AmbiguousPrices,
    /// An alias names a model without prices.
    #[error("{0:?} has no price; correct the name or add its price")]
    UnknownModel(String),
    /// A model or alias has no name.
    #[error("the name is empty; write it as `annals usage --by model` shows it")]
    EmptyName,
}
