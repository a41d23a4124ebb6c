//! Makes room in the context by summarising its older part. The record still keeps everything.

use std::sync::Arc;

use annals_domain::{Content, Fact};

use super::{agent::RunningAgent, halt::EngineResult};
use crate::{
    conversation::shortened,
    payload::{Compacted, Payload},
    providers::Model,
};

const MAX_OUTPUT_BYTES: usize = 2000;
const MAX_EXCERPT_BYTES: usize = 6000;
const MAX_FILES: usize = 100;
const TASK: &str = "You summarise the earlier part of a coding agent's conversation, so that the agent can continue without it. Keep what the user asked for and any limits they set, what was decided and why, what was found, which files were changed, what failed, and what is left to do. Give exact names, paths and commands. Reply with only the summary.";

pub(super) fn can_compact(agent: &RunningAgent<'_>) -> bool {
    agent.definition().session_model.compaction.enabled
        && agent.transcript.conversation.items.len() > 1
}

pub(super) async fn compact_if_due(
    agent: &mut RunningAgent<'_>,
    model: &Arc<Model>,
) -> EngineResult {
    let (settings, conversation) =
        (&agent.definition().session_model.compaction, &agent.transcript.conversation);
    if can_compact(agent)
        && conversation.items.len() >= settings.min_messages
        && conversation.tokens > settings.threshold(model.context_window().await)
    {
        compact(agent, model, 1, 1).await?;
    }
    Ok(())
}

/// Summarises all but the latest items. Of the share that is normally kept, `parts / whole` is
/// kept.
pub(super) async fn compact(
    agent: &mut RunningAgent<'_>,
    model: &Arc<Model>,
    parts: u32,
    whole: u32,
) -> EngineResult {
    agent.transcript.commit().await?;
    let (settings, helper) =
        (&agent.definition().session_model.compaction, &agent.built_in.helper_model);
    let conversation = &agent.transcript.conversation;
    let kept =
        conversation.items_within_share(settings.keep_ratio * f64::from(parts) / f64::from(whole));
    let older = conversation.items[..conversation.items.len() - kept].iter();
    let transcript = String::from_iter(older.map(|item| item.transcript(MAX_OUTPUT_BYTES)));
    // At two bytes per token of the window, the transcript leaves about half of it free.
    let summariser = if settings.model.is_some() { helper } else { model };
    let room = model.context_window().await.min(summariser.context_window().await) as usize * 2;
    let excerpt = MAX_EXCERPT_BYTES.min(room / 8);
    let (most, shown) = (settings.summary_max_tokens, shortened(&transcript, room));
    let task = format!("{TASK} Use at most {} words.", most / 2);
    let asking = summariser.clone().ask_once(&task, shown, most);
    let (summary, usage) = agent.inbox.stop.or(asking).await?;
    agent.count_usage(usage);
    let summary = match summary {
        Ok(summary) if !summary.trim().is_empty() => summary,
        failed => {
            let why = failed.err().map_or("it was empty".into(), |fault| fault.to_string());
            agent.transcript.note(format!(
                "The conversation could not be summarised, so an excerpt is used instead: {why}"
            ));
            shortened(&transcript, excerpt)
        }
    };
    let conversation = &agent.transcript.conversation;
    let files =
        Vec::from_iter(conversation.touched.iter().take(MAX_FILES).map(String::as_str)).join("\n");
    let exact = [
        ("The last request", &shortened(&conversation.request, excerpt)),
        ("Your to-do list", &conversation.todos),
        ("Files that you have read or changed", &files),
    ];
    let exact = exact
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| format!("\n\n{title}:\n{text}"));
    let text = summary + &String::from_iter(exact);
    agent.transcript.add(Fact::ContextCompacted, Compacted { kept }.attach_to(Content::text(text)));
    Ok(())
}
