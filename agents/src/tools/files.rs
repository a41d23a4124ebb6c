//! Reading, changing and deleting one file.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_domain::tombstones::REDACTED;
use annals_workspace::{FileChange, FileContent};
use serde::Deserialize;

use super::{
    call::PreparedCall,
    context::ToolContext,
    images,
    output::{ToolOutput, ToolResult},
    policy_snapshot,
};
use crate::{conversation::MAX_RESULT_BYTES, gate::Tool, util::disk};

/// This leaves room for the line that says which part was read.
const MAX_PART_BYTES: usize = MAX_RESULT_BYTES - 200;

#[derive(Deserialize)]
pub(super) struct ReadArgs {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct EditArgs {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize)]
pub(super) struct WriteArgs {
    path: String,
    content: String,
}

#[derive(Deserialize)]
pub(super) struct DeleteArgs {
    path: String,
}

pub(super) fn read(
    context: &Arc<ToolContext>,
    ReadArgs { path, offset, limit }: ReadArgs,
) -> ToolResult<PreparedCall> {
    let context = context.clone();
    Ok(PreparedCall::blocking(Tool::ReadFile, context.locate(&path)?, move |file| {
        let bytes = disk::read(&file).map_err(cannot("read", &file))?;
        // A text can begin like a GIF.
        if str::from_utf8(&bytes).is_err() && images::is_image(&bytes) {
            let images = vec![images::prepare(bytes)?];
            return Ok(ToolOutput { images, ..ToolOutput::ok("The image follows.") });
        }
        let text = disk::into_text(bytes).map_err(cannot("read", &file))?;
        let (first, lines) = (offset.unwrap_or(1).max(1), text.lines().count());
        if first == 1 && limit.is_none_or(|limit| limit >= lines) && text.len() <= MAX_PART_BYTES {
            return Ok(ToolOutput { read: Some(file), ..ToolOutput::ok(text) });
        }
        if first > lines {
            return Err(format!("It has only {lines} lines.").into());
        }
        let (mut part, mut last) = (String::new(), first - 1);
        for line in text.split_inclusive('\n').skip(first - 1).take(limit.unwrap_or(lines).max(1)) {
            if part.len() + line.len() > MAX_PART_BYTES && last >= first {
                break;
            }
            (part, last) = (part + &context.clip(line, MAX_PART_BYTES), last + 1);
        }
        Ok(ToolOutput::ok(format!("{part}\n[Lines {first} to {last} of {lines}.]")))
    }))
}

pub(super) fn edit(context: Arc<ToolContext>, edit: EditArgs) -> ToolResult<PreparedCall> {
    Ok(PreparedCall::blocking(Tool::EditFile, writable_path(&context, &edit.path)?, move |file| {
        let before = disk::read_text(&file).map_err(cannot("edit", &file))?;
        let (after, count) = edited(&before, edit)?;
        let changes = vec![replace_file(&context, file, &after)?];
        Ok(ToolOutput { changes, ..ToolOutput::ok(format!("Replaced {count}.")) })
    }))
}

pub(super) fn write(
    context: Arc<ToolContext>,
    WriteArgs { path, content }: WriteArgs,
) -> ToolResult<PreparedCall> {
    Ok(PreparedCall::blocking(Tool::WriteFile, writable_path(&context, &path)?, move |file| {
        let marks = |text: &str| text.matches(REDACTED).count();
        if marks(&content) > 0
            && disk::read_text(&file).is_ok_and(|old| marks(&old) < marks(&content))
        {
            return Err(format!("Where you see {REDACTED}, the file has a secret that this would destroy. Use edit_file on its other parts.").into());
        }
        let change = replace_file(&context, file, &content)?;
        let done = if change.before == FileContent::Absent { "Created." } else { "Replaced." };
        Ok(ToolOutput { changes: vec![change], ..ToolOutput::ok(done) })
    }))
}

pub(super) fn delete(
    context: Arc<ToolContext>,
    DeleteArgs { path }: DeleteArgs,
) -> ToolResult<PreparedCall> {
    writable_path(&context, &path)?;
    // Deleting a link leaves its target alone. The gate checks both.
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
    let folder = context.locate(&format!("{folder}/"))?;
    let subject = folder.to_string_lossy().into_owned();
    let mut prepared = PreparedCall::blocking(Tool::DeleteFile, folder.join(name), move |file| {
        let before = side(&file);
        disk::remove(&file).map_err(cannot("delete", &file))?;
        context.runtime.tracker(&context.config.workspace.root).lock().note(&file);
        Ok(ToolOutput {
            changes: vec![FileChange {
                path: file,
                before,
                after: FileContent::Absent,
                is_from_git: false,
            }],
            ..ToolOutput::ok("Deleted.")
        })
    });
    if Path::new(&prepared.request.call.subject).is_symlink() {
        prepared.request.call.paths.push(subject);
    }
    Ok(prepared)
}

/// Replaces the content of `file` with `text`. It blocks.
pub(crate) fn replace_file(
    context: &ToolContext,
    file: PathBuf,
    text: &str,
) -> ToolResult<FileChange> {
    // The tracker stays locked, so that no running command is credited with this change.
    let tracker = context.runtime.tracker(&context.config.workspace.root);
    let (mut tracker, before) = (tracker.lock(), side(&file));
    disk::write(&file, text.as_bytes(), None).map_err(cannot("write", &file))?;
    tracker.note(&file);
    let after =
        if text.contains('\0') { FileContent::Opaque } else { FileContent::Text(text.into()) };
    Ok(FileChange { path: file, before, after, is_from_git: false })
}

pub(super) fn writable_path(context: &ToolContext, path: &str) -> ToolResult<PathBuf> {
    let file = context.locate(path)?;
    if policy_snapshot::definition_files(&context.config).contains(&file) {
        return Err(ToolOutput::refused("an agent may not change its own definition").into());
    }
    Ok(file)
}

pub(super) fn cannot(verb: &str, file: &Path) -> impl FnOnce(io::Error) -> String {
    move |cause| format!("Cannot {verb} {}: {cause}.", file.display())
}

fn side(file: &Path) -> FileContent {
    match disk::read_text(file) {
        Ok(text) => FileContent::Text(text),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => FileContent::Absent,
        Err(_) => FileContent::Opaque,
    }
}

fn edited(
    text: &str,
    EditArgs { mut old_text, mut new_text, replace_all, .. }: EditArgs,
) -> Result<(String, usize), String> {
    if old_text.is_empty() || old_text == new_text {
        return Err(
            "old_text must not be empty, and must differ from new_text. To create a file, use write_file."
                .into(),
        );
    }
    // Models write line feeds, whatever the file has.
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() {
        let with_returns = |it: &str| it.replace("\r\n", "\n").replace('\n', "\r\n");
        if text.contains(&with_returns(&old_text)) {
            (old_text, new_text) = (with_returns(&old_text), with_returns(&new_text));
        }
    }
    match text.matches(&old_text).count() {
        0 => Err("old_text is not in the file. Read it again, and copy the text exactly.".into()),
        count if count > 1 && !replace_all => Err(format!(
            "old_text is there {count} times. Include more of the surrounding text, or set replace_all."
        )),
        count if count.saturating_mul(new_text.len()) as u64 > disk::MAX_FILE_BYTES => {
            Err("The file would be too large.".into())
        }
        count => Ok((text.replace(&old_text, &new_text), count)),
    }
}
