//! Tracks a session's folder, branch, model, title and parents, so that only changes become events.

use annals_domain::{Content, Fact, Relation, SessionId, TitleOrigin};
use serde::{Deserialize, Serialize};

use crate::{digest::hash, json, recent_map::RecentMap, sink::Sink};

#[derive(Serialize, Deserialize)]
pub(crate) struct SessionTracker {
    pub id: SessionId,
    folder: String,
    branch: String,
    #[serde(default)]
    model: String,
    /// Stored as hashes, so that a title which is withheld from the log is not kept here.
    titles: RecentMap<u64, 2>,
    parents: RecentMap<Relation, 8>,
    changes: u64,
    started: bool,
}

impl SessionTracker {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            folder: String::new(),
            branch: String::new(),
            model: String::new(),
            titles: RecentMap::default(),
            parents: RecentMap::default(),
            changes: 0,
            started: false,
        }
    }

    /// Emits `SessionStarted`, the first time that it is called.
    pub fn start(&mut self, agent: &str, source_id: &str, version: Option<&str>, sink: &mut Sink) {
        if !std::mem::replace(&mut self.started, true) {
            let fact = Fact::SessionStarted {
                agent: agent.into(),
                source_id: json::ident(source_id),
                agent_version: version.map(json::ident),
            };
            sink.describe(self.id, "", fact, Content::default());
        }
    }

    pub fn link(&mut self, parent: SessionId, relation: Relation, sink: &mut Sink) {
        let name = parent.to_string();
        if parent != self.id && self.parents.get(&name).is_none_or(|known| *known < relation) {
            let fact = Fact::SessionLinked { parent, relation };
            sink.describe(self.id, &format!("{name} {}", relation as u8), fact, Content::default());
            self.parents.insert(name, relation);
        }
    }

    pub fn enter(&mut self, folder: &str, branch: &str, sink: &mut Sink) {
        if !folder.is_empty() && folder != self.folder {
            self.folder = folder.into();
            self.change(Fact::FolderEntered, Content::subject(folder), sink);
        }
        if !branch.is_empty() && branch != self.branch {
            self.branch = branch.into();
            self.change(Fact::BranchEntered, Content::subject(branch), sink);
        }
    }

    /// Names the model that answers, for a vendor that may report no tokens.
    pub fn model(&mut self, model: &str, sink: &mut Sink) {
        let model = json::ident(model);
        if !model.is_empty() && model != self.model {
            self.model.clone_from(&model);
            sink.describe(self.id, &self.model, Fact::ModelNamed { model }, Content::default());
        }
    }

    pub fn title(&mut self, title: &str, origin: TitleOrigin, sink: &mut Sink) {
        let (slot, said) = ((origin as u8).to_string(), hash(&[title.as_bytes()]));
        if !title.trim().is_empty() && self.titles.get(&slot) != Some(&said) {
            self.titles.insert(slot, said);
            self.change(Fact::SessionTitled { origin }, Content::text(title), sink);
        }
    }

    fn change(&mut self, fact: Fact, content: Content, sink: &mut Sink) {
        self.changes += 1;
        let which = format!("{} {} {}", sink.origin.source_name, sink.origin.line, self.changes);
        sink.describe(self.id, &which, fact, content);
    }
}
