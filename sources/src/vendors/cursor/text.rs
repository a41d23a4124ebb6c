//! An agent's transcript as text: `user:` and `assistant:` open messages, and a marker in
//! brackets opens each part of a reply.

use std::collections::VecDeque;

use annals_domain::{Content, Fact, Outcome};
use serde::{Deserialize, Serialize};

use super::{
    tools::{PATH_FIELDS, SUBJECT_FIELDS},
    transcript::{Transcript, is_sub_agent, prompt},
};
use crate::{json::Json, parser::Parser, sink::Sink};

/// A longer block continues in another event, which bounds memory.
const MAX_BLOCK_BYTES: usize = 4 << 20;
const MAX_OPEN_CALLS: usize = 128;
const PATCH: &str = "*** Begin Patch";
/// Arguments of many lines, which are not indented and so can look like further arguments.
const BODIES: [&str; 4] = ["contents", "old_string", "new_string", "command"];
const AFTER_A_BODY: [&str; 7] = [
    "new_string",
    "replace_all",
    "description",
    "block_until_ms",
    "timeout",
    "is_background",
    "required_permissions",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Text {
    transcript: Transcript,
    block: Block,
    text: String,
    /// The line on which the block began.
    line: i64,
    /// The blocks of this message so far.
    blocks: u64,
    /// Whether a tag is open, within which markers are only text.
    is_quoting: bool,
    open_calls: VecDeque<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
enum Block {
    #[default]
    Preamble,
    Prompt,
    Reply,
    Thinking,
    Call(String),
    Result,
}

impl Parser for Text {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        let line = line.as_str().unwrap_or_default();
        let is_reply = !matches!(self.block, Block::Preamble | Block::Prompt);
        let marked = |marker| line.strip_prefix(marker).filter(|_| is_reply).map(str::trim);
        if self.block == Block::Reply
            && let Some(thought) = line.strip_prefix("<think>")
        {
            self.begin(Block::Thinking, sink);
            self.is_quoting = true;
            return self.think(thought, sink);
        }
        match line.trim_end() {
            _ if self.is_quoting && self.block == Block::Thinking => self.think(line, sink),
            "</think>" if self.block == Block::Thinking => self.begin(Block::Reply, sink),
            _ if self.is_quoting => self.add(line, sink),
            "user:" => self.begin(Block::Prompt, sink),
            "assistant:" => {
                self.begin(Block::Reply, sink);
                self.transcript.next_message("", sink);
                self.blocks = 0;
            }
            _ => match (marked("[Thinking]"), marked("[Tool call]"), marked("[Tool result]")) {
                (Some(thought), ..) => {
                    self.begin(Block::Thinking, sink);
                    self.add(thought, sink);
                }
                (_, Some(call), _) => {
                    // A patch follows the tool's name with nothing between them.
                    let (tool, patch) = call.split_at(call.find(PATCH).unwrap_or(call.len()));
                    self.begin(Block::Call(tool.trim().into()), sink);
                    if !patch.is_empty() {
                        self.add(patch, sink);
                    }
                }
                (.., Some(_)) => self.begin(Block::Result, sink),
                _ => self.add(line, sink),
            },
        }
    }

    fn pause(&mut self, sink: &mut Sink) {
        self.begin(Block::Preamble, sink);
        self.transcript.pause(sink);
    }
}

impl Text {
    /// Adds a line of reasoning, which may close its tag and go on with the reply.
    fn think(&mut self, line: &str, sink: &mut Sink) {
        let Some((thought, reply)) = line.split_once("</think>") else {
            return self.add(line, sink);
        };
        self.add(thought, sink);
        self.begin(Block::Reply, sink);
        self.add(reply, sink);
    }

    fn add(&mut self, line: &str, sink: &mut Sink) {
        if self.text.len() > MAX_BLOCK_BYTES {
            let rest = if self.block == Block::Preamble { Block::Preamble } else { Block::Reply };
            self.begin(rest, sink);
        }
        if self.block == Block::Prompt {
            self.is_quoting |= line.contains("<user_query>");
            self.is_quoting &= !line.contains("</user_query>");
        }
        self.text.extend([line, "\n"]);
    }

    /// Emits the block that has ended.
    fn begin(&mut self, next: Block, sink: &mut Sink) {
        let (block, text) =
            (std::mem::replace(&mut self.block, next), std::mem::take(&mut self.text));
        let (slot, here) = (self.blocks.to_string(), sink.place.line);
        sink.place.line = std::mem::replace(&mut self.line, here);
        (self.blocks, self.is_quoting) = (self.blocks + 1, false);
        let steps = &mut self.transcript.steps(sink);
        match block {
            Block::Preamble if text.trim().is_empty() => {}
            Block::Preamble => steps.sink.problem("text before the first message is left out"),
            Block::Prompt => {
                self.open_calls.clear();
                // Until its tags are closed, it cannot be distinguished from text that Cursor adds.
                if text.contains("<user_query>")
                    || self.block != Block::Preamble
                    || !text.contains('<')
                {
                    prompt(
                        &text,
                        is_sub_agent(steps.sink),
                        &mut self.transcript.next_message(&text, steps.sink),
                    );
                }
            }
            Block::Reply => steps.say(&slot, Fact::AssistantSpoke, text.trim()),
            Block::Thinking => steps.say(&slot, Fact::ReasoningNoted, text.trim()),
            Block::Call(tool) => {
                let arguments = arguments(&text);
                let call = self.transcript.call(slot, None, &tool, &Json::from(&arguments), steps);
                self.open_calls.truncate(MAX_OPEN_CALLS);
                self.open_calls.push_back(call);
            }
            Block::Result => {
                if let Some(call) = self.open_calls.pop_front() {
                    let fact =
                        Fact::ToolFinished { call, outcome: Outcome::Unknown, exit_code: None };
                    steps.emit(&slot, fact, Content::text(text.trim()));
                }
            }
        }
        sink.place.line = here;
    }
}

/// The lines `  name: value` under a call, or its patch.
fn arguments(text: &str) -> serde_json::Value {
    if text.trim_start().starts_with(PATCH) {
        return text.trim().into();
    }
    let mut arguments = Vec::<(&str, String)>::new();
    // A blank line sets the next block apart.
    let text = text.strip_suffix("\n\n").or(text.strip_suffix('\n')).unwrap_or(text);
    let (mut named, mut is_in_body) = (std::collections::HashSet::new(), false);
    for line in text.split('\n') {
        let is_name = |name: &str| {
            let may_follow =
                [&AFTER_A_BODY[..], PATH_FIELDS, SUBJECT_FIELDS].concat().contains(&name);
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
                && !named.contains(name)
                && (may_follow || !is_in_body)
        };
        let argument = line.strip_prefix("  ").and_then(|rest| rest.split_once(':'));
        match (argument.filter(|(name, _)| is_name(name)), arguments.last_mut()) {
            (Some((name, value)), _) => {
                named.insert(name);
                is_in_body = BODIES.contains(&name);
                arguments.push((name, value.strip_prefix(' ').unwrap_or(value).into()));
            }
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    let typed = |(name, value): (_, String)| match (name, value.parse::<bool>()) {
        ("replace_all", Ok(flag)) => (name, flag.into()),
        _ => (name, serde_json::Value::from(value)),
    };
    arguments.into_iter().map(typed).collect()
}
