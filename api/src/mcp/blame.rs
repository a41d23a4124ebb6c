//! The tool that says who wrote a file.

use std::path::Path;

use annals_app::files::{self, BlameOptions, Blamed};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, CallContext,
    reply::{self, label},
};
use crate::error::Result;

const PROMPT_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Blame {
    /// A file or folder in a project that agents worked in; best absolute.
    path: String,
    /// The first line, from 1.
    from: Option<u32>,
    /// The last line.
    to: Option<u32>,
}

impl Call for Blame {
    const NAME: &str = "blame";
    const DESCRIPTION: &str = "For each run of lines in a file, the session, step and prompt that \
        wrote it. A run without a session is by no recorded agent, or by one of `commands`.";

    async fn answer(self, CallContext { app, reveal }: &CallContext) -> Result<Value> {
        // An agent that may not read a file itself must not get at it through here.
        let options = BlameOptions { reveal: *reveal, known_only: true };
        let blame = match files::blame(app, Path::new(&self.path), options).await? {
            Blamed::File(blame) => blame,
            Blamed::Folder(folder) => {
                let all = Vec::from_iter(folder.files.iter().filter(|it| it.agent_lines > 0));
                let files = reply::fitting(all.iter().map(
                    |it| json!({"name": it.name, "lines": it.lines, "agent_lines": it.agent_lines}),
                ));
                let more =
                    (files.len() < all.len()).then(|| "Give a folder inside this one.".into());
                return Ok(reply::page("files", files, more));
            }
        };
        let wanted = self.from.unwrap_or(1) as usize..=self.to.map_or(usize::MAX, |to| to as usize);
        let lines = Vec::from_iter(blame.lines.iter().filter(|line| wanted.contains(&line.line)));
        let all = Vec::from_iter(
            lines.chunk_by(|a, b| (a.session, a.step, &a.commit) == (b.session, b.step, &b.commit)),
        );
        let runs = reply::fitting(all.iter().map(|run| {
            let first = run[0];
            json!({
                "from": first.line,
                "to": run[run.len() - 1].line,
                "session": first.session,
                "step": first.step,
                "model": first.model.as_deref().map(label),
                "prompt": first.prompt.as_deref().map(|prompt| reply::shortened(prompt, PROMPT_BYTES)),
                "commit": first.commit,
            })
        }));
        let more = all.get(runs.len()).map(|run| format!("Call again with from={}.", run[0].line));
        let mut page = reply::page("runs", runs, more);
        if !blame.commands.is_empty() {
            page["commands"] = json!(blame.commands);
        }
        Ok(page)
    }
}
