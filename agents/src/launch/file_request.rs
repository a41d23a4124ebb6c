//! An ACP agent's request that Annals read or write a file for it.

use std::{io, path::Path};

use agent_client_protocol::{Error, Responder, V1};
use annals_domain::{Action, gate::Call};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::util::disk;

pub(super) const READ: &str = "fs/read_text_file";
pub(super) const WRITE: &str = "fs/write_text_file";
/// The protocol's error codes.
const NOT_FOUND: i32 = -32002;
const FAILED: i32 = -32603;

#[derive(Deserialize)]
pub(super) struct FileParams {
    pub path: String,
    /// What to write. A read has none.
    pub content: Option<String>,
    /// The first line to read, from 1, and how many.
    line: Option<usize>,
    limit: Option<usize>,
}

pub(crate) struct FileRequest {
    pub(super) asked: FileParams,
    pub(super) responder: Responder<Value, V1>,
}

impl FileRequest {
    pub(super) fn writes(&self) -> bool {
        self.asked.content.is_some()
    }

    /// The request as a tool call, for when it belongs to no call that the agent reported.
    pub(super) fn call(&self) -> Call {
        let (tool, action) =
            if self.writes() { ("edit", Action::Edit) } else { ("read", Action::Read) };
        let (subject, paths) = (self.asked.path.clone(), vec![self.asked.path.clone()]);
        Call { tool: tool.into(), action, subject, paths, folder: None, is_opaque: false }
    }

    /// Reads or writes `file`, which is the request's path with links resolved.
    pub(super) fn serve(self, file: &Path) {
        let FileParams { path, content, line, limit } = self.asked;
        let done = match content {
            Some(content) => disk::write(file, content.as_bytes(), None).map(|()| json!({})),
            None => disk::read_text(file).map(|text| {
                let lines = text.split_inclusive('\n').skip(line.unwrap_or(1).saturating_sub(1));
                json!({"content": String::from_iter(lines.take(limit.unwrap_or(usize::MAX)))})
            }),
        };
        // An agent that has gone needs no answer.
        let _ = self.responder.respond_with_result(done.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::new(NOT_FOUND, format!("Resource not found: {path}")),
            _ => Error::new(FAILED, format!("{path}: {cause}")),
        }));
    }

    pub(super) fn refuse(self, denial: &str) {
        let _ = self.responder.respond_with_error(Error::new(FAILED, denial));
    }
}
