//! Bringing the price table up to date. This happens only on request.

use std::time::Duration;

use annals_config::{generate_prices, jsonc};
use chrono::{NaiveDate, Utc};
use reqwest::Url;
use serde::Serialize;

use crate::{App, Error, Home, Result, http};

/// Where genai-prices publishes its data.
const PUBLISHED: &str = "https://raw.githubusercontent.com/pydantic/genai-prices/refs/heads/main/prices/new_data/v3/data.json";
const TIMEOUT: Duration = Duration::from_secs(60);
/// The data is about one megabyte.
const MAX_BYTES: usize = 32 << 20;

/// The result of an [`update`].
#[derive(Serialize)]
pub struct Updated {
    /// How many models the new table has.
    pub models: usize,
    /// Its date.
    pub prices_as_of: NaiveDate,
}

/// Stores the published prices, or those at the address or in the file `source`. After a failure
/// the prices are as they were.
pub async fn update(home: &Home, source: Option<&str>) -> Result<Updated> {
    let source = source.unwrap_or(PUBLISHED);
    let failed = |problem: String| {
        Error::failed(format!("cannot take prices from {source}: {problem}. Nothing was changed"))
    };
    let data = match Url::parse(source) {
        Ok(_) if home.settings.offline_mode => {
            return Err(Error::conflict(
                "privacy.offlineMode is on, so nothing is downloaded. Turn it off, or give a file with --from",
            ));
        }
        Ok(url) => http::download(url, TIMEOUT, MAX_BYTES).await,
        Err(_) => std::fs::read(source).map_err(|cause| cause.to_string()),
    };
    let today = Utc::now().date_naive();
    let prices = generate_prices(&data.map_err(failed)?, today);
    let prices = prices.map_err(|problem| failed(problem.to_string()))?;
    home.paths.create()?;
    jsonc::replace(&home.paths.published_prices_file(), &prices.text)?;
    // A database that is stopped gets the prices from the command that starts it.
    if let Ok(Some(app)) = App::connect_if_running(home).await {
        crate::sql_views::store_prices(&app).await;
    }
    Ok(Updated { models: prices.models, prices_as_of: today })
}
