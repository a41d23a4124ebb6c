//! The commands that agents ran or tried, judged by today's policy.

use std::collections::HashMap;

use annals_domain::{
    policy::{Policy, Verdict},
    secrets::Masker,
};
use annals_eventstore::{Result, Store, sql::Transaction};
use tokio_postgres::Row;

use super::{
    Deed, Page, Query,
    page::{self, DEED_COLUMNS, Finding, Source},
};

/// A shell command of an agent's.
#[derive(Clone, Debug)]
pub struct Command {
    /// Where, why, and how it ended.
    pub deed: Deed,
    /// Its text.
    pub command: String,
    /// What the policy says of it.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<String>,
    /// Its exit status, where the vendor recorded one.
    pub exit_code: Option<i64>,
}

struct Judge<'a> {
    store: &'a Store,
    query: &'a Query,
    policy: &'a Policy,
    least: Verdict,
    masker: Masker,
    judged: HashMap<String, (Verdict, Vec<String>)>,
}

/// The commands on which the verdict of `policy` is `least` or stricter.
pub async fn commands(
    store: &Store,
    query: &Query,
    policy: &Policy,
    least: Verdict,
) -> Result<Page<Command>> {
    let source = Source {
        table: "audit_commands",
        columns: "a.command, a.is_cut, a.position, a.exit_code, a.risky or a.programs && $15",
        condition: "($16 or a.risky or a.programs && $15)
            and ($14::text is null or a.is_cut or strpos(lower(a.command), lower($14)) > 0)",
        values: &[&policy.programs(), &(least == Verdict::Allow)],
    };
    let masker = crate::masker(store, query.reveal).await?;
    page::read(
        store,
        query,
        source,
        &mut Judge { store, query, policy, least, masker, judged: HashMap::new() },
    )
    .await
}

impl Finding<Command> for Judge<'_> {
    async fn of(&mut self, db: &Transaction<'_>, deed: Deed, row: &Row) -> Result<Option<Command>> {
        let [command, is_cut, position, exit_code, is_suspect] =
            std::array::from_fn(|index| DEED_COLUMNS + index);
        let mut command: String = row.get(command);
        if row.get(is_cut) {
            for mut whole in self.store.read_at(db, &[row.get(position)]).await? {
                self.store.load_whole(db, whole.position, &mut whole.event.content).await?;
                command = whole.event.content.subject;
            }
        }
        let (verdict, mut reasons) =
            if row.get(is_suspect) { self.judge(&command) } else { (Verdict::Allow, Vec::new()) };
        if verdict < self.least {
            return Ok(None);
        }
        for text in reasons.iter_mut().chain([&mut command]) {
            *text = self.masker.text(text).into_owned();
        }
        let found = Command { deed, command, verdict, reasons, exit_code: row.get(exit_code) };
        Ok(Some(found).filter(|found| self.query.matches(&found.command)))
    }
}

impl Judge<'_> {
    fn judge(&mut self, command: &str) -> (Verdict, Vec<String>) {
        let classify = |command: &String| {
            let judged = self.policy.classify(command);
            (judged.verdict, judged.reasons)
        };
        self.judged.entry(command.into()).or_insert_with_key(classify).clone()
    }
}
