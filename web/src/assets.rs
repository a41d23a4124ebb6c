//! The style sheets, scripts and icon, embedded. Their addresses hold a digest of them all, so a
//! browser may keep them for ever.

use std::sync::LazyLock;

use annals_api::ASSETS_PREFIX;
use axum::{Router, http::header, routing::get};

/// All of [`SHEETS`], since each request holds up the first paint.
pub(crate) const SHEET: &str = "all.css";

const FOR_EVER: (header::HeaderName, &str) = (header::CACHE_CONTROL, "max-age=31536000, immutable");

macro_rules! files {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../assets/", $name)))),+]
    };
}

type Files = &'static [(&'static str, &'static str)];

pub(crate) const SHEETS: Files = files!(
    "base.css",
    "sidebar.css",
    "replay.css",
    "reports.css",
    "files.css",
    "audit.css",
    "diagnostics.css",
    "library.css",
    "runs.css",
    "overview.css",
    "workers.css",
    "team.css"
);
pub(crate) const MODULES: Files = files!(
    "attention.js",
    "audit.js",
    "charts.js",
    "chunks.js",
    "controls.js",
    "diagnostics.js",
    "dom.js",
    "files.js",
    "find.js",
    "header.js",
    "keys.js",
    "library.js",
    "live.js",
    "main.js",
    "navigation.js",
    "page-key.js",
    "palette.js",
    "panel.js",
    "presence.js",
    "replay.js",
    "runs.js",
    "scrubber.js",
    "sidebar.js",
    "team.js"
);
const ALL: [(&str, Files); 4] = [
    ("text/css; charset=utf-8", SHEETS),
    ("text/javascript; charset=utf-8", MODULES),
    ("text/javascript; charset=utf-8", files!("loader.js", "start.js", "signin.js")),
    ("image/svg+xml", files!("icon.svg")),
];

/// Every sheet, followed by a rule that gives each vendor its colour.
static JOINED: LazyLock<String> = LazyLock::new(|| {
    let colours = annals_sources::vendors::ALL.iter().map(|vendor| {
        let colour = vendor.colour.unwrap_or("var(--text)");
        format!("[data-agent=\"{}\"] {{ --agent: {colour}; }}\n", vendor.name)
    });
    SHEETS.iter().map(|(_, body)| (*body).to_owned()).chain(colours).collect()
});

pub(crate) fn address(name: &str) -> String {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let bodies: String = ALL
            .iter()
            .flat_map(|(_, files)| *files)
            .map(|(_, body)| *body)
            .chain([JOINED.as_str()])
            .collect();
        blake3::hash(bodies.as_bytes()).to_hex()[..12].into()
    });
    format!("{ASSETS_PREFIX}{}/{name}", *VERSION)
}

pub(crate) fn routes() -> Router {
    let mut router = Router::new();
    for (media_type, files) in ALL {
        let headers = [(header::CONTENT_TYPE, media_type), FOR_EVER];
        for &(name, body) in files {
            let response = (headers.clone(), body);
            router = router.route(&address(name), get(async move || response));
        }
    }
    let headers = [(header::CONTENT_TYPE, ALL[0].0), FOR_EVER];
    router.route(&address(SHEET), get(async move || (headers, JOINED.as_str())))
}
