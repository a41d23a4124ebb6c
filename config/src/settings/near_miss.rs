//! Refuses keys that are not settings but were meant to be, so that a typo cannot silently turn a
//! protection off.

use super::catalogue::{Consequence, DIAGNOSTICS_LEVEL, Setting};
use crate::{
    Error,
    jsonc::Field,
    spelling::{self, ProtectedKey},
};

/// Not a setting, but the name of a list in `policy.jsonc`.
const COMMAND_RULES: ProtectedKey = ProtectedKey::new("deny", "ask blockedCommands deniedCommands");

fn keys_whose_misspelling(consequence: Consequence) -> impl Iterator<Item = ProtectedKey> {
    let settings = Setting::ALL.iter().filter(move |it| it.if_misspelt == consequence);
    settings.map(|setting| ProtectedKey::new(setting.key, setting.synonyms))
}

/// The privacy setting that `key` is a misspelling of.
pub(super) fn privacy_key_meant_by(key: &str) -> Option<&'static str> {
    // A bare `diagnostics` is a section that was written as an object.
    if Setting::named(key).is_some() || key == "diagnostics" {
        return None;
    }
    let keys = Vec::from_iter(keys_whose_misspelling(Consequence::StopsSending));
    let is_level = spelling::is_near(key, "diagnostics.level").then_some(DIAGNOSTICS_LEVEL);
    spelling::meant(key, &keys).or(is_level)
}

/// Refuses `field`, which is not a setting, if it nests one or resembles one that protects something.
pub(super) fn check(field: Field) -> Result<(), Error> {
    for inner in field.fields().unwrap_or_default() {
        if let Some(Setting { key, .. }) = Setting::find(&format!("{}.{}", field.name, inner.name))
        {
            let problem =
                format!("settings are not nested, so this does not set `{key}`; write {key:?}");
            return Err(inner.error(problem));
        }
    }
    let keys = [Consequence::StopsSending, Consequence::StopsCommands].map(keys_whose_misspelling);
    let keys = Vec::from_iter(keys.into_iter().flatten().chain([COMMAND_RULES]));
    let within = || spelling::meant_within(field.name, &field.to_json(), &keys);
    let advice = match privacy_key_meant_by(field.name).or_else(|| Some(within()?.1)) {
        None => return Ok(()),
        Some(meant) if meant == COMMAND_RULES.key => {
            "Rules for commands go in policy.jsonc: see `annals policy`".into()
        }
        Some(meant) => format!("Did you mean `{meant}`?"),
    };
    Err(field.error(format_args!("this is not a setting. {advice}")))
}
