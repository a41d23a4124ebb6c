//! The three ways in which events are numbered. They are distinct types so that one cannot be passed
//! for another, and each is a plain integer in JSON and in SQL.

use std::{
    cmp::Ordering,
    fmt,
    num::ParseIntError,
    ops::{Add, AddAssign, Sub},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

macro_rules! ordinal {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        #[cfg_attr(
            feature = "sql",
            derive(postgres_types::ToSql, postgres_types::FromSql),
            postgres(transparent)
        )]
        pub struct $name(pub i64);

        impl $name {
            /// Before the first.
            pub const ZERO: Self = Self(0);
            /// After every other.
            pub const MAX: Self = Self(i64::MAX);

            /// Cuts what comes after this one, through `last`, into pieces of at most `size`. Each
            /// is given as the one that it comes after, and its last.
            pub fn chunks(self, last: Self, size: i64) -> impl Iterator<Item = (Self, Self)> {
                let starts = (self.0..last.0).step_by(size as usize).map(Self);
                starts.map(move |after| (after, last.min(after + size)))
            }
        }

        impl Add<i64> for $name {
            type Output = Self;

            fn add(self, count: i64) -> Self {
                Self(self.0.saturating_add(count))
            }
        }

        impl AddAssign<i64> for $name {
            fn add_assign(&mut self, count: i64) {
                *self = *self + count;
            }
        }

        impl Sub<i64> for $name {
            type Output = Self;

            fn sub(self, count: i64) -> Self {
                Self(self.0.saturating_sub(count))
            }
        }

        /// The distance between two.
        impl Sub for $name {
            type Output = i64;

            fn sub(self, earlier: Self) -> i64 {
                self.0.saturating_sub(earlier.0)
            }
        }

        impl PartialEq<i64> for $name {
            fn eq(&self, number: &i64) -> bool {
                self.0 == *number
            }
        }

        impl PartialOrd<i64> for $name {
            fn partial_cmp(&self, number: &i64) -> Option<Ordering> {
                self.0.partial_cmp(number)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

ordinal!(
    /// An event's place in one log, from 1. It has another in each log that it is copied to.
    Position
);
ordinal!(
    /// An event's place in its stream, from 1. It is the same in every log.
    StreamVersion
);
ordinal!(
    /// A step's place in its session, from 1. It can change when a vendor revises its file.
    StepNumber
);
