//! RFC 0002: the commands that start an RFC and change its status.

use serde_json::{Value, json};

use crate::fixture::{CONFIG, Fixture, LIB, RFC, RFC_TEXT, Run, TESTS};

#[test]
fn init_adopts_a_crate() {
    let toy = Fixture::bare();
    toy.append(LIB, "pub fn later() { todo!() }\n");
    toy.check().fails(&["mdbook-rfc init"]);
    toy.rfc(&["init"]).passes(&["created book/book.toml"]);
    toy.check().passes(&["0 held"]);
    toy.mdbook("build").passes(&[]);
    assert!(
        toy.read(".github/workflows/rfc.yml")
            .contains("mdbook-rfc check")
    );
    for template in [
        "pull_request_template.md",
        "ISSUE_TEMPLATE/feature.md",
        "ISSUE_TEMPLATE/bug.md",
    ] {
        let text = toy.read(&format!(".github/{template}"));
        assert!(text.contains(
            "An RFC before a feature, an issue before a pull request, a test before the code."
        ));
    }
    // A second run must not excuse what came after the first.
    toy.write("src/new.rs", "");
    toy.rfc(&["init"]).passes(&["kept rfcs/ungoverned.txt"]);
    toy.check().fails(&["src/new.rs:1"]);
}

#[test]
fn init_overwrites_nothing() {
    let toy = Fixture::bare();
    let files = [
        (CONFIG, "[book]\nsrc = \"pages\"\n"),
        ("book/pages/SUMMARY.md", "# Mine\n"),
        (".github/PULL_REQUEST_TEMPLATE.md", "Mine.\n"),
    ];
    for (file, text) in files {
        toy.write(file, text);
    }
    let said = toy.rfc(&["init"]).passes(&["[preprocessor.rfc]"]);
    for (file, text) in files {
        assert_eq!(toy.read(file), text);
    }
    assert!(
        !said.contains("created book") && !said.contains("created .github/pull"),
        "{said}"
    );
    toy.append(CONFIG, "[preprocessor.rfc]\n");
    toy.check().passes(&[]);
}

#[test]
fn a_workspace_goes_all_the_way() {
    let toy = Fixture::bare();
    toy.write(
        "Cargo.toml",
        "[workspace]\nmembers = [\"toy\", \"macros\"]\nresolver = \"3\"\n",
    );
    toy.write(
        "toy/Cargo.toml",
        "[package]\nname = \"toy\"\nedition = \"2021\"\nautotests = false\n[lib]\ndoctest = false",
    );
    toy.write("toy/src/lib.rs", "");
    toy.write(
        "macros/Cargo.toml",
        "[package]\nname = \"macros\"\nedition = \"2021\"\n[lib]\nproc-macro = true\n",
    );
    toy.write(
        "macros/src/lib.rs",
        "use proc_macro::TokenStream as T;\n#[proc_macro]\npub fn same(t: T) -> T { t }\n",
    );
    let rfc = |arguments: &[&str]| {
        let mut command = toy.command("mdbook-rfc");
        Run::of(
            command
                .args(arguments)
                .env("CARGO_TARGET_DIR", toy.path("built here")),
        )
    };
    rfc(&["init"]).passes(&[]);
    rfc(&["new", "Doubling"]).fails(&["--package", "macros"]);
    rfc(&["new", "Doubling", "--package", "toy"]).passes(&[]);

    let text = RFC_TEXT
        .replace("implemented", "proposed")
        .replace("src/", "toy/src/");
    toy.write(RFC, &text.replace("(2)", "(macros::same!(2))"));
    toy.write(
        "toy/src/lib.rs",
        "pub fn double(x: u32) -> u32 { todo!(\"{x}\") }\n",
    );
    toy.append(
        "toy/tests/rfcs/doubling.rs",
        "#[test]\n#[ignore = \"RFC 0001\"]\nfn doubles() { assert_eq!(toy::double(3), 6); }\n",
    );
    rfc(&["accept", "1"]).passes(&["1 pending"]);
    toy.replace("toy/src/lib.rs", "todo!(\"{x}\")", "x + x");
    rfc(&["implement", "1"]).passes(&[]);
    rfc(&["check"]).passes(&["1 held", "1 ran"]);
    assert!(!toy.path("target").exists());
}

#[test]
fn new_makes_a_proposal() {
    let toy = Fixture::new();
    toy.rfc(&["new", "Adding up"])
        .passes(&["rfcs/0002-adding-up.md", "tests/rfcs/adding_up.rs"]);
    let proposal = "rfcs/0002-adding-up.md";
    assert!(
        toy.read(proposal)
            .starts_with("# RFC 0002: Adding up\n\n- Status: proposed\n")
    );
    assert_eq!(
        toy.read("tests/rfcs/main.rs"),
        "mod adding_up;\nmod doubling;\n"
    );
    toy.replace(
        proposal,
        "## Guarantees\n",
        "```rust\ntoy::unwritten();\n```\n## Guarantees\n- Sums are exact.\n",
    );
    toy.check().passes(&["1 held, 0 pending"]);
    toy.rfc(&["accept", "2"])
        .fails(&["is empty", "names no test"]);
}

#[test]
fn new_takes_any_title() {
    let toy = Fixture::new();
    let tests = toy.read(TESTS);
    for title in [
        "Doubling",
        "Type",
        "3D ../views",
        "索引",
        "Main",
        "{number}",
    ] {
        toy.rfc(&["new", title]).passes(&[]);
        toy.rfc(&["list"]).passes(&[title]);
    }
    for title in [" ", "Two\nlines"] {
        toy.rfc(&["new", title]).fails(&["one line"]);
    }
    assert_eq!(toy.read(TESTS), tests);
    toy.check().passes(&["1 held"]);
}

#[test]
fn accept_needs_failing_tests() {
    let toy = Fixture::accepted();
    toy.save_as_windows();
    let accepted = toy.read(RFC);
    toy.replace(RFC, "accepted", "proposed");
    toy.rfc(&["implement", "1"])
        .fails(&["is proposed", "accept"]);
    toy.replace(LIB, "todo!(\"{x}\")", "x + x");
    toy.rfc(&["accept", "1"])
        .fails(&["passes, but", "nothing was changed"]);
    assert!(toy.read(RFC).contains("proposed"));
    toy.replace(LIB, "x + x", "todo!(\"{x}\")");
    toy.rfc(&["accept", "0001"])
        .passes(&["RFC 0001 is accepted"]);
    assert_eq!(toy.read(RFC), accepted);
}

#[test]
fn implement_needs_passing_tests() {
    let (toy, done) = (Fixture::accepted(), Fixture::new());
    toy.save_as_windows();
    done.save_as_windows();
    let before = [toy.read(RFC), toy.read(TESTS)];
    toy.rfc(&["implement", "1"])
        .fails(&["src/lib.rs:1", "`todo!`"]);
    toy.replace(LIB, "todo!(\"{x}\")", "x + 2");
    toy.rfc(&["implement", "1"])
        .fails(&["`doubling::doubles` fails"]);
    toy.replace(LIB, "x + 2", "x + 3");
    toy.rfc(&["implement", "1"])
        .fails(&["doubling.md:12", "example fails"]);
    assert_eq!([toy.read(RFC), toy.read(TESTS)], before);
    toy.replace(LIB, "x + 3", "x + x");
    toy.rfc(&["implement", "1"])
        .passes(&["RFC 0001 is implemented"]);
    assert_eq!(
        [toy.read(RFC), toy.read(TESTS)],
        [done.read(RFC), done.read(TESTS)]
    );
    toy.rfc(&["implement", "1"]).fails(&["nothing pending"]);
}

#[test]
fn implement_promotes_pending_guarantees() {
    let toy = Fixture::new();
    let text = |mark: &str, tag: &str| {
        let more = format!(
            "- {mark}Zero stays. Tests: `doubling::zero`\n\n```rust{tag}\nassert_eq!(toy::double(0), 0);\n```\n## Alt"
        );
        RFC_TEXT.replace("\n## Alt", &more)
    };
    toy.write(RFC, &text("(pending) ", ",pending"));
    toy.append(
        TESTS,
        "#[test] #[ignore = \"RFC 0001\"] fn zero() { assert_eq!(toy::double(0), 0); }\n",
    );
    toy.rfc(&["implement", "1"]).passes(&["2 held", "2 ran"]);
    assert_eq!(toy.read(RFC), text("", ""));
    assert!(toy.read(TESTS).contains("#[test] fn zero()"));
}

#[test]
fn implement_leaves_no_test_ignored() {
    let toy = Fixture::accepted();
    toy.replace(LIB, "todo!(\"{x}\")", "x + x");
    toy.replace(
        TESTS,
        "ignore = \"RFC 0001\"",
        "cfg_attr(test, ignore = \"RFC 0001\")",
    );
    toy.rfc(&["implement", "1"])
        .fails(&["doubling.md:18", "is ignored"]);
    toy.replace(TESTS, "#[cfg_attr", "// ");
    toy.rfc(&["implement", "1"]).passes(&["1 passed"]);
}

#[test]
fn reject_records_why() {
    let toy = Fixture::new();
    let second = toy.add_rfc(2, "- Status: proposed");
    toy.rfc(&["reject", "1", "--reason", "No."])
        .fails(&["is implemented", "supersede"]);
    toy.rfc(&["reject", "2", "--reason", "Too\nslow."])
        .passes(&[]);
    assert!(
        toy.read(&second)
            .contains("- Status: rejected\n- Reason: Too slow.\n")
    );
    toy.check().passes(&["1 held"]);
}

#[test]
fn supersede_links_both_sides() {
    let toy = Fixture::new();
    let second = toy.add_rfc(2, "- Status: proposed");
    toy.rfc(&["supersede", "1", "--by", "2"])
        .fails(&["RFC 0002, which is proposed"]);
    toy.rfc(&["supersede", "1", "--by", "1"]).fails(&["itself"]);
    assert_eq!(toy.read(RFC), RFC_TEXT);
    toy.replace(&second, "proposed", "implemented");
    toy.add_rfc(3, "- Status: implemented");
    for old in ["1", "3"] {
        toy.rfc(&["supersede", old, "--by", "2"]).passes(&[]);
    }
    assert!(
        toy.read(RFC)
            .contains("- Status: superseded\n- Superseded by: 0002\n")
    );
    assert!(toy.read(&second).contains("- Supersedes: 0001, 0003\n"));
    toy.check().passes(&["1 held"]);
}

#[test]
fn accept_supersedes() {
    let toy = Fixture::accepted();
    toy.add_rfc(2, "- Status: proposed\n- Supersedes: 0001");
    toy.replace(TESTS, "RFC 0001", "RFC 0002");
    toy.rfc(&["accept", "2"]).passes(&[]);
    assert!(
        toy.read(RFC)
            .contains("- Status: superseded\n- Superseded by: 0002\n")
    );
}

#[test]
fn list_shows_the_state() {
    let toy = Fixture::new();
    toy.add_rfc(2, "- Status: accepted\n- Depends on: 0001");
    toy.rfc(&["list"]).passes(&[
        "0001  implemented     1        0  Doubling",
        "0002  accepted        0        1  More",
    ]);
    let list: Value = serde_json::from_str(&toy.rfc(&["list", "--json"]).passes(&[])).unwrap();
    assert_eq!(list[0]["needed_by"], json!([2]));
    assert_eq!(list[1]["depends_on"], json!([1]));
    assert_eq!(list[1]["status"], "accepted");
    assert_eq!(
        list[1]["guarantees"],
        json!([{ "text": "Doubling adds a number to itself.", "state": "pending", "tests": ["doubling::doubles"] }])
    );
}

#[test]
fn new_keeps_modules_in_order() {
    for (above, below) in [
        ("mod a;\n", "mod x;\n#[cfg(unix)]\nmod y;\nmod z;\n"),
        ("//! Tests.\n", "/// About y.\nmod y;\n"),
        ("#![allow(unused)]\n", "#[cfg(any(\n    unix\n))]\nmod y;\n"),
        ("mod z;\n\n", "mod y;\n"),
        ("#[macro_use]\nmod y;\n", "mod z;\n"),
    ] {
        let toy = Fixture::new();
        toy.write("tests/rfcs/main.rs", &format!("{above}{below}"));
        toy.rfc(&["new", "Middle"]).passes(&[]);
        let expected = format!("{above}mod middle;\n{below}");
        assert_eq!(toy.read("tests/rfcs/main.rs"), expected);
    }
}
