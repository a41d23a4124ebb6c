//! Recognises a run of tests by the summary that its runner prints.
//!
//! The exit status cannot tell: after `pytest | tail`, it is that of `tail`.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::Serialize;

use crate::{plain_shell, text};

/// The lines with which each runner reports a failure, and a success. `N` is a number above zero, and
/// `¶` leads to the text of the next line that has any.
const SUMMARIES: &[(&str, &str)] = &[
    // unittest and Django
    (r"FAILED \((failures|errors|unexpected successes)=", r"Ran N tests? in \S+¶OK\b"),
    // pytest
    (
        r"(=+ )?(\d+ \w+, )*N (failed|errors?)(, \d+ [a-z ]+)* in [\d.]+ ?s",
        r"(=+ )?N passed(, \d+ [a-z ]+)* in [\d.]+ ?s",
    ),
    // cargo test
    (r"test result: FAILED\.|error: (doc)?test failed, to rerun", r"test result: ok\. N passed"),
    // cargo nextest
    (r"Summary \[.*\] \S+ tests? run: .* N (failed|timed out)", r"Summary \[.*\] N tests? run: "),
    // go test
    (
        r"--- FAIL: \S+ \(|FAIL\s+\S+\s+([\d.]+s|\[\w+ failed\])",
        r"ok  \s*\S+\s+([\d.]+s|\(cached\))",
    ),
    // Jest and Vitest
    (r"(Tests|Test Suites|Test Files):? +N failed", r"Tests:? +(\d+ \w+, )*N passed"),
    // Mocha
    (r"N failing\r?$", r"N passing \(\d"),
    // node --test, and other writers of TAP
    (r"(#|ℹ) fail +N\r?$", r"(#|ℹ) pass +N\r?$"),
    // Bun
    (r"N fail\r?$", r"N pass\r?$"),
    // Deno
    (r"FAILED \| \d+ passed", r"ok \| N passed"),
    // Playwright
    (r"N failed¶(\[|\S+:\d+:\d+ )", r"N passed \([\d.]+m?s?\)"),
    // RSpec, Jasmine, Bats and ExUnit
    (
        r"(\d+ \w+, )*\d+ (examples?|specs?|tests?), N failures?",
        r"(\d+ \w+, )*N (examples?|specs?|tests?), 0 failures",
    ),
    // Minitest
    (
        r"\d+ runs, \d+ assertions, (N failures|0 failures, N errors)",
        r"N runs, \d+ assertions, 0 failures",
    ),
    // Maven
    (
        r"(\[\w+\] )?Tests run: \d+, Failures: (N|0, Errors: N)",
        r"(\[\w+\] )?Tests run: N, Failures: 0",
    ),
    // Gradle, which prints no summary of a success, and CTest
    (r"\d+ tests? completed, N failed|\d+% tests passed, N tests failed", r"100% tests passed"),
    // dotnet test
    (r"Failed! +- Failed: ", r"Passed! +- Failed: "),
    (r"Test summary: total: \d+, failed: N", r"Test summary: total: N, failed: 0"),
    // PHPUnit
    (
        r"Tests: \d+, Assertions: \d+, (Errors|Failures): ",
        r"OK \(N tests?, \d+ assertions?\)|OK, but (there were issues|some tests were skipped)!",
    ),
    // GoogleTest
    (r"\[  FAILED  \] N tests?, listed", r"\[  PASSED  \] N tests?\."),
    // Catch2
    (
        r"test cases: +\d+ \|( +\d+ \w+ \|)* +N failed( \||\r?$)",
        r"All tests passed \(N assertions?",
    ),
    // Dart and Flutter
    (r"\d+:\d+ \+\d+( ~\d+)? -N: Some tests failed", r"\d+:\d+ \+N( ~\d+)?: All tests passed!"),
    // ScalaTest
    (r"(\[info\] )?Tests: succeeded \d+, failed N", r"(\[info\] )?Tests: succeeded N, failed 0"),
    // Perl's prove
    (r"Files=\d+, Tests=.*¶Result: FAIL", r"Files=\d+, Tests=N.*¶Result: PASS"),
    // Swift Testing
    (
        r"\S+ +Test run with \d+ tests? .*failed after",
        r"\S+ +Test run with N tests? .*passed after",
    ),
    // XCTest
    (
        r"Executed \d+ tests?, with (.* and )?N failures?",
        r"Executed N tests?, with (.* and )?0 failures",
    ),
];

/// The lines with which unittest, pytest, `cargo test` and Bun report one failed test. They are
/// often all that `head` or `grep` leaves.
const FAILED_TESTS: &[&str] =
    &[r"(FAIL|ERROR): test\w* \(", r"FAILED \S+\.py::", r"test \S+ \.\.\. FAILED", r"\(fail\) \S"];

/// The lines with which a run fails although no test did: an error outside the tests in Vitest and
/// Bun, and too little coverage in pytest, Jest and Vitest.
const FAILED_RUNS: &[&str] = &[
    r"Errors  N errors?\r?$",
    r"\d+ fail¶N errors?\r?$",
    r"FAIL Required test coverage of ",
    r"Jest: .*coverage threshold for .* not met",
    r"ERROR: Coverage for .* does not meet ",
];
const FAILED_BUILD: &str = "error: could not compile `";

/// What a program that runs several others puts before each of their lines.
const PREFIXES: &[&str] = &[
    // The package and its script: Bun, pnpm and Turborepo
    r"[\w@./-]+[ :][\w:-]*(test|spec|e2e|coverage)[\w:-]*:",
    // Lerna and Nx
    r"@[\w./-]+:",
    // Yarn and concurrently
    r"\[[\w@./:-]+\]:?",
    // Docker Compose and Foreman
    r"[a-z][\w.-]* +\|",
    // docker build
    r"#\d+ \d+\.\d+ ",
];

/// Programs that show what an earlier run printed, besides those that run no code at all.
const VIEWERS: &[&str] =
    &["awk", "curl", "find", "gh", "git", "jq", "printf", "rg", "sed", "sort", "xargs"];

/// The patterns of [`TestOutput::ALL`].
static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let (mut failures, successes): (Vec<_>, Vec<_>) = SUMMARIES.iter().copied().unzip();
    failures.extend(FAILED_TESTS.iter().chain(FAILED_RUNS));
    let margin = format!(r"({})?[ \t]*", PREFIXES.join("|"));
    let next_line = format!(r"([ \r]*\n{margin})+");
    let any = |lines: Vec<&str>| {
        let lines = lines.join("|").replace('N', r"[1-9]\d*").replace('¶', &next_line);
        format!("^{margin}({lines})")
    };
    let mut patterns = RegexSetBuilder::new([failures, successes, vec![FAILED_BUILD]].map(any));
    patterns.multi_line(true).unicode(false).build().expect("the summaries are valid patterns")
});

/// How a run of tests ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    /// Tests ran, and the output shows no failure.
    Passed,
    /// At least one failed.
    Failed,
}

impl TestResult {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Passed, Self::Failed];

    /// The result of a run that has `passed`, or has not.
    pub fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }

    /// Its name in commands and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
        }
    }
}

/// What a command's output says about tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestOutput {
    /// It has a runner's summary.
    Ran(TestResult),
    /// Cargo could not compile the code. That fails the tests if the command [was to run
    /// them](runs_cargo_tests), which the output does not show.
    BuildFailed,
}

impl TestOutput {
    /// All of them. Of those that an output has, the first counts.
    const ALL: [Self; 3] =
        [Self::Ran(TestResult::Failed), Self::Ran(TestResult::Passed), Self::BuildFailed];

    /// What `output` says, if anything.
    pub fn of(output: &str) -> Option<Self> {
        let found = PATTERNS.matches(text::without_colour(output).as_bytes());
        found.iter().next().map(|index| Self::ALL[index])
    }

    /// The name under which it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ran(result) => result.name(),
            Self::BuildFailed => "build failed",
        }
    }
}

/// Whether `command` asks Cargo to run tests.
pub fn runs_cargo_tests(command: &str) -> bool {
    let runs = |arguments: &str| {
        let subcommand = arguments.split_whitespace().find(|word| !word.starts_with(['+', '-']));
        matches!(subcommand, Some("test" | "t" | "nextest"))
    };
    command.split("cargo ").skip(1).any(runs) && !command.contains("--no-run")
}

/// Whether a command with these `programs` could run tests, and not just print the log of a run.
pub fn may_run_tests(programs: &[String]) -> bool {
    let only_shows = |it: &String| plain_shell::is_inert(it) || VIEWERS.contains(&it.as_str());
    programs.is_empty() || !programs.iter().all(only_shows)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSED: Option<TestOutput> = Some(TestOutput::Ran(TestResult::Passed));
    const FAILED: Option<TestOutput> = Some(TestOutput::Ran(TestResult::Failed));

    #[test]
    fn each_runners_summary_gives_its_result() {
        for (failed, passed) in [
            (
                "Ran 3 tests in 0.001s\n\nFAILED (failures=1)",
                "Ran 3 tests in 0.001s\n\nOK (skipped=1)",
            ),
            ("==== 1 failed, 2 passed in 0.12s ====", "2 passed, 1 xfailed in 61.02s (0:01:01)"),
            ("2 passed, 1 error in 0.12s", "\x1b[32m2 passed\x1b[0m in 0.12s"),
            ("test result: FAILED. 1 passed; 1 failed;", "test result: ok. 2 passed; 0 failed;"),
            (
                "  Summary [ 0.1s] 2/3 tests run: 1 passed, 1 failed, 0 skipped",
                "  Summary [ 0.1s] 3 tests run: 3 passed, 0 skipped",
            ),
            ("FAIL\tshop/cart\t0.003s", "ok  \tshop/cart\t(cached)"),
            (
                "Tests:       1 failed, 2 passed, 3 total",
                "Tests:       1 skipped, 2 passed, 3 total",
            ),
            (" Test Files  1 failed (1)\n      Tests  no tests", "      Tests  2 passed (2)"),
            ("  2 passing (4ms)\n  1 failing", "  2 passing (4ms)"),
            ("ℹ pass 2\nℹ fail 1", "# pass 2\r\n# fail 0\r\n"),
            (" 2 pass\n 1 fail", " 2 pass\n 0 fail"),
            ("FAILED | 1 passed | 1 failed (9ms)", "ok | 2 passed | 0 failed (9ms)"),
            ("  1 failed\n    [chromium] › a.spec.ts:3:1 › pays", "  2 passed (1.2s)"),
            ("3 examples, 1 failure", "1 doctest, 3 tests, 0 failures"),
            (
                "3 runs, 4 assertions, 0 failures, 1 errors",
                "3 runs, 4 assertions, 0 failures, 0 errors",
            ),
            (
                "[ERROR] Tests run: 3, Failures: 0, Errors: 1",
                "[INFO] Tests run: 3, Failures: 0, Errors: 0",
            ),
            ("3 tests completed, 1 failed", "100% tests passed, 0 tests failed out of 3"),
            ("Failed!  - Failed:     1, Passed:     2", "Passed!  - Failed:     0, Passed:     3"),
            ("3 specs, 1 failure", "3 specs, 0 failures, 1 pending spec"),
            (
                "Test summary: total: 3, failed: 1, succeeded: 2",
                "Test summary: total: 3, failed: 0, succeeded: 3",
            ),
            (
                "Tests: 3, Assertions: 4, Errors: 1.",
                "OK, but there were issues!\nTests: 3, Assertions: 4, Deprecations: 1.",
            ),
            ("[  FAILED  ] 1 test, listed below:", "[  PASSED  ] 2 tests."),
            (
                "test cases: 2 | 1 passed | 1 failed",
                "All tests passed (3 assertions in 2 test cases)",
            ),
            ("00:01 +2 -1: Some tests failed.", "00:01 +2 ~1: All tests passed!"),
            (
                "[info] Tests: succeeded 2, failed 1, canceled 0",
                "[info] Tests: succeeded 3, failed 0, canceled 0",
            ),
            (
                "Files=1, Tests=2,  0 wallclock secs\nResult: FAIL",
                "Files=1, Tests=2,  0 wallclock secs\nResult: PASS",
            ),
            (
                "✘ Test run with 4 tests in 1 suite failed after 0.1 seconds with 1 issue.",
                "✔ Test run with 4 tests passed after 0.1 seconds.",
            ),
            ("Tests: 3, Assertions: 4, Failures: 1.", "OK (3 tests, 4 assertions)"),
            (
                "\t Executed 3 tests, with 1 failure (0 unexpected)",
                "\t Executed 3 tests, with 0 failures",
            ),
        ] {
            for prefix in
                ["", "@shop/web test: ", "api:test:unit: ", "tests-1  | ", "[api]: ", "#9 1.20 "]
            {
                let prefixed = |text: &str| {
                    String::from_iter(text.lines().flat_map(|line| [prefix, line, "\n"]))
                };
                let (passed, failed) = (prefixed(passed), prefixed(failed));
                assert_eq!(TestOutput::of(&passed), PASSED, "{passed}");
                assert_eq!(TestOutput::of(&(passed + &failed)), FAILED, "{failed}");
            }
        }
    }

    #[test]
    fn one_failed_test_is_enough_without_a_summary() {
        for line in [
            "FAIL: test_total (test_cart.Cart.test_total)",
            "FAILED tests/test_cart.py::test_total - assert 1 == 2",
            "test cart::total ... FAILED",
            "(fail) cart > total [0.03ms]",
        ] {
            assert_eq!(TestOutput::of(line), FAILED, "{line}");
        }
    }

    #[test]
    fn other_output_is_no_test_run() {
        for output in [
            "OK",
            "Build FAILED",
            "Ran 0 tests in 0.000s\n\nOK",
            "test result: ok. 0 passed; 0 failed;",
            "log.txt:9:test result: FAILED. 1 passed; 1 failed;",
            "3 uploads failed in 2s",
            "web lint: 3 errors in 2s",
            " 1 error",
        ] {
            assert_eq!(TestOutput::of(output), None, "{output}");
        }
        assert!(!may_run_tests(&["gh".into(), "tail".into()]));
        assert!(may_run_tests(&["make".into(), "tail".into()]));
    }

    #[test]
    fn a_run_can_fail_although_no_test_did() {
        for output in [
            "      Tests  8 passed (8)\n     Errors  1 error\n",
            " 8 pass\n 0 fail\n 1 error\n",
            "FAIL Required test coverage of 90% not reached.\n=== 8 passed in 0.12s ===",
        ] {
            assert_eq!(TestOutput::of(output), FAILED, "{output}");
        }
        let output = "error: could not compile `shop` (lib test) due to 1 previous error";
        assert_eq!(TestOutput::of(output), Some(TestOutput::BuildFailed));
        assert!(runs_cargo_tests("cd shop && cargo +nightly test 2>&1 | tail"));
        assert!(!runs_cargo_tests("cargo clippy --tests"));
    }
}
