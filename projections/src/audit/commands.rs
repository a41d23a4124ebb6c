//! The commands that agents ran or tried, judged by today's policy.

use std::collections::HashMap;

use annals_domain::{
    Position,
    policy::{Policy, Verdict},
    secrets::Masker,
};
use annals_eventstore::{Result, Store, row_struct, sql::Transaction};

use super::{
    AuditedAction, Page, Query,
    page::{self, AuditTable, RowMapper},
};

/// A shell command of an agent's.
#[derive(Clone, Debug)]
pub struct Command {
    /// Where, why, and how it ended.
    pub action: AuditedAction,
    /// Its text.
    pub command: String,
    /// What the policy says of it.
    pub verdict: Verdict,
    /// Why.
    pub reasons: Vec<String>,
    /// Its exit status, where the vendor recorded one.
    pub exit_code: Option<i64>,
}

struct CommandMapper<'a> {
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
    let source = AuditTable {
        table: "audit_commands",
        columns: "a.command, a.is_cut, a.position, a.exit_code, a.risky or a.programs && $15 as is_suspect",
        condition: "($16 or a.risky or a.programs && $15)
            and ($14::text is null or a.is_cut or strpos(lower(a.command), lower($14)) > 0)",
        values: &[&policy.programs(), &(least == Verdict::Allow)],
    };
    let masker = crate::masker(store, query.reveal).await?;
    page::read(
        store,
        query,
        source,
        &mut CommandMapper { store, query, policy, least, masker, judged: HashMap::new() },
    )
    .await
}

row_struct! {
    struct CommandRow {
        command: String,
        is_cut: bool,
        position: Position,
        exit_code: Option<i64>,
        /// Whether the policy could say anything other than "allow".
        is_suspect: bool,
    }
}

impl RowMapper<Command> for CommandMapper<'_> {
    type Row = CommandRow;

    async fn of(
        &mut self,
        db: &Transaction<'_>,
        action: AuditedAction,
        row: CommandRow,
    ) -> Result<Option<Command>> {
        let CommandRow { mut command, is_cut, position, exit_code, is_suspect } = row;
        if is_cut && let Some(whole) = self.store.read_whole_in(db, &[position]).await?.pop() {
            command = whole.event.content.subject;
        }
        let (verdict, mut reasons) =
            if is_suspect { self.judge(&command) } else { (Verdict::Allow, Vec::new()) };
        if verdict < self.least {
            return Ok(None);
        }
        for text in reasons.iter_mut().chain([&mut command]) {
            *text = self.masker.text(text).into_owned();
        }
        let found = Command { action, command, verdict, reasons, exit_code };
        Ok(Some(found).filter(|found| self.query.matches(&found.command)))
    }
}

impl CommandMapper<'_> {
    fn judge(&mut self, command: &str) -> (Verdict, Vec<String>) {
        let classify = |command: &String| {
            let judged = self.policy.classify(command);
            (judged.verdict, judged.reasons)
        };
        self.judged.entry(command.into()).or_insert_with_key(classify).clone()
    }
}
