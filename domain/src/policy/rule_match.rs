//! The result of matching one command against the rules.

use super::{Policy, Rule, Verdict, arguments::Arguments, shell::Word, syntax::listed};

pub struct RuleMatch<'a> {
    /// The gravest rule that matches.
    pub rule: Option<&'a Rule>,
    /// Set if no rule matches, but one may once the line runs.
    pub doubt: Option<String>,
    /// Whether the allow list has the command.
    pub is_permitted: bool,
}

impl<'a> RuleMatch<'a> {
    /// `is_repeated` says that `xargs` or `find` will supply more operands.
    pub fn of(
        policy: &'a Policy,
        program: &str,
        words: &[Word],
        given: &Arguments,
        is_repeated: bool,
    ) -> Self {
        let rules = || policy.rules_for(program);
        let is_permitted =
            rules().any(|rule| rule.verdict() == Verdict::Allow && rule.permits(words));
        let only_explains = matches!(&given.options[..], [(name, _)] if name == "--help")
            && given.syntax.has_subcommands
            || matches!(words, [_, only] if listed("--help --version -V", &only.text));
        let least = if is_permitted || only_explains { Verdict::Deny } else { Verdict::Ask };
        let rules = || rules().filter(|rule| rule.verdict() >= least);
        let matching = rules().filter(|rule| rule.matches(given));
        let subcommand = given.operands.first().filter(|first| !first.may_be_value);

        let unknown = |what| Some(format!("{program}{what} only known once the line runs"));

        let rule = matching.max_by_key(|rule| (rule.verdict(), rule.detail()));
        let doubt = if rule.is_some() {
            None
        } else if given.syntax.has_subcommands
            && subcommand.is_some_and(|first| !first.word.is_literal())
            && !is_permitted
            && rules().any(|rule| rule.names_operands())
        {
            unknown("'s subcommand is")
        } else if program == "rm" && is_repeated && least == Verdict::Ask {
            unknown(" deletes files that are")
        } else {
            None
        };
        Self { rule, doubt, is_permitted }
    }
}
