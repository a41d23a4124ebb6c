//! What is connected, and what of that is broken.

use std::path::Path;

use serde::Serialize;

use super::{Part, Setup, agents::Agent, disk, document::Document, entries, login};
use crate::service::{manager::LoginItem, program};

/// How one part stands with one agent, or with the service manager.
#[derive(Serialize)]
pub struct Connection {
    /// What it connects.
    pub part: Part,
    /// The agent's name; null for the service.
    pub agent: Option<&'static str>,
    /// The file that holds it, or would.
    pub file: String,
    /// Whether it is in that file.
    pub connected: bool,
    /// Why it does not work even so, and what to do.
    pub problem: Option<String>,
}

impl Setup {
    /// Each part that this machine and its agents can have.
    pub fn connections(&self) -> Vec<Connection> {
        let login = LoginItem::of(&self.paths, &self.environment).map(|it| self.of_login(&it));
        let of_agents = Part::ALL.into_iter().flat_map(|part| {
            self.files(part).map(move |(agent, file)| self.of_agent(part, agent, &file))
        });
        login.into_iter().chain(of_agents).collect()
    }

    fn of_login(&self, item: &LoginItem) -> Connection {
        let text = disk::read(&item.file).ok().flatten();
        let problem =
            text.as_ref().filter(|text| text.contains(login::SIGNATURE)).and_then(|text| {
                if !text.contains(&login::command(item.manager, &self.annals.program)) {
                    Some("it runs another copy of Annals, or one that has moved")
                } else {
                    (!item.is_enabled()).then_some("it has been disabled")
                }
            });
        Connection {
            part: Part::Service,
            agent: None,
            file: item.file.display().to_string(),
            connected: text.is_some(),
            problem: problem.map(|it| format!("{it}. Run `annals setup --service`")),
        }
    }

    fn of_agent(&self, part: Part, agent: Agent, file: &Path) -> Connection {
        let (connected, problem) = match Document::read(file) {
            Ok(Document { value, .. }) => match entries::program(&value, part, &self.annals) {
                Some(program) => (true, self.problem(part, agent, file, &value, &program)),
                None => (false, None),
            },
            // It is our concern only if we wrote to it.
            Err(error) => {
                let is_ours = super::Journal::load(&self.paths).files.contains_key(file);
                (false, is_ours.then_some(error.message))
            }
        };
        let (agent, file) = (Some(agent.name()), file.display().to_string());
        Connection { part, agent, file, connected, problem }
    }

    fn problem(
        &self,
        part: Part,
        agent: Agent,
        file: &Path,
        settings: &serde_json::Value,
        program: &str,
    ) -> Option<String> {
        let repair = format!("Run `annals setup --{}`", part.name());
        if program.starts_with('/') && !program::is_executable(Path::new(program)) {
            return Some(format!("it runs {program}, which is gone. {repair}"));
        }
        let mut wanted = settings.clone();
        if entries::add(&mut wanted, part, agent, &self.annals).is_err() || wanted != *settings {
            return Some(format!("it is incomplete, or for another copy or home. {repair}"));
        }
        let lacks_trust = agent.events().any(|event| {
            let found = entries::find_hook(&settings["hooks"][event.name], &self.annals);
            found.is_some_and(|(place, _)| agent.lacks_trust(file, event.name, place))
        });
        let untrusted = agent.next_step(part).filter(|_| part == Part::Hooks && lacks_trust);
        agent.obstacle(part, file).or(untrusted.map(|it| it.trim_end_matches('.').into()))
    }
}
