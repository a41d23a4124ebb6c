//! Which machines a command may reach, and which of its processes may.

use std::{collections::BTreeSet, net::IpAddr, path::Path};

use serde::{Deserialize, Serialize};
use url::Url;

use super::request::SandboxRequest;

/// Public registries and git hosts, all over HTTPS.
const PUBLIC: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io \
    npm.jsr.io deno.land crates.io index.crates.io static.crates.io pypi.org files.pythonhosted.org \
    proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org plugins.gradle.org \
    plugins-artifacts.gradle.org services.gradle.org rubygems.org index.rubygems.org \
    repo.packagist.org packagist.org github.com api.github.com codeload.github.com \
    release-assets.githubusercontent.com gitlab.com bitbucket.org codeberg.org";
/// Programs that download packages, by the name of the program or of its script.
const FETCHERS: &str = "cargo npm npx npm-cli npx-cli pnpm yarn corepack node-gyp bun deno pip \
    __pip-runner__ uv uvx poetry pipenv pdm pipx go gem bundle composer git-remote-http \
    git-remote-https git-lfs git";
/// Python on macOS starts itself again under the name `Python`.
const INTERPRETERS: [&str; 7] = ["node", "nodejs", "python", "Python", "pypy", "ruby", "php"];
/// With one of these arguments, a package manager or git uploads rather than downloads.
const SENDING: [&str; 6] = ["push", "send-pack", "publish", "upload", "deploy", "login"];
/// A local resolver forwards names to other machines, and a name can carry any data.
const RESOLVER_PORTS: [u16; 2] = [53, 853];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct NetworkAccess {
    /// Whether the user let it reach any machine.
    pub is_open: bool,
    /// What any of its processes may reach: `host`, `*.domain`, or either with `:port`.
    allowed: Vec<String>,
    /// What its package managers and git may reach besides the public ones, as `host:port`.
    registries: BTreeSet<String>,
    pub upstream: UpstreamProxies,
}

/// The user's own proxies, through which the sandbox's proxy connects.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct UpstreamProxies {
    pub http: String,
    pub https: String,
    pub except: String,
    /// Proxies named in programs' own settings, which override the usual variables.
    pub in_settings: Vec<String>,
    all: String,
}

impl NetworkAccess {
    pub fn new(
        SandboxRequest { settings, environment, tool_settings, grants, .. }: &SandboxRequest,
    ) -> Self {
        let variable = |name: &str| {
            let names = [name.to_owned(), name.to_ascii_uppercase()];
            let mut values = names.iter().filter_map(|it| environment.variables.get(it)?.to_str());
            values.find(|it| !it.is_empty()).map(String::from)
        };
        let all = variable("all_proxy");
        let otherwise = || all.clone().or(tool_settings.proxies.first().cloned());
        Self {
            is_open: grants.network,
            allowed: settings.sandbox_hosts.clone(),
            registries: tool_settings.registries.clone(),
            upstream: UpstreamProxies {
                http: variable("http_proxy").or_else(otherwise).unwrap_or_default(),
                https: variable("https_proxy").or_else(otherwise).unwrap_or_default(),
                except: variable("no_proxy").unwrap_or_default(),
                in_settings: tool_settings.proxies.clone(),
                all: all.clone().unwrap_or_default(),
            },
        }
    }

    /// Whether a process may reach `host`, which is a name or an address, with IPv6 in brackets.
    pub fn allows(&self, host: &str, port: u16, is_fetcher: bool) -> bool {
        let host = host.to_ascii_lowercase();
        let whole = format!("{host}:{port}");
        let is_allowed = self.allowed.iter().map(|it| it.to_ascii_lowercase()).any(|pattern| {
            [&host, &whole].into_iter().any(|it| match pattern.strip_prefix('*') {
                Some(ending) => it.ends_with(ending),
                None => *it == pattern,
            })
        });
        self.is_open
            || is_allowed
            || is_loopback(&host) && !self.forwarders().contains(&port)
            || is_fetcher && self.is_registry(&whole)
    }

    /// Whether `host:port` is a registry or a git host.
    pub fn is_registry(&self, endpoint: &str) -> bool {
        let public = endpoint.strip_suffix(":443");
        self.registries.contains(endpoint) || PUBLIC.split_whitespace().any(|it| Some(it) == public)
    }

    /// The ports on loopback that are known to pass things on to other machines.
    pub fn forwarders(&self) -> BTreeSet<u16> {
        let UpstreamProxies { http, https, all, in_settings, .. } = &self.upstream;
        let port_here = |proxy: &String| {
            let proxy =
                if proxy.contains("://") { proxy.clone() } else { format!("http://{proxy}") };
            let url =
                Url::parse(&proxy).ok().filter(|it| it.host_str().is_some_and(is_loopback))?;
            Some(url.port_or_known_default().unwrap_or(1080))
        };
        let proxies = [http, https, all].into_iter().chain(in_settings);
        proxies.filter_map(port_here).chain(RESOLVER_PORTS).collect()
    }
}

/// Whether `host` is this machine, without relying on a resolver.
pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse().map(|it: IpAddr| it.to_canonical());
    host == "localhost" || address.is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

/// Whether a process is a package manager or git that is downloading, given its command line and
/// then its ancestors'. A process can give itself any name, so this only ever opens registries.
pub(super) fn is_fetching(lines: impl Iterator<Item = String>) -> bool {
    let fetchers = Vec::from_iter(lines.take_while(|line| is_fetcher(line)));
    let sends = |line: &String| line.split(['\0', ' ']).any(|word| SENDING.contains(&word));
    !fetchers.is_empty() && !fetchers.iter().any(sends)
}

fn is_fetcher(line: &str) -> bool {
    fn name(word: &str) -> &str {
        let stem = Path::new(word).file_stem().and_then(|it| it.to_str()).unwrap_or_default();
        stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-')
    }
    let mut words = line.split('\0');
    // npm writes its title, such as `npm install`, over its arguments.
    let first = words.next().unwrap_or_default();
    let program = name(if first.starts_with("npm ") { "npm" } else { first });
    let program = match program {
        "java" => {
            return ["org.gradle.", "plexus.classworlds", "maven"]
                .iter()
                .any(|it| line.contains(it));
        }
        _ if INTERPRETERS.contains(&program) => {
            words.find(|it| !it.starts_with('-')).map_or("", name)
        }
        _ => program,
    };
    FETCHERS.split_whitespace().any(|it| it == program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetcher_is_known_by_its_own_command_line() {
        for (lines, expected) in [
            (&["npm install left-pad\0\0"][..], true),
            (&["/usr/bin/python3.11\0-m\0pip\0install\0x"], true),
            (&["/a/Python.app/Contents/MacOS/Python\0/a/pip3\0install\0x"], true),
            (&["node\0/a/yarn-4.1.0.cjs"], true),
            (&["/a/git-remote-https\0origin", "git\0remote-https", "git\0fetch", "sh\0push"], true),
            (&["/a/git-remote-https\0origin", "git\0remote-https", "git\0push"], false),
            (&["npm publish"], false),
            (&["node\0postinstall.js", "npm install"], false),
            (&["target/debug/shop", "cargo\0run"], false),
        ] {
            assert_eq!(is_fetching(lines.iter().map(|it| (*it).into())), expected, "{lines:?}");
        }
    }
}
