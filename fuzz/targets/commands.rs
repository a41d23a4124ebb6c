//! Shell commands, paths and stored rules.

#![no_main]

use annals_domain::{
    files::ShellCommand,
    paths,
    policy::{Policy, Rule, Verdict},
};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let policy = Policy::default();
    policy.classify(line);
    let guarded = policy.classify(&format!("sudo true\n{line}"));
    assert_ne!(guarded.verdict, Verdict::Allow, "what follows a denied command excuses it");
    ShellCommand::parse(line).actions_on("/shop/a", "/shop", annals_domain::Outcome::Ok);
    ShellCommand::named_files(line);
    let _ = Rule::new(Verdict::Deny, line);
    if let Ok(rule) = line.parse::<annals_agents::gate::PermissionRule>() {
        assert_eq!(rule.to_string().parse().ok(), Some(rule));
    }
    (paths::malformation(line), paths::sensitivity(&paths::resolve("/shop", line)));
});
