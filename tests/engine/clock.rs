//! Presence and schedules, on a clock that the test sets.

use std::sync::{Arc, Mutex};

use annals_agents::{
    Attendance, Host, RunOptions, RunRegistry, RunUpdate, RunWatcher,
    schedules::{Routine, ScheduleTiming},
};
use annals_domain::{DeviceId, Event, Fact, SessionId, Timestamp, agent::Presence, gate::Mode};
use annals_eventstore::Store;
use annals_sources::Environment;
use chrono::TimeDelta;
use serde_json::json;

use super::*;
use crate::support::{
    eventually_async,
    model::{call, say, shell},
};

#[derive(Clone)]
struct Clock(Arc<Mutex<Timestamp>>);

impl Clock {
    fn at(time: &str) -> Self {
        Self(Arc::new(Mutex::new(time.parse().unwrap())))
    }

    fn now(&self) -> Timestamp {
        *self.0.lock().unwrap()
    }

    fn pass(&self, seconds: i64) {
        *self.0.lock().unwrap() += TimeDelta::seconds(seconds);
    }

    /// As one process of Annals would have them.
    fn runs(&self, home: &Home, store: &Store) -> RunRegistry {
        annals_cluster::install_cryptography();
        let environment = Environment {
            home: Some(home.path("").into()),
            variables: [("PATH".into(), "/usr/bin:/bin".into())].into(),
        };
        let (paths, program) =
            (annals_config::Paths::at(home.path(".annals")), env!("CARGO_BIN_EXE_annals").into());
        let (host, clock) = (
            Host {
                store: store.clone(),
                device: DeviceId(uuid::Uuid::from_u128(7)),
                paths,
                environment,
                program,
            },
            self.clone(),
        );
        RunRegistry::with_clock(host, move || clock.now())
    }
}

fn choices(home: &Home, model: &Model) -> RunOptions {
    RunOptions {
        folder: Some(home.path("shop").into()),
        model: Some("ollama/local".into()),
        base_url: Some(model.url()),
        ..RunOptions::default()
    }
}

async fn next(watch: &mut RunWatcher, kind: &str) -> Box<Event> {
    loop {
        match watch.next().await.expect(kind) {
            RunUpdate::Recorded(event) if event.fact.kind() == kind => return event,
            _ => {}
        }
    }
}

async fn await_end(runs: &RunRegistry, session: SessionId) {
    eventually_async("the run ends", async || {
        runs.state(session).await.is_ok_and(|it| it.outcome.is_some())
    })
    .await;
}

#[test]
fn presence_skips_questions_and_approves_plans_in_time_but_never_a_risky_command() {
    let home = shop();
    let model = Model::playing([
        call("ask_user", json!({"question": "Which rate?"})),
        call("create_plan", json!({"title": "Tax", "plan": "1. Add it"})),
        shell("git push"),
        say("Done"),
        shell("true"),
        say("Done again"),
        say("Nothing is left"),
    ]);
    home.with_store(async |store| {
        let clock = Clock::at("2026-03-02T09:00:00Z");
        let runs = clock.runs(&home, &store);
        let choices = RunOptions { mode: Some(Mode::Plan), ..choices(&home, &model) };
        let mut watch = runs.start(choices, "Add tax".into(), Attendance::Attended).await.unwrap();
        next(&mut watch, "question_asked").await;
        clock.pass(3600);
        let left = runs.set_presence(Presence::Invisible, None).await.unwrap().since;
        for (seconds, kind) in [(30, "question_asked"), (120, "permission_asked")] {
            clock.pass(seconds - 1);
            // Time enough to act too soon. The date of the event is what is judged.
            tokio::time::sleep(std::time::Duration::from_millis(700)).await;
            clock.pass(1);
            let settled = next(&mut watch, "question_settled").await;
            assert!(
                settled.at == clock.now()
                    && matches!(
                        settled.fact,
                        Fact::QuestionSettled { by: annals_domain::Decider::Rule, .. }
                    )
            );
            next(&mut watch, kind).await;
        }
        clock.pass(3600);
        assert!(matches!(
            next(&mut watch, "permission_decided").await.fact,
            Fact::PermissionDecided { allowed: false, .. }
        ));
        assert_eq!(next(&mut watch, "run_ended").await.at, left + TimeDelta::seconds(3750));
    });
    let last = model.last();
    assert_each_has(
        &last.results(),
        &["was skipped", "approved automatically", "nobody answered", "no output"],
    );
    assert_each_has(&last.said(), &["Add tax", "goal", "goal"]);
    let mut settled = crate::support::column(&home.json("show last"), "settled");
    settled.retain(|it| !it.is_null());
    let skipped = json!({"by": "rule", "mode": null, "auto_approved": false});
    assert_eq!(settled, [skipped, json!({"by": "rule", "mode": "build", "auto_approved": true})]);
    for format in ["markdown", "html"] {
        home.ok(["export", "last", "-f", format]).prints("auto-approved; now in build mode");
    }
    assert!(
        model.asked()[0].system().contains("The user is there")
            && last.system().contains("not watching")
    );
}

#[test]
fn a_limit_of_zero_is_off_goal_turns_run_out_and_a_return_time_ends_an_absence() {
    let home = shop();
    home.configure(r#""agent.sde.goalMaxTurnsByPresence": {"away": 2}"#);
    let restless = || {
        Model::new(
            |asked| if asked.turn() % 2 == 0 { call("list_dir", json!({})) } else { say("Done") },
        )
    };
    home.with_store(async |store| {
        let clock = Clock::at("2026-03-02T09:00:00Z");
        let runs = clock.runs(&home, &store);
        runs.set_presence(Presence::Away, Some(clock.now() + TimeDelta::hours(1))).await.unwrap();
        for goal_turns in [2, 0] {
            let model = restless();
            let mut watch = runs
                .start(choices(&home, &model), "Go".into(), Attendance::Attended)
                .await
                .unwrap();
            next(&mut watch, "run_ended").await;
            assert_eq!(model.last().said().len() - 1, goal_turns);
            assert_eq!(
                model.last().system().contains("away until 2026-03-02 10:00 UTC"),
                goal_turns > 0
            );
            clock.pass(3600);
        }
    });
}

#[test]
fn a_question_lapses_across_a_restart_with_no_page_open() {
    let home = shop();
    home.configure(r#""agent.sde.questionAutoSkipTimeoutByPresence": {"away": 1}"#);
    let model = Model::playing([call("ask_user", json!({"question": "Which rate?"}))]);
    let mut running = start(&home, &model, "--wait", "Go");
    await_event(&mut running, "question_asked", 1);
    running.kill();
    home.ok("presence away");
    let _server = home.serve();
    eventually("it goes on", || model.asked().len() == 2);
    assert_each_has(&model.last().results(), &["was skipped"]);
}

#[test]
fn a_due_run_starts_once_in_two_processes_through_both_changes_of_the_clocks() {
    let (home, model) = (shop(), Model::playing([]));
    home.with_store(async |store| {
        let clock = Clock::at("2026-03-27T12:00:00Z");
        let (one, other) = (clock.runs(&home, &store), clock.runs(&home, &store));
        let timing =
            ScheduleTiming::Cron { line: "30 2 * * *".into(), zone: "Europe/Paris".into() };
        one.schedule(Routine {
            name: "nightly".into(),
            prompt: "Check".into(),
            timing,
            options: choices(&home, &model),
            session: None,
        })
        .await
        .unwrap();
        let watch_until = async |end: &str| {
            let mut fired = Vec::new();
            while clock.now() < end.parse::<Timestamp>().unwrap() {
                clock.pass(1800);
                let (first, second) = tokio::join!(one.run_due(), other.run_due());
                for session in [first.unwrap(), second.unwrap()].concat() {
                    await_end(&one, session).await;
                    fired.push(clock.now().format("%m-%d %H:%M").to_string());
                }
            }
            fired
        };
        assert_eq!(
            watch_until("2026-03-30T12:00:00Z").await,
            ["03-28 01:30", "03-29 01:30", "03-30 00:30"]
        );
        // Of all that were missed, only the last is made.
        *clock.0.lock().unwrap() = "2026-10-24T02:00:00Z".parse().unwrap();
        assert_eq!(
            watch_until("2026-10-26T12:00:00Z").await,
            ["10-24 02:30", "10-25 00:30", "10-26 01:30"]
        );
    });
    assert_eq!(model.asked().len(), 6);
}

#[test]
fn a_supervisor_has_a_follow_up_sent_to_its_own_session() {
    let home = shop();
    let schedule = |arguments| call("schedule", arguments);
    let model = Model::playing([
        schedule(json!({"prompt": "Look at CI", "in_minutes": 10})),
        schedule(json!({"prompt": "x", "cron": "* * * * *"})),
    ]);
    home.with_store(async |store| {
        let clock = Clock::at("2026-03-02T09:00:00Z");
        let runs = clock.runs(&home, &store);
        let choices = RunOptions { agent: Some("builtin:os".into()), ..choices(&home, &model) };
        let mut watch = runs.start(choices, "Go".into(), Attendance::Unattended).await.unwrap();
        let session = next(&mut watch, "run_ended").await.session;
        for (seconds, due) in [(599, vec![]), (1, vec![session]), (600, vec![])] {
            clock.pass(seconds);
            assert_eq!(runs.run_due().await.unwrap(), due);
        }
        eventually_async("it is sent", async || model.last().said().len() == 2).await;
    });
    assert_each_has(&model.last().said(), &["Go", "Look at CI"]);
    assert_each_has(
        &model.last().results(),
        &["due at 2026-03-02 09:10 UTC", "nobody is there to allow it"],
    );
}

#[test]
fn of_two_processes_one_gets_a_name_and_prompts_may_be_alike() {
    let (home, model) = (shop(), Model::playing([]));
    home.with_store(async |store| {
        let clock = Clock::at("2026-03-02T09:00:00Z");
        let (one, other) = (clock.runs(&home, &store), clock.runs(&home, &store));
        let routine = |name: &str| Routine {
            name: name.into(),
            prompt: "Check".into(),
            timing: ScheduleTiming::Once(clock.now() + TimeDelta::hours(1)),
            options: choices(&home, &model),
            session: None,
        };
        let both =
            tokio::join!(one.schedule(routine("nightly")), other.schedule(routine(" Nightly ")));
        let refusals = [both.0, both.1].into_iter().filter_map(Result::err);
        assert_each_has(&Vec::from_iter(refusals.map(|it| it.to_string())), &["` already"]);
        one.unschedule("nightly").await.unwrap();
        for name in ["nightly", "", ""] {
            other.schedule(routine(name)).await.unwrap();
        }
        assert_eq!(one.schedules().await.unwrap().len(), 3);
    });
}

#[test]
fn after_the_clock_was_ahead_a_follow_up_comes_last_and_a_schedule_is_due_again() {
    let (home, model) = (shop(), Model::in_order([say("One"), say("Two")]));
    let session = home.with_store(async |store| {
        let clock = Clock::at("2027-03-02T09:00:00Z");
        let runs = clock.runs(&home, &store);
        let started = runs.start(choices(&home, &model), "First".into(), Attendance::Attended);
        let session = next(&mut started.await.unwrap(), "run_ended").await.session;
        let nightly = Routine {
            name: "nightly".into(),
            prompt: "Second".into(),
            timing: ScheduleTiming::Cron { line: "30 2 * * *".into(), zone: "UTC".into() },
            options: RunOptions::default(),
            session: Some(session),
        };
        runs.schedule(nightly).await.unwrap();

        clock.pass(-365 * 86_400);
        assert_eq!(runs.run_due().await.unwrap(), []);
        clock.pass(86_400);
        assert_eq!(runs.run_due().await.unwrap(), [session]);
        eventually_async("it is sent", async || model.last().said().len() == 2).await;
        await_end(&runs, session).await;
        session
    });
    let mut texts = home.texts(&session.to_string());
    texts.retain(|text| ["First", "One", "Second", "Two"].contains(&text.as_str()));
    assert_eq!(texts, ["First", "One", "Second", "Two"]);
}
