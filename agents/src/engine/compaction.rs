//! Making room in the context, by a summary of its older part. The record keeps all of it.

use annals_domain::{Content, Fact};
use serde_json::json;

use super::{Engine, EngineResult};
use crate::conversation::shortened;

const MAX_OUTPUT_BYTES: usize = 2000;
const MAX_EXCERPT_BYTES: usize = 6000;
const MAX_FILES: usize = 100;
const TASK: &str = "You summarise the earlier part of a coding agent's conversation, so that it can go on without it. Keep what the user asked for and any limits they set, what was decided and why, what was found, which files were changed, what failed, and what is left to do. Give exact names, paths and commands. Reply with the summary alone.";

impl Engine<'_> {
    pub(super) fn can_compact(&self) -> bool {
        self.defined.definition.session_model.compaction.enabled
            && self.record.conversation.items.len() > 1
    }

    pub(super) async fn compact_if_due(&mut self) -> EngineResult {
        let (settings, conversation) =
            (&self.defined.definition.session_model.compaction, &self.record.conversation);
        if self.can_compact()
            && conversation.items.len() >= settings.min_messages
            && conversation.tokens > settings.threshold(self.window())
        {
            self.compact(1, 1).await?;
        }
        Ok(())
    }

    /// Keeps so many `parts` in `whole` of the share that is usually kept.
    pub(super) async fn compact(&mut self, parts: u32, whole: u32) -> EngineResult {
        self.record.commit().await?;
        let (settings, side) =
            (&self.defined.definition.session_model.compaction, &self.defined.side);
        let conversation = &self.record.conversation;
        let kept = conversation.keepable(settings.keep_ratio * f64::from(parts) / f64::from(whole));
        let older = conversation.items[..conversation.items.len() - kept].iter();
        let transcript = String::from_iter(older.map(|item| item.transcript(MAX_OUTPUT_BYTES)));
        // Two bytes to a token leaves about half the window free.
        let room = self.window().min(side.window()) as usize * 2;
        let excerpt = MAX_EXCERPT_BYTES.min(room / 8);
        let summariser = if settings.model.is_some() { side } else { self.model() };
        let asking = summariser.clone().aside(
            TASK,
            shortened(&transcript, room),
            settings.summary_max_tokens,
        );
        let (summary, usage) = self.ear.stop.or(asking).await?;
        self.count(usage);
        let summary = match summary {
            Ok(summary) if !summary.trim().is_empty() => summary,
            failed => {
                let why = failed.err().map_or("it was empty".into(), |fault| fault.to_string());
                self.record.note(format!(
                    "No summary could be had, so an excerpt stands in for it: {why}"
                ));
                shortened(&transcript, excerpt)
            }
        };
        let conversation = &self.record.conversation;
        let files = Vec::from_iter(conversation.touched.iter().take(MAX_FILES).map(String::as_str))
            .join("\n");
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
        self.record.add(
            Fact::ContextCompacted,
            Content { input: json!({"kept": kept}), ..Content::text(text) },
        );
        Ok(())
    }

    fn window(&self) -> u64 {
        let stated =
            self.defined.definition.context_window.or(self.plan.settings.engine.context_window);
        stated.unwrap_or_else(|| self.model().window())
    }
}
