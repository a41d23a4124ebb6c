//! How often one client may ask. Each process counts for itself.

use std::{net::IpAddr, num::NonZeroU32};

use annals_domain::TenantId;
use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::Semaphore;

use crate::error::{Error, Result};

/// Each holds a batch in memory, packed and unpacked.
const UPLOADS_AT_ONCE: usize = 6;

/// Requests a minute, which may also come at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// From one person.
    pub requests: NonZeroU32,
    /// To sign in, or with a wrong token, from one address.
    pub sign_ins: NonZeroU32,
}

pub(super) struct Limiter {
    members: DefaultKeyedRateLimiter<TenantId>,
    strangers: DefaultKeyedRateLimiter<Option<IpAddr>>,
    pub uploads: Semaphore,
}

fn too_many<T>(_: T) -> Error {
    Error::new(StatusCode::TOO_MANY_REQUESTS, "There have been too many requests. Wait a minute.")
}

impl Limiter {
    pub fn new(Limits { requests, sign_ins }: Limits) -> Self {
        Self {
            members: RateLimiter::keyed(Quota::per_minute(requests)),
            strangers: RateLimiter::keyed(Quota::per_minute(sign_ins)),
            uploads: Semaphore::new(UPLOADS_AT_ONCE),
        }
    }

    pub fn admit_member(&self, person: TenantId) -> Result<()> {
        self.members.check_key(&person).map_err(too_many)
    }

    pub fn admit_stranger(&self, address: Option<IpAddr>) -> Result<()> {
        // One IPv6 client has a whole /64.
        let network = address.map(|address| match address {
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            other => other,
        });
        self.strangers.check_key(&network).map_err(too_many)
    }

    pub fn forget_the_quiet(&self) {
        self.members.retain_recent();
        self.strangers.retain_recent();
    }
}
