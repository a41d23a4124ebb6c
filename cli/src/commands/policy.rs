//! `annals policy`. It needs no database.

use std::io;

use annals_app::json::{PolicyLists, PolicyVerdict};
use annals_config::load_policy;
use annals_domain::policy::{Policy, Rule, Verdict};

use crate::{
    args::one_of,
    context::Cli,
    error::{Error, Result},
    term::{
        Output,
        style::{BAD, FAINT, GOOD, PLAIN, STRONG, Style, WARN},
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Say whether a command line would be allowed, asked about or denied. Nothing is run
    Check {
        /// The whole line in quotes, or `-` to read it from standard input
        command: String,
    },
    /// Show the rules in force
    List,
    /// Add a rule for a command
    Add {
        /// The list
        #[arg(value_parser = one_of(&Verdict::ALL, Verdict::name))]
        list: Verdict,
        /// The command in quotes, such as 'git push --force'
        rule: String,
    },
    /// Remove one of your rules, or a built-in one
    Remove {
        /// The command in quotes, as `annals policy list` shows it
        rule: String,
    },
    /// Go back to the built-in lists, keeping your file as a backup
    Reset,
}

pub fn run(cli: &Cli, command: &Command) -> Result {
    let (paths, mut out) = (&cli.home.paths, cli.output());
    let rule_for = |list, text| Rule::new(list, text).map_err(|it| Error::Usage(it.to_string()));
    let done = match command {
        Command::Check { command } => return check(cli, command),
        Command::List => None,
        Command::Add { list, rule } => {
            let rule = rule_for(*list, rule)?;
            let is_new = annals_config::add_rule(paths, &rule)?;
            annals_app::hooks::remember_rules(paths);
            let mut done = format!(
                "`{rule}` is {} on the {list} list.",
                if is_new { "now" } else { "already" }
            );
            done.extend(what_remains(&load_policy(paths)?, &rule, *list));
            Some(done)
        }
        Command::Remove { rule } => {
            let rule = rule_for(Verdict::Ask, rule)?;
            if !annals_config::remove_rule(paths, &rule)? {
                return Err(Error::Failed(format!(
                    "`{rule}` is on no list. `annals policy list` shows the rules"
                )));
            }
            let remains = what_remains(&load_policy(paths)?, &rule, Verdict::Allow);
            Some(format!("Removed `{rule}`.{}", remains.unwrap_or_default()))
        }
        Command::Reset => Some(match annals_config::reset_policy(paths)? {
            Some(backup) => {
                format!("Back to the built-in lists. Yours are in {}", backup.display())
            }
            None => "The built-in lists are already in force.".into(),
        }),
    };
    match done {
        _ if cli.options.json => return Ok(out.json(&PolicyLists::from(&load_policy(paths)?))?),
        Some(done) => out.line(PLAIN, done)?,
        None => return list(cli, &load_policy(paths)?),
    }
    Ok(out.finish()?)
}

/// A warning if other rules still judge the command more strictly than the person expects.
fn what_remains(policy: &Policy, rule: &Rule, expected: Verdict) -> Option<String> {
    let found = policy.classify(&rule.to_string());
    (found.verdict > expected)
        .then(|| format!(" Its verdict is still {}: {}.", found.verdict, found.reasons.join("; ")))
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Allow => GOOD,
        Verdict::Ask => WARN,
        Verdict::Deny => BAD,
    }
}

fn check(cli: &Cli, command: &str) -> Result {
    let policy = load_policy(&cli.home.paths)?;
    let found = if command == "-" {
        // Past this the classifier reads no further.
        let (mut input, mut bytes) = (io::Read::take(io::stdin(), 2 << 20), Vec::new());
        io::copy(&mut input, &mut bytes)
            .map_err(|cause| Error::Failed(format!("cannot read standard input: {cause}")))?;
        policy.classify(&annals_domain::text::decode(&bytes))
    } else {
        policy.classify(command)
    };
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&PolicyVerdict::from(found))?);
    }
    out.line(style(found.verdict), found.verdict.name())?;
    found.reasons.iter().try_for_each(|reason| out.line(PLAIN, format!("  {reason}")))?;
    Ok(out.finish()?)
}

fn list(cli: &Cli, policy: &Policy) -> Result {
    let mut out = cli.output().paged();
    for verdict in Verdict::ALL {
        let rules = policy.rules().filter(|rule| rule.verdict() == verdict);
        write_list(&mut out, style(verdict).bold(), verdict.name(), rules.collect())?;
    }
    write_list(&mut out, STRONG, "removed", policy.removed().iter().collect())?;
    out.line(
        FAINT,
        format!("Your changes are kept in {}", cli.home.paths.policy_file().display()),
    )?;
    Ok(out.finish()?)
}

fn write_list(out: &mut Output, style: Style, name: &str, mut rules: Vec<&Rule>) -> io::Result<()> {
    if rules.is_empty() {
        return Ok(());
    }
    rules.sort_by_key(|rule| rule.is_built_in());
    out.line(style, name)?;
    for rule in rules {
        let except = rule.except().map(|except| format!(" (unless {except})")).unwrap_or_default();
        out.put(PLAIN, format!("  {rule:<28} "))?.line(FAINT, format!("{}{except}", rule.why()))?;
    }
    out.end_line()
}
