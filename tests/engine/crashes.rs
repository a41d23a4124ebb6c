use serde_json::json;

use super::*;
use crate::support::{
    count,
    model::{call, calls, say, shell},
};

/// Holds up a commit, so that its process can be killed just before it or just after.
pub(super) struct Tripwire(postgres::Client);

impl Tripwire {
    pub fn lay(home: &Home) -> Self {
        let mut db = home.sql();
        let trap = "create table tripwire as select null::bigint as at;
            grant select on tripwire to public;
            create function trip() returns trigger language plpgsql set search_path from current as $$ begin
                if new.position >= (select at from tripwire) then perform pg_advisory_xact_lock(7); end if;
                return null;
            end $$;
            create constraint trigger trip after insert on events deferrable initially deferred
                for each row execute function trip()";
        db.batch_execute(trap).unwrap();
        Self(db)
    }

    pub fn last_position(&mut self) -> i64 {
        count(&mut self.0, "select coalesce(max(position), 0) from events")
    }

    /// Kills what `start` starts as it commits its `nth` event. `None` if it ends before that.
    pub fn kill_at(
        &mut self,
        nth: i64,
        lands: bool,
        start: impl FnOnce() -> Running,
    ) -> Option<Run> {
        let at = self.last_position() + nth;
        self.0
            .batch_execute(&format!("update tripwire set at = {at}; select pg_advisory_lock(7)"))
            .unwrap();
        let (mut running, held) =
            (start(), "from pg_locks where locktype = 'advisory' and objid = 7 and not granted");
        eventually("it trips or ends", || {
            running.has_ended() || count(&mut self.0, &format!("select count(*) {held}")) > 0
        });
        let killed = (!running.has_ended()).then(|| running.kill());
        if !lands {
            self.0
                .batch_execute(&format!("select pg_terminate_backend(pid, 60000) {held}"))
                .unwrap();
        }
        self.0.batch_execute("update tripwire set at = null; select pg_advisory_unlock(7); select pg_advisory_xact_lock(7)").unwrap();
        killed
    }
}

#[test]
fn killed_on_either_side_of_every_commit_it_loses_nothing_and_repeats_nothing() {
    let home = shop();
    home.write("shop/count.sh", "echo ran >> ran.log");
    let mut tripwire = Tripwire::lay(&home);
    let script = [
        calls([
            ("read_file", json!({"path": "cart.py"})),
            ("run_shell", json!({"command": "sh count.sh"})),
        ]),
        call("edit_file", json!({"path": "cart.py", "old_text": "def ", "new_text": "#\ndef "})),
        say("Done"),
    ];
    let (mut nth, mut doubts, mut kills) = (1, 0, 0);
    'commits: loop {
        for lands in [false, true] {
            home.write("shop/cart.py", CART);
            home.write("shop/ran.log", "");
            let (model, before) = (Model::playing(script.clone()), tripwire.last_position());
            let Some(killed) = tripwire.kill_at(nth, lands, || start(&home, &model, "", "Go"))
            else {
                break 'commits;
            };
            let query = format!(
                "select session::text from events where position > {before} order by position"
            );
            let stored = tripwire.0.query(&query, &[]).unwrap();
            let Some(id) = stored.first().map(|row| row.get::<_, String>(0)) else { continue };
            let is_over = count(
                &mut tripwire.0,
                &format!(
                    "select count(*) from events where position > {before} and facts->>'outcome' = 'completed'"
                ),
            ) > 0;
            let own = count(
                &mut tripwire.0,
                &format!(
                    "select count(*) from events where position > {before} and facts->>'abandoned' is null and facts->>'outcome' is distinct from 'interrupted'"
                ),
            );
            if !is_over {
                run(&home, &model, &format!("--resume {id}"), "").exits(0);
            }

            let (steps, last, case) = (
                crate::agents::steps(&home, &id),
                model.last(),
                format!("event {nth}, landing: {lands}"),
            );
            for kind in ["prompt_submitted", "tool_called", "tool_finished"] {
                let (shown, kept) =
                    (of_kind(&events(&killed), kind, "text"), of_kind(&steps, kind, "text"));
                assert!(
                    kept.starts_with(&shown)
                        && kept.len() == if kind == "prompt_submitted" { 1 } else { 3 },
                    "{case}: {kept:?}"
                );
            }
            assert_eq!(
                (last.said(), last.turn(), last.results()[0]),
                (vec!["Go"], 2, CART),
                "{case}"
            );
            let effects = [
                read(&home, "shop/ran.log").lines().count(),
                read(&home, "shop/cart.py").matches('#').count(),
            ];
            for (times, result) in effects.into_iter().zip(&last.results()[1..]) {
                let is_in_doubt = result.contains("may have been done");
                assert!(
                    times == 1 || times == 0 && is_in_doubt,
                    "{case}: done {times} times; {result}"
                );
                doubts += usize::from(is_in_doubt);
            }
            (nth, kills) = (if lands { own + 1 } else { nth }, kills + 1);
        }
    }
    assert!(kills >= 12 && doubts >= 4, "{kills} kills, {doubts} calls in doubt");
    home.ok("verify");
}

#[test]
fn a_call_that_was_cut_short_is_repeated_only_with_leave_and_its_processes_die() {
    let home = shop();
    home.write("shop/pay.sh", "echo $$ >> paid; [ -e quick ] || sleep 600");
    let model = Model::playing([shell("sh pay.sh"), shell("sh pay.sh")]);
    let running = start(&home, &model, "", "Pay");
    eventually("it is under way", || read(&home, "shop/paid").ends_with('\n'));
    running.kill();
    eventually("the command ends", || !crate::support::is_process(&read(&home, "shop/paid")));
    home.write("shop/quick", "");
    run(&home, &model, "--resume last", "").exits(0);
    assert_each_has(&model.last().results(), &["may have been done", "was interrupted earlier"]);
    assert_eq!(read(&home, "shop/paid").lines().count(), 1);
}
