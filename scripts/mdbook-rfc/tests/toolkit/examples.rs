//! RFC 0001: faults that show only when an example is compiled or run.

use crate::fixture::{CONFIG, Fixture, GUIDE, LIB, RFC, TESTS};

const USE_AFTER_MOVE: &str = "let a = String::new();\ndrop(a);\ndrop(a);";

#[test]
fn compile_fail_names_its_error() {
    let toy = Fixture::new();
    toy.example("rust,compile_fail,E0382", USE_AFTER_MOVE);
    toy.catches(
        GUIDE,
        "String",
        "Strnig",
        &["guide.md:3", "another error", "E0433"],
    );
    toy.catches(GUIDE, ",E0382", "", &["guide.md:3", "names no error"]);
    toy.catches(GUIDE, "E0382", "E0382,E0499", &["guide.md:3", "E0499"]);
    toy.catches(
        GUIDE,
        "drop(a);\ndrop(a);",
        "",
        &["guide.md:3", "this example compiles"],
    );
    toy.append(
        GUIDE,
        "```rust,compile_fail (no such unit)\ncompile_error!(\"no such unit\");\n```\n",
    );
    toy.catches(
        GUIDE,
        "!(\"no such unit\");",
        "!(\"no such unit\"); typo();",
        &["guide.md:8", "another error"],
    );
    toy.check().passes(&["2 only compiled"]);
}

#[test]
fn should_panic_needs_a_panic() {
    let toy = Fixture::new();
    toy.example("rust,should_panic (too big)", "panic!(\"far too big\");");
    toy.catches(
        GUIDE,
        "far too big",
        "too small",
        &["guide.md:3", "`too big`"],
    );
    toy.catches(
        GUIDE,
        "panic!(\"far too big\")",
        "eprintln!(\"too big\"); std::process::exit(101)",
        &["guide.md:3", "does not panic"],
    );
    toy.catches(
        GUIDE,
        "panic!(",
        "pancake!(",
        &["guide.md:3", "does not compile"],
    );
    toy.check().passes(&["1 ran"]);
}

#[test]
fn a_hang_is_stopped() {
    let toy = Fixture::new();
    toy.append(CONFIG, "timeout = 2\n");
    toy.example(
        "rust",
        "std::thread::sleep(std::time::Duration::from_secs(20));",
    );
    toy.check()
        .fails(&["guide.md:3", "still running after 2 s"]);
}

#[test]
fn examples_are_separate_programs() {
    let toy = Fixture::new();
    let blocks = [
        (
            "rust",
            "struct Own;\npub fn main() { let _ = crate::Own; assert!(std::path::Path::new(\"src\").exists()); }",
        ),
        (
            "rust",
            "#![allow(unused)]\n#[macro_use]\nextern crate toy;\nassert_eq!(double!(1), 2);",
        ),
        ("rust", "println!(\"{:?}\", 1);\nreturn;"),
        ("rust,edition2021", "let gen = 1;\nassert_eq!(gen, 1);"),
        ("rust", "#[macro_export]\nmacro_rules! leak { () => {} }"),
    ];
    toy.append(
        LIB,
        "#[macro_export]\nmacro_rules! double { ($x:expr) => { $crate::double($x) } }\n",
    );
    for (tags, code) in blocks {
        toy.append(GUIDE, &format!("```{tags}\n{code}\n```\n"));
    }
    toy.check().passes(&["6 ran"]);
    toy.append(GUIDE, "```rust\ncrate::leak!();\n```\n");
    toy.check().fails(&["does not compile", "found 1 problem"]);
}

#[test]
fn features_reach_tests_and_examples() {
    let toy = Fixture::new();
    toy.append("Cargo.toml", "[features]\nextra = []\n");
    toy.replace(LIB, "pub fn", "#[cfg(feature = \"extra\")]\npub fn");
    toy.replace(TESTS, "#[test]", "#[cfg(feature = \"extra\")]\n#[test]");
    toy.check().fails(&["no test named", "does not compile"]);
    toy.append(CONFIG, "features = [\"extra\"]\n");
    toy.example("rust", "assert!(cfg!(feature = \"extra\"));");
    toy.check().passes(&["1 held", "2 ran"]);
}

#[test]
fn included_code_is_located() {
    let toy = Fixture::new();
    toy.write("listings/one.rs", "let x = 1;\n// ANCHOR: shown\nassert_eq!(toy::double(1), 2);\n// ANCHOR_END: shown\nassert_eq!(x, 1);\n");
    toy.example("rust", "{{#include ../../listings/one.rs:shown}}");
    toy.append(GUIDE, "```rust\n{{#rustdoc_include ../../listings/one.rs:shown}}\n```\n```rust\nassert!(true);\n```\n");
    toy.check().passes(&["4 ran"]);
    toy.catches(
        "listings/one.rs",
        "(1), 2",
        "(1), 3",
        &["guide.md:3", "panicked at listings/one.rs:3"],
    );
    toy.catches(
        "listings/one.rs",
        "x, 1",
        "x, 2",
        &["guide.md:6", "panicked at listings/one.rs:5"],
    );
    toy.catches(
        GUIDE,
        "true",
        "false",
        &["panicked at book/src/guide.md:10"],
    );
}

#[test]
fn output_is_compared() {
    let toy = Fixture::new();
    toy.example("rust", "println!(\"{}  \", toy::double(4));");
    toy.append(GUIDE, "\nIt prints:\n\n```output\n8\n```\n");
    toy.catches(
        GUIDE,
        "\n8\n",
        "\n9\n",
        &["guide.md:9", "- 9", "+ 8", "bless"],
    );
    toy.catches(
        GUIDE,
        "```rust",
        "```text",
        &["guide.md:9", "follows no example that runs"],
    );
    toy.catches(
        GUIDE,
        "```rust",
        "```rust,no_run (slow)",
        &["guide.md:9", "follows no example that runs"],
    );
    toy.check().passes(&["1 ran"]);
}

#[test]
fn bless_rewrites_output() {
    let toy = Fixture::new();
    let page = |first: &str, second: &str| {
        let example = "```rust\nprintln!(\"a\\n\\n```\");\n```\n";
        format!("# Guide\n\n{example}{first}\n> ```rust\n> println!(\"b\");\n> ```\n> ```output\n{second}> ```\n\nEnd").replace('\n', "\r\n")
    };
    toy.write(GUIDE, &page("```output\nold\n```\n", ""));
    toy.rfc(&["bless"]).passes(&["rewrote 2"]);
    assert_eq!(
        toy.read(GUIDE),
        page("````output\na\n\n```\n````\n", "> b\n")
    );
    toy.check().passes(&[]);

    // What a failing example printed is not its output.
    toy.replace(GUIDE, "\"b\");", "\"c\"); panic!();");
    toy.rfc(&["bless"]).fails(&["panicked"]);
    assert!(toy.read(GUIDE).contains("> b\r\n"));
}

#[test]
fn only_what_changed_reruns() {
    let toy = Fixture::new();
    toy.write("data", "good");
    toy.example("rust", "assert_eq!(std::fs::read(\"data\")?, b\"good\");");
    toy.check().passes(&["2 ran"]);
    toy.check().passes(&["0 ran", "2 unchanged"]);
    toy.replace(RFC, "(2), 4", "(3), 6");
    toy.check()
        .passes(&["1 ran", "1 unchanged", "tests: unchanged"]);
    toy.append(LIB, "pub fn other() {}\n");
    toy.check().passes(&["2 ran", "0 unchanged", "1 passed"]);
    toy.rfc(&["check", "--fresh"]).passes(&["2 ran"]);
    toy.write("data", "spoilt");
    for _ in 0..2 {
        toy.check().fails(&["guide.md:3"]);
    }
}

#[test]
fn examples_can_run_the_binaries() {
    let toy = Fixture::new();
    toy.write("src/main.rs", "fn main() { println!(\"hello\") }\n");
    toy.replace(RFC, "src/lib.rs", "src/");
    toy.example(
        "rust",
        "std::process::Command::new(env!(\"CARGO_BIN_EXE_toy\")).status()?;",
    );
    toy.append(GUIDE, "```output\nhello\n```\n");
    toy.check().passes(&["2 ran"]);
    toy.catches("src/main.rs", "hello", "bye", &["guide.md:6", "+ bye"]);
}

#[test]
fn one_rfc_can_be_checked_alone() {
    let toy = Fixture::new();
    toy.example("rust", "panic!();");
    let second = toy.add_rfc(2, "- Status: implemented");
    toy.replace(&second, "::doubles", "::gone");
    toy.rfc(&["check", "1"]).passes(&["1 held", "1 ran"]);
    toy.rfc(&["check", "2"]).fails(&["found 1 problem"]);
    toy.rfc(&["check", "3"]).fails(&["no RFC 0003"]);
}
