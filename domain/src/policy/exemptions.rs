//! Harmless uses of risky programs, which the built-in rules exempt.

use std::net::IpAddr;

use super::{
    arguments::{Arguments, Operand},
    shell::Word,
    syntax::listed,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    None,
    DryRun,
    /// A dry run, which `-n` also selects.
    DryRunOrN,
    /// Every operand is an address on this machine.
    LocalUrls,
    /// The first operand is an address on this machine.
    LocalHost,
    LocalFiles,
    IndexOnly,
    /// Only the index is changed, or every path names a single file.
    SingleFiles,
    /// Every operand that is clearly a path names a single file.
    BranchOrFiles,
    ReadRequest,
    Listing,
}

impl Exemption {
    pub fn description(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::DryRun | Self::DryRunOrN => Some("a dry run"),
            Self::LocalUrls | Self::LocalHost => Some("to localhost"),
            Self::LocalFiles => Some("between local folders"),
            Self::IndexOnly => Some("with --staged alone"),
            Self::SingleFiles => Some("of single files, or with --staged alone"),
            Self::BranchOrFiles => Some("of a branch or single files"),
            Self::Listing => Some("with -l"),
            Self::ReadRequest => Some("a GET or a GraphQL query"),
        }
    }

    pub fn covers(self, given: &Arguments) -> bool {
        match self {
            Self::None => false,
            Self::DryRun => {
                given.has("--dry-run --dryrun -whatif")
                    && !given.has("--no-dry-run")
                    && !given.values("--dry-run").any(|value| listed("none false", &value.text))
            }
            Self::DryRunOrN => {
                Self::DryRun.covers(given) || given.has("-n") && !given.has("--no-dry-run")
            }
            Self::LocalUrls => {
                let named = given.values("--url").map(|url| url.text.as_str());
                let mut urls = given.texts().chain(named).peekable();
                // Each of these can send the request elsewhere. `-i` names a list only for wget.
                let is_diverted = given.has("-x --proxy -proxy --resolve --connect-to -K --config")
                    || given.has("--preproxy --input-file")
                    || given.options.iter().any(|(name, _)| name.starts_with("--socks"))
                    || given.values("-i").next().is_some();
                urls.peek().is_some() && urls.all(is_local) && !is_diverted
            }
            Self::LocalHost => {
                let host = given.texts().find(|text| !listed("GET POST PUT PATCH DELETE", text));
                host.is_some_and(|host| host.starts_with(':') || is_local(host))
                    && !given.has("-l -e -c -x --listen --exec --sh-exec --proxy")
            }
            Self::LocalFiles => given.texts().all(|path| {
                let start = path.split('/').next().unwrap_or(path);
                !start.contains(':') && (start.len() < path.len() || !start.contains('$'))
            }),
            Self::IndexOnly => given.has("--staged -S") && !given.has("--worktree -W"),
            Self::SingleFiles => {
                // `-s` takes no value in git's other subcommands, so its value was parsed as an
                // operand.
                let names_source = |(name, value): &(String, Option<Word>)| {
                    listed("-s --source", name) && value.is_none()
                };
                let skipped = 1 + usize::from(given.options.iter().any(names_source));
                let paths = given.operands.get(skipped..).unwrap_or_default();
                Self::IndexOnly.covers(given)
                    || !paths.is_empty() && paths.iter().all(|it| is_one_file(it.word))
            }
            Self::BranchOrFiles => {
                let starts_branch = given.has("-b -B --orphan --conflict");
                let is_path = |(index, it): &(usize, &Operand)| {
                    it.follows_separator
                        || *index > 1 && !starts_branch
                        || it.word.text.ends_with('/')
                        || it.word.text.starts_with('.')
                        || it.word.text.contains('*')
                };
                given
                    .operands
                    .iter()
                    .enumerate()
                    .skip(1)
                    .filter(is_path)
                    .all(|(_, it)| is_one_file(it.word))
            }
            Self::Listing => given.has("-l"),
            Self::ReadRequest => match given.values("--method").last() {
                Some(method) => method.text.eq_ignore_ascii_case("GET"),
                None if given.texts().any(|text| text == "graphql") => {
                    let mut queries = given
                        .values("--field")
                        .filter_map(|field| field.text.strip_prefix("query=").map(str::trim_start));
                    queries.next().is_some_and(|it| it.starts_with("query") || it.starts_with('{'))
                }
                None => !given.has("--field"),
            },
        }
    }
}

/// Text cannot tell a file from a folder, so one without an extension counts as a folder.
fn is_one_file(path: &Word) -> bool {
    let name = path.text.rsplit('/').next().unwrap_or_default();
    let has_extension = name
        .rsplit_once('.')
        .is_some_and(|(stem, end)| !stem.is_empty() && !["", "d"].contains(&end));
    has_extension && path.is_literal() && !path.text.contains(['*', '?', ':'])
}

/// Whether a URL, or a host with or without a port, is on this machine.
pub fn is_local(address: &str) -> bool {
    let scheme =
        address.split_once("://").filter(|(scheme, _)| scheme.chars().all(char::is_alphabetic));
    let rest = scheme.map_or(address, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    let host = host.unwrap_or_default().to_ascii_lowercase();
    let is_name = host == "localhost" || host.ends_with(".localhost") && !host.contains('$');
    !authority.contains('\\')
        && (is_name || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified()))
}
