//! `forget` and `redact` across machines that were apart when they were used.

use super::rig::Team;
use crate::support::{
    Home,
    history::{Claude, FEW},
    tables_holding,
};

fn converge(machines: &[&Home]) {
    for machine in machines.iter().cycle().take(3 * machines.len()) {
        machine.ok("sync");
    }
    for machine in machines {
        let round = machine.json("sync");
        assert!(round["sent"] == 0 && round["received"] == 0, "erasures still go round: {round}");
        machine.assert_verifies();
        assert_eq!(machine.json("list"), machines[0].json("list"));
    }
}

#[test]
fn erasures_reach_what_their_machine_never_saw() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    let doomed = Claude::new("doomed").prompt("A walrus plan").reply("Noted", FEW);
    let output = format!("{}first-hunter22 and second-hunter33", "filler\n".repeat(9000));
    let leaky = Claude::new("leaky").prompt("Use first-hunter22").bash("env", &output, FEW);
    desktop.record(&vec![doomed.clone(), leaky.clone()]);
    desktop.ok("sync on");
    laptop.ok("sync on");
    assert_eq!(laptop.found("second-hunter33", ""), ["leaky:3"]);

    // Apart: the desktop's sessions grow and fork, and each machine erases something.
    let fork = doomed.forked_as("fork").prompt("The fork's own words");
    desktop.record(&vec![
        doomed.prompt("More on the walrus"),
        fork,
        leaky.prompt("Again first-hunter22"),
    ]);
    desktop.configure("");
    desktop.ok("redact second-hunter33 --yes").says("offlineMode");
    laptop.ok("forget doomed --yes");
    laptop.ok("redact first-hunter22 --yes");
    let desktop = super::rig::online(desktop);
    converge(&[&desktop, &laptop]);
    let newcomer = team.another_machine(&laptop, "new");
    newcomer.ok("sync on");
    converge(&[&newcomer, &desktop, &laptop]);

    for word in ["walrus", "first-hunter22", "second-hunter33"] {
        for (place, mut db) in [
            ("server", team.sql()),
            ("laptop", laptop.sql()),
            ("desktop", desktop.sql()),
            ("new", newcomer.sql()),
        ] {
            assert_eq!(tables_holding(&mut db, word), [].into(), "{word} on {place}");
        }
    }
    for machine in [&laptop, &desktop, &newcomer] {
        assert_eq!(machine.found("own words", ""), ["fork:3"]);
        assert_eq!(machine.found("[redacted] and [redacted]", ""), ["leaky:3"]);
        assert_eq!(machine.found("Again [redacted]", ""), ["leaky:4"]);
    }
    team.host.ok("server verify");

    laptop.ok("sync off --erase --yes");
    assert_eq!(tables_holding(&mut team.sql(), "own words"), [].into());
    // Twice, since behind a pooler the second meets whatever the first left on a backend.
    for _ in 0..2 {
        assert_eq!(team.host.json("server db reclaim")["reclaimed"], true);
        assert_eq!(team.host.json("server db status")["running"], true);
    }
    desktop.ok("sync");
    assert!(tables_holding(&mut team.sql(), "own words").contains("events"), "it sends all again");
    team.host.ok("server verify");
}

/// A log that receives before it has heard of an erasure must not store what was erased in it.
#[test]
fn what_was_erased_here_is_not_stored_when_another_machine_sends_it() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    let doomed = Claude::new("doomed").prompt("A walrus plan");
    laptop.record(&doomed);
    laptop.ok("forget doomed --yes");
    laptop.ok("redact first-hunter22 --yes");
    let leaky =
        Claude::new("leaky").prompt_showing("Use first-hunter22", &[("image/png", "aGVsbG8=")]);
    desktop.record(&vec![doomed.forked_as("fork").prompt("Own words"), doomed, leaky]);
    desktop.ok("sync on");

    let mut db = laptop.sql();
    db.batch_execute(
        "create function refuse_words() returns trigger language plpgsql as $$ begin
            if position('walrus' in new.content) + position('hunter22' in new.content) > 0 then raise 'stored'; end if;
            return new; end $$;
        create trigger watch before insert on events for each row execute function refuse_words()",
    )
    .unwrap();
    laptop.ok("sync on");
    converge(&[&desktop, &laptop]);
    assert_eq!(desktop.json("show leaky")[0]["images"][0]["bytes"], 5);
    for word in ["walrus", "hunter22"] {
        assert_eq!(tables_holding(&mut team.sql(), word), [].into());
        assert_eq!(tables_holding(&mut desktop.sql(), word), [].into());
    }
}

#[test]
fn the_pages_are_told_what_the_command_is_when_the_server_still_has_a_session() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let words = ["walrus", "narwhal", "okapi"];
    laptop
        .record(&Vec::from(words.map(|word| Claude::new(word).prompt(&format!("Of the {word}")))));
    laptop.ok("sync on");
    let server = laptop.serve();
    let forget = |session: &str| {
        let erased = server.api("POST", &format!("/sessions/{session}/forget")).send().is(200);
        erased.json()["server"].clone()
    };
    assert_eq!(forget("walrus")["erased"], true);
    assert_eq!(tables_holding(&mut team.sql(), "Of the walrus"), [].into());

    laptop.ok("sync off");
    let copy = forget("narwhal");
    assert_eq!(copy["erased"], false);
    assert!(tables_holding(&mut team.sql(), "Of the narwhal").contains("events"));
    laptop.ok("logout");
    laptop.ok("forget okapi --yes").says("still has it").says(copy["message"].as_str().unwrap());
}
