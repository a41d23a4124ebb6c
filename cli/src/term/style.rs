//! The palette: the terminal's own colours, so that it suits light and dark themes.

use anstyle::AnsiColor;

pub use anstyle::Style;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Yellow.on_default();
pub const PERSON: Style = AnsiColor::Blue.on_default().bold();
pub const AGENT: Style = AnsiColor::Magenta.on_default().bold();
pub const TOOL: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const MATCH: Style = AnsiColor::Red.on_default().bold();
