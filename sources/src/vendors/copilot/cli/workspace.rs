//! `workspace.yaml`, the only file that has a session's name.

use annals_domain::TitleOrigin;
use serde::{Deserialize, Serialize};

use crate::{
    json::Json, parser::Parser, session_tracker::SessionTracker, sink::Sink,
    vendors::copilot::session_id,
};

#[derive(Default, Serialize, Deserialize)]
pub(in crate::vendors::copilot) struct Workspace;

impl Parser for Workspace {
    fn record(&mut self, yaml: &Json, sink: &mut Sink) {
        let yaml = annals_domain::text::without_bom(yaml.as_str().unwrap_or_default());
        let name = scalar(yaml, "name").or_else(|| scalar(yaml, "summary"));
        if let (Some(id), Some(name)) = (scalar(yaml, "id"), name) {
            let is_chosen = scalar(yaml, "user_named").is_some_and(|flag| flag == "true");
            let origin = if is_chosen { TitleOrigin::Vendor } else { TitleOrigin::Generated };
            SessionTracker::new(session_id(&id, None)).title(&name, origin, sink);
        }
    }
}

/// The value of a top-level key, on one line. The file is a flat map of scalars.
fn scalar(yaml: &str, key: &str) -> Option<String> {
    let is_key = |line: &&str| line.split_once(':').is_some_and(|(name, _)| name == key);
    let mut lines = yaml.lines().skip_while(|line| !is_key(line));
    let first = lines.next()?.split_once(':')?.1.trim();
    let is_block = first.starts_with(['|', '>']);
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim);
    let value = Vec::from_iter((!is_block).then_some(first).into_iter().chain(rest)).join(" ");
    let value = value.trim();
    let unquoted = match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        _ if is_block => value.into(),
        Some(inside) => inside.replace("''", "'"),
        None => serde_json::from_str(value).unwrap_or_else(|_| value.to_owned()),
    };
    (!unquoted.is_empty() && value != "null").then_some(unquoted)
}
