//! `mcp.json`, which lists the MCP servers whose tools the built-in agent has.
//!
//! Only the user's own file is read, since a project's could run programs without permission.

use std::{collections::BTreeMap, path::Path};

use annals_config::{
    Error, Paths,
    jsonc::{self, Document, Field},
    spelling::{self, ProtectedKey},
};

use super::setup::McpSetup;
use crate::util::variable;

/// A shell expands its own arguments, and would run what was put into them.
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// A shorter value is no secret, and masking it would garble a message.
const MIN_SECRET_BYTES: usize = 8;

/// How a server is reached.
#[derive(Clone, PartialEq, Eq)]
pub enum McpServerConfig {
    /// Over the standard streams of a program.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        arguments: Vec<String>,
        /// What is added to its environment.
        variables: BTreeMap<String, String>,
    },
    /// Over HTTP.
    Http {
        /// Its address.
        url: String,
        /// Sent with every request.
        headers: BTreeMap<String, String>,
        /// How Annals signs in to it.
        oauth: OAuthClient,
    },
}

/// For a server that does not let clients register themselves.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OAuthClient {
    /// The id that was registered by hand.
    pub id: Option<String>,
    /// The port in its redirect address, or 0 for any.
    pub callback_port: u16,
}

impl McpServerConfig {
    /// The same with each `${NAME}`, `${NAME:-default}` and `${env:NAME}` filled in.
    pub(super) fn expanded(mut self, setup: &McpSetup) -> Result<Self, String> {
        let texts: Vec<&mut String> = match &mut self {
            Self::Stdio { command, arguments, variables } => {
                let is_shell = SHELLS.iter().any(|shell| Path::new(command).ends_with(shell));
                let arguments = arguments.iter_mut().filter(|_| !is_shell);
                [command].into_iter().chain(arguments).chain(variables.values_mut()).collect()
            }
            Self::Http { url, headers, .. } => {
                [url].into_iter().chain(headers.values_mut()).collect()
            }
        };
        let value = |name: &str| match name {
            "workspaceFolder" => setup.folder.to_str(),
            "userHome" => variable(&setup.environment, "HOME"),
            name => variable(&setup.environment, name),
        };
        for text in texts {
            *text = expand(text, value)?;
        }
        Ok(self)
    }

    pub(super) fn has_authorization(&self) -> bool {
        let Self::Http { headers, .. } = self else { return false };
        headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// The values that an error must not repeat.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let (values, url) = match self {
            Self::Stdio { variables, .. } => (variables, None),
            Self::Http { headers, url, .. } => (headers, url.split_once('?').map(|it| it.1)),
        };
        let words = values.values().flat_map(|value| value.split(' ')).chain(url);
        words.filter(|word| word.len() >= MIN_SECRET_BYTES)
    }
}

fn expand<'a>(text: &str, value: impl Fn(&str) -> Option<&'a str>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, open)) = rest.split_once("${")
        && let Some((inside, after)) = open.split_once('}')
    {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |it| (it.0, Some(it.1)));
        let found = value(name).or(default).ok_or_else(|| {
            format!("mcp.json uses ${{{name}}}, which is not set. Set it, or write ${{{name}:-}}")
        })?;
        (expanded, rest) = (expanded + before + found, after);
    }
    Ok(expanded + rest)
}

/// The servers that are not disabled, by name.
pub fn mcp_servers(paths: &Paths) -> Result<BTreeMap<String, McpServerConfig>, Error> {
    let file = paths.home().join("mcp.json");
    let text = jsonc::read(&file)?;
    let document = Document::parse(&file, &text)?;
    let mut servers = BTreeMap::new();
    for list in document.fields()? {
        if !["mcpServers", "servers"].contains(&list.name) {
            continue;
        }
        for entry in list.fields()? {
            servers.extend(server(entry)?.map(|server| (entry.name.to_owned(), server)));
        }
    }
    Ok(servers)
}

fn server(entry: Field) -> Result<Option<McpServerConfig>, Error> {
    let fields = entry.fields()?;
    let field = |name: &str| fields.iter().copied().find(|field| field.name == name);
    let text = |field: Field| field.string::<String>("text in quotes");
    let pairs = |name| {
        let pairs = field(name).map(Field::fields).transpose()?.unwrap_or_default();
        pairs.into_iter().map(|it| Ok((it.name.into(), text(it)?))).collect::<Result<_, Error>>()
    };
    let is_own = |it: &Field| !["env", "headers", "enabled"].contains(&it.name);
    let own = Vec::from_iter(fields.iter().copied().filter(is_own));
    spelling::check(&own, &[ProtectedKey::new("disabled", "")])?;
    let flag = |name| field(name).map(Field::boolean).transpose();
    if flag("disabled")? == Some(true) || flag("enabled")? == Some(false) {
        return Ok(None);
    }
    Ok(Some(match (field("command"), field("url").or(field("httpUrl")).or(field("serverUrl"))) {
        (Some(command), None) => {
            let arguments = field("args").into_iter().flat_map(Field::one_or_many).map(text);
            let arguments = arguments.collect::<Result<_, _>>()?;
            McpServerConfig::Stdio { command: text(command)?, arguments, variables: pairs("env")? }
        }
        (None, Some(url)) => {
            let mut oauth = OAuthClient::default();
            // Other tools also take `"oauth": false` here.
            for it in field("oauth").and_then(|it| it.fields().ok()).unwrap_or_default() {
                match it.name {
                    "clientId" => oauth.id = Some(text(it)?),
                    "callbackPort" => oauth.callback_port = it.number("a port's number")?,
                    _ => {}
                }
            }
            McpServerConfig::Http { url: text(url)?, headers: pairs("headers")?, oauth }
        }
        _ => return Err(entry.error(r#"give either its "command" or its "url""#)),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn variables_are_filled_in_as_other_tools_write_them() {
        let expand = |text| super::expand(text, |name| (name == "A").then_some("${B}"));
        assert_eq!(expand("x${A}-${env:A}-${B:-b}${B:-}$A ${A").unwrap(), "x${B}-${B}-b$A ${A");
        assert!(expand("${B}").unwrap_err().contains("uses ${B}, which is not set"));
    }
}
