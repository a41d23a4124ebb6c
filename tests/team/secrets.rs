//! Secrets that only something else gives away: another step, or a key that Annals holds.

use std::fs::File;

use super::rig::Team;
use crate::support::{
    Home, Running,
    history::{Claude, FEW},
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

#[test]
fn a_provider_key_that_an_agent_printed_never_leaves() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    laptop.record(&Claude::new("s").prompt("Show it").bash("cat key", KEY, FEW));
    store_key(&laptop);
    laptop.ok("sync on");
    assert!(team.relay.has_carried("cat key") && !team.relay.has_carried(KEY));
    laptop.assert_verifies();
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
