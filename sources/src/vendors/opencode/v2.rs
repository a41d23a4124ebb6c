//! The messages of OpenCode 2, which have a type in place of a role.

use annals_domain::{Content, Fact, NoticeKind};

use super::{Session, fields::image, v1};
use crate::{
    json::{Fields, Json},
    message::MessageWriter,
};

impl Session {
    pub(super) fn v2_message(&self, kind: &str, record: &Json, steps: &mut MessageWriter) {
        let message = record.get("message");
        match kind {
            "user" => {
                let files = message.get("files").items().iter();
                let images = files.filter_map(|file| image(file.str("uri"))).collect();
                self.prompt(message.str("text"), images, steps);
            }
            "assistant" => {
                let parts =
                    record.get("parts").items().iter().chain(message.get("content").items());
                self.assistant(message, &Vec::from_iter(parts), steps);
            }
            "synthetic" | "system" => {
                let fact = Fact::NoticeGiven { notice: NoticeKind::Injected };
                steps.say("", fact, message.str("text"));
            }
            "shell" => {
                let output =
                    message.non_empty("output").unwrap_or(message.get("output").str("output"));
                v1::typed(message.str("command"), output, steps);
            }
            "skill" => {
                let text = message.str("text").into();
                let content = Content { text, ..Content::subject(message.str("name")) };
                steps.emit("", Fact::SkillLoaded, content);
            }
            "compaction" => {
                steps.say("", Fact::ContextCompacted, message.str("summary"));
                v1::report_usage("", message, message.get("tokens"), false, steps);
            }
            other if other == "idle" || other.ends_with("-switched") => {}
            other => steps.sink.unknown(other),
        }
    }
}
