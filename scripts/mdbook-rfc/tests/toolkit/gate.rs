//! RFC 0001: examples run, and status agrees with tests.

use crate::fixture::{Fixture, LIB, RFC, Run, TESTS};

#[test]
fn examples_use_the_crate() {
    let toy = Fixture::new();
    toy.example("rust", "# use toy::double;\nassert_eq!(double(4), 8);");
    toy.check().passes(&["2 ran"]);
    toy.replace(LIB, "x + x", "x + 3");
    toy.check()
        .fails(&["book/src/guide.md:3", "rfcs/0001-doubling.md:12"]);
}

#[test]
fn examples_run_from_the_root_and_may_use_question_marks() {
    let toy = Fixture::new();
    toy.example(
        "rust",
        "let n: u32 = std::fs::read_to_string(\"number\")?.parse()?;\nassert_eq!(n, 7);",
    );
    toy.replace(
        RFC,
        "4);",
        "\"4\".parse()?);\n# Ok::<(), std::num::ParseIntError>(())",
    );
    toy.check().fails(&["book/src/guide.md:3", "NotFound"]);
    toy.write("number", "7");
    toy.check().passes(&["2 ran"]);
}

#[test]
fn a_failing_example_is_located() {
    let toy = Fixture::new();
    toy.replace(RFC, "(2), 4", "(2), 5");
    toy.check()
        .fails(&["panicked at rfcs/0001-doubling.md:13:1"]);
}

#[test]
fn a_compile_error_is_located() {
    let toy = Fixture::new();
    toy.example("rust", "let x = 1;\ntoy::triple(x);");
    toy.check()
        .fails(&["E0425", "book/src/guide.md:5:6", "1 ran"]);
}

#[test]
fn pending_examples_only_compile() {
    let toy = Fixture::accepted();
    toy.check().passes(&["0 ran", "1 only compiled"]);
    toy.replace(RFC, "toy::double", "toy::triple");
    toy.check().fails(&["E0425"]);

    let toy = Fixture::new();
    toy.append(RFC, "\n```rust,pending\npanic!();\n```\n");
    toy.add_pending_guarantee();
    toy.check()
        .passes(&["1 ran", "1 only compiled", "1 held", "1 pending"]);
}

#[test]
fn held_tests_must_pass() {
    let toy = Fixture::new();
    toy.replace(TESTS, "6", "7");
    toy.check().fails(&[
        "rfcs/0001-doubling.md:18",
        "`doubling::doubles` fails",
        "right: 7",
    ]);
    toy.replace(TESTS, "#[test]", "#[test]\n#[ignore]");
    toy.check()
        .fails(&["rfcs/0001-doubling.md:18", "is ignored"]);
}

#[test]
fn named_tests_must_exist() {
    for toy in [Fixture::new(), Fixture::accepted()] {
        // A prefix would match as a filter.
        toy.replace(RFC, "doubling::doubles", "doubling::double");
        toy.check().fails(&[
            "rfcs/0001-doubling.md:18",
            "no test named `doubling::double`",
        ]);
    }
}

#[test]
fn pending_tests_must_fail() {
    let toy = Fixture::accepted();
    toy.check().passes(&["1 pending"]);
    toy.replace(TESTS, "assert_eq!(toy::double(3), 6);", "");
    toy.check().fails(&[
        "rfcs/0001-doubling.md:18",
        "passes, but its guarantee is pending",
    ]);
}

#[test]
fn pending_tests_name_their_rfc() {
    let toy = Fixture::accepted();
    toy.replace(TESTS, "RFC 0001", "RFC 0002");
    toy.check().fails(&["#[ignore = \"RFC 0001\"]"]);
    toy.replace(TESTS, "#[ignore = \"RFC 0002\"]", "");
    toy.check().fails(&["#[ignore = \"RFC 0001\"]"]);
}

#[test]
fn mdbook_test_runs_the_examples() {
    let toy = Fixture::new();
    toy.example("rust", "assert_eq!(toy::double(4), 8);");
    toy.mdbook("test").passes(&["2 ran"]);
    toy.replace(RFC, "(2), 4", "(2), 5");
    toy.mdbook("test").fails(&["rfcs/0001-doubling.md:13"]);
}

#[test]
fn the_book_lists_every_rfc() {
    let toy = Fixture::new();
    toy.mdbook("build").passes(&[]);
    assert!(
        toy.read("target/book/toc.html")
            .contains("rfcs/0001-doubling.html")
    );
    assert!(
        toy.read("target/book/rfcs/0001-doubling.html")
            .contains("Numbers are too small.")
    );
}

#[test]
fn a_compile_error_is_not_a_failing_test() {
    let toy = Fixture::accepted();
    toy.replace(TESTS, "toy::double", "toy::triple");
    toy.check()
        .fails(&["tests/rfcs/doubling.rs:3", "not the same as failing"]);
}

#[test]
fn an_exit_is_not_a_failing_test() {
    let toy = Fixture::accepted();
    toy.replace(
        TESTS,
        "assert_eq!(toy::double(3), 6);",
        "std::process::exit(1);",
    );
    toy.check()
        .fails(&["rfcs/0001-doubling.md:18", "did not finish"]);
}

#[test]
fn a_test_that_is_compiled_out_is_missing() {
    let toy = Fixture::accepted();
    toy.replace(TESTS, "#[test]", "#[cfg(any())]\n#[test]");
    toy.check()
        .fails(&["rfcs/0001-doubling.md:18", "no test named"]);
}

#[test]
fn an_ignored_test_needs_a_guarantee() {
    let toy = Fixture::accepted();
    toy.append(
        TESTS,
        "#[ignore = \"RFC 0001\"]\n#[test]\nfn forgotten() { panic!() }\n",
    );
    toy.check()
        .fails(&["tests/rfcs/doubling.rs:4", "`forgotten`"]);
}

#[test]
fn an_unnamed_failure_is_located() {
    let toy = Fixture::new();
    toy.append(TESTS, "#[test]\nfn other() { panic!() }\n");
    toy.check().passes(&["1 passed, 0 failed"]);
    toy.rfc(&["check", "--all-tests"]).fails(&[
        "tests/rfcs/doubling.rs:4: error: `doubling::other` fails",
        "found 1 problem",
    ]);
}

#[test]
fn each_example_of_a_file_runs_its_own_code() {
    let toy = Fixture::new();
    toy.append(RFC, "```rust\npanic!(\"second\");\n```\n");
    toy.append(RFC, "```rust\nthird();\n```\n");
    toy.check().fails(&[
        "panicked at rfcs/0001-doubling.md:25:1",
        "rfcs/0001-doubling.md:28:1",
        "found 2 problems",
    ]);
    toy.replace(RFC, "third();", "");
    toy.check().fails(&["second", "found 1 problem"]);
}

#[test]
fn what_a_test_prints_is_not_a_result() {
    let toy = Fixture::new();
    // This goes around the harness's capture, as a child process does.
    let print =
        "std::io::Write::write_all(&mut std::io::stdout(), b\"working\\nstill \").unwrap();";
    toy.replace(TESTS, "assert_eq!", &format!("{print} assert_eq!"));
    for threads in ["1", "2"] {
        let mut check = toy.command("mdbook-rfc");
        Run::of(
            check
                .args(["check", "--fresh"])
                .env("RUST_TEST_THREADS", threads),
        )
        .passes(&["1 passed"]);
    }
}

#[test]
fn a_harness_of_its_own_is_left_alone() {
    let toy = Fixture::new();
    toy.append("Cargo.toml", "[[test]]\nname = \"own\"\nharness = false\n");
    toy.write(
        "tests/own.rs",
        "fn main() { assert_eq!(std::env::args().count(), 1); }\n",
    );
    toy.check().passes(&["1 passed"]);
    toy.rfc(&["check", "--all-tests"]).passes(&["1 passed"]);
    toy.replace("tests/own.rs", ", 1)", ", 0)");
    toy.rfc(&["check", "--all-tests"])
        .fails(&["tests/own.rs:1"]);
}

#[test]
fn the_callers_package_causes_no_rebuild() {
    let toy = Fixture::new();
    toy.write(
        "build.rs",
        r#"fn main() {
            println!("cargo::rerun-if-env-changed=CARGO_PKG_NAME");
            let runs = std::fs::read_to_string("target/runs").unwrap_or_default();
            std::fs::write("target/runs", runs + "x").unwrap();
        }"#,
    );
    toy.replace(RFC, "src/lib.rs", "src/lib.rs`, `build.rs");
    for caller in ["one", "another"] {
        let mut check = toy.command("mdbook-rfc");
        crate::fixture::Run::of(check.arg("check").env("CARGO_PKG_NAME", caller)).passes(&[]);
    }
    assert_eq!(toy.read("target/runs"), "x");
}
