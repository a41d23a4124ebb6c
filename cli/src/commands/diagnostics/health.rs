//! `annals diagnostics health`.

use std::{collections::BTreeMap, io};

use annals_app::{
    App, Zone, diagnostics,
    format::{self, bytes, count, counted},
};
use annals_diagnostics::{Health, ServeProcess, Status, wording::time};
use chrono::Utc;

use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Output, Table,
        style::{BAD, FAINT, PLAIN, Style, WARN},
        warn,
    },
};

const BLOCKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MAX_BLOCKS: usize = 30;

pub async fn run(cli: &Cli, app: &App) -> Result {
    let health = diagnostics::health(app).await?;
    if cli.options.json {
        cli.output().json(&health)?;
    } else {
        let mut out = cli.output().paged();
        summary(&mut out, &health, cli.home.zone)?;
        tables(&mut out, &health)?;
        out.finish()?;
    }
    health.faults.iter().chain(&health.snapshots.warnings).for_each(warn);
    Ok(())
}

fn fact(out: &mut Output, name: &str, style: Style, text: impl AsRef<str>) -> io::Result<()> {
    out.put(FAINT, format!("{name:<13}"))?.line(style, text)
}

fn summary(out: &mut Output, health: &Health, zone: Zone) -> io::Result<()> {
    let Health { events, store_bytes, projections, machine, .. } = health;
    fact(
        out,
        "Store",
        PLAIN,
        format!("{}, {}", bytes(store_bytes.unsigned_abs()), counted(events, "event")),
    )?;
    let mut behind = BTreeMap::<_, Vec<_>>::new();
    projections.iter().for_each(|lag| behind.entry(lag.behind).or_default().push(lag.name));
    for (index, (events, names)) in behind.iter().enumerate() {
        let heading = if index == 0 { "Read models" } else { "" };
        let which = if behind.len() == 1 { "all".into() } else { names.join(", ") };
        match events {
            0 => fact(out, heading, PLAIN, format!("up to date: {which}"))?,
            _ => fact(out, heading, WARN, format!("{} behind: {which}", counted(events, "event")))?,
        }
    }
    let cores = Vec::from_iter(machine.cores.iter().map(|busy| format!("{busy:.0}%")));
    fact(out, "Cores", PLAIN, cores.join(" "))?;
    let available = machine.available_bytes.map(|left| format!("{} available of ", bytes(left)));
    fact(out, "System", PLAIN, available.unwrap_or_default() + &bytes(machine.memory_bytes))?;
    match &health.serving {
        Some(process) => serving(out, process)?,
        None => fact(out, "Serving", PLAIN, "no; `annals serve` is not running")?,
    }
    snapshots(out, &health.snapshots, zone)
}

fn serving(
    out: &mut Output,
    ServeProcess { pid, started_at, pressure, history }: &ServeProcess,
) -> io::Result<()> {
    fact(
        out,
        "Serving",
        PLAIN,
        format!("for {}, as process {pid}", format::duration(Utc::now() - *started_at)),
    )?;
    match pressure.reason() {
        Some(reason) => fact(out, "Background", WARN, format!("paused, because {reason}"))?,
        None => fact(out, "Background", PLAIN, "working")?,
    }
    let samples = Vec::from_iter(history.iter().map(|sample| sample.memory_bytes));
    let (Some(&last), Some(&peak)) = (samples.last(), samples.iter().max()) else { return Ok(()) };
    let blocks =
        samples.chunks(samples.len().div_ceil(MAX_BLOCKS)).flat_map(|part| part.iter().max());
    let blocks = String::from_iter(blocks.map(|most| BLOCKS[(most * 7 / peak.max(1)) as usize]));
    fact(
        out,
        "Memory",
        PLAIN,
        format!("{blocks}  {}; at most {} in the last hour", bytes(last), bytes(peak)),
    )
}

fn snapshots(out: &mut Output, status: &Status, zone: Zone) -> io::Result<()> {
    let Status { level, collector, held_back, waiting, sent, sent_at, next_at, failure, .. } =
        status;
    let going = match (held_back, collector) {
        (None, Some(collector)) => format!("go to {collector}, at the level `{}`", level.name()),
        (reason, _) => format!("are not sent: {}", reason.as_deref().unwrap_or_default()),
    };
    fact(out, "Snapshots", PLAIN, going)?;
    if collector.is_some() || *sent > 0 || *waiting > 0 {
        let times = [("last", sent_at), ("next", next_at)].into_iter();
        let times = times
            .filter_map(|(which, at)| Some(format!("; {which} {}", format::minute((*at)?, zone))));
        fact(
            out,
            "",
            PLAIN,
            format!("{} sent, {} waiting{}", count(sent), count(waiting), String::from_iter(times)),
        )?;
    }
    failure.iter().try_for_each(|failure| fact(out, "", BAD, failure))
}

fn tables(out: &mut Output, Health { operations, machine, .. }: &Health) -> io::Result<()> {
    let numbers = ["ok", "failed", "median", "p95", "longest"].map(Column::number);
    let mut table =
        Table::new([Column::text("operation").shrinks_to(24)].into_iter().chain(numbers));
    for it in operations {
        let counts = [
            (PLAIN, count(it.succeeded)),
            (if it.failed > 0 { BAD } else { PLAIN }, count(it.failed)),
        ];
        let times = [it.median_ms, it.p95_ms, it.max_ms].map(|millis| (PLAIN, time(Some(millis))));
        table.row([(PLAIN, it.name.clone())].into_iter().chain(counts).chain(times));
    }
    if !operations.is_empty() {
        out.end_line()?;
        table.write(out)?;
    }

    let numbers = ["pid", "memory", "cpu"].map(Column::number);
    let mut table = Table::new([Column::text("process")].into_iter().chain(numbers));
    for it in &machine.processes {
        let name = "  ".repeat(it.depth) + &it.name;
        let cells =
            [name, it.pid.to_string(), bytes(it.memory_bytes), format!("{:.0}%", it.cpu_percent)];
        table.row(cells.map(|text| (PLAIN, text)));
    }
    if !machine.processes.is_empty() {
        out.end_line()?;
        table.write(out)?;
    }
    Ok(())
}
