//! Claude Code's transcripts and side files.

use serde_json::{Value, json};

use super::{Clock, History, Tokens, VendorFile, merged};

const FOLDER: &str = ".claude/projects/-home-dev-shop";

/// A session. Its rows are a second apart, from 10:00 UTC on Monday 2 March 2026.
#[derive(Clone)]
pub struct Claude {
    id: String,
    sub_agent: Option<String>,
    project: String,
    branch: String,
    model: String,
    clock: Clock,
    rows: Vec<Value>,
    side_files: Vec<VendorFile>,
}

impl Claude {
    pub fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            sub_agent: None,
            project: "/home/dev/shop".into(),
            branch: "main".into(),
            model: "claude-sonnet-4-5".into(),
            clock: Clock::at("2026-03-02T10:00:00Z"),
            rows: Vec::new(),
            side_files: Vec::new(),
        }
    }

    /// Dates the next row.
    pub fn at(self, time: &str) -> Self {
        Self { clock: Clock::at(time), ..self }
    }

    pub fn project(self, folder: &str) -> Self {
        Self { project: folder.into(), ..self }
    }

    pub fn branch(self, branch: &str) -> Self {
        Self { branch: branch.into(), ..self }
    }

    pub fn model(self, model: &str) -> Self {
        Self { model: model.into(), ..self }
    }

    pub fn prompt(self, text: &str) -> Self {
        self.row("user", json!({"message": {"role": "user", "content": text}}))
    }

    /// A prompt with images, each a media type and Base64.
    pub fn prompt_showing(self, text: &str, images: &[(&str, &str)]) -> Self {
        let mut content = vec![json!({"type": "text", "text": text})];
        content.extend(images.iter().map(|(media_type, data)| {
            let source = json!({"type": "base64", "media_type": media_type, "data": data});
            json!({"type": "image", "source": source})
        }));
        self.row("user", json!({"message": {"role": "user", "content": content}}))
    }

    /// A response that ends the turn.
    pub fn reply(self, text: &str, tokens: Tokens) -> Self {
        self.block(json!({"type": "text", "text": text}), Some("end_turn"), tokens)
    }

    /// The first row of a response. The next row belongs to the same one, and repeats its usage.
    pub fn think(self, text: &str, tokens: Tokens) -> Self {
        self.block(json!({"type": "thinking", "thinking": text}), None, tokens)
    }

    /// A response that calls a tool, which has yet to answer.
    pub fn call(self, tool: &str, input: Value, tokens: Tokens) -> Self {
        let id = self.next_id("toolu");
        let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        self.block(block, Some("tool_use"), tokens)
    }

    pub fn bash(self, command: &str, output: &str, tokens: Tokens) -> Self {
        self.call("Bash", json!({"command": command}), tokens).result(output, json!({}))
    }

    /// A command whose output is in a side file, with only its first line in the transcript.
    pub fn bash_spilling(mut self, command: &str, output: &str, tokens: Tokens) -> Self {
        let path = format!("{FOLDER}/{}/tool-results/{}.txt", self.id, self.next_id("out"));
        let (saved_to, preview) = (format!("/home/dev/{path}"), output.lines().next().unwrap());
        self.side_files.push(VendorFile { path, bytes: output.into() });
        self.call("Bash", json!({"command": command}), tokens).result(
            &format!("<persisted-output>\nFull output saved to: {saved_to}\n\n{preview}"),
            json!({"stdout": preview, "persistedOutputPath": saved_to}),
        )
    }

    /// Hands `task` to a sub-agent that does `work`, and whose last call used `closing`.
    pub fn delegate(
        self,
        (agent, task): (&str, &str),
        tokens: Tokens,
        work: impl FnOnce(Self) -> Self,
        closing: Tokens,
    ) -> Self {
        let description = format!("Helper {agent}");
        let input = json!({"description": description, "prompt": task});
        let mut parent = self.call("Agent", input, tokens);
        let child = Self { sub_agent: Some(agent.into()), ..parent.clone() };
        let child = work(Self { rows: Vec::new(), side_files: Vec::new(), ..child }.prompt(task));
        let path = format!("{FOLDER}/{}/subagents/agent-{agent}.meta.json", parent.id);
        let meta =
            VendorFile { path, bytes: json!({"description": description}).to_string().into() };
        parent.side_files.extend(child.files().into_iter().chain([meta]));
        parent.clock = child.clock;
        parent.result("The helper is done", json!({"agentId": agent, "usage": usage(closing)}))
    }

    /// Adds fields to the usage of the last response.
    pub fn billed(mut self, fields: Value) -> Self {
        let usage = &mut self.rows.last_mut().unwrap()["message"]["usage"];
        *usage = merged(usage.take(), fields);
        self
    }

    pub fn title(self, title: &str) -> Self {
        let row = json!({"type": "ai-title", "aiTitle": title, "sessionId": self.id});
        self.raw(row)
    }

    pub fn raw(mut self, row: Value) -> Self {
        self.rows.push(row);
        self
    }

    /// A new session that starts with a copy of these rows, and says nothing of their origin.
    pub fn resumed_as(&self, id: &str) -> Self {
        let rows = self.rows.iter().map(|row| merged(row.clone(), json!({"sessionId": id})));
        Self { id: id.into(), rows: rows.collect(), side_files: Vec::new(), ..self.clone() }
    }

    /// The same, but the copied responses name the session that made them.
    pub fn forked_as(&self, id: &str) -> Self {
        let mut fork = self.resumed_as(id);
        for row in fork.rows.iter_mut().filter(|row| row["type"] == "assistant") {
            row.as_object_mut().unwrap().entry("requestSessionId").or_insert(json!(self.id));
        }
        fork
    }

    pub fn result(self, output: &str, details: Value) -> Self {
        let call = &self.rows.last().unwrap()["message"]["content"][0]["id"];
        let block = json!({"type": "tool_result", "tool_use_id": call, "content": output});
        self.row("user", json!({"message": {"content": [block]}, "toolUseResult": details}))
    }

    fn block(self, block: Value, stop_reason: Option<&str>, tokens: Tokens) -> Self {
        let is_open = |row: &&Value| row["message"].get("stop_reason") == Some(&Value::Null);
        let open = self.rows.last().filter(is_open).map(|row| row["message"]["id"].clone());
        let message = json!({
            "id": open.unwrap_or(self.next_id("msg").into()),
            "role": "assistant",
            "model": self.model,
            "content": [block],
            "stop_reason": stop_reason,
            "usage": usage(tokens),
        });
        self.row("assistant", json!({"message": message}))
    }

    pub fn row(mut self, row_type: &str, fields: Value) -> Self {
        let envelope = json!({
            "type": row_type,
            "uuid": self.next_id("row"),
            "parentUuid": self.rows.iter().rev().find_map(|row| row.get("uuid")),
            "sessionId": self.id,
            "isSidechain": self.sub_agent.is_some(),
            "agentId": self.sub_agent,
            "cwd": self.project,
            "gitBranch": self.branch,
            "timestamp": self.clock.tick(),
        });
        self.raw(merged(envelope, fields))
    }

    fn next_id(&self, kind: &str) -> String {
        format!("{kind}_{}_{}", self.sub_agent.as_ref().unwrap_or(&self.id), self.rows.len())
    }
}

impl History for Claude {
    fn files(&self) -> Vec<VendorFile> {
        let path = match &self.sub_agent {
            Some(agent) => format!("{FOLDER}/{}/subagents/agent-{agent}.jsonl", self.id),
            None => format!("{FOLDER}/{}.jsonl", self.id),
        };
        let mut files = vec![VendorFile::of_rows(path, &self.rows)];
        files.extend_from_slice(&self.side_files);
        files
    }
}

fn usage([input, output, cache_read, cache_write]: Tokens) -> Value {
    json!({
        "input_tokens": input,
        "output_tokens": output,
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_write,
    })
}
