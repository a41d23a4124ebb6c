//! A model at a provider, and the requests to it.

use std::{fmt::Write, sync::Arc};

use annals_config::is_loopback;
use annals_domain::{Usage, pricing};
use futures_util::future::BoxFuture;
use reqwest::Url;
use tokio::sync::OnceCell;

use super::{
    abilities::{Abilities, Feature},
    endpoint::{Endpoint, ModelProvider, OLLAMA, OPENROUTER, provider_of},
    error::ModelError,
    local,
    ollama::Ollama,
    wire::{ModelRequest, ModelResponse, Recipient, WireFormat, reply_text},
};
use crate::{conversation::ConversationItem, util::UnpoisonedMutex};

/// The context window of a provider's model that is in no data.
const HOSTED_WINDOW: u64 = 200_000;

/// A model at a provider, ready for requests.
pub(crate) struct Model {
    pub name: String,
    pub(super) endpoint: Endpoint,
    /// The context window that the user has set.
    stated_window: Option<u64>,
    served: OnceCell<Served>,
}

/// How a model is served, which may take a request to find out.
struct Served {
    wire: &'static dyn WireFormat,
    /// A feature that the server refuses is removed, so that it is tried only once.
    abilities: UnpoisonedMutex<Abilities>,
}

impl Model {
    pub(super) fn new(name: &str, endpoint: Endpoint, stated_window: Option<u64>) -> Self {
        // `openrouter/auto` is a model's whole name, as well as a provider and a name.
        let name = match endpoint.provider.name == OPENROUTER && !name.contains('/') {
            true => format!("{OPENROUTER}/{name}"),
            false => name.into(),
        };
        Self { name, endpoint, stated_window, served: OnceCell::new() }
    }

    /// Its provider and its name.
    pub fn origin(&self) -> String {
        format!("{}/{}", self.endpoint.provider.name, self.name)
    }

    /// The name under which its tokens are recorded and priced.
    pub fn recorded_name(&self) -> String {
        recorded_name(self.endpoint.provider.name, &self.endpoint.base, &self.name)
    }

    /// Whether it passes each request on to another model, which its response names.
    pub fn is_router(&self) -> bool {
        self.endpoint.provider.name == OPENROUTER && self.name.starts_with("openrouter/")
    }

    /// The tokens that `response` used, if the provider reported them.
    pub fn usage(&self, response: &ModelResponse) -> Option<Usage> {
        let answered = response.model.clone().filter(|_| self.is_router());
        response.usage(answered.unwrap_or_else(|| self.recorded_name()))
    }

    /// Whether `other` is served by the same provider.
    pub fn shares_account_with(&self, other: &str) -> bool {
        let own = self.endpoint.provider;
        let named = other.split_once('/').and_then(|(prefix, _)| ModelProvider::named(prefix));
        let is_direct = !own.families.is_empty();
        named.or(provider_of(other).filter(|_| is_direct)).is_none_or(|it| it.name == own.name)
    }

    /// Its context window in tokens. While its server cannot be reached, this is a guess.
    pub async fn context_window(&self) -> u64 {
        let guess = self.stated_window.unwrap_or(local::USUAL_WINDOW);
        self.served().await.map_or(guess, |it| it.abilities.lock().context_window)
    }

    /// Sends one request. `response` keeps whatever arrived, even if the request fails or is
    /// dropped.
    pub fn ask<'a>(
        &'a self,
        request: &'a ModelRequest<'a>,
        encoded: &'a mut EncodedHistory,
        response: &'a mut ModelResponse,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async move {
            let served = self.served().await?;
            loop {
                let abilities = served.abilities.lock().clone();
                let (fitted, to) =
                    (abilities.fit(request), Recipient { model: &self.name, abilities });
                *response = ModelResponse::default();
                response.changes = self.changes(request, &fitted, &to.abilities);
                let body = encoded.request(served.wire, &fitted, &to, self.origin());
                let post = self.endpoint.post(served.wire.path(), body);
                let sent = served.wire.begin(post, &fitted, &to, response).send().await;
                let sent = sent.map_err(|it| ModelError::unreachable(&self.endpoint.base, &it))?;
                let content_type = sent.headers().get("content-type");
                let is_json = content_type.is_some_and(|it| it.as_bytes().ends_with(b"/json"));
                if sent.status().is_success() && !is_json {
                    return response.receive(served.wire, sent.bytes_stream(), on_text).await;
                }
                let error = ModelError::of_refusal(sent).await;
                match used_features(&fitted, &to.abilities).find(|it| error.refuses(*it)) {
                    Some(refused) => _ = served.abilities.lock().features.remove(&refused),
                    None => return Err(error),
                }
            }
        })
    }

    /// The whole answer to one question, outside any conversation.
    pub async fn ask_once(
        self: Arc<Self>,
        system: &str,
        question: String,
        max_tokens: u64,
    ) -> (Result<String, ModelError>, Option<Usage>) {
        let (items, mut response) = ([ConversationItem::user(question)], ModelResponse::default());
        let request = ModelRequest {
            system,
            items: &items,
            max_tokens: Some(max_tokens),
            is_one_off: true,
            ..ModelRequest::default()
        };
        let asked =
            self.ask(&request, &mut EncodedHistory::default(), &mut response, &mut |_| {}).await;
        let answer = asked.and_then(|()| match response.is_truncated {
            true => Err(ModelError::permanent("the reply reached its length limit".into())),
            false => Ok(reply_text(&response.parts)),
        });
        (answer, self.usage(&response))
    }

    async fn served(&self) -> Result<&Served, ModelError> {
        self.served.get_or_try_init(|| Box::pin(self.find_out())).await
    }

    async fn find_out(&self) -> Result<Served, ModelError> {
        let Self { name, endpoint, stated_window, .. } = self;
        let provider = endpoint.provider;
        let is_other = provider.name == pricing::OTHER_SERVER;
        if (provider.name == OLLAMA || is_other && endpoint.base.port() == Some(local::OLLAMA_PORT))
            && let Some(abilities) = local::ask_ollama(endpoint, name, *stated_window).await?
        {
            return Ok(Served { wire: &Ollama, abilities: UnpoisonedMutex::new(abilities) });
        }
        let is_hosted = !provider.keys.is_empty();
        let shipped = Abilities::shipped(name).filter(|_| provider.name != OLLAMA);
        let asks = is_other && (shipped.is_none() || is_loopback(&endpoint.base));
        let guess = if is_hosted { HOSTED_WINDOW } else { local::USUAL_WINDOW };
        let mut abilities = shipped.unwrap_or_else(|| Abilities::unknown(guess));
        let window = match stated_window {
            None if asks => local::ask_window(endpoint, name).await,
            stated => *stated,
        };
        abilities.context_window = window.unwrap_or(abilities.context_window);
        Ok(Served { wire: provider.wire, abilities: UnpoisonedMutex::new(abilities) })
    }

    /// Tells the user how `fitted` differs from what they asked for.
    fn changes(&self, asked: &ModelRequest, fitted: &ModelRequest, can: &Abilities) -> Vec<String> {
        let effort = asked.effort.filter(|it| Some(*it) != fitted.effort).map(|it| {
            let instead =
                fitted.effort.map_or("none is sent".into(), |it| format!("it uses {}", it.name()));
            format!("has no effort level {}, so {instead}", it.name())
        });
        let temperature = (asked.temperature != fitted.temperature)
            .then(|| "takes no temperature, so none is sent".into());
        let images = (!can.has(Feature::Images) && asked.has_images())
            .then(|| "takes no images, so they are left out".into());
        let changes = [effort, temperature, images].into_iter().flatten();
        changes.map(|change| format!("{} {change}.", self.name)).collect()
    }
}

fn used_features(request: &ModelRequest, can: &Abilities) -> impl Iterator<Item = Feature> {
    let used = [
        request.temperature.map(|_| Feature::Temperature),
        request.effort.map(Feature::Effort),
        request.has_images().then_some(Feature::Images),
        Some(Feature::ProgressNotes),
    ];
    used.into_iter().flatten().filter(|it| can.has(*it))
}

fn recorded_name(provider: &str, url: &Url, model: &str) -> String {
    if provider == pricing::OTHER_SERVER && is_loopback(url) {
        format!("{provider}/{model}")
    } else {
        pricing::served_by(provider, model)
    }
}

/// The conversation as it was last encoded, so that each step encodes only what is new.
#[derive(Default)]
pub(crate) struct EncodedHistory {
    /// The conversation's generation, the model's origin, and whether it takes images.
    key: (u64, String, bool),
    items: usize,
    json: String,
}

impl EncodedHistory {
    fn request(
        &mut self,
        wire: &dyn WireFormat,
        request: &ModelRequest,
        to: &Recipient,
        origin: String,
    ) -> String {
        let key = (request.generation, origin, to.abilities.has(Feature::Images));
        if self.key != key || self.items > request.items.len() {
            *self = Self { key, ..Self::default() };
        }
        for item in &request.items[self.items..] {
            let is_own =
                matches!(item, ConversationItem::Response { origin, .. } if *origin == self.key.1);
            wire.messages(item, is_own, to).iter().for_each(|it| _ = write!(self.json, ",{it}"));
        }
        self.items = request.items.len();
        let (body, list) = (wire.body(request, to).to_string(), wire.list());
        let fields = &body[1..];
        match wire.opening(request.system) {
            Some(opening) => format!("{{\"{list}\":[{opening}{}],{fields}", self.json),
            None => format!("{{\"{list}\":[{}],{fields}", self.json.trim_start_matches(',')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_at_a_loopback_address_is_not_recorded_as_the_hosted_one() {
        let recorded =
            |url: &str| recorded_name("openai-compatible", &url.parse().unwrap(), "gpt-5");
        assert_eq!(recorded("http://127.0.0.1:8080/v1"), "openai-compatible/gpt-5");
        assert_eq!(recorded("https://gateway.example/v1"), "gpt-5");
    }
}
