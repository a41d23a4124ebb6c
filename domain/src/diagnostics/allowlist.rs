//! The closed lists of words that a snapshot's strings must come from.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// Declares a type that can only hold one of the listed words. The last word stands for anything
/// that is not listed.
macro_rules! words {
    ($($(#[$doc:meta])* $name:ident: $words:expr;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(usize);

        impl $name {
            /// Every word, in order.
            pub const WORDS: &[&str] = &$words;
            /// The word for anything that is not listed.
            pub const UNLISTED: Self = Self(Self::WORDS.len() - 1);

            /// `text` if it is on the list, and otherwise [`Self::UNLISTED`].
            pub fn named(text: &str) -> Self {
                Self::WORDS.iter().position(|word| *word == text).map_or(Self::UNLISTED, Self)
            }

            /// The word.
            pub fn name(self) -> &'static str {
                Self::WORDS[self.0]
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                let word = Some(Self::named(&text)).filter(|word| word.name() == text);
                word.ok_or_else(|| D::Error::unknown_variant(&text, Self::WORDS))
            }
        }
    )+};
}

/// Like [`words`], for words that name ranges. Each bound is the lowest value of the next bucket.
macro_rules! buckets {
    ($($(#[$doc:meta])* $name:ident: $bounds:expr, $words:expr;)+) => {$(
        words! { $(#[$doc])* $name: $words; }

        impl $name {
            /// The bucket of `amount`, or `unknown` if it is missing, negative or not finite.
            pub fn of(amount: impl Into<Option<f64>>) -> Self {
                const _: () = assert!($bounds.len() + 2 == $name::WORDS.len());
                let amount = amount.into().filter(|amount| amount.is_finite() && *amount >= 0.0);
                amount.map_or(Self::UNLISTED, |amount| {
                    Self($bounds.partition_point(|bound| f64::from(*bound) <= amount))
                })
            }
        }
    )+};
}

buckets! {
    /// A span, from seconds.
    DurationBucket: [60, 600, 1800, 3600, 7200, 21_600],
        ["lt_1m", "1m_10m", "10m_30m", "30m_1h", "1h_2h", "2h_6h", "6h_plus", "unknown"];
    /// The time that an operation took, from milliseconds.
    LatencyBucket: [10, 100, 1000, 10_000],
        ["lt_10ms", "10ms_100ms", "100ms_1s", "1s_10s", "10s_plus", "unknown"];
    /// Annals' memory, from gigabytes.
    AppRamBucket: [1, 2, 4, 8, 16, 32, 64],
        ["lt_1gb", "1_2gb", "2_4gb", "4_8gb", "8_16gb", "16_32gb", "32_64gb", "64gb_plus", "unknown"];
    /// The machine's memory, from gigabytes.
    TotalRamBucket: [8, 16, 32, 64],
        ["lt_8gb", "8_16gb", "16_32gb", "32_64gb", "64gb_plus", "unknown"];
    /// Use of the processor, from a percentage.
    CpuBucket: [5, 15, 30, 60],
        ["lt_5pct", "5_15pct", "15_30pct", "30_60pct", "60pct_plus", "unknown"];
    /// The machine's cores.
    CoreBucket: [5, 9, 17], ["1_4", "5_8", "9_16", "17_plus", "unknown"];
}

words! {
    /// Where a session ran: launched by Annals, inside it, in Cursor, or anywhere else.
    Category: ["cli_agent", "rust_agent", "cursor_ide", "external_history"];
    /// A publicly known coding agent. A collector refuses other names, so a new vendor is `other`
    /// until it is added here.
    Tool: [
        "aider", "claude-code", "codex", "copilot", "cursor", "gemini", "kimi", "kiro", "opencode",
        "windsurf", "workbuddy", "other",
    ];
    /// Who makes a model.
    ModelType: ["anthropic", "openai", "google", "other"];
    /// Whether Annals ran the agent, with this machine's credentials, or only read its history.
    KeySource: ["local", "external"];
    /// A session's status.
    Ending: ["completed", "failed", "interrupted", "running", "empty"];
    /// An operating system.
    OsFamily: ["linux", "macos", "windows", "freebsd", "other"];
    /// A processor's architecture.
    Arch: ["x86_64", "aarch64", "x86", "arm", "riscv64", "other"];
    /// Something that Annals does, or a part of its API or pages.
    OperationName: [
        "import", "project", "rebuild", "sync", "upload",
        "api.audit", "api.blame", "api.diagnostics", "api.events", "api.policy", "api.projects",
        "api.runs", "api.search", "api.sessions", "api.settings", "api.status", "api.usage",
        "api.verify", "api.other",
        "page.assets", "page.audit", "page.blame", "page.diagnostics", "page.home", "page.search",
        "page.sessions", "page.settings", "page.sidebar", "page.usage", "page.other",
        "other",
    ];
    /// A language that a file is written in.
    Language: [
        "c", "cpp", "csharp", "css", "dart", "elixir", "go", "html", "java", "javascript", "json",
        "kotlin", "lua", "markdown", "php", "python", "ruby", "rust", "scala", "shell", "sql",
        "swift", "toml", "typescript", "yaml", "zig", "other",
    ];
}

impl Category {
    /// The category of a session of `agent`.
    pub fn of(agent: &str, was_launched: bool) -> Self {
        Self::named(match agent {
            _ if crate::agent::is_built_in(agent) => "rust_agent",
            _ if was_launched => "cli_agent",
            "cursor" => "cursor_ide",
            _ => "external_history",
        })
    }

    /// The name to display.
    pub fn title(self) -> &'static str {
        ["launched", "built in", "imported (Cursor)", "imported (other)"][self.0]
    }

    /// Whether this is the built-in agent's category.
    pub fn is_built_in(self) -> bool {
        self.name() == "rust_agent"
    }

    /// Whose credentials such a session used.
    pub fn key_source(self) -> KeySource {
        let is_ours = self.is_built_in() || self.name() == "cli_agent";
        KeySource::named(if is_ours { "local" } else { "external" })
    }
}

impl OperationName {
    /// The part of the API or the pages that `route` belongs to.
    pub fn of_route(route: &str) -> Self {
        let (kind, rest) = match route.strip_prefix("/api/v1") {
            Some(rest) => ("api", rest),
            None => ("page", route.strip_prefix("/ui").unwrap_or(route)),
        };
        let part = rest.split('/').nth(1).map(|part| if part.is_empty() { "home" } else { part });
        match Self::named(&format!("{kind}.{}", part.unwrap_or_default())) {
            Self::UNLISTED => Self::named(&format!("{kind}.other")),
            listed => listed,
        }
    }
}

impl Language {
    /// The language of the file at `path`, by its extension.
    pub fn of_path(path: &str) -> Self {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        Self::named(match extension.to_ascii_lowercase().as_str() {
            "h" => "c",
            "cc" | "cxx" | "hpp" => "cpp",
            "cs" => "csharp",
            "scss" | "less" => "css",
            "ex" | "exs" => "elixir",
            "js" | "jsx" | "mjs" | "cjs" => "javascript",
            "jsonc" => "json",
            "kt" | "kts" => "kotlin",
            "md" | "mdx" => "markdown",
            "py" | "pyi" => "python",
            "rb" => "ruby",
            "rs" => "rust",
            "sh" | "bash" | "zsh" => "shell",
            "ts" | "tsx" => "typescript",
            "yml" => "yaml",
            same => same,
        })
    }
}
