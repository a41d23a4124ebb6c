//! Writes who wrote each commit's lines in the formats of other tools. They hold no recorded text.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Write as _,
    fs::{self, File},
    io::{self, Write as _},
    path::Path,
};

use annals_projections::files::review::{ReviewedCommit, add_notes};
use chrono::Utc;
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{CreditedStep, Reach, ReviewQuery, StepId};
use crate::{App, Error, Result, context::Freshness};

const NOTES: &str = "refs/notes/ai";
const TRACES: &str = ".agent-trace/traces.jsonl";

/// A format for attribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum RecordFormat {
    /// A git-ai note for each commit, in refs/notes/ai
    GitAi,
    /// An Agent Trace record for each commit, in .agent-trace/traces.jsonl
    AgentTrace,
}

/// The result of [`write_records`].
#[derive(Serialize)]
pub struct WrittenRecords {
    /// Where they are.
    pub place: &'static str,
    /// How many commits got one.
    pub written: usize,
    /// How many had one already, which is left as it was.
    pub kept: usize,
}

/// A step, with the first and last line of each run that it wrote in one file.
type Contribution<'a> = (&'a CreditedStep, Vec<(usize, usize)>);
/// The files of a commit that have agents' lines.
type Files<'a> = Vec<(&'a str, Vec<Contribution<'a>>)>;

/// Writes a record for each commit of a change that has agents' lines and no record yet.
pub async fn write_records(
    app: &App,
    query: &ReviewQuery,
    format: RecordFormat,
) -> Result<WrittenRecords> {
    app.store(Freshness::Complete).await?;
    let change = super::change(app, query, Reach::Anywhere).await?;
    let root = change.root.ok_or_else(|| {
        Error::conflict("no repository on this machine has these commits, so nothing was written. Fetch them first")
    })?;
    let steps = HashMap::from_iter(change.steps.iter().map(|step| (step.id, step)));
    let commits = change.commits.iter().map(|it| (it.hash.as_str(), contributions(it, &steps)));
    let commits = Vec::from_iter(commits.filter(|(_, files)| !files.is_empty()));
    let (place, written) = match format {
        RecordFormat::GitAi => {
            let notes =
                commits.iter().map(|(hash, files)| (hash.to_string(), git_ai_note(hash, files)));
            (NOTES, add_notes(root, NOTES, Vec::from_iter(notes)).await?)
        }
        RecordFormat::AgentTrace => {
            let file = root.join(TRACES);
            let failed = |cause| Error::failed(format!("cannot write {}: {cause}", file.display()));
            (TRACES, append_traces(&file, &commits).map_err(failed)?)
        }
    };
    Ok(WrittenRecords { place, written, kept: commits.len() - written })
}

fn contributions<'a>(
    commit: &'a ReviewedCommit,
    steps: &HashMap<StepId, &'a CreditedStep>,
) -> Files<'a> {
    let files = commit.files.iter().map(|(path, runs)| {
        let mut by_step = BTreeMap::new();
        for (run, step) in runs.iter().filter_map(|run| Some((run, *steps.get(&run.by?)?))) {
            by_step.entry(step.id).or_insert((step, Vec::new())).1.push((run.from, run.to));
        }
        (path.as_str(), Vec::from_iter(by_step.into_values()))
    });
    files.filter(|(_, steps)| !steps.is_empty()).collect()
}

fn git_ai_note(commit: &str, files: &Files) -> String {
    let key = |text: String| {
        String::from_iter(
            digest(&SHA256, text.as_bytes()).as_ref()[..7].iter().map(|it| format!("{it:02x}")),
        )
    };
    let (mut note, mut sessions) = (String::new(), BTreeMap::new());
    // A reader takes the note a line at a time.
    for (path, steps) in files.iter().filter(|(path, _)| !path.contains('\n')) {
        let quote = if path.contains(char::is_whitespace) || *path == "---" { "\"" } else { "" };
        let _ = writeln!(note, "{quote}{path}{quote}");
        for (step, runs) in steps {
            let tool = match step.agent.as_deref().unwrap_or("unknown") {
                "claude-code" => "claude",
                other => other,
            };
            let id = step.source_id.clone().unwrap_or_else(|| step.id.session.to_string());
            let session = format!("s_{}", key(format!("{tool}:{id}")));
            let trace = key(format!("{}:{}", step.id.session, step.id.step));
            let runs =
                runs.iter().map(
                    |(from, to)| if from == to { from.to_string() } else { format!("{from}-{to}") },
                );
            let _ = writeln!(note, "  {session}::t_{trace} {}", Vec::from_iter(runs).join(","));
            let model = step.model.as_deref().unwrap_or("unknown");
            sessions.insert(session, json!({"agent_id": {"tool": tool, "id": id, "model": model}}));
        }
    }
    let metadata = json!({"schema_version": "authorship/3.0.0", "base_commit_sha": commit, "prompts": {}, "sessions": sessions});
    format!("{note}---\n{metadata:#}\n")
}

/// Adds the records that `file` lacks, and returns how many those were.
fn append_traces(file: &Path, commits: &[(&str, Files)]) -> io::Result<usize> {
    if commits.is_empty() {
        return Ok(0);
    }
    // A repository could otherwise have any file of the person's appended to.
    if file.ancestors().take(2).any(Path::is_symlink) {
        return Err(io::Error::other("it, or its folder, is a link"));
    }
    file.parent().map(fs::create_dir_all).transpose()?;
    let mut traces = File::options().append(true).create(true).open(file)?;
    traces.lock()?;
    let old = fs::read(file)?;
    let records =
        old.split(|it| *it == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let ours = records.filter(|record| record["tool"]["name"] == "annals");
    let done = HashSet::<String>::from_iter(
        ours.filter_map(|it| Some(it["vcs"]["revision"].as_str()?.into())),
    );
    let new = commits.iter().filter(|(hash, _)| !done.contains(*hash));
    let new = Vec::from_iter(new.map(|(hash, files)| format!("{}\n", trace_record(hash, files))));
    let line_end =
        if new.is_empty() || old.last().is_none_or(|it| *it == b'\n') { "" } else { "\n" };
    traces.write_all(format!("{line_end}{}", new.concat()).as_bytes())?;
    Ok(new.len())
}

fn trace_record(commit: &str, files: &Files) -> Value {
    let conversation = |(step, runs): &Contribution| {
        let mut contributor = json!({"type": "ai"});
        if let Some(model) = &step.model {
            contributor["model_id"] = with_provider(model).into();
        }
        let ranges = runs.iter().map(|(from, to)| json!({"start_line": from, "end_line": to}));
        json!({"url": format!("urn:uuid:{}", step.id.session), "contributor": contributor, "ranges": Value::from_iter(ranges)})
    };
    let files = files.iter().map(|(path, steps)| {
        json!({"path": path, "conversations": Value::from_iter(steps.iter().map(conversation))})
    });
    json!({
        "version": "0.1.0",
        "id": Uuid::new_v4(),
        "timestamp": Utc::now(),
        "vcs": {"type": "git", "revision": commit},
        "tool": {"name": "annals", "version": env!("CARGO_PKG_VERSION")},
        "files": Value::from_iter(files),
    })
}

/// `provider/model`, where the name leaves no doubt of the provider.
fn with_provider(model: &str) -> String {
    let providers = [("claude-", "anthropic/"), ("gpt-", "openai/"), ("gemini-", "google/")];
    let provider = providers.into_iter().find(|(start, _)| model.starts_with(start));
    format!("{}{model}", provider.map_or("", |(_, provider)| provider))
}
