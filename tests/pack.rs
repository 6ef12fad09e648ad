//! RFC 0013: `scull pack`, run as a user runs it.

use scull::memory::Block;

use crate::folder::{Folder, assert_has, cells};
use crate::instances::{knot, tiling};

const HEADER: &str = "id,lower,upper,size";

fn folder(blocks: &[Block]) -> Folder {
    let row = |(id, Block { bytes, alive }): (usize, &Block)| {
        format!("b{id},{},{},{bytes}\n", alive.start, alive.end)
    };
    let rows: String = blocks.iter().enumerate().map(row).collect();
    Folder::with(&[("in.csv", &format!("{HEADER}\n{rows}"))])
}

/// Checks that the output lists these blocks in order with no overlap, and gives their offsets.
fn offsets(out: &str, blocks: &[Block]) -> Vec<usize> {
    assert!(out.starts_with("id,lower,upper,size,offset\n"));
    let (rows, mut offsets) = (cells(out), Vec::new());
    assert_eq!(rows.len(), blocks.len());
    for (index, (row, block)) in rows.iter().zip(blocks).enumerate() {
        let Block { bytes, alive } = block;
        let given = format!("b{index},{},{},{bytes}", alive.start, alive.end);
        assert_eq!(row[..4].join(","), given);
        let at = row[4].parse().unwrap();
        assert!(crate::planners::is_free(block, at, blocks, &offsets));
        offsets.push(at);
    }
    offsets
}

fn height(out: &str, blocks: &[Block]) -> usize {
    let placed = offsets(out, blocks).into_iter().zip(blocks);
    placed.map(|(at, block)| at + block.bytes).max().unwrap()
}

#[test]
fn every_planner_is_offered() {
    let blocks = tiling(200, 1024, 0);
    let folder = folder(&blocks);
    let size = |flags: &str| {
        let printed = folder.run(&format!("pack in.csv {flags}"));
        let size = height(&printed.out, &blocks);
        assert_has(
            &printed.err,
            &[&format!("{size} bytes"), "lower bound 1024"],
        );
        size
    };
    for exact in [
        "",
        "--capacity 1024",
        "--planner search",
        "--planner combined",
    ] {
        assert_eq!(size(exact), 1024);
    }
    let total: usize = blocks.iter().map(|block| block.bytes).sum();
    assert_eq!(size("--planner no-reuse"), total);
    for heuristic in ["largest-first", "lowest-first"] {
        assert!((1025..total).contains(&size(&format!("--planner {heuristic}"))));
    }
}

#[test]
fn cannot_fit_is_not_gave_up() {
    let folder = folder(&knot());
    for (flags, code, message) in [
        (
            "--capacity 3",
            3,
            "cannot fit in 3 bytes: 4 are alive at once",
        ),
        ("--capacity 3 --planner no-reuse", 3, "4 are alive at once"),
        (
            "--capacity 4",
            3,
            "cannot fit in 4 bytes: the search ruled out",
        ),
        ("--capacity 4 --planner search", 3, "the search ruled out"),
        ("--capacity 4 --nodes 0", 4, "gave up"),
        ("--capacity 4 --planner largest-first", 4, "gave up"),
    ] {
        let printed = folder.exits(&format!("pack in.csv {flags}"), code);
        assert_has(&printed.err, &[message]);
        assert_eq!(printed.out, "");
    }
    assert_eq!(
        height(&folder.run("pack in.csv --capacity 5").out, &knot()),
        5
    );
}

#[test]
fn offsets_can_be_aligned() {
    let folder = folder(&knot());
    let offsets = offsets(&folder.run("pack in.csv --align 24").out, &knot());
    assert!(offsets.iter().all(|offset| offset % 24 == 0));
    folder.exits("pack in.csv --align 0", 2);

    folder.write(
        "in.csv",
        format!("{HEADER},alignment\na,0,1,3,8\nb,0,1,2,4\nc,0,1,1,\n"),
    );
    assert_has(
        &folder.exits("pack in.csv --align 4", 1).err,
        &["line 2", "--align 8"],
    );
    assert_has(&folder.run("pack in.csv --align 8").err, &["24 bytes"]);
}

#[test]
fn saved_files_give_the_clean_result() {
    let clean = format!("{HEADER}\n\"a,b\",-1,2,2048\nc,1,3,1000\nidle,2,2,7\nnone,0,9,0\n");
    let folder = Folder::with(&[("in.csv", &clean)]);
    let expected = folder.run("pack in.csv");
    assert_has(&expected.out, &["\"a,b\",-1,2,2048,", "none,0,9,0,0\n"]);
    assert_has(&expected.err, &["3048 bytes"]);
    for saved in [
        format!("\u{feff}{}\r\n,,,\r\n", clean.replace('\n', "\r\n")),
        clean.replace("2048", "\"2,048\"").replace("1000", "1000.0"),
        "Size;ID;Lower;Upper;hint\n2048;a,b;-1;2;\n1000;c;1;3;\n7;idle;2;2;\n0;none;0;9;\n".into(),
    ] {
        folder.write("in.csv", saved);
        assert_eq!(folder.run("pack in.csv").out, expected.out);
    }
    folder.write("in.csv", HEADER);
    assert_eq!(folder.run("pack in.csv").out, format!("{HEADER},offset\n"));
}

#[test]
fn bad_rows_are_located() {
    let most = usize::MAX;
    for (rest, parts) in [
        ("\na,0,1,8\nb,0,1,-8", &["line 3", "\"size\"", "-8"][..]),
        ("\na,0,1,1.5", &["line 2", "whole number"]),
        ("\na,0,1,1.000", &["line 2", "whole number"]),
        ("\na,0,1,1.04858E+06", &["line 2", "whole number"]),
        ("\na,,1,8", &["line 2", "\"lower\""]),
        ("\na,5,4,8", &["line 2", "\"upper\"", "before"]),
        (
            "\na,0,1,8\nb,0,1,8\na,1,2,8",
            &["line 4", "\"a\"", "line 2"],
        ),
        (
            ",offset\na,0,1,8,\nb,0,1,8,64",
            &["line 3", "\"offset\"", "remove"],
        ),
        (",gaps\na,0,9,8,2-4", &["line 2", "\"gaps\"", "remove"]),
        (
            &format!("\na,0,1,{most}\nb,1,2,1"),
            &["add up to more than"],
        ),
        ("s\na,0,1,8", &["no column \"size\""]),
    ] {
        let folder = Folder::with(&[("in.csv", &format!("{HEADER}{rest}\n"))]);
        let printed = folder.exits("pack in.csv", 1);
        assert_has(&printed.err, parts);
        assert_eq!(printed.out, "");
    }
}

#[test]
fn a_row_of_totals_is_pointed_out() {
    let rows = format!("{HEADER}\na,0,1,8\nb,1,2,16\n");
    for (last, is_noted) in [
        ("Total,1,3,24", true),
        ("total,1,3,8", false),
        ("joined,1,3,24", false),
    ] {
        let printed = Folder::with(&[("in.csv", &format!("{rows}{last}"))]).run("pack in.csv");
        assert_eq!(printed.err.contains("line 4"), is_noted, "{last}");
    }
}
