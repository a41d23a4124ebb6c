//! Asks a server on the user's own machine or network what its model can do.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{
    abilities::{Abilities, Feature},
    endpoint::Endpoint,
    error::ModelError,
    wire::text,
};

/// Ollama's own default is 4,096 on most machines, which one file fills.
pub(super) const USUAL_WINDOW: u64 = 32_768;
pub(super) const OLLAMA_PORT: u16 = 11434;
const PATIENCE: Duration = Duration::from_secs(10);

/// `None` if Ollama's own API is not there, as behind a proxy that passes on only `/v1`.
pub(super) async fn ask_ollama(
    endpoint: &Endpoint,
    model: &str,
    stated_window: Option<u64>,
) -> Result<Option<Abilities>, ModelError> {
    let unreachable = |error| ModelError::unreachable(&endpoint.base, &error);
    let running = answer(endpoint.get("/api/ps")).await.map_err(unreachable)?;
    let Some(running) = running["models"].as_array() else { return Ok(None) };
    let show = endpoint.post("/api/show", json!({"model": model}).to_string());
    let shown = answer(show).await.map_err(unreachable)?;

    let info = &shown["model_info"];
    let trained = info[format!("{}.context_length", text(&info["general.architecture"]))].as_u64();
    let is_it = |it: &&Value| [model, &format!("{model}:latest")].contains(&text(&it["name"]));
    let loaded = running.iter().find(is_it).and_then(|it| it["context_length"].as_u64());
    let in_modelfile = text(&shown["parameters"])
        .lines()
        .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    // A model in Ollama's cloud takes no memory here.
    let remote = trained.filter(|_| shown["remote_host"].is_string());
    let usual = loaded.unwrap_or_default().max(USUAL_WINDOW);
    let window = stated_window.or(remote).or(in_modelfile).unwrap_or(usual);

    let mut abilities = Abilities::unknown(window.min(trained.unwrap_or(window)));
    if let Some(capabilities) = shown["capabilities"].as_array() {
        let [thinks, sees] = ["thinking", "vision"].map(|it| capabilities.contains(&json!(it)));
        abilities.reasons = Some(thinks);
        abilities.features.retain(|feature| match feature {
            Feature::Effort(_) => thinks,
            Feature::Images => sees,
            _ => true,
        });
    }
    Ok(Some(abilities))
}

/// The context window that llama.cpp, vLLM or LM Studio has given `model`.
pub(super) async fn ask_window(endpoint: &Endpoint, model: &str) -> Option<u64> {
    if let Some(window) = answer(endpoint.get("/props")).await.ok()?["default_generation_settings"]
        ["n_ctx"]
        .as_u64()
        .filter(|it| *it > 0)
    {
        return Some(window);
    }
    for (path, field) in
        [("/v1/models", "max_model_len"), ("/api/v0/models", "loaded_context_length")]
    {
        let listed = answer(endpoint.get(path)).await.ok()?;
        let entry = listed["data"].as_array().into_iter().flatten().find(|it| it["id"] == model);
        if let Some(window) = entry.and_then(|it| it[field].as_u64()) {
            return Some(window);
        }
    }
    None
}

/// Null if the server has nothing to say there.
async fn answer(request: RequestBuilder) -> reqwest::Result<Value> {
    match async { request.timeout(PATIENCE).send().await?.bytes().await }.await {
        Ok(body) => Ok(serde_json::from_slice(&body).unwrap_or_default()),
        Err(error) if error.is_connect() || error.is_timeout() => Err(error),
        Err(_) => Ok(Value::Null),
    }
}
