//! `annals review`.

use annals_app::{
    App,
    format::counted,
    review::{self, Finding, Reach, RecordFormat, ReviewQuery, WrittenRecords},
};
use clap::Args;

use super::digest::TextFormat;
use crate::{
    context::Cli,
    error::Result,
    term::{
        style::{BAD, FAINT, ID, PLAIN, STRONG, WARN},
        tell_if_masked,
    },
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// A range (main..HEAD), a branch, a commit, or a pull request's number or address; by default,
    /// this branch against its base
    #[arg(value_name = "CHANGE")]
    target: Option<String>,
    /// The project's folder or name, in place of the current folder
    #[arg(long)]
    project: Option<String>,
    /// How to write it
    #[arg(long, short, ignore_case = true, default_value = "text")]
    format: TextFormat,
    /// Store who wrote each commit's lines in the repository, in place of printing the review
    #[arg(long, value_name = "RECORDS", ignore_case = true, conflicts_with_all = ["format", "reveal"])]
    write: Option<RecordFormat>,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    let query = ReviewQuery {
        target: given.target.clone(),
        project: given.project.clone(),
        reveal: Some(given.reveal),
    };
    if let Some(format) = given.write {
        let records @ WrittenRecords { place, written, kept } =
            review::write_records(app, &query, format).await?;
        let kept = if kept > 0 {
            format!(" Kept the {} already there.", counted(kept, "record"))
        } else {
            String::new()
        };
        return cli
            .say(&records, format!("Wrote {} to {place}.{kept}", counted(written, "record")));
    }
    let review = review::review(app, &query, Reach::Anywhere).await?;
    if cli.options.json {
        cli.output().json(&review)?;
        tell_if_masked(review.change.masked);
        return Ok(());
    }
    let mut out = cli.output().paged();
    if given.format == TextFormat::Markdown {
        out.put(PLAIN, review.markdown())?;
        return Ok(out.finish()?);
    }
    out.put(STRONG, &review.change.title)?;
    out.line(
        FAINT,
        review.change.pull_request.as_ref().map(|it| format!("  {it}")).unwrap_or_default(),
    )?;
    for note in &review.change.notes {
        out.line(WARN, note)?;
    }
    out.end_line()?;
    for Finding { name, text, is_bad } in review.summary() {
        out.put(FAINT, format!("{name:7}"))?.line(if is_bad { BAD } else { PLAIN }, text)?;
    }
    for (heading, items) in review.lists().into_iter().chain(review.file_list()) {
        out.line(STRONG, format!("\n{heading}"))?;
        for item in items {
            let [before, after] =
                [&item.id, &item.detail].map(|it| if it.is_empty() { "" } else { "  " });
            out.put(PLAIN, if item.is_nested { "    " } else { "  " })?.put(ID, &item.id)?;
            out.put(PLAIN, format!("{before}{}{after}", item.text))?.line(FAINT, &item.detail)?;
        }
    }
    Ok(out.finish()?)
}
