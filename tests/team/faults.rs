//! Lost and repeated requests, killed processes, and batches that must be refused.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use annals_domain::{Content, DeviceId, Event, Fact, RecordKey, SessionId, Timestamp};
use annals_eventstore::{DeviceKey, Stream, replica::Batch};
use annals_sync::wire::{SIGNATURE_HEADER, upload_digest};
use fastrand::Rng;
use postgres::Client;
use rustix::process::{Pid, Signal, kill_process};

use super::rig::{Fault, Team};
use crate::support::{
    count, eventually,
    history::{Claude, FEW},
};

const ROUNDS: u64 = 9;

/// Every event by its name and link.
fn events(db: &mut Client) -> Vec<String> {
    let query =
        "select stream || ' ' || version || ' ' || encode(link, 'hex') from events order by 1";
    db.query(query, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

#[test]
fn all_sides_converge_and_nothing_acknowledged_is_lost_or_doubled() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let machines = [team.another_machine(&laptop, "desktop"), laptop];
    machines.iter().for_each(|machine| drop(machine.ok("sync on")));
    let (mut rng, faults) = (Rng::with_seed(6), Arc::new(AtomicUsize::new(0)));
    let (mut dice, counted) = (rng.fork(), Arc::clone(&faults));
    team.relay.meddle(move |head| {
        let odds = if head.contains("/events") { 5 } else { 45 };
        let fault = [Fault::LoseRequest, Fault::LoseResponse, Fault::Repeat]
            .get(dice.usize(..odds))
            .copied();
        counted.fetch_add(fault.is_some().into(), Ordering::Relaxed);
        fault
    });

    let mut sessions = [Claude::new("one"), Claude::new("two")];
    for round in 0..ROUNDS {
        for (machine, session) in machines.iter().zip(&mut sessions) {
            *session = (0..40).fold(session.clone(), |it, step| {
                it.prompt(&format!("Round {round}, step {step}")).reply("Yes", FEW)
            });
            machine.record(session);
        }
        let seen = team.relay.requests();
        let [mut first, second] = machines.each_ref().map(|machine| machine.start("sync"));
        let moment = seen + rng.usize(3..12);
        eventually("some requests are made", || {
            team.relay.requests() >= moment || first.has_ended()
        });
        let mut ended = vec![];
        match round % 3 {
            0 => ended.push(first.kill()),
            1 => {
                team.kill_a_process();
                ended.push(first.finish());
            }
            _ => {
                if let Some(pid) = team.host.json("server db status")["pid"].as_i64() {
                    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
                }
                ended.push(first.finish());
            }
        }
        ended.push(second.finish());
        eventually("the server is ready", || team.request("GET", "/readyz").send().status == 200);

        // What a machine has marked as sent, the server acknowledged.
        let on_server = events(&mut team.sql());
        for (machine, run) in machines.iter().zip(ended) {
            assert!(run.code != Some(1) || run.stderr.contains("Nothing is lost"), "{run}");
            let sent = "select stream || ' ' || version || ' ' || encode(link, 'hex') from events
                where position <= (select (progress -> 'sent' ->> 'position')::bigint from sync_progress)";
            for row in machine.sql().query(sent, &[]).unwrap() {
                assert!(
                    on_server.binary_search(&row.get(0)).is_ok(),
                    "round {round} lost an event"
                );
            }
        }
    }
    assert!(faults.load(Ordering::Relaxed) >= 5);

    team.relay.meddle(|_| None);
    for index in [0, 1, 0] {
        machines[index].ok("sync");
    }
    let on_server = events(&mut team.sql());
    for machine in &machines {
        assert_eq!(events(&mut machine.sql()), on_server);
        assert_eq!(machine.json("usage")["totals"]["prompts"], 2 * ROUNDS * 40);
        machine.assert_verifies();
    }
    assert_eq!(
        team.get(&machines[0].token(), "/api/v1/usage")["totals"]["prompts"],
        2 * ROUNDS * 40
    );
    team.host.ok("server verify");
}

#[test]
fn a_tampered_out_of_order_or_oversized_batch_is_refused_whole() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let seed = fs::read_to_string(ada.path(".annals/device-key")).unwrap();
    let key = DeviceKey::new(&std::array::from_fn(|at| {
        u8::from_str_radix(&seed[2 * at..2 * at + 2], 16).unwrap()
    }));
    let request = || team.ask(&ada.token(), "POST", "/sync/v1/events");
    let upload = |packed: &[u8]| {
        request()
            .with(SIGNATURE_HEADER, key.sign(&upload_digest(packed)))
            .bytes(packed.into())
            .send()
    };
    let stored = || count(&mut team.sql(), "select count(*) from events");

    // Enough for two batches of one stream, of which the second also starts another.
    let batches = |word: &str| {
        let prompts = (0..202).map(|number| {
            let stream = Stream::of_device(DeviceId(uuid::Uuid::from_u128((number == 201).into())));
            let (session, key) =
                (SessionId::derive("a", "s", None), RecordKey::derive(&[&number.to_string()]));
            let event = Event::new(session, key, Timestamp::default(), Fact::FolderEntered);
            (stream, event.with(Content::text(word.repeat(5000))))
        });
        Vec::from_iter(
            Batch::chain(&Vec::from_iter(prompts)).unwrap().0.iter().map(|it| it.pack().unwrap()),
        )
    };
    let [first, second] = batches("walrus").try_into().unwrap();
    let (magic, frame) = first.split_at(first.iter().position(|byte| *byte == b'\n').unwrap() + 1);
    let repacked = |plain: &[u8]| [magic, &zstd::encode_all(plain, 1).unwrap()].concat();
    let mut plain = zstd::decode_all(frame).unwrap();
    let last = memchr::memmem::rfind(&plain, b"walrus").unwrap();
    plain[last] = b'W';

    upload(&repacked(&plain)).fails(422, "content was changed");
    upload(&first[..first.len() / 2]).fails(422, "cannot be read");
    request()
        .with(SIGNATURE_HEADER, key.sign(&upload_digest(&second)))
        .bytes(first.clone())
        .send()
        .fails(422, "signature");
    upload(&second).fails(412, "out of order");
    upload(&repacked(&vec![0; Batch::MAX_BYTES + 1])).fails(413, "larger than 128 MB");
    request().with("content-length", Batch::MAX_BYTES + 1).send().fails(413, "larger than 128 MB");
    assert_eq!(stored(), 0);

    let new = upload(&first).is(200).json().as_i64().unwrap();
    assert_eq!((upload(&first).is(200).json(), stored()), (0.into(), new));
    upload(&batches("narwal")[1]).fails(409, "contradicts");
    assert_eq!(stored(), new);
    upload(&second).is(200);
    assert_eq!(stored(), 202);
}
