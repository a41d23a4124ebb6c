//! `annals export`.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use annals_app::{
    App, bundles, continuing,
    export::{Document, Markdown},
    format,
};
use clap::{Args, ValueEnum};
use tempfile::NamedTempFile;

use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    term::{style::PLAIN, tell},
};

#[derive(Debug, Args)]
pub struct Export {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// As what; by default what the file's name suggests, or else Markdown
    #[arg(long, short, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
    /// The most tokens that a brief may take [default: 4000]
    #[arg(long, value_name = "N", conflicts_with = "reveal")]
    tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Markdown
    #[value(alias = "md")]
    Markdown,
    /// One HTML file that needs nothing else
    Html,
    /// A signed file that `annals import` verifies and reads
    Bundle,
    /// What another agent needs to carry on
    Brief,
}

pub async fn run(cli: &Cli, app: &App, given: &Export) -> Result {
    let Some(file) = given.output.as_deref().filter(|file| *file != Path::new("-")) else {
        return to_stdout(cli, app, given).await;
    };
    let failed = |cause: io::Error| match cause.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::Failed(format!("{} exists. Choose another name, or add --force", file.display()))
        }
        _ => Error::Failed(format!("cannot write {}: {cause}. Check its folder", file.display())),
    };
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut draft = NamedTempFile::new_in(folder.unwrap_or(Path::new("."))).map_err(failed)?;
    given.write(cli, app, BufWriter::new(&mut draft)).await?.map_err(failed)?;
    let written = if given.force { draft.persist(file) } else { draft.persist_noclobber(file) };
    let bytes =
        written.map_err(io::Error::from).and_then(|it| it.metadata()).map_err(failed)?.len();

    if cli.options.json {
        cli.output()
            .json(&serde_json::json!({ "path": file.to_string_lossy(), "bytes": bytes }))?;
    } else {
        tell(format_args!("Wrote {} ({}).", file.display(), format::bytes(bytes)));
    }
    if given.format() == Format::Bundle {
        tell(format_args!("It is signed by the key {}.", cli.home.public_key()?));
    }
    Ok(())
}

async fn to_stdout(cli: &Cli, app: &App, given: &Export) -> Result {
    if !io::stdout().is_terminal() {
        return Ok(given.write(cli, app, BufWriter::new(io::stdout())).await??);
    }
    // A file keeps a transcript's control characters, which a terminal would obey.
    let mut document = Vec::new();
    given.write(cli, app, &mut document).await??;
    let mut out = cli.output().paged();
    out.put(PLAIN, String::from_utf8_lossy(&document))?;
    Ok(out.finish()?)
}

impl Export {
    fn format(&self) -> Format {
        let extension = self.output.as_deref().and_then(Path::extension);
        self.format.unwrap_or(match extension.map(|it| it.to_ascii_lowercase()) {
            _ if self.tokens.is_some() => Format::Brief,
            Some(it) if it == "html" || it == "htm" => Format::Html,
            Some(it) if it == "annals" || it == "bundle" => Format::Bundle,
            _ => Format::Markdown,
        })
    }

    async fn write(
        &self,
        cli: &Cli,
        app: &App,
        mut out: impl Write + Send,
    ) -> Result<io::Result<()>> {
        let renderer = match self.format() {
            Format::Brief if self.reveal => {
                return Err(Error::Usage(
                    "a brief is for a model, so its secrets are always masked".into(),
                ));
            }
            Format::Brief => {
                let brief = continuing::brief(app, &self.session, self.tokens).await?;
                return Ok(out.write_all(brief.as_bytes()).and_then(|()| out.flush()));
            }
            _ if self.tokens.is_some() => {
                return Err(Error::Usage("--tokens goes only with --format brief".into()));
            }
            Format::Markdown => &Markdown,
            Format::Html => cli.pages.export(),
            Format::Bundle => {
                let written = bundles::export(app, &self.session, self.reveal, &mut out).await?;
                return Ok(written.and_then(|_| out.flush()));
            }
        };
        let mut document = Document::new(app, &self.session, renderer, self.reveal).await?;
        while let Some(piece) = document.next().await? {
            if let Err(error) = out.write_all(piece.as_bytes()) {
                return Ok(Err(error));
            }
        }
        Ok(out.flush())
    }
}
