use serde_json::{Value, json};

use super::{digest, protobuf};
use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps},
};

const CREATED: i64 = 1_772_359_200_000;

fn read(records: &[Value]) -> ReadOutput {
    let header =
        json!({"session": {"createdAt": CREATED, "name": "New Agent", "lastUsedModel": "m"}});
    let reading = testing::read("cursor/cli", "s", &[&[header], records].concat());
    assert_eq!((&reading.problems[..], reading.unknown.len()), (&[][..], 0));
    ReadOutput { events: amended(&reading.events), ..reading }
}

fn message(index: u8, role: &str, content: Value) -> Value {
    json!({"index": index, "message": {"role": role, "content": content}})
}

#[test]
fn results_say_how_a_call_ended_and_only_an_applied_edit_is_a_change() {
    let patch =
        json!({"patch_content": "*** Begin Patch\n*** Update File: a\n@@\n-1\n+2\n*** End Patch"});
    for (tool, input, result, expected) in [
        (
            "Shell",
            json!({"command": "make"}),
            "Exit code: 2",
            &["c RunCommand: make", "c Failed(2): Exit code: 2"][..],
        ),
        ("ApplyPatch", patch.clone(), "Error: no", &["c Edit: /shop/a", "c Failed: Error: no"]),
        (
            "ApplyPatch",
            patch,
            "Done",
            &["c Edit: /shop/a", "c Ok: Done", "Modified: /shop/a @@ @@\n-1\n+2"],
        ),
    ] {
        let part = |kind| json!([{"type": kind, "toolCallId": "c", "toolName": tool, "args": input, "result": result}]);
        let reading = read(&[
            message(0, "system", json!("<env>\nWorking directory: /shop\n</env>")),
            message(1, "assistant", part("tool-call")),
            message(2, "tool", part("tool-result")),
        ]);
        assert_eq!(steps(&reading), expected);
        assert_eq!(of_kind(&reading, "model_named").len(), 1);
        assert!(of_kind(&reading, "session_titled").is_empty());
    }
}

#[test]
fn messages_take_their_turns_times_and_a_new_branch_follows_the_old() {
    let reading = read(&[
        json!({"at": CREATED + 1000, "of": digest("One")}),
        json!({"at": CREATED + 2000, "of": digest("Yes")}),
        message(0, "user", json!("<user_query>One</user_query>")),
        message(1, "assistant", json!([{"type": "text", "text": "Yes"}])),
        message(0, "user", json!("Two")),
    ]);
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: One", "assistant_spoke: Yes", "prompt_submitted: Two"]
    );
    let times = reading
        .events
        .iter()
        .filter(|it| it.fact.is_step())
        .map(|it| it.at.timestamp_millis() - CREATED);
    assert_eq!(Vec::from_iter(times), [1000, 2000, 2000]);
}

#[test]
fn fields_are_read_up_to_the_damage() {
    let message = b"\x0a\x01a\x10\xac\x02\x1d1234\x0a\x01b\x0a\x7fc";
    assert_eq!(Vec::from_iter(protobuf::repeated(message, 1)), [b"a", b"b"]);
    assert_eq!(protobuf::integer(message, 2), Some(300));
    assert_eq!(protobuf::integer(&[0xff; 20], 2), None);
}
