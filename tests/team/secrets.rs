//! Secrets stay out of synced history, cards and shared copies.

use std::{fs::File, path::Path};

use super::rig::{Fault, Team, online};
use crate::{
    audit::{files_holding, token},
    support::{
        Home, Running, column, count,
        history::{Claude, FEW},
        tables_holding,
    },
};

const KEY: &str = "plain-provider-key-0123456789";
const PASSWORD: &str = "tr0ub4dor-x9";

fn store_key(home: &Home) {
    home.write("key", KEY);
    let typed = File::open(home.path("key")).unwrap();
    Running::redirected(home.command("keys add anthropic"), |it| _ = it.stdin(typed))
        .finish()
        .exits(0);
}

/// Another machine with a PostgreSQL of its own, so that its files hold nothing of the others'.
fn separate_machine(first: &Home) -> Home {
    let machine = online(Home::new());
    machine.ok(["login", first.ok("devices link").stdout.trim(), "--device-name", "separate"]);
    machine
}

/// Looks in the tables, where it unpacks what is compressed, and in the raw files.
#[track_caller]
fn assert_neither_holds(team: &Team, machine: &Home, values: &[&str]) {
    for (mut db, home) in [(team.sql(), &team.host), (machine.sql(), machine)] {
        for value in values {
            assert_eq!(tables_holding(&mut db, value), [].into(), "{value}");
            assert_eq!(files_holding(Path::new(&home.path("")), value), [""; 0], "{value}");
        }
    }
}

/// Syncs until nothing moves, and checks every log against every machine's seal.
#[track_caller]
fn settle(team: &Team, machines: &[&Home]) {
    let is_quiet = |machine: &&&Home| {
        let round = machine.json("sync");
        round["sent"] == 0 && round["received"] == 0
    };
    assert!((0..5).any(|_| machines.iter().filter(is_quiet).count() == machines.len()));
    let seals = Vec::from_iter(machines.iter().map(|machine| machine.ok("seal").stdout));
    for (machine, seal) in machines.iter().zip(seals.iter().cycle().skip(1)) {
        machine.write("other.seal", seal);
        machine.ok("verify --seal other.seal");
        assert_eq!(machine.totals(), machines[0].totals());
    }
    team.host.ok("server verify");
}

fn revealed(machine: &Home, session: &str) -> String {
    machine.ok(["export", session, "--reveal"]).stdout
}

#[test]
fn secrets_stay_on_the_machines_that_recorded_them() {
    let (team, token) = (Team::new(), token("7Zx"));
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let long = format!("DB_PASSWORD={PASSWORD}\n{}the end: {token}", "filler\n".repeat(9000));
    let env = Claude::new("env").prompt(&format!("Use {token}")).bash_spilling("env", &long, FEW);
    let bare = Claude::new("bare")
        .prompt_showing(&format!("Try {PASSWORD}"), &[("image/png", "aGVsbG8=")])
        .bash("cat key", KEY, FEW);
    laptop.record(&vec![env.clone(), bare]);
    store_key(&laptop);
    let before = (laptop.answers(), revealed(&laptop, "env"), revealed(&laptop, "bare"));
    assert!(before.1.contains(&token) && before.2.contains(KEY));

    let notice =
        "removed from what is sent, and stay on this machine. Your history holds 2 secrets";
    laptop.ok("sync preview").prints(notice).prints("GitHub token: 1");
    laptop.ok("sync on").says(notice);
    assert_eq!(laptop.json("sync status")["pending"], 0);
    let desktop = separate_machine(&laptop);
    desktop.ok("sync on");
    assert!(team.relay.has_carried("cat key"));
    assert_neither_holds(&team, &desktop, &[PASSWORD, KEY, &token]);
    assert!(revealed(&desktop, "env").contains("the end: [redacted: GitHub token]"));
    assert_eq!(desktop.found("Try [redacted: password]", ""), ["bare:1"]);
    assert_eq!(desktop.json("show bare")[0]["images"][0]["bytes"], 5);
    // With the salt, the digest would confirm a guess.
    let salts = "select count(*) from events where content is null and salt is not null";
    assert_eq!(count(&mut team.sql(), salts), 0);

    // The desktop comes by the same files, and each machine gets the other's cleaned copy.
    desktop.record(&env);
    settle(&team, &[&desktop, &laptop]);
    assert_eq!(revealed(&desktop, "env"), before.1);
    assert_eq!((laptop.answers(), revealed(&laptop, "env"), revealed(&laptop, "bare")), before);
    let sightings = column(&desktop.json("audit secrets"), "sightings");
    assert_eq!(sightings, [1, 2], "the password in the output, and the token in the prompt too");
    assert_eq!(
        team.get(&laptop.token(), "/api/v1/usage")["totals"],
        laptop.json("usage")["totals"]
    );
    assert!([PASSWORD, KEY, &token].iter().all(|value| !team.relay.has_carried(value)));

    let forge = "set session_replication_role = replica;
        update events set content = '{\"text\":\"Forged\"}' where position('Try ' in content) > 0";
    team.sql().batch_execute(forge).unwrap();
    team.host.run("server verify").exits(1).prints("content was changed");
    team.another_machine(&laptop, "new").run("sync on").exits(1).says("tampered");
}

#[test]
fn what_was_sent_before_is_cleaned_everywhere_but_where_it_was_recorded() {
    const LATE: &str = "c0rrect-h0rse";
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = separate_machine(&laptop);
    let old = Claude::new("old").prompt(&format!("DB_PASSWORD={PASSWORD} for walrus77"));
    laptop.record(&old.prompt(&format!("Try {LATE}")).prompt(&format!("Or {KEY}")));
    store_key(&laptop);
    laptop.ok("sync on --with-secrets").says("sent as they are");
    desktop.ok("sync on --with-secrets");
    assert!(revealed(&desktop, "old").contains(PASSWORD) && !team.relay.has_carried(KEY));
    // The laptop's text is now in an event that the desktop wrote.
    desktop.ok("redact walrus77 --yes");
    laptop.ok("sync");

    laptop.ok("sync on");
    assert_eq!(tables_holding(&mut team.sql(), PASSWORD), [].into());
    // The desktop cannot know this for a secret, and nor can the laptop yet.
    desktop.record(&Claude::new("theirs").prompt(&format!("Mine is {LATE}")));
    desktop.ok("sync on");
    laptop.ok("sync");
    assert!(tables_holding(&mut team.sql(), LATE).contains("events"));
    laptop.record(&Claude::new("telling").prompt(&format!("Set API_SECRET={LATE}")));
    settle(&team, &[&laptop, &desktop]);

    team.host.ok("server db reclaim");
    assert_neither_holds(&team, &desktop, &[PASSWORD]);
    assert_eq!(tables_holding(&mut team.sql(), LATE), [].into());
    assert!(!files_holding(Path::new(&desktop.path(".annals")), "Mine is").is_empty());
    let kept = revealed(&laptop, "old");
    assert!(kept.contains(&format!("{PASSWORD} for [redacted]")) && kept.contains(LATE), "{kept}");
    assert!(revealed(&desktop, "theirs").contains(LATE));
    assert!(
        !revealed(&desktop, "old").contains(LATE) && !revealed(&laptop, "theirs").contains(LATE)
    );
    assert_eq!(desktop.found("[redacted: password] for [redacted]", ""), ["old:1"]);
}

#[test]
fn cleaned_copies_survive_interruption_and_a_lost_server_but_not_erasure() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    let secret = format!("DB_PASSWORD={PASSWORD}");
    let doomed = Claude::new("doomed").prompt(&format!("A walrus plan, {secret}"));
    let fork = doomed.forked_as("fork").prompt(&format!("Ask narwhal88 about {secret}"));
    laptop.record(&fork);
    laptop.record(&doomed);
    let mut uploads = 0;
    team.relay.meddle(move |head| {
        uploads += usize::from(head.contains("/events"));
        head.contains("/events").then_some(match uploads {
            1 => Fault::LoseResponse,
            _ => Fault::LoseRequest,
        })
    });
    laptop.run("sync on").exits(1).says("Nothing is lost");
    team.relay.meddle(|_| None);
    team.host.ok("server verify");
    desktop.ok("sync on");
    desktop.assert_verifies();
    settle(&team, &[&laptop, &desktop]);
    let copies = "select count(*) from events where facts ->> 'kind' = 'secrets_removed'";
    assert_eq!(count(&mut team.sql(), copies), 3);

    // The server loses everything, and is filled again by the machine that has only the copies.
    laptop.ok("sync off --erase --yes");
    desktop.ok("sync");
    team.host.ok("server verify");
    laptop.ok("sync on");
    assert_eq!(count(&mut team.sql(), copies), 3);

    desktop.ok("redact narwhal88 --yes");
    laptop.ok("forget doomed --yes");
    settle(&team, &[&laptop, &desktop]);
    assert!(revealed(&laptop, "fork").contains(&format!("Ask [redacted] about {secret}")));
    assert_eq!(
        desktop.found("Ask [redacted] about DB_PASSWORD=[redacted: password]", ""),
        ["fork:2"]
    );
    assert!(!team.relay.has_carried(PASSWORD));
    desktop.ok(["redact", PASSWORD, "--yes"]);
    settle(&team, &[&laptop, &desktop]);
    for mut db in [team.sql(), laptop.sql(), desktop.sql()] {
        for word in ["walrus", "narwhal88", PASSWORD] {
            assert_eq!(tables_holding(&mut db, word), [].into(), "{word}");
        }
    }
}

#[test]
fn they_stay_out_of_cards_and_of_a_copy_that_is_made_again() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let bob = team.joined(&ada.invite(""), "bob@acme.test");
    let session = |name: &str, branch: &str, prompt: &str| {
        let session = Claude::new(name).project(&ada.path("")).branch(branch).prompt(prompt);
        session.bash("env", &format!("DB_PASSWORD={PASSWORD} {KEY}"), FEW)
    };
    // A title ends after 100 characters, which here is inside the password.
    let long = format!("{}{PASSWORD} and more", "word ".repeat(18));
    ada.record(&session("whole", "main", &format!("Use {PASSWORD}")));
    ada.record(&session("cut", &format!("try/{PASSWORD}"), &long));
    store_key(&ada);
    ada.ok("share allow .");
    ada.ok("share access full_replay");
    ada.ok("share offer whole bob --yes");
    bob.ok("shared").prints("Use [redacted");

    ada.ok("share session cut off");
    ada.ok("share titles withhold");
    ada.ok("keys remove anthropic");
    ada.ok("redact DB_PASSWORD --yes");
    ada.ok("sync");
    let id = ada.session("whole")["id"].clone();
    bob.ok(["shared", "show", id.as_str().unwrap()]).never_mentions("DB_PASSWORD").prints("Use [");
    assert!(!team.relay.has_carried(&PASSWORD[..6]) && !team.relay.has_carried(KEY));
}

#[test]
fn a_shared_copy_loses_a_password_that_another_session_later_gives_away() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let bob = team.joined(&ada.invite(""), "bob@acme.test");
    ada.record(&Claude::new("shared").project(&ada.path("")).prompt(&format!("Use {PASSWORD}")));
    ada.ok("share allow .");
    ada.ok("share access full_replay");
    ada.ok("share offer shared bob --yes");
    let id = ada.session("shared")["id"].clone();
    let show = ["shared", "show", id.as_str().unwrap()];
    bob.ok(show).prints(PASSWORD);

    ada.record(&Claude::new("private").prompt(&format!("Set DB_PASSWORD={PASSWORD}")));
    ada.ok("sync");
    bob.ok(show).never_mentions(PASSWORD).prints("Use [redacted: password]");
    bob.ok("shared").never_mentions(PASSWORD);
}

#[test]
fn a_forgotten_sessions_secret_stays_out_of_sync_and_its_mark_stays_on_the_machine() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    laptop.record(&Claude::new("env").bash("env", &format!("DB_PASSWORD={PASSWORD}"), FEW));
    laptop.ok("sync on");
    laptop.ok("forget env --yes");
    laptop.record(&Claude::new("later").prompt(&format!("Try {PASSWORD} again")));
    laptop.ok("sync");
    assert!(team.relay.has_carried("Try [redacted: forgotten secret] again"));
    assert!(!team.relay.has_carried(PASSWORD));
    let marks = [team.sql(), laptop.sql()]
        .map(|mut db| count(&mut db, "select count(*) from withheld_keys"));
    assert_eq!(marks, [0, 1]);
}
