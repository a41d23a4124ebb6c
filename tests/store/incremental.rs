//! Read models that were kept up step by step hold what a rebuild gives.

use annals_domain::{
    Action, ChangeKind, Content, Decider, Event, Fact, NoticeKind, Outcome, Place, RecordKey,
    Relation, SessionId, StreamVersion, Timestamp, Tokens, TurnOutcome, Usage,
};
use annals_eventstore::{Store, Stream, encode, erase, import, import::ImportBatch, sql};
use annals_projections::{Projection, catch_up, erasure, rebuild, search};
use chrono::TimeDelta;
use fastrand::Rng;

use super::{DEVICE, new_tenant, stream};
use crate::support::Home;

const TABLES: [&str; 10] = [
    "timeline_pages",
    "usage_rollups",
    "sessions",
    "audit_commands",
    "audit_files",
    "audit_prompts",
    "test_runs",
    "diagnostic_marks",
    "diagnostic_findings",
    "(select tenant, session, position, standing, stand_in, owner from ledger)",
];

/// One session's file.
struct Transcript {
    session: SessionId,
    stream: Stream,
    events: Vec<Event>,
    /// How many of the events are in the log.
    stored: usize,
    clock: Timestamp,
    is_live: bool,
}

impl Transcript {
    fn new(name: &str, clock: Timestamp) -> Self {
        let session = SessionId::derive("test", name, None);
        let (events, stream) = (Vec::new(), stream(name));
        let mut new = Self { session, stream, events, stored: 0, clock, is_live: false };
        let (agent, source_id) = ("claude-code".into(), name.into());
        new.add(Fact::SessionStarted { agent, source_id, agent_version: None }, Content::default());
        new.add(Fact::FolderEntered, Content::subject("/shop"));
        new
    }

    fn add(&mut self, fact: Fact, content: Content) {
        let key =
            RecordKey::derive(&[&self.stream.id().to_string(), &self.events.len().to_string()]);
        self.push(Event::new(self.session, key, self.clock, fact).with(content));
    }

    fn push(&mut self, event: Event) {
        let line = if self.is_live { Place::LIVE_LINE } else { self.events.len() as i64 + 1 };
        let place = Place { clock: self.clock, line };
        self.events.push(Event { session: self.session, place, ..event });
    }

    fn work(&mut self, random: &mut Rng) {
        self.clock += TimeDelta::seconds([0, 1, 20, 400][random.usize(..4)]);
        let (number, none) = (self.events.len(), Content::default());
        let call = format!("call{}", number - random.usize(..number.min(6)));
        match random.usize(..20) {
            0 => self.add(Fact::PromptSubmitted, Content::text(format!("Task {number}"))),
            1 | 2 => self.add(Fact::AssistantSpoke, Content::text("Done")),
            3..=8 => {
                let (action, subject) = [
                    (Action::RunCommand, "pytest"),
                    (Action::RunCommand, "rm -rf build; cat a > b"),
                    (Action::Read, "cart.py"),
                    (Action::Edit, "/etc/hosts"),
                ][random.usize(..4)];
                let (call, name) = (format!("call{number}"), format!("tool{}", random.u8(..4)));
                let fact = Fact::ToolCalled { call, name, action, within: None, response: None };
                self.add(fact, Content::subject(subject));
            }
            9..=12 => {
                let outcome = [Outcome::Ok, Outcome::Failed, Outcome::Failed][random.usize(..3)];
                let output = Content::text("===== 1 failed, 2 passed in 0.12s =====");
                self.add(Fact::ToolFinished { call, outcome, exit_code: None }, output);
            }
            13 | 14 => self.add(usage(random), none),
            15 => {
                let diff = ["@@ @@\n-a\n+b", "@@ @@\n-b\n+a"][random.usize(..2)].into();
                let content = Content { text: diff, ..Content::subject("cart.py") };
                self.add(Fact::FileChanged { call, change: ChangeKind::Modified }, content);
            }
            16 => self
                .add(Fact::PermissionDecided { call, allowed: false, by: Decider::Person }, none),
            17 => {
                self.add(Fact::NoticeGiven { notice: NoticeKind::ApiError }, Content::text("529"))
            }
            18 => self.add(Fact::TurnEnded { outcome: TurnOutcome::Completed }, none),
            _ => {
                self.add(Fact::BranchEntered, Content::subject(["main", "fix"][random.usize(..2)]))
            }
        }
    }

    /// Repeats a record, most often a recent one and with a change.
    fn amend(&mut self, random: &mut Rng) {
        let reach = self.events.len().min(if random.u8(..4) == 0 { usize::MAX } else { 8 });
        let mut event = self.events[self.events.len() - 1 - random.usize(..reach)].clone();
        match event.fact {
            Fact::UsageReported(_) => event.fact = usage(random),
            _ if random.bool() => event.content.text.push('!'),
            _ => {}
        }
        self.push(event);
    }

    fn fork(&self, name: &str, length: usize) -> Self {
        let mut fork = Self::new(name, self.events[0].place.clock);
        for event in &self.events[2..length] {
            fork.clock = event.place.clock;
            fork.push(event.clone());
        }
        fork
    }

    /// Appends up to `most` of the events that the log lacks.
    async fn store(&mut self, store: &Store, most: usize) {
        let end = self.events.len().min(self.stored.saturating_add(most));
        let (mut batch, version) = (ImportBatch::default(), StreamVersion(self.stored as i64));
        batch.push(self.stream, version, encode(&self.events[self.stored..end]).unwrap());
        import::append(store, &batch).await.unwrap();
        self.stored = end;
    }
}

fn usage(random: &mut Rng) -> Fact {
    let tokens = Tokens { input: 10, output: random.u64(1..100), ..Tokens::default() };
    Fact::UsageReported(Usage { model: format!("m{}", random.u8(..2)), tokens, ..Usage::default() })
}

fn start() -> Timestamp {
    "2026-03-02T10:00:00Z".parse().unwrap()
}

/// Every row that is folded from the ledger, after the name of its table, and some ranked hits.
async fn rows(store: &Store) -> Vec<String> {
    let selects = TABLES.map(|table| {
        format!(
            "select '{table} ' || (to_jsonb(t) - 'fold_id')::text from {table} t where tenant = $1"
        )
    });
    let query = selects.join(" union all ") + " order by 1";
    let db = store.client().await.unwrap();
    let mut rows: Vec<String> =
        sql::query(&db, &query, &[&store.tenant()]).await.unwrap().column().unwrap();
    // The rows of the word index depend on the batches, but its answers must not.
    for text in ["task done", "pytest failed", "cart.py hosts"] {
        let query = search::RankedQuery {
            words: search::Words::new(text, false).unwrap(),
            scopes: Vec::new(),
            filter: Default::default(),
            context_lines: 0,
            skip: 0,
            limit: None,
            reveal: false,
        };
        let hits = search::rank(store, &query).await.unwrap().hits;
        rows.extend(hits.iter().map(|hit| format!("{text}: {hit:?}")));
    }
    rows.sort();
    rows
}

async fn assert_equals_a_rebuild(store: &Store, case: &str) {
    catch_up(store).await.unwrap();
    let kept_up = rows(store).await;
    rebuild(store, &Projection::ALL).await.unwrap();
    let rebuilt = rows(store).await;
    let only_in = |one: &[String], other: &[String]| {
        Vec::from_iter(one.iter().filter(|row| other.binary_search(row).is_err()).take(5).cloned())
    };
    let (missing, extra) = (only_in(&rebuilt, &kept_up), only_in(&kept_up, &rebuilt));
    assert!(kept_up == rebuilt, "{case}\nmissing: {missing:#?}\nunexpected: {extra:#?}");
}

/// Changes one of `files` in one of the ways that history changes.
async fn change(store: &Store, files: &mut Vec<Transcript>, random: &mut Rng) {
    let (index, name) = (random.usize(..files.len()), format!("s{}", files.len()));
    let (parent, file) = (files[random.usize(..files.len())].session, &mut files[index]);
    match random.usize(..40) {
        0..=2 => {
            let fork = file.fork(&name, random.usize(2..=file.events.len()));
            files.push(fork);
        }
        3 | 4 if parent != file.session => {
            let relation = [Relation::Fork, Relation::SubAgent][random.usize(..2)];
            file.add(Fact::SessionLinked { parent, relation }, Content::default());
        }
        // A second file of the same session, whose records go between the first one's.
        5 | 6 => {
            let clock = file.clock - TimeDelta::seconds(random.i64(0..20_000));
            let (events, session, is_live) = (Vec::new(), file.session, random.bool());
            let stream = stream(&name);
            let mut side = Transcript { session, stream, events, stored: 0, clock, is_live };
            let run =
                r#"{"kind":"run_started","agent":"codex","mode":"plan","heard":0}"#.as_bytes();
            let first = if is_live { Fact::decode(Fact::SCHEMA, run) } else { Fact::DatedByFile };
            assert!(!matches!(first, Fact::Unknown(_)));
            side.add(first, Content::default());
            side.add(Fact::PromptSubmitted, Content::text("Go on"));
            files.push(side);
        }
        // A newer reader has read the file again, and found less in it.
        7 => {
            file.store(store, usize::MAX).await;
            let superseded = file.stream.id();
            file.events.truncate(random.usize(2..=file.events.len()));
            (file.stream.revision, file.stored) = (file.stream.revision + 1, 0);
            file.add(Fact::StreamSuperseded { stream: superseded }, Content::default());
        }
        8 => {
            catch_up(store).await.unwrap();
            let scope = erasure::forget_scope(store, file.session).await.unwrap();
            let lock = import::lock(store, DEVICE).await.unwrap();
            erase::forget(store, &lock, &scope, file.clock).await.unwrap();
        }
        9..=16 => file.amend(random),
        17..=19 => (0..random.usize(50..200)).for_each(|_| file.work(random)),
        // Some vendors name the model only after a long turn.
        20 => {
            let before = file.events.len();
            (0..300).for_each(|_| file.work(random));
            let reports = file.events[before..].iter_mut();
            let reports = reports.filter(|it| matches!(it.fact, Fact::UsageReported(_)));
            reports.for_each(|it| it.fact = Fact::ReasoningNoted);
        }
        _ => (0..random.usize(1..6)).for_each(|_| file.work(random)),
    }
}

#[test]
fn any_order_and_cut_of_appends_amendments_forks_and_erasures_gives_what_a_rebuild_gives() {
    let seeds = std::env::var("ANNALS_TEST_SEEDS").map_or(4, |it| it.parse().unwrap());
    let home = Home::new();
    for seed in 0..seeds {
        home.with_store(async |store| {
            let (store, mut random) = (new_tenant(&store).await, Rng::with_seed(seed));
            let mut files = vec![Transcript::new("s0", start())];
            (0..150).for_each(|_| files[0].work(&mut random));
            for step in 1..=90 {
                change(&store, &mut files, &mut random).await;
                let behind =
                    Vec::from_iter(files.iter_mut().filter(|it| it.stored < it.events.len()));
                for file in behind {
                    file.store(&store, [0, 1, 40, usize::MAX, usize::MAX][random.usize(..5)]).await;
                    if random.u8(..3) > 0 {
                        catch_up(&store).await.unwrap();
                    }
                }
                if step % 30 == 0 {
                    assert_equals_a_rebuild(&store, &format!("seed {seed}, step {step}")).await;
                }
            }
        });
    }
}

#[test]
fn of_two_unmarked_copies_the_one_that_ends_first_owns_their_records_as_they_overtake_each_other() {
    Home::new().with_store(async |store| {
        let (mut random, mut first) = (Rng::with_seed(1), Transcript::new("first", start()));
        (0..100).for_each(|_| first.work(&mut random));
        let second = first.fork("second", first.events.len());
        let mut files = [first, second];
        for turn in 0..4 {
            files[turn % 2].clock += TimeDelta::hours(turn as i64 + 1);
            files[turn % 2].add(Fact::PromptSubmitted, Content::text("More"));
            for file in &mut files {
                file.store(&store, usize::MAX).await;
            }
            catch_up(&store).await.unwrap();
            let query = "select distinct owner from ledger where tenant = $1 and owner is not null";
            let owners = store.query(query, &[&store.tenant()]).await.unwrap();
            assert_eq!(owners.column::<SessionId>().unwrap(), [files[1 - turn % 2].session]);
        }
    });
}

#[test]
fn a_step_that_is_added_to_a_long_session_rewrites_a_few_rows_whichever_process_folds_it() {
    let (home, mut random) = (Home::new(), Rng::with_seed(2));
    let mut file = Transcript::new("long", start());
    // More calls than the audit keeps open.
    (0..5000).for_each(|_| file.work(&mut random));
    // A row that is written again gets a new transaction's id.
    let written = "t.xmin::text || (to_jsonb(t) - 'fold_id')::text";
    let written_rows = async |store: &Store| {
        let tables = TABLES[..9].iter().map(|it| format!("select {written} from {it} t"));
        let query = Vec::from_iter(tables).join(" union all ") + " order by 1";
        store.query(&query, &[]).await.unwrap().column::<String>().unwrap()
    };
    for is_folded_elsewhere in [false, false, true, false, false] {
        let before = home.with_store(async |store| {
            file.store(&store, usize::MAX).await;
            catch_up(&store).await.unwrap();
            file.add(Fact::AssistantSpoke, Content::text("More"));
            file.add(usage(&mut random), Content::default());
            file.store(&store, usize::MAX).await;
            written_rows(&store).await
        });
        if is_folded_elsewhere {
            home.ok("list");
        }
        home.with_store(async |store| {
            catch_up(&store).await.unwrap();
            let after = written_rows(&store).await;
            let new = Vec::from_iter(after.iter().filter(|row| before.binary_search(row).is_err()));
            assert!(after.len() > 2000 && (2..20).contains(&new.len()), "{new:#?}");
        });
    }
    home.with_store(async |store| assert_equals_a_rebuild(&store, "long").await);
}
