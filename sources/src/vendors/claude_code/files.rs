//! File contents and changes, from Claude Code's file tools.
//!
//! A result's `structuredPatch` is for display and has its tabs turned into spaces, so the diff is
//! computed from the texts when they are available. Some rows have no details at all, and then only
//! the call says what was done.

use std::fmt::Write;

use annals_domain::{
    Action, ChangeKind, Content, Fact, Moment, RecordKey,
    files::{Patch, SameAs, unified},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::row::{Row, blocks};
use crate::{
    diff,
    json::{Fields, Json},
    recent_map::RecentMap,
    sink::Sink,
};

/// The most of a call's input that is kept until its result arrives.
const MAX_ASKED_BYTES: usize = 256 << 10;
/// Read shows at most this many lines, and this many characters of each.
const READ_LIMIT: usize = 2000;

/// What a call asked for.
#[derive(Serialize, Deserialize)]
pub(super) enum FileRequest {
    Read { from_start: bool },
    Write(String),
    Edit(Vec<Edit>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Edit {
    old: String,
    new: String,
    everywhere: bool,
}

/// The files whose text is already in the log, so that it is not stored again.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct KnownFiles(RecentMap<KnownText, 32>);

#[derive(Serialize, Deserialize)]
struct KnownText {
    digest: RecordKey,
    /// Whether a command has run since, so that it is worth recording that the file is unchanged.
    doubted: bool,
}

impl FileRequest {
    pub fn of(action: Action, input: &Json) -> Option<Self> {
        match (action, input.get("content").as_str()) {
            (Action::Read, _) => Some(Self::Read {
                from_start: input.get("offset").is_null() && input.get("limit").is_null(),
            }),
            (Action::Edit, Some(text)) if text.len() <= MAX_ASKED_BYTES => {
                Some(Self::Write(text.into()))
            }
            (Action::Edit, _) => {
                let edits = edits(input);
                let bytes: usize = edits.iter().map(|edit| edit.old.len() + edit.new.len()).sum();
                Some(Self::Edit(if bytes <= MAX_ASKED_BYTES { edits } else { Vec::new() }))
            }
            _ => None,
        }
    }
}

/// Reads edits from a call's input or its result's details, which name the same fields differently.
fn edits(json: &Json) -> Vec<Edit> {
    let edit = |json: &Json| {
        let text = |names: [_; 2]| names.iter().find_map(|name| json.get(*name).as_str());
        Some(Edit {
            old: text(["old_string", "oldString"])?.into(),
            new: text(["new_string", "newString"])?.into(),
            everywhere: json.flag("replace_all") || json.flag("replaceAll"),
        })
    };
    json.get("edits").items().iter().chain([json]).filter_map(edit).collect()
}

impl KnownFiles {
    pub fn mark_maybe_changed(&mut self) {
        self.0.iter_mut().for_each(|(_, known)| known.doubted = true);
    }

    /// Emits the file events of a call that succeeded.
    pub fn touched(
        &mut self,
        row: &Row,
        call: &str,
        path: &str,
        asked: FileRequest,
        block: &Json,
        sink: &mut Sink,
    ) {
        let details = row.json.get("toolUseResult");
        let mut file =
            FileInCall { files: self, row, call, path, name: format!("{} {path}", row.session) };
        match asked {
            FileRequest::Read { .. } if details.is_object() => {
                file.seen(Moment::After, whole_read(details), sink)
            }
            FileRequest::Read { from_start } => {
                let text = from_start.then(|| unnumbered(&blocks(block.get("content")).text));
                file.seen(Moment::After, text.flatten().as_deref(), sink);
            }
            asked => {
                let says_created = block.str("content").starts_with("File created successfully");
                file.changed(asked, details, says_created, sink);
            }
        }
    }
}

/// One file in one call.
struct FileInCall<'a> {
    files: &'a mut KnownFiles,
    row: &'a Row<'a>,
    call: &'a str,
    path: &'a str,
    /// Its key in `files`.
    name: String,
}

impl FileInCall<'_> {
    fn changed(&mut self, asked: FileRequest, details: &Json, says_created: bool, sink: &mut Sink) {
        let before = ["originalFile", "originalFileContents"]
            .iter()
            .find_map(|it| details.get(*it).as_str());
        let (written, edits) = match (&asked, edits(details)) {
            (FileRequest::Write(text), edits) => (Some(text.as_str()), edits),
            (_, edits) => (None, edits),
        };
        let edits = match &asked {
            FileRequest::Edit(asked) if edits.is_empty() => asked,
            _ => &edits,
        };
        let written = details.get("content").as_str().or(written);
        let shown = shown_patch(details);
        let after = written.map(String::from).or_else(|| edited(before?, edits, &shown));
        let is_new = says_created
            || details.str("type") == "create"
            || self.row.json.str("toolResultWriteKind") == "create"
            || before == Some("") && written.is_none() && after.is_some();

        let before = before.filter(|_| !is_new);
        self.seen(Moment::Before, before, sink);
        let text = match (before, &after) {
            (_, Some(after)) if is_new => diff::of_whole_file(after, ChangeKind::Created),
            (Some(before), Some(after)) => unified(before, after),
            _ if edits
                .iter()
                .any(|edit| [&edit.old, &edit.new].iter().any(|it| it.contains('\t')))
                || shown.is_empty() =>
            {
                edits.iter().map(|edit| diff::of_replacement(&edit.old, &edit.new)).collect()
            }
            _ => shown,
        };
        let is_implied = is_new || before.is_some() && !text.is_empty();
        let change = if is_new { ChangeKind::Created } else { ChangeKind::Modified };
        let input =
            if details.flag("userModified") { json!({"reworded": true}) } else { Value::Null };
        let content = Content { text, input, ..Content::subject(self.path) };
        self.row.emit(
            self.call,
            Fact::FileChanged { call: self.call.into(), change },
            content,
            sink,
        );

        self.files.0.remove(&self.name);
        match after {
            Some(after) if is_implied => drop(self.remember(&after)),
            after => self.seen(Moment::After, after.as_deref(), sink),
        }
    }

    fn seen(&mut self, moment: Moment, text: Option<&str>, sink: &mut Sink) {
        let Some(text) = text else { return };
        let content = match self.remember(text) {
            Some(KnownText { doubted: false, .. }) => return,
            Some(_) => SameAs::Last.content(self.path),
            None => Content { text: text.into(), ..Content::subject(self.path) },
        };
        let fact = Fact::FileSeen { call: self.call.into(), moment };
        self.row.emit(&format!("{} {}", self.call, moment as u8), fact, content, sink);
    }

    /// Remembers `text`, and returns the previous entry if it was for the same text.
    fn remember(&mut self, text: &str) -> Option<KnownText> {
        let (digest, known) = (RecordKey::derive(&[text]), self.files.0.remove(&self.name));
        self.files.0.insert(&self.name, KnownText { digest, doubted: false });
        known.filter(|known| known.digest == digest)
    }
}

/// Applies `edits` to `before`. The tool sometimes does more, such as removing the newline after
/// deleted text, so if it showed a patch, the result that agrees with the patch is chosen.
fn edited(before: &str, edits: &[Edit], shown: &str) -> Option<String> {
    let apply = |takes_line_end: bool| {
        edits.iter().try_fold(before.to_owned(), |text, Edit { old, new, everywhere }| {
            let whole_line = format!("{old}\n");
            let is_cut = takes_line_end && new.is_empty() && text.contains(&whole_line);
            let old = if is_cut { &whole_line } else { old };
            let count = if *everywhere { usize::MAX } else { 1 };
            (text.contains(old.as_str()) && (!old.is_empty() || text.is_empty()))
                .then(|| text.replacen(old.as_str(), new, count))
        })
    };
    if edits.is_empty() {
        return None;
    }
    if shown.is_empty() {
        return apply(false);
    }
    let (added, removed) = Patch::parse(shown).line_counts();
    let agrees = |after: &String| after.lines().count() + removed == before.lines().count() + added;
    [false, true].into_iter().filter_map(apply).find(agrees)
}

fn shown_patch(details: &Json) -> String {
    let mut diff = String::new();
    for hunk in details.get("structuredPatch").items() {
        let [a, b, c, d] = ["oldStart", "oldLines", "newStart", "newLines"]
            .map(|field| hunk.get(field).as_u64().unwrap_or_default());
        let _ = writeln!(diff, "@@ -{a},{b} +{c},{d} @@");
        for line in hunk.get("lines").items().iter().filter_map(Json::as_str) {
            let _ = writeln!(diff, "{line}");
        }
    }
    diff
}

fn whole_read<'a>(details: &'a Json<'a>) -> Option<&'a str> {
    let file = details.get("file");
    let (text, total) = (file.get("content").as_str()?, file.get("totalLines").as_u64()?);
    let is_whole = file.get("startLine").as_u64()? <= 1
        && file.get("numLines").as_u64()? == total
        && text.split('\n').count() as u64 >= total;
    is_whole.then_some(text)
}

/// Recovers a file's text from Read's numbered listing, unless the listing may have been cut short.
fn unnumbered(output: &str) -> Option<String> {
    let (listing, note) = output.split_once("\n\n<system-reminder>").unwrap_or((output, ""));
    let lines = listing.split('\n').zip(1..).map(|(line, number): (_, usize)| {
        let text =
            line.trim_start().strip_prefix(&number.to_string())?.strip_prefix(['\t', '→'])?;
        (number < READ_LIMIT && text.len() < READ_LIMIT).then_some(text)
    });
    let lines: Vec<_> = lines.collect::<Option<_>>()?;
    // Only the empty line after the last line end shows that the listing reached the end.
    (lines.last() == Some(&"") && !note.to_lowercase().contains("truncat"))
        .then(|| lines.join("\n"))
}
