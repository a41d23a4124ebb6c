//! Whatever a vendor does with its files, the record is what was said, once.

use std::{collections::BTreeSet, fs};

use annals_ingest::Discovery;
use annals_sources::{Environment, formats, vendors};
use serde_json::{Value, json};

use super::samples::{self, CREDENTIAL, FOLDER, SAMPLES, Sample, all_files, write_all};
use crate::support::{Home, assert_has, figures};

/// Asserts that the store has `turns` of each of `samples`, and nothing else. Gives their sessions.
#[track_caller]
pub fn assert_recorded(home: &Home, samples: &[&Sample], turns: u32) -> Vec<Value> {
    let (list, hits) =
        (home.json("list --limit 0"), home.json(["search", "--limit", "0", ", turn "]));
    let (list, hits) = (list.as_array().unwrap(), hits.as_array().unwrap());
    let session_of = |sample: &&Sample| {
        let (name, turns) = (sample.name, u64::from(turns));
        let hits = Vec::from_iter(
            hits.iter().filter(|hit| hit.to_string().contains(&format!("({name}, "))),
        );
        assert_eq!(hits.len() as u64, 2 * turns, "prompts and replies of {name}: {hits:#?}");
        let session =
            list.iter().find(|session| session["source_id"] == hits[0]["source_id"]).unwrap();
        let calls = if sample.has_commands { turns } else { 0 };
        assert_eq!(figures(session), (turns, calls, sample.tokens.map(|n| n * turns)), "{name}");
        assert_eq!(session["agent"], sample.agent(), "{name}");
        assert_eq!(session["project"].as_str(), sample.has_folder.then_some(FOLDER), "{name}");
        session.clone()
    };
    let sessions = Vec::from_iter(samples.iter().map(session_of));
    assert_eq!(list.len(), samples.len(), "{list:#?}");
    sessions
}

#[track_caller]
pub fn assert_all_recorded(home: &Home, turns: u32) -> Vec<Value> {
    assert_recorded(home, &Vec::from_iter(SAMPLES), turns)
}

/// Asserts that each replay has the steps of its sample's turns, in order.
fn assert_replays(home: &Home, turns: u32) {
    for (sample, session) in SAMPLES.iter().zip(assert_all_recorded(home, turns)) {
        let mut expected = Vec::new();
        for turn in sample.talk(turns).turns {
            let work = [turn.command, turn.output].into_iter().filter(|_| sample.has_commands);
            expected.extend([turn.prompt].into_iter().chain(work).chain([turn.reply]));
        }
        let steps = home.json(["show", session["id"].as_str().unwrap()]);
        let said = steps.as_array().unwrap().iter().map(|step| {
            let said = ["subject", "text"].into_iter().find_map(|field| step[field].as_str());
            said.unwrap_or_default().trim_end()
        });
        assert_eq!(Vec::from_iter(said), expected, "{}", sample.name);
        assert_eq!(session["rewrites"], 0, "{}", sample.name);
    }
}

/// Whether `text` is anywhere in the store, compressed or not.
fn is_stored(home: &Home, text: &str) -> bool {
    !crate::support::tables_holding(&mut home.sql(), text).is_empty()
}

#[test]
fn every_format_has_a_sample_in_its_vendors_own_place() {
    let home = Home::new();
    write_all(&home, "", 1);
    samples::encrypted().write(&home, "");
    let environment = Environment { home: Some(home.path("").into()), ..Environment::default() };
    let found = Discovery::in_locations(&vendors::locations(&environment)).files;
    let sampled = BTreeSet::from_iter(found.iter().map(|file| file.source.format.name));
    assert_eq!(sampled, formats().map(|format| format.name).collect());
    let agents = BTreeSet::from_iter(SAMPLES.iter().map(Sample::agent));
    assert_eq!(agents, vendors::ALL.iter().map(|vendor| vendor.name).collect());
}

#[test]
fn a_second_import_reads_nothing_and_no_credential_is_stored() {
    let home = Home::new();
    write_all(&home, "", 2);
    home.import();
    assert_replays(&home, 2);
    assert_has(&home.json("import"), json!({"files_read": 0, "events": 0}));

    // Saved again as they were.
    write_all(&home, "", 2);
    assert_eq!(home.import(), 0);
    home.assert_verifies();

    home.ok("import .");
    assert_all_recorded(&home, 2);
    assert!(is_stored(&home, "ToolUseResults"), "the originals can be searched");
    assert!(!is_stored(&home, CREDENTIAL));
}

#[test]
fn a_source_that_grows_is_read_on() {
    let home = Home::new();
    for turns in 1..=3 {
        write_all(&home, "", turns);
        assert_has(&home.json("import"), json!({"problems": [], "rewritten": []}));
    }
    assert_replays(&home, 3);
    home.assert_verifies();
}

#[test]
fn a_source_that_shrinks_or_vanishes_loses_nothing() {
    let home = Home::new();
    let remove_all = || all_files(2).for_each(|file| _ = fs::remove_file(home.path(&file.path)));
    write_all(&home, "", 2);
    home.import();
    write_all(&home, "", 1);
    home.import();
    assert_all_recorded(&home, 2);

    remove_all();
    assert_eq!(home.import(), 0);
    home.ok("rebuild");
    assert_all_recorded(&home, 2);

    // Back from a backup, and carried on.
    write_all(&home, "", 3);
    home.import();
    assert_all_recorded(&home, 3);
    home.assert_verifies();
}

#[test]
fn a_source_that_moves_is_the_same_source() {
    let home = Home::new();
    write_all(&home, "old laptop", 2);
    assert_has(&home.json(["import", "old laptop"]), json!({"problems": [], "unknown": {}}));
    assert_all_recorded(&home, 2);

    let top = |path: &str| path.split('/').next().unwrap().to_owned();
    for folder in BTreeSet::from_iter(all_files(2).map(|file| top(&file.path))) {
        fs::rename(home.path(&format!("old laptop/{folder}")), home.path(&folder)).unwrap();
    }
    home.import();
    assert_all_recorded(&home, 2);
    write_all(&home, "", 3);
    home.import();
    assert_replays(&home, 3);
}

#[test]
fn an_encrypted_session_is_reported_as_present() {
    let (home, file) = (Home::new(), samples::encrypted());
    file.write(&home, "");
    home.run("import").says("Windsurf encrypts this session");
    home.run("doctor").prints("Windsurf encrypts this session");
    assert_eq!(home.json("list"), json!([]));
}
