//! Copies prices into the database, where the SQL views apply them.

use annals_domain::pricing::{Price, PriceTable};
use annals_eventstore::{Result, Store, sql};
use serde_json::{Value, json};

/// Makes the stored prices of the recorded models those of `prices`. Nothing is written if they are.
pub async fn store_prices(store: &Store, prices: &PriceTable) -> Result<()> {
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.transaction().await?;
    let models = "select distinct model from usage_rollups where tenant = $1";
    let models = sql::query(&db, models, &[&tenant]).await?.column::<String>()?;
    let rows = models.iter().flat_map(|model| {
        prices.prices_of(model).iter().enumerate().map(move |(rank, price)| {
            let mut row = columns(price);
            (row["tenant"], row["model"], row["rank"]) = (json!(tenant), json!(model), json!(rank));
            row
        })
    });
    let rows = Value::from_iter(rows).to_string();
    let wanted = "select * from json_populate_recordset(null::model_prices, $2::text::json) where tenant = $1";
    let remove = format!(
        "delete from model_prices p where tenant = $1 and p::text not in (select w::text from ({wanted}) w)"
    );
    sql::execute(&db, &remove, &[&tenant, &rows]).await?;
    let add =
        format!("insert into model_prices {wanted} order by model, rank on conflict do nothing");
    sql::execute(&db, &add, &[&tenant, &rows]).await?;
    Ok(db.commit().await?)
}

fn columns(Price { from, band, fast, hours, rates }: &Price) -> Value {
    json!({
        "since": from.map_or("-infinity".into(), |day| day.to_string()),
        "band": band.0,
        "fast": fast,
        "starts": hours.map_or("00:00".into(), |it| it.start.to_string()),
        "ends": hours.map_or("24:00".into(), |it| it.end.to_string()),
        "input": rates.input.picodollars(),
        "output": rates.output.picodollars(),
        "cache_read": rates.cache_read.picodollars(),
        "cache_write": rates.cache_write.picodollars(),
        "cache_write_1h": rates.cache_write_1h.picodollars(),
        "web_search": rates.web_search.picodollars(),
    })
}
