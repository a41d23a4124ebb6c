//! `mcp.json`, which lists the MCP servers whose tools the built-in agent has.
//!
//! Only the user's own file is read, since a project's could run programs without permission.

use std::collections::BTreeMap;

use annals_config::{
    Error, Paths,
    jsonc::{self, Document, Field},
    spelling::{self, ProtectedKey},
};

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
    /// Over streamable HTTP.
    Http {
        /// Its address.
        url: String,
        /// Sent with every request.
        headers: BTreeMap<String, String>,
    },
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
    Ok(Some(match (field("command"), field("url")) {
        (Some(command), None) => {
            let arguments = field("args").into_iter().flat_map(Field::one_or_many).map(text);
            let arguments = arguments.collect::<Result<_, _>>()?;
            McpServerConfig::Stdio { command: text(command)?, arguments, variables: pairs("env")? }
        }
        (None, Some(url)) => McpServerConfig::Http { url: text(url)?, headers: pairs("headers")? },
        _ => return Err(entry.error(r#"give either its "command" or its "url""#)),
    }))
}
