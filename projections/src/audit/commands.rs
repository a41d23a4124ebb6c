//! The commands that agents ran or tried, judged by today's policy.

use std::collections::HashMap;

use annals_domain::{
    Outcome, Position, SessionId, TenantId,
    policy::{Policy, Verdict},
    secrets::Masker,
    test_runs::TestResult,
};
use annals_eventstore::{
    Result, Store, row_struct,
    sql::{self, GenericClient, Transaction},
};

use super::{
    AuditedAction, OUTCOMES, Page, Query, from_stored,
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
    /// The result of the tests that it ran, by its output.
    pub tests: Option<TestResult>,
}

struct CommandMapper<'a> {
    store: &'a Store,
    query: &'a Query,
    policy: &'a Policy,
    least: Verdict,
    masker: Masker,
    judged: HashMap<String, (Verdict, Vec<String>)>,
}

/// The commands on which the verdict of `policy` is `least` or stricter. With `tests`, only the
/// runs of tests that ended so.
pub async fn commands(
    store: &Store,
    query: &Query,
    policy: &Policy,
    least: Verdict,
    tests: Option<TestResult>,
) -> Result<Page<Command>> {
    const PASSED: &str = "(select bool_and(passed) from test_runs t
        where (t.tenant, t.session, t.step) = (a.tenant, a.session, a.step))";
    let source = AuditTable {
        table: "audit_commands",
        within_step: "",
        columns: &format!(
            "a.command, a.is_cut, a.position, a.exit_code, {PASSED} as passed, a.risky or a.programs && $15 as is_suspect"
        ),
        condition: &format!(
            "($16 or a.risky or a.programs && $15) and ($17::boolean is null or {PASSED} = $17)
            and ($14::text is null or a.is_cut or strpos(lower(a.command), lower($14)) > 0)"
        ),
        values: &[
            &policy.programs(),
            &(least == Verdict::Allow),
            &tests.map(|it| it == TestResult::Passed),
        ],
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

/// How each of `commands` ended. They are given by the events that hold their text.
pub(crate) async fn command_outcomes(
    db: &impl GenericClient,
    tenant: TenantId,
    commands: &[(SessionId, Position)],
) -> Result<HashMap<Position, Outcome>> {
    let (sessions, positions): (Vec<_>, Vec<_>) = commands.iter().copied().unzip();
    let query = "select position, outcome from audit_commands
        where tenant = $1 and session = any($2) and position = any($3)";
    let rows = sql::query(db, query, &[&tenant, &sessions, &positions]).await?.all()?;
    Ok(rows.into_iter().filter_map(|(at, it)| Some((at, from_stored(&OUTCOMES, it)?))).collect())
}

row_struct! {
    struct CommandRow {
        command: String,
        is_cut: bool,
        position: Position,
        exit_code: Option<i64>,
        passed: Option<bool>,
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
        let CommandRow { mut command, is_cut, position, exit_code, passed, is_suspect } = row;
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
        let found = Command {
            action,
            command,
            verdict,
            reasons,
            exit_code,
            tests: passed.map(TestResult::of),
        };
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
