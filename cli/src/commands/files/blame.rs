//! `annals blame`.

use std::{collections::HashSet, io, ops::RangeInclusive, path::PathBuf};

use annals_app::{
    App,
    files::{self, BlameOptions, Blamed, BlamedLine, ChangingCommand, FolderBlame},
    format::{self, short_hash},
};
use annals_domain::text;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Output, Table,
        style::{AGENT, FAINT, ID, PLAIN},
        tell_if_masked,
    },
};

const MAX_PROMPT_CHARS: usize = 100;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A file or a folder on this machine
    file: PathBuf,
    /// Only these lines: 12, or 12,40
    #[arg(long, short = 'L', value_name = "RANGE", value_parser = range)]
    lines: Option<RangeInclusive<usize>>,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

fn range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once([',', '-']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a line, or the first and the last, such as 12,40"),
    }
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    let options = BlameOptions { reveal: given.reveal, known_only: false };
    let mut blame = match files::blame(app, &given.file, options).await? {
        Blamed::File(blame) => blame,
        Blamed::Folder(_) if given.lines.is_some() => {
            return Err(Error::Usage(
                "-L is for a file, and this is a folder. Give one file".into(),
            ));
        }
        Blamed::Folder(folder) => return Ok(write_folder(cli, &folder)?),
    };
    if given.lines.as_ref().is_some_and(|range| *range.start() > blame.lines.len()) {
        let length = format::counted(blame.lines.len(), "line");
        return Err(Error::Usage(format!("the file has {length}. Give -L a line within it")));
    }
    blame.lines.retain(|line| given.lines.as_ref().is_none_or(|range| range.contains(&line.line)));
    if cli.options.json {
        cli.output().json(&blame.lines)?;
    } else {
        let mut out = cli.output().paged();
        write_lines(&mut out, &blame.lines)?;
        let is_explained = blame.lines.iter().all(|line| line.session.is_some());
        let commands = if is_explained { &[][..] } else { &blame.commands[..] };
        write_steps(cli, &mut out, &blame.lines, commands)?;
        out.finish()?;
    }
    tell_if_masked(blame.masked);
    Ok(())
}

fn write_folder(cli: &Cli, folder: &FolderBlame) -> io::Result<()> {
    if cli.options.json {
        return cli.output().json(folder);
    }
    let figures = ["lines", "by agents", "sessions"].map(Column::number);
    let mut table = Table::new([Column::text("file").shrinks_to(20)].into_iter().chain(figures));
    for file in &folder.files {
        let style = if file.agent_lines > 0 { PLAIN } else { FAINT };
        let figures = [file.lines, file.agent_lines, file.sessions.len()].map(format::count);
        table.row([file.name.clone()].into_iter().chain(figures).map(|text| (style, text)));
    }
    let mut out = cli.output().paged();
    table.write(&mut out)?;
    out.line(PLAIN, format!("\n{}", format::folder_authors(folder)))?;
    out.finish()
}

fn name(line: &BlamedLine) -> Option<String> {
    Some(format!("{}:{}", format::short_id(line.session?), line.step?))
}

fn write_lines(out: &mut Output, lines: &[BlamedLine]) -> io::Result<()> {
    let names: Vec<_> = lines.iter().map(|line| name(line).unwrap_or("-".into())).collect();
    let name_width = names.iter().map(String::len).max().unwrap_or(0);
    let number_width = lines.last().map_or(0, |last| last.line.to_string().len());
    let has_commits = lines.iter().any(|line| line.commit.is_some());
    for (line, name) in lines.iter().zip(names) {
        if has_commits {
            out.put(FAINT, format!("{:<8}", line.commit.as_deref().map_or("-", short_hash)))?;
        }
        out.put(if line.session.is_some() { ID } else { FAINT }, format!("{name:<name_width$}"))?;
        out.put(FAINT, format!(" {:>number_width$} │ ", line.line))?.line(PLAIN, &line.text)?;
    }
    Ok(())
}

/// What each `SESSION:STEP` in the margin stands for, and the commands that may explain the rest.
fn write_steps(
    cli: &Cli,
    out: &mut Output,
    lines: &[BlamedLine],
    commands: &[ChangingCommand],
) -> io::Result<()> {
    let mut table = Table::new([
        Column::text("session:step"),
        Column::text("time").expendable(1),
        Column::text("agent").expendable(0),
        Column::text("model"),
        Column::text("prompt").shrinks_to(20),
    ]);
    let mut named = HashSet::new();
    for (line, name) in lines.iter().filter_map(|line| Some((line, name(line)?))) {
        if named.insert(name.clone()) {
            let or_none = |value: &Option<String>| {
                text::one_line(value.as_deref().unwrap_or("-"), MAX_PROMPT_CHARS)
            };
            table.row([
                (ID, name),
                (FAINT, line.at.map(|at| format::minute(at, cli.home.zone)).unwrap_or_default()),
                (PLAIN, or_none(&line.agent)),
                (AGENT, or_none(&line.model)),
                (PLAIN, or_none(&line.prompt)),
            ]);
        }
    }
    out.end_line()?;
    if !named.is_empty() {
        table.write(out)?;
    } else if commands.is_empty() {
        out.line(FAINT, "No recorded agent wrote any of these lines.")?;
    }
    if !commands.is_empty() {
        out.line(FAINT, format::unseen_changes(commands))?;
    }
    for ChangingCommand { session, step, command, .. } in commands {
        out.put(ID, format!("{}:{step}  ", format::short_id(*session)))?.line(PLAIN, command)?;
    }
    Ok(())
}
