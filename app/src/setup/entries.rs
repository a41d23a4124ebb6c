//! Annals' entries in an agent's settings, as plain values: adding, finding and removing them.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{
    Part,
    agents::Agent,
    invocation::{Annals, HOME_VARIABLE, Invocation, quoted},
};

const SERVER: &str = "annals";
const STATUS_LINE: &str = "statusLine";
/// In JSON, and in Codex's TOML.
const SERVER_LISTS: [&str; 2] = ["mcpServers", "mcp_servers"];

/// Why the settings cannot take an entry.
type Refusal = String;

/// Adds what `part` needs to `settings`, or brings it up to date. What the person wrote to the same
/// effect is kept in its place.
pub(super) fn add(
    settings: &mut Value,
    part: Part,
    agent: Agent,
    annals: &Annals,
) -> Result<(), Refusal> {
    match part {
        Part::Hooks => add_hooks(settings, agent, annals),
        Part::Statusline => add_status_line(settings, annals),
        Part::Mcp => add_server(settings, agent, annals),
        Part::Service => Ok(()),
    }
}

/// Removes what setup added for `part`, and the lists that held nothing else.
pub(super) fn remove(settings: &mut Value, part: Part, annals: &Annals) {
    match part {
        Part::Hooks => remove_within(settings, "hooks", |events| {
            for event in
                Vec::from_iter(events.as_object().into_iter().flatten().map(|it| it.0.clone()))
            {
                remove_within(events, &event, |groups| remove_hooks(groups, annals));
            }
        }),
        Part::Statusline => match status_line(settings, annals).filter(|it| it.0.is_from_setup()) {
            Some((_, Some(wrapped))) => settings[STATUS_LINE]["command"] = wrapped.into(),
            Some((_, None)) => remove_key(settings, STATUS_LINE),
            None => {}
        },
        Part::Mcp => SERVER_LISTS.into_iter().for_each(|list| {
            remove_within(settings, list, |servers| {
                if is_our_server(&servers[SERVER], annals) {
                    remove_key(servers, SERVER);
                }
            });
        }),
        Part::Service => {}
    }
}

/// `settings` with nothing that setup added.
pub(super) fn without_any(mut settings: Value, annals: &Annals) -> Value {
    Part::ALL.into_iter().for_each(|part| remove(&mut settings, part, annals));
    settings
}

/// The program that the entry for `part` runs, if there is one.
pub(super) fn program(settings: &Value, part: Part, annals: &Annals) -> Option<String> {
    match part {
        Part::Hooks => {
            let mut events = settings["hooks"].as_object()?.values();
            events.find_map(|groups| find_hook(groups, annals)).map(|(_, hook)| hook.program)
        }
        Part::Statusline => status_line(settings, annals).map(|(line, _)| line.program),
        Part::Mcp => SERVER_LISTS
            .iter()
            .find_map(|list| settings[list][SERVER]["command"].as_str().map(Into::into)),
        Part::Service => None,
    }
}

/// The first of an event's hooks that runs Annals, with the number of its group and its own.
pub(super) fn find_hook(groups: &Value, annals: &Annals) -> Option<((usize, usize), Invocation)> {
    groups.as_array()?.iter().enumerate().find_map(|(group, it)| {
        let mut hooks = it["hooks"].as_array()?.iter().enumerate();
        hooks.find_map(|(at, it)| Some(((group, at), hook(it, annals)?)))
    })
}

fn hook(hook: &Value, annals: &Annals) -> Option<Invocation> {
    let invocation = annals.recognise(hook["command"].as_str()?)?;
    matches!(&invocation.arguments[..], [command, _agent] if command == "hook")
        .then_some(invocation)
}

/// A hook is changed in its place, or goes last, because Codex knows trusted hooks by position.
fn add_hooks(settings: &mut Value, agent: Agent, annals: &Annals) -> Result<(), Refusal> {
    let command = annals.command(&format!("hook {}", agent.name()));
    let events = object_at(settings, "hooks")?;
    for event in agent.events() {
        let groups = events.entry(event.name).or_insert(json!([]));
        let wanted =
            json!({"type": "command", "command": command, "timeout": agent.timeout(event)});
        match (find_hook(groups, annals), groups.as_array_mut()) {
            (_, None) => return Err(format!("`hooks.{}` is not a list", event.name)),
            (Some(((group, at), found)), Some(groups)) if found.is_from_setup() => {
                merge(&mut groups[group]["hooks"][at], wanted);
            }
            (Some(_), _) => {}
            (None, Some(groups)) if event.has_tool => {
                groups.push(json!({"matcher": "*", "hooks": [wanted]}));
            }
            (None, Some(groups)) => groups.push(json!({"hooks": [wanted]})),
        }
    }
    Ok(())
}

fn remove_hooks(groups: &mut Value, annals: &Annals) {
    let Some(groups) = groups.as_array_mut() else { return };
    groups.retain_mut(|group| {
        let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else { return true };
        let was_empty = hooks.is_empty();
        hooks.retain(|it| !hook(it, annals).is_some_and(|it| it.is_from_setup()));
        was_empty || !hooks.is_empty()
    });
}

/// The status line if Annals draws it, with the command that it wraps.
fn status_line(settings: &Value, annals: &Annals) -> Option<(Invocation, Option<String>)> {
    let invocation = annals.recognise(settings[STATUS_LINE]["command"].as_str()?)?;
    let wrapped = match &Vec::from_iter(invocation.arguments.iter().map(String::as_str))[..] {
        ["statusline"] => None,
        ["statusline", "--wrap", wrapped] => Some((*wrapped).into()),
        // The person has added to it, so it is theirs.
        ["statusline", ..] => {
            return Some((Invocation { program: SERVER.into(), ..invocation }, None));
        }
        _ => return None,
    };
    Some((invocation, wrapped))
}

fn add_status_line(settings: &mut Value, annals: &Annals) -> Result<(), Refusal> {
    let theirs = match (status_line(settings, annals), &settings[STATUS_LINE]) {
        (Some((line, _)), _) if !line.is_from_setup() => return Ok(()),
        (Some((_, wrapped)), _) => wrapped,
        (None, Value::Null) => None,
        (None, line) => match line["command"].as_str() {
            Some(command) if line["type"] == "command" => Some(command.into()),
            _ => return Err(format!("`{STATUS_LINE}` is not a command, so it cannot be wrapped")),
        },
    };
    let wrap = theirs.map(|command| format!(" --wrap {}", quoted(&command))).unwrap_or_default();
    let command = annals.command(&format!("statusline{wrap}"));
    merge(&mut settings[STATUS_LINE], json!({"type": "command", "command": command}));
    Ok(())
}

/// Setup always names the home, which sets its entry apart from one made with `mcp add`.
fn is_our_server(server: &Value, annals: &Annals) -> bool {
    let is_ours = |program: &str| Path::new(program).is_absolute() && annals.is_named_like(program);
    server["command"].as_str().is_some_and(is_ours)
        && server["args"][0] == "mcp"
        && server["env"][HOME_VARIABLE].is_string()
}

fn add_server(settings: &mut Value, agent: Agent, annals: &Annals) -> Result<(), Refusal> {
    let servers = object_at(settings, SERVER_LISTS[usize::from(agent == Agent::Codex)])?;
    let mut wanted =
        json!({"command": annals.program, "args": ["mcp"], "env": {HOME_VARIABLE: annals.home}});
    match servers.get_mut(SERVER) {
        Some(server) if is_our_server(server, annals) => {
            remove_key(&mut wanted, "args");
            merge(server, wanted);
        }
        Some(server) if server["command"].is_string() => {}
        Some(_) => return Err(format!("it has another MCP server called `{SERVER}`")),
        None => drop(servers.insert(SERVER.into(), wanted)),
    }
    Ok(())
}

fn object_at<'a>(parent: &'a mut Value, key: &str) -> Result<&'a mut Map<String, Value>, Refusal> {
    if parent[key].is_null() {
        parent[key] = json!({});
    }
    parent[key].as_object_mut().ok_or_else(|| format!("`{key}` is not an object"))
}

/// Sets what `wanted` has, and keeps the other fields.
fn merge(existing: &mut Value, wanted: Value) {
    match (existing, wanted) {
        (Value::Object(existing), Value::Object(wanted)) => {
            for (key, value) in wanted {
                merge(existing.entry(key).or_insert(Value::Null), value);
            }
        }
        (existing, wanted) => *existing = wanted,
    }
}

/// Has `remove` take things out of the list or object at `key`, which goes too if that empties it.
fn remove_within(parent: &mut Value, key: &str, remove: impl FnOnce(&mut Value)) {
    let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
    let Some(child) = parent.get_mut(key).filter(|child| !is_empty(child)) else { return };
    remove(child);
    if is_empty(child) {
        remove_key(parent, key);
    }
}

fn remove_key(object: &mut Value, key: &str) {
    object.as_object_mut().map(|fields| fields.shift_remove(key));
}
