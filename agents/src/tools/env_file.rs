//! The tool `write_env_file`, the only place where a secret's token is replaced by the secret.

use std::{io, sync::Arc};

use annals_workspace::{FileChange, FileContent};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{
    call::PreparedCall,
    context::ToolContext,
    files,
    output::{ToolOutput, ToolResult},
};
use crate::{gate::Tool, runtime::secrets, util::disk};

#[derive(Deserialize)]
pub(super) struct WriteEnvArgs {
    path: String,
    variables: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

pub(super) fn write(
    context: Arc<ToolContext>,
    WriteEnvArgs { path, variables }: WriteEnvArgs,
) -> ToolResult<PreparedCall> {
    let file = files::writable_path(&context, &path)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_template = [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end));
    if !(name.ends_with(".env") || name.starts_with(".env.")) || is_template {
        return Err(ToolOutput::refused(
            "this writes only files named .env, .env.* or *.env, and no template",
        )
        .into());
    }
    let mut lines = Vec::new();
    for Variable { name, value } in variables {
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        if !is_name || value.contains(char::is_control) {
            return Err(format!(
                "{name:?} is not a valid variable name, or its value is not a single line."
            )
            .into());
        }
        let value = context.runtime.vault.resolve(context.session, &value).ok_or_else(|| {
            format!("The token for {name} is not known. A token must be the whole value, and is valid only while Annals keeps running. Call request_secret again.")
        })?;
        lines.push((name, secrets::quoted(&value)));
    }
    Ok(PreparedCall::blocking(Tool::WriteEnvFile, file, move |file| {
        let (before, old) = match disk::read_text(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                (FileContent::Absent, String::new())
            }
            read => (FileContent::Opaque, read.map_err(files::cannot("read", &file))?),
        };
        let text = merge_env_file(&Zeroizing::new(old), &lines);
        disk::write(&file, text.as_bytes(), Some(0o600)).map_err(files::cannot("write", &file))?;
        context.runtime.tracker(&context.config.workspace.root).lock().note(&file);
        let names = Vec::from_iter(lines.iter().map(|(name, _)| name.as_str())).join(", ");
        let changes =
            vec![FileChange { path: file, before, after: FileContent::Opaque, is_from_git: false }];
        Ok(ToolOutput {
            changes,
            ..ToolOutput::ok(format!("Set {names}. Make sure that git ignores the file."))
        })
    }))
}

/// `old` with `variables` set, each once.
pub fn merge_env_file(old: &str, variables: &[(String, Zeroizing<String>)]) -> Zeroizing<String> {
    let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let added: usize =
        variables.iter().map(|(name, value)| name.len() + value.len() + "export =\r\n".len()).sum();
    // Reserve enough, since growing the string would leave a copy of the secret in memory.
    let mut text = Zeroizing::new(String::with_capacity(old.len() * 2 + added + 2));
    let mut unset = Vec::from_iter(variables);
    for line in annals_domain::text::without_bom(old).lines() {
        let name = line.split_once('=').map_or("", |(name, _)| name.trim());
        let (export, name) =
            name.strip_prefix("export ").map_or(("", name), |it| ("export ", it.trim()));
        if let Some((name, value)) = unset.extract_if(.., |it| it.0 == name).last() {
            text.extend([export, name, "=", value, end]);
        } else if variables.iter().all(|it| it.0 != name) {
            text.extend([line, end]);
        }
    }
    unset.into_iter().for_each(|(name, value)| text.extend([name, "=", value, end]));
    text
}
