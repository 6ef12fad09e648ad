//! RFC 0002: what history says about the order of tests and code.

use std::fs;

use crate::fixture::{Fixture, LIB, RFC, Run, TESTS};

fn implement(toy: &Fixture) {
    toy.write(LIB, "pub fn double(x: u32) -> u32 { x + x }\n");
    toy.replace(RFC, "accepted", "implemented");
    toy.replace(TESTS, "#[ignore = \"RFC 0001\"]\n", "");
    toy.commit("Implement");
}

#[test]
fn finds_and_replays_acceptance() {
    let toy = Fixture::accepted();
    let accepted = toy.commit("Accept");
    implement(&toy);
    toy.rfc(&["audit"])
        .passes(&[&format!("accepted at {accepted}")]);

    toy.replace(TESTS, "(3), 6", "(4), 8");
    toy.replace(RFC, "doubles`", "doubles`, `doubling::late`");
    toy.git(&["add", RFC]);
    let state = || toy.git(&["status", "--short", "--ignored", "--branch"]) + &toy.git(&["reflog"]);
    let before = (state(), fs::read(toy.path(".git/index")).unwrap());
    // As under a git hook.
    let mut audit = toy.command("mdbook-rfc");
    audit
        .args(["audit", "--replay"])
        .env("GIT_INDEX_FILE", toy.path(".git/index"));
    Run::of(&mut audit).passes(&[
        "1 failed there",
        "edited since: doubling::doubles",
        "never pending: doubling::late",
    ]);
    let index = fs::read(toy.path(".git/index")).unwrap();
    assert_eq!((state(), index), before);
}

#[test]
fn replay_catches_a_false_acceptance() {
    for (body, fault) in [("x + x", "passes, but"), ("x +", "does not compile")] {
        let toy = Fixture::accepted();
        toy.replace(LIB, "todo!(\"{x}\")", body);
        let accepted = toy.commit("Accept");
        implement(&toy);
        toy.rfc(&["audit", "1", "--replay"])
            .fails(&["rfcs/0001-doubling.md:3", &accepted, fault]);
    }
}

#[test]
fn follows_renames_only() {
    let toy = Fixture::accepted();
    let accepted = toy.commit("Accept");
    implement(&toy);
    toy.git(&["mv", RFC, "rfcs/0005-twice.md"]);
    toy.replace("rfcs/0005-twice.md", "RFC 0001", "RFC 0005");
    toy.commit("Renumber");
    toy.add_rfc(6, "- Status: implemented");
    toy.commit("Copy");
    toy.rfc(&["audit", "5", "--replay"])
        .passes(&[&accepted, "1 failed there"]);
    toy.rfc(&["audit", "6"]).fails(&["squashed"]);
}

#[test]
fn says_what_history_lacks() {
    let toy = Fixture::accepted();
    toy.rfc(&["audit"]).fails(&["git"]);
    toy.commit("Accept");
    implement(&toy);
    let url = format!("file://{}", toy.path("").display());
    toy.git(&["clone", "--quiet", "--depth=1", &url, "target/shallow"]);
    let mut audit = toy.command("mdbook-rfc");
    Run::of(audit.arg("audit").current_dir(toy.path("target/shallow"))).fails(&[
        "doubling.md:3",
        "history is shallow",
        "--unshallow",
    ]);

    let toy = Fixture::new();
    let squashed = toy.commit("Everything");
    toy.add_rfc(2, "- Status: accepted");
    toy.rfc(&["audit"]).fails(&[
        &squashed,
        "squashed",
        "not committed yet",
        "found 1 problem",
    ]);
}
