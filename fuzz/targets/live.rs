//! What a launched CLI prints, and what its hooks and its status line are sent.

#![no_main]

use annals_sources::{
    hooks::{HookInput, HookedAgent, Reply, SessionStatus},
    live::{Dialect, LiveReader},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    annals_sources::ClaudeStatus::read(input);
    SessionStatus::read(input);
    for agent in [HookedAgent::ClaudeCode, HookedAgent::Codex, HookedAgent::Gemini] {
        if let Some(hook) = HookInput::read(agent, input) {
            Reply::Answer("a\nb".into()).to_json(&hook, None);
        }
    }
    for (_, dialect) in Dialect::NAMED {
        let mut live = LiveReader::new(dialect, "/shop", "model", Default::default());
        for line in input.split_inclusive(|byte| *byte == b'\n') {
            live.sent(line);
            live.read(line);
            live.hooked(line);
            live.take();
        }
        live.close();
    }
});
