//! What a command works with before it opens the store.

use annals_api::Pages;
use annals_app::{App, Home, Reporter};
use serde::Serialize;

use crate::{
    args::OutputOptions,
    error::Result,
    term::{Output, tell},
};

pub const REPORTER: Reporter = Reporter {
    notice: |message| tell(message),
    import_progress: crate::term::import_progress,
    download_progress: crate::term::download_progress,
};

/// The home, and how results are to be printed.
#[derive(Clone)]
pub struct Cli {
    pub home: Home,
    pub options: OutputOptions,
    pub pages: &'static dyn Pages,
}

impl Cli {
    pub fn new(
        options: OutputOptions,
        pages: &'static dyn Pages,
        is_short_lived: bool,
    ) -> Result<Self> {
        let mut home = Home::load(options.timezone, REPORTER)?;
        home.is_short_lived = is_short_lived;
        Ok(Self { home, options, pages })
    }

    pub async fn open(&self) -> Result<App> {
        Ok(App::open(&self.home).await?)
    }

    pub fn output(&self) -> Output {
        Output::new(self.options)
    }

    /// Prints `json` for a program, or `text` for a person.
    pub fn say(&self, json: &impl Serialize, text: impl AsRef<str>) -> Result {
        Ok(self.output().say(json, text)?)
    }
}
