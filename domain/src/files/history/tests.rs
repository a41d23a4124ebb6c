use super::{super::testing::*, *};

const TEST_RUN: FileAction = FileAction::Ran(CommandEffect::Unknown);

fn text(text: &str) -> State {
    State::Text(text.into())
}

fn known(content: &str) -> Version {
    Version::Known(text(content))
}

#[test]
fn a_file_is_followed_from_its_creation_to_its_deletion() {
    let deleted = changed(ChangeKind::Deleted, "");
    let operations = operations([created("a\n"), edited("a\n", "a\nb"), deleted]);
    let absent = Version::Known(State::Absent);
    assert_eq!(
        [0, 1, 2, 3].map(|count| version(&operations, count)),
        [absent.clone(), known("a\n"), known("a\nb"), absent]
    );
}

#[test]
fn a_later_sighting_gives_earlier_versions() {
    let operations = operations([edited("a\n", "b\n"), edited("b\n", "c\n"), read("c\nrest\n")]);
    assert_eq!(version(&operations, 0), known("a\nrest\n"));
    assert_eq!(version(&operations, 1), known("b\nrest\n"));
}

#[test]
fn a_command_leaves_doubt_until_the_file_is_seen_again() {
    let doubted = Version::Unconfirmed(text("a\n"), Uncertainty::CommandRan(1));
    assert_eq!(version(&operations([read("a\n"), TEST_RUN]), 2), doubted);
    let unchanged = FileAction::Seen(Moment::Before, None);
    assert_eq!(version(&operations([read("a\n"), TEST_RUN, TEST_RUN, unchanged]), 2), known("a\n"));
}

#[test]
fn which_of_two_commands_changed_a_file_is_not_guessed() {
    let operations = operations([read("a\n"), TEST_RUN, TEST_RUN, read("b\n")]);
    assert_eq!(version(&operations, 1), known("a\n"));
    assert_eq!(version(&operations, 2), Version::Unknown(Uncertainty::FoundChanged(3), Some(0)));
    assert_eq!(version(&operations, 3), known("b\n"));
}

#[test]
fn each_gap_has_its_reason() {
    let reason = |acts: &[FileAction], count| match version(&operations(acts.to_vec()), count) {
        Version::Unknown(reason, _) => reason,
        other => panic!("{other:?}"),
    };
    let (start, edit) = (read("a\n"), edited("b\n", "c\n"));
    assert_eq!(reason(std::slice::from_ref(&edit), 1), Uncertainty::NeverSeen);
    assert_eq!(reason(&[FileAction::PartlyRead, edit.clone()], 2), Uncertainty::PartlyRead(0));
    assert_eq!(
        reason(&[start.clone(), FileAction::Ran(CommandEffect::Writes)], 2),
        Uncertainty::CommandWrote(1)
    );
    assert_eq!(reason(&[start.clone(), edit.clone()], 2), Uncertainty::DiffMismatch(1));
    assert_eq!(reason(&[start.clone(), TEST_RUN, edit], 2), Uncertainty::DiffMismatch(2));
    assert_eq!(
        reason(&[start.clone(), changed(ChangeKind::Modified, "")], 2),
        Uncertainty::NoDiff(1)
    );
    assert_eq!(reason(&[start, FileAction::Erased], 2), Uncertainty::Erased(1));
}

#[test]
fn unchanged_means_as_that_session_last_knew_it() {
    let mut operations =
        operations([read("a\n"), edited("a\n", "b\n"), FileAction::Seen(Moment::After, None)]);
    operations[1].session = session(2);
    assert_eq!(version(&operations, 3), known("a\n"));
}

#[test]
fn changes_are_summed_only_if_nothing_came_between_them() {
    let between =
        |action| operations([read("a\n"), edited("a\n", "b\n"), action, edited("b\n", "c\n")]);
    assert_eq!(net_change(&between(TEST_RUN), 1..4), Some((text("a\n"), text("c\n"))));
    assert_eq!(net_change(&between(read("b\nmine\n")), 1..4), None);
    assert_eq!(net_change(&between(FileAction::Ran(CommandEffect::Writes)), 1..4), None);
}
