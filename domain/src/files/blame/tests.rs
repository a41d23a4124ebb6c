use super::{super::testing::*, *};

const MAIN: &str = "fn main() {\n    start_the_server();\n}\n";
const TAX: &str = "fn tax(price: u32) -> u32 {\n    price / 5\n}\n";
const FEE: &str = "fn fee(weight: u32) -> u32 {\n    weight * 2\n}\n";

/// A character for each line: the index of the operation that wrote it, or a dot.
fn blame(text: &str, acts: impl IntoIterator<Item = FileAction>) -> String {
    let credits = attribute(text, &operations(acts));
    credits.iter().map(|credit| credit.map_or(".".into(), |it| it.operation.to_string())).collect()
}

fn replaced(old: &str, new: &str) -> FileAction {
    let end = "\n\\ No newline at end of file\n";
    changed(ChangeKind::Modified, &format!("@@ @@\n-{old}{end}+{new}{end}"))
}

#[test]
fn context_and_later_edits_are_not_the_agents() {
    let after = [MAIN, TAX].concat();
    assert_eq!(blame(&after, [edited(MAIN, &after)]), "...000");
    assert_eq!(blame(&after.replace("/ 5", "/ 4"), [edited(MAIN, &after)]), "...0.0");
    assert_eq!(blame(MAIN, [edited(MAIN, &after)]), "...");
}

#[test]
fn lines_survive_moving_indenting_and_new_line_ends() {
    let edit = || [edited(MAIN, &[MAIN, TAX].concat())];
    assert_eq!(blame(&[TAX, FEE, MAIN].concat(), edit()), "000......");
    let nested = format!("mod shop {{\n{MAIN}{TAX}").replace('\n', "\r\n\t") + "}";
    assert_eq!(blame(&nested, edit()), "....000.");
}

#[test]
fn lines_survive_a_formatter_that_moves_their_breaks() {
    let long = "class Basket {}\n\nlet total = add_up(first_price, second_price);\n";
    let split =
        "class Basket {\n}\n\nlet total = add_up(\n    first_price,\n    second_price,\n);\n";
    assert_eq!(blame(&[MAIN, split].concat(), [created(long)]), "...0000000");
    assert_eq!(blame(long, [created(split)]), "000");
    let comment = "// The total is rounded\n// down to whole cents.\n";
    assert_eq!(
        blame("// The total is\n// rounded down to whole cents.\n", [created(comment)]),
        "00"
    );

    let later = split.replace("second_price", "delivery_charge");
    assert_eq!(blame(&later, [created(long), edited(split, &later)]), "0000010");
    // Wrapping a line is not writing it, and a line that was edited as well is nobody's.
    assert_eq!(blame(split, [edited(long, split)]), ".......");
    assert_eq!(blame(&later, [created(long)]), "000....");
    assert_eq!(blame("add_up(first_price);\n", [created("add_up(first_price)\n")]), ".");
}

#[test]
fn a_command_gets_the_lines_that_it_added() {
    let (both, all) = ([MAIN, TAX].concat(), [MAIN, TAX, FEE].concat());
    assert_eq!(blame(&all, [wrote(MAIN, false), wrote(TAX, true)]), "000111...");
    assert_eq!(blame(&all, [wrote(TAX, true)]), "...000...");
    assert_eq!(blame(&all, [read(MAIN), wrote(&both, false)]), "...111...");
}

#[test]
fn a_bracket_is_not_credited_by_coincidence() {
    let both = [MAIN, "\n", TAX].concat();
    assert_eq!(blame(&[MAIN, "\n", FEE].concat(), [edited(MAIN, &both)]), ".......");
    assert_eq!(blame(&[MAIN, "\n", FEE].concat(), [created(&both)]), "0000...");
    assert_eq!(blame(FEE, [created(TAX)]), "...");
}

#[test]
fn a_short_line_elsewhere_is_not_the_agents() {
    let before = "def a():\n    work()\ndef b():\n    rest()\n";
    let after = before.replace("work()\n", "work()\n    return None\n");
    let now = format!("{before}def c():\n    return None\n");
    assert_eq!(blame(&now, [edited(before, &after)]), "......");
}

#[test]
fn an_agent_is_not_credited_with_what_it_moved_or_indented() {
    let filler: String = (0..9).map(|number| format!("const N{number}: u8 = 0;\n")).collect();
    let (before, cut, after) = ([TAX, &filler].concat(), filler.clone(), [&filler, TAX].concat());
    let nobody = ".".repeat(12);
    assert_eq!(blame(&after, [edited(&before, &after)]), nobody);
    assert_eq!(blame(&after, [edited(&before, &cut), edited(&cut, &after)]), nobody);
    let twice = [TAX, &filler, TAX].concat();
    assert_eq!(blame(&after, [edited(&before, &twice), edited(&twice, &after)]), nobody);
    assert_eq!(blame(&after, [created(&before), edited(&before, &after)]), "0".repeat(12));
    let indented = TAX.replace("    ", "\t");
    assert_eq!(blame(&indented, [edited(TAX, &indented)]), "...");
}

#[test]
fn a_whole_file_write_gets_only_what_it_added() {
    let after = [MAIN, TAX].concat();
    assert_eq!(blame(&after, [read(MAIN), created(&after)]), "...111");
    let deleted = changed(ChangeKind::Deleted, &unified(MAIN, ""));
    assert_eq!(blame(&after, [deleted, created(&after)]), "...111");

    // Here the record has only the result.
    let overwritten = |first: FileAction| {
        let mut operations = operations([first, changed(ChangeKind::Modified, ""), read(&after)]);
        operations[2].step = crate::StepNumber(2);
        let credits = attribute(&after, &operations);
        [0, 3].map(|line| credits[line].map(|credit| (credit.operation, credit.proof)))
    };
    assert_eq!(overwritten(read(MAIN)), [None, Some((1, Evidence::Placed))]);
    let unsure = Some((1, Evidence::Overwritten));
    assert_eq!(overwritten(FileAction::PartlyRead), [unsure, unsure]);
    let older = edited("fn main() {\n}\n", MAIN);
    let mut operations = operations([older, changed(ChangeKind::Modified, ""), read(&after)]);
    operations[2].step = crate::StepNumber(2);
    assert_eq!(attribute(&after, &operations)[1].unwrap().operation, 0);
}

#[test]
fn a_change_to_part_of_a_line_gets_the_line() {
    let now = TAX.replace("price / 5", "price / vat_divisor()");
    assert_eq!(blame(&now, [replaced("5", "vat_divisor()")]), ".0.");
    assert_eq!(blame(&TAX.replace('5', "3"), [created(TAX), replaced("5", "3")]), "010");
    assert_eq!(blame(TAX, [replaced("4", "5")]), "...");
}

#[test]
fn a_change_that_a_person_reworded_is_nobodys() {
    let (change, diff) = (ChangeKind::Modified, unified(MAIN, &[MAIN, TAX].concat()));
    let edit = FileAction::Changed { change, diff, reworded: true };
    assert_eq!(blame(&[MAIN, TAX].concat(), [created(MAIN), edit]), "000...");
}

#[test]
fn only_a_file_that_shares_most_of_its_lines_is_a_former_self() {
    let now = [MAIN, TAX].concat();
    let resembles =
        |now, former: &str| RenameDetector::to(now).is_shown_by(&operations([created(former)]));
    assert!(resembles(now.as_str(), &[MAIN, TAX, FEE].concat()));
    assert!(!resembles(&now, &[MAIN, FEE].concat()));
    assert!(!resembles("}\n", "}\n"));
}

#[test]
fn a_moved_line_is_the_same_line() {
    let same = same_lines(&["a", "}", "b", "c", "d"], &["b", "c", "d", " a", "}", "e", "}"]);
    assert_eq!(same, [Some(2), Some(3), Some(4), Some(0), Some(1), None, None]);
}

/// Agents and a person take turns on a file of functions, each line of which knows its author.
#[test]
fn random_histories_give_the_known_answer() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut file = Vec::<Vec<(String, Option<usize>)>>::new();
        let text = |file: &[Vec<(String, _)>]| -> String {
            file.iter().flatten().map(|(line, _)| format!("{line}\n")).collect()
        };
        let mut acts = Vec::new();
        for turn in 0..25 {
            let (before, author) = (text(&file), random.bool().then_some(acts.len()));
            let statement =
                |part| (format!("    let value_{turn}_{part} = compute({part});"), author);
            let (which, to) = (random.usize(..file.len().max(1)), random.usize(..=file.len()));
            match random.u8(..if file.is_empty() { 1 } else { 7 }) {
                0 | 1 => {
                    let head = (format!("fn function_number_{turn}() {{"), author);
                    file.insert(to, vec![head, statement(0), statement(1), ("}".into(), author)]);
                }
                2 => file[which].insert(2, statement(2)),
                3 => file[which][1] = statement(3),
                4 => file[which].iter_mut().for_each(|(line, _)| line.insert(0, '\t')),
                5 => drop(file.remove(which)),
                _ => {
                    let moved = file.remove(which);
                    file.insert(to.min(file.len()), moved);
                }
            }
            acts.extend(author.map(|_| edited(&before, &text(&file))));
        }
        let credits = attribute(&text(&file), &operations(acts));
        for ((line, author), credit) in file.iter().flatten().zip(credits) {
            // Which of two equal brackets a diff calls new is arbitrary.
            if line.trim() != "}" {
                assert_eq!(credit.map(|credit| credit.operation), *author, "seed {seed}: {line}");
            }
        }
    }
}
