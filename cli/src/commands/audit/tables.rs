//! The audit's findings in a terminal.

use annals_app::{
    audit::{AuditedAction, Command, FileUse, SeenSecret, outcome_name},
    format,
};
use annals_domain::{Decider, Outcome, policy::Verdict, test_runs::TestResult, text};

use crate::{
    context::Cli,
    term::{
        Column, Table,
        style::{BAD, FAINT, ID, PLAIN, STRONG, Style, WARN},
    },
};

/// One long command must not pad every row. `show --step` and `--json` have the whole.
const MAX_COMMAND_CHARS: usize = 100;
const MAX_NOTE_CHARS: usize = 60;

fn action_table(middle: [Column; 3]) -> Table {
    let before =
        [Column::text("when").expendable(3), Column::text("session"), Column::number("step")];
    let after = [
        Column::text("outcome"),
        Column::text("by").expendable(1),
        Column::text("prompt").shrinks_to(20).expendable(0),
    ];
    Table::new(before.into_iter().chain(middle).chain(after))
}

fn action_row(
    cli: &Cli,
    table: &mut Table,
    action: &AuditedAction,
    tests: Option<TestResult>,
    middle: [(Style, String); 3],
) {
    let ending = match (action.outcome, tests) {
        (_, Some(result @ TestResult::Failed)) | (Outcome::Ok, Some(result)) => {
            format!("tests {}", result.name())
        }
        (outcome, _) => outcome_name(outcome).into(),
    };
    let style = match action.outcome {
        _ if tests == Some(TestResult::Failed) => BAD,
        Outcome::Ok | Outcome::Unknown => FAINT,
        Outcome::Failed => BAD,
        Outcome::Refused | Outcome::Interrupted => WARN,
    };
    let by = action.decider.map_or("-", |by| if by == Decider::Person { "person" } else { "rule" });
    let prompt = action.prompt.as_ref().map(|(_, prompt)| text::one_line(prompt, MAX_NOTE_CHARS));
    let before = [
        (PLAIN, format::minute(action.at, cli.home.zone)),
        (ID, format::short_id(action.session)),
        (FAINT, action.step.to_string()),
    ];
    let after = [(style, ending), (FAINT, by.into()), (FAINT, prompt.unwrap_or_default())];
    table.row(before.into_iter().chain(middle).chain(after));
}

pub fn commands(cli: &Cli, commands: &[Command]) -> Table {
    let mut table = action_table([
        Column::text("verdict"),
        Column::text("command").shrinks_to(30),
        Column::text("why").shrinks_to(20).expendable(2),
    ]);
    for Command { action, command, verdict, reasons, tests, .. } in commands {
        let style = match verdict {
            Verdict::Allow => FAINT,
            Verdict::Ask => WARN,
            Verdict::Deny => BAD,
        };
        let command =
            text::one_line(&text::safe(command.trim()).replace('\n', " ⏎ "), MAX_COMMAND_CHARS);
        let why = text::one_line(&reasons.join("; "), MAX_NOTE_CHARS);
        action_row(
            cli,
            &mut table,
            action,
            *tests,
            [(style, format::variant(verdict)), (PLAIN, command), (style, why)],
        );
    }
    table
}

pub fn files(cli: &Cli, uses: &[FileUse]) -> Table {
    let mut table = action_table([
        Column::text("access"),
        Column::text("path").shrinks_to(30),
        Column::text("flags").shrinks_to(16),
    ]);
    for FileUse { action, path, access, outside, sensitive, .. } in uses {
        let flags = outside.then_some("outside").into_iter().chain(sensitive.as_deref());
        let flags = Vec::from_iter(flags).join(", ");
        action_row(
            cli,
            &mut table,
            action,
            None,
            [(PLAIN, access.name().into()), (PLAIN, path.clone()), (WARN, flags)],
        );
    }
    table
}

pub fn secrets(cli: &Cli, secrets: &[SeenSecret], names: &format::ProjectNames) -> Table {
    let mut table = Table::new([
        Column::text("id"),
        Column::text("kind").shrinks_to(12),
        Column::text("name").shrinks_to(16),
        Column::text("secret"),
        Column::text("project").shrinks_to(12),
        Column::number("seen").expendable(1),
        Column::number("sessions").expendable(0),
        Column::text("last seen").expendable(2),
        Column::text("first in").expendable(4),
        Column::number("step").expendable(3),
    ]);
    for secret in secrets {
        table.row([
            (STRONG, secret.id.clone()),
            (
                PLAIN,
                format!("{}{}", secret.kind, if secret.dismissed { " (dismissed)" } else { "" }),
            ),
            (PLAIN, secret.name.clone().unwrap_or_else(|| "-".into())),
            (PLAIN, secret.masked.clone()),
            (PLAIN, names.of(secret.project.as_deref().unwrap_or("-")).into()),
            (PLAIN, format::count(secret.sightings)),
            (PLAIN, format::count(secret.sessions)),
            (PLAIN, format::minute(secret.last_at, cli.home.zone)),
            (ID, format::short_id(secret.session)),
            (FAINT, secret.step.map_or_else(|| "-".into(), |step| step.to_string())),
        ]);
    }
    table
}
