//! A scripted model, which speaks each of the three wire formats on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use super::{Home, refusals};

pub const KEY: &str = "dummy-key-0123456789";
/// What each response says that it used: input, from the cache, and output.
pub const TOKENS: [u64; 3] = [100, 40, 10];

/// Ollama's own format has the same messages as chat completions, and is scripted as events.
const PATHS: [(&str, Wire); 4] = [
    ("/v1/messages", Wire::Anthropic),
    ("/v1/responses", Wire::Responses),
    ("/v1/chat/completions", Wire::Chat),
    ("/api/chat", Wire::Chat),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Anthropic,
    Responses,
    Chat,
}

#[derive(Clone, Debug)]
pub enum Part {
    Thought(String),
    Text(String),
    /// A tool's name, and its arguments as they are sent.
    Call(String, String),
}

#[derive(Clone, Debug)]
pub enum Reply {
    Whole(Vec<Part>),
    /// The connection closes before the last events.
    Cut(Vec<Part>),
    /// The same, but it stays open until the client gives up.
    Stalled(Vec<Part>),
    /// A status, further header lines, and the error's message.
    Refusal(u16, &'static str, &'static str),
    /// Exactly these events.
    Events(Vec<Value>),
}

/// One request.
#[derive(Clone, Debug)]
pub struct Asked {
    pub wire: Wire,
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Model {
    pub port: u16,
    asked: Arc<Mutex<Vec<Asked>>>,
}

pub fn say(text: &str) -> Reply {
    Reply::Whole(vec![Part::Text(text.into())])
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    calls([(tool, arguments)])
}

pub fn calls<'a>(all: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    Reply::Whole(
        all.into_iter().map(|(tool, it)| Part::Call(tool.into(), it.to_string())).collect(),
    )
}

pub fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Responses, Self::Chat];

    pub fn model(self) -> &'static str {
        ["claude-sonnet-4-5", "gpt-5", "ollama/local"][self as usize]
    }
}

impl Model {
    pub fn new(script: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_pages(json!({}), script)
    }

    /// A local server, which also has `pages` about itself, by path.
    pub fn with_pages(
        pages: Value,
        script: impl Fn(&Asked) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (script, log) = (Arc::new(script), model.asked.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (script, log, pages) = (script.clone(), log.clone(), pages.clone());
                thread::spawn(move || {
                    let (head, body) = read_request(&stream)?;
                    let path = head.split(' ').nth(1)?;
                    let Some(&(_, wire)) = PATHS.iter().find(|(known, _)| *known == path) else {
                        let page =
                            format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}", pages[path]);
                        return stream.write_all(page.as_bytes()).ok().and(None);
                    };
                    let asked = Asked { wire, head, body };
                    log.lock().unwrap().push(asked.clone());
                    let refusal = refusals::of(&asked).map(|why| Reply::Refusal(400, "", why));
                    let reply = refusal.unwrap_or_else(|| script(&asked));
                    stream.write_all(answer(&asked, &reply).as_bytes()).ok()?;
                    matches!(reply, Reply::Stalled(_)).then(|| stream.read(&mut [0]))
                });
            }
        });
        model
    }

    /// Goes by how far the conversation has come, so a request that is made again gets the same.
    pub fn playing(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Vec::from_iter(replies);
        Self::new(move |asked| asked.next_of(&replies))
    }

    /// Gives each reply once.
    pub fn in_order(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(Vec::from_iter(replies).into_iter());
        Self::new(move |_| replies.lock().unwrap().next().unwrap_or(say("Done")))
    }

    /// Has `home` send every provider's requests here.
    pub fn serve(&self, home: &mut Home) {
        let url = self.url();
        home.set("ANTHROPIC_API_KEY", KEY).set("ANTHROPIC_BASE_URL", &url);
        home.set("OPENAI_API_KEY", KEY).set("OPENAI_BASE_URL", &url);
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    /// The last request that was part of a turn.
    pub fn last(&self) -> Asked {
        self.asked().into_iter().rfind(|asked| !asked.is_aside()).unwrap()
    }
}

fn read_request(stream: &TcpStream) -> Option<(String, Value)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap_or("0").parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((head, serde_json::from_slice(&body).unwrap_or_default()))
}

impl Asked {
    /// Whether it is for a summary, a prefetch or a memory.
    pub fn is_aside(&self) -> bool {
        self.body["tools"].is_null()
    }

    pub fn system(&self) -> &str {
        let body = &self.body;
        let places =
            [&body["system"][0]["text"], &body["instructions"], &body["messages"][0]["content"]];
        places[self.wire as usize].as_str().unwrap()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|it| it["name"].as_str().or(it["function"]["name"].as_str())).collect()
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().or(self.body["input"].as_array()).unwrap()
    }

    /// The prompts, notices and messages.
    pub fn said(&self) -> Vec<&str> {
        self.messages()
            .iter()
            .filter(|it| it["role"] == "user")
            .filter_map(|it| it["content"].as_str())
            .collect()
    }

    /// The outputs of all calls so far.
    pub fn results(&self) -> Vec<&str> {
        let outputs = self.messages().iter().flat_map(|it| match it["content"].as_array() {
            Some(blocks) => blocks.iter().map(|block| &block["content"]).collect(),
            None => vec![if it["role"] == "tool" { &it["content"] } else { &it["output"] }],
        });
        outputs.filter_map(Value::as_str).collect()
    }

    /// How many responses it holds.
    pub fn turn(&self) -> usize {
        let is_own = |it: &Value| {
            it["role"] == "assistant" || it["type"] == "function_call" || it["type"] == "reasoning"
        };
        self.messages().windows(2).filter(|pair| !is_own(&pair[0]) && is_own(&pair[1])).count()
    }

    pub fn next_of(&self, replies: &[Reply]) -> Reply {
        replies.get(self.turn()).filter(|_| !self.is_aside()).cloned().unwrap_or(say("Done"))
    }

    pub fn mentions(&self, text: &str) -> usize {
        self.body.to_string().matches(text).count()
    }
}

fn answer(asked: &Asked, reply: &Reply) -> String {
    let parts = match reply {
        Reply::Whole(parts) | Reply::Cut(parts) | Reply::Stalled(parts) => parts,
        Reply::Events(events) => return stream(asked, events),
        Reply::Refusal(status, headers, message) => {
            let body = json!({"type": "error", "error": {"message": message}});
            return format!(
                "HTTP/1.1 {status} No\r\n{headers}content-type: application/json\r\nconnection: close\r\n\r\n{body}"
            );
        }
    };
    let parts = parts
        .iter()
        .enumerate()
        .map(|(index, part)| (index, format!("c{}_{index}", asked.turn()), part));
    let (mut events, ending) = match asked.wire {
        Wire::Anthropic => anthropic(parts),
        Wire::Responses => responses(parts),
        Wire::Chat => chat(parts),
    };
    events.extend(ending.into_iter().filter(|_| matches!(reply, Reply::Whole(_))));
    stream(asked, &events)
}

fn stream(asked: &Asked, events: &[Value]) -> String {
    let events = String::from_iter(events.iter().map(|event| match event["type"].as_str() {
        _ if asked.head.starts_with("post /api/chat") => format!("{event}\n"),
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }));
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{events}"
    )
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn anthropic<'a>(
    parts: impl Iterator<Item = (usize, String, &'a Part)>,
) -> (Vec<Value>, Vec<Value>) {
    let usage = json!({"input_tokens": TOKENS[0], "cache_read_input_tokens": TOKENS[1], "output_tokens": 1});
    let mut events =
        vec![json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}})];
    for (index, id, part) in parts {
        let (block, kind, field, text) = match part {
            Part::Thought(text) => {
                (json!({"type": "thinking", "thinking": ""}), "thinking_delta", "thinking", text)
            }
            Part::Text(text) => (json!({"type": "text", "text": ""}), "text_delta", "text", text),
            Part::Call(name, text) => (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                "input_json_delta",
                "partial_json",
                text,
            ),
        };
        let signature = matches!(part, Part::Thought(_))
            .then(|| json!({"type": "signature_delta", "signature": "sealed"}));
        let deltas = halves(text)
            .map(|half| json!({"type": kind, field: half}))
            .into_iter()
            .chain(signature);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": TOKENS[2]}});
    (events, vec![delta, json!({"type": "message_stop"})])
}

fn responses<'a>(
    parts: impl Iterator<Item = (usize, String, &'a Part)>,
) -> (Vec<Value>, Vec<Value>) {
    let mut events = vec![json!({"type": "response.created", "response": {}})];
    for (index, id, part) in parts {
        let item = match part {
            Part::Thought(text) => {
                json!({"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": text}], "encrypted_content": "sealed"})
            }
            Part::Text(text) => {
                events.extend(
                    halves(text)
                        .map(|half| json!({"type": "response.output_text.delta", "delta": half})),
                );
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
            }
            Part::Call(name, text) => {
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": text})
            }
        };
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let usage = json!({"input_tokens": TOKENS[0] + TOKENS[1], "input_tokens_details": {"cached_tokens": TOKENS[1]}, "output_tokens": TOKENS[2]});
    (events, vec![json!({"type": "response.completed", "response": {"usage": usage}})])
}

fn chat<'a>(parts: impl Iterator<Item = (usize, String, &'a Part)>) -> (Vec<Value>, Vec<Value>) {
    let deltas = parts.flat_map(|(index, id, part)| match part {
        Part::Thought(text) => halves(text).map(|half| json!({"reasoning_content": half})),
        Part::Text(text) => halves(text).map(|half| json!({"content": half})),
        Part::Call(name, text) => {
            let [start, rest] = halves(text);
            let pieces = [
                json!({"index": index, "id": id, "function": {"name": name, "arguments": start}}),
                json!({"index": index, "function": {"arguments": rest}}),
            ];
            pieces.map(|piece| json!({"tool_calls": [piece]}))
        }
    });
    let usage = json!({"prompt_tokens": TOKENS[0] + TOKENS[1], "prompt_tokens_details": {"cached_tokens": TOKENS[1]}, "completion_tokens": TOKENS[2]});
    let ending = vec![
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": usage}),
    ];
    (deltas.map(|delta| json!({"choices": [{"delta": delta}]})).collect(), ending)
}
