//! RFC 0001: faults that show in the text alone. Each is planted, and must be caught at its line.

use crate::fixture::{CONFIG, Fixture, GUIDE, LIB, RFC, RFC_TEXT};

#[test]
fn headers() {
    let toy = Fixture::new();
    toy.catches(
        RFC,
        "- Governs",
        "- Depend on: 0002\n- Governs",
        &["doubling.md:4", "`Depend on`"],
    );
    toy.catches(RFC, "implemented", "done", &["doubling.md:3", "`done`"]);
    toy.catches(
        RFC,
        "- Status: implemented\n",
        "",
        &["doubling.md:1", "no status"],
    );
    toy.catches(
        RFC,
        "- Governs",
        "- Status: accepted\n- Governs",
        &["doubling.md:4", "twice"],
    );
    toy.catches(
        RFC,
        "- Governs",
        "- Depends on: tensors\n- Governs",
        &["doubling.md:4", "`tensors`"],
    );
    toy.catches(
        RFC,
        "# RFC 0001: ",
        "# ",
        &["doubling.md:1", "# RFC 0001: Title"],
    );
    toy.catches(
        RFC,
        "- Governs: `src/lib.rs`\n",
        "",
        &["doubling.md:1", "governs nothing"],
    );
    toy.catches(
        RFC,
        "`src/lib.rs`",
        "`src/lib.rs`, `src/gone.rs`",
        &["doubling.md:4", "src/gone.rs"],
    );
    toy.catches(
        RFC,
        "`src/lib.rs`",
        "`src/lib.rs`, `../`",
        &["doubling.md:4", "inside the workspace"],
    );
}

#[test]
fn file_names() {
    let toy = Fixture::new();
    toy.catches(RFC, "RFC 0001", "RFC 0007", &["doubling.md:1", "0007"]);
    for name in [
        "rfcs/2-more.md",
        "rfcs/0002-more.MD",
        "rfcs/drafts/0002-more.md",
    ] {
        toy.write(name, &RFC_TEXT.replace("0001", "0002"));
        toy.check().fails(&[&format!("{name}:1"), "NNNN-name.md"]);
        toy.remove(name);
    }
}

#[test]
fn sections() {
    let toy = Fixture::new();
    for section in ["Problem", "Design", "Guarantees", "Alternatives"] {
        toy.catches(
            RFC,
            &format!("## {section}"),
            "## Other",
            &["doubling.md:1", &format!("no {section} section")],
        );
    }
    toy.catches(
        RFC,
        "Shifting is obscure.",
        "<!-- Later. -->",
        &["doubling.md:21", "empty"],
    );
}

#[test]
fn guarantees() {
    let toy = Fixture::new();
    let tests = " Tests: `doubling::doubles`";
    toy.catches(
        RFC,
        tests,
        &format!("{tests}, doubling::bare"),
        &["doubling.md:18", "doubling::bare"],
    );
    toy.catches(RFC, tests, "", &["doubling.md:18", "names no test"]);
    toy.catches(
        RFC,
        "- Doubling adds",
        "Doubling adds",
        &["doubling.md:16", "no guarantee"],
    );
    toy.catches(
        RFC,
        "- Doubling adds",
        "- (pending) Doubling adds",
        &["doubling.md:3", "every guarantee is pending"],
    );
}

#[test]
fn duplicate_numbers() {
    let toy = Fixture::new();
    toy.write("rfcs/0001-merged.md", RFC_TEXT);
    toy.check()
        .fails(&["rfcs/0001-merged.md:1", "rfcs/0001-doubling.md", "0002"]);
}

#[test]
fn dependencies() {
    let toy = Fixture::new();
    let second = toy.add_rfc(2, "- Status: implemented\n- Depends on: 0001");
    toy.catches(
        &second,
        "on: 0001",
        "on: 0001, 0009",
        &["0002-more.md:4", "no RFC 0009"],
    );
    toy.catches(
        RFC,
        "- Governs",
        "- Depends on: 0002\n- Governs",
        &["doubling.md:4", "cycle"],
    );
    toy.catches(
        RFC,
        "implemented",
        "rejected",
        &["0002-more.md:4", "RFC 0001, which is rejected"],
    );
    toy.catches(
        RFC,
        "implemented",
        "proposed",
        &["0002-more.md:4", "RFC 0001, which is proposed"],
    );
    toy.check().passes(&["2 held"]);
}

#[test]
fn supersession() {
    let toy = Fixture::new();
    let second = toy.add_rfc(2, "- Status: implemented\n- Supersedes: 0001");
    toy.replace(RFC, "implemented", "superseded\n- Superseded by: 0002");
    toy.catches(
        &second,
        "\n- Supersedes: 0001",
        "",
        &["doubling.md:4", "- Supersedes: 0001"],
    );
    toy.catches(
        RFC,
        "\n- Superseded by: 0002",
        "",
        &["doubling.md:3", "0002-more.md:4", "- Superseded by: 0002"],
    );
    toy.catches(
        RFC,
        "Status: superseded",
        "Status: implemented",
        &["doubling.md:3", "successor"],
    );
    // The old design's examples and tests may be gone.
    toy.replace(RFC, "double", "gone");
    toy.check().passes(&["1 held", "1 ran"]);
}

#[test]
fn links() {
    let toy = Fixture::new();
    toy.write("book/src/a picture.svg", "<svg/>");
    toy.append(
        GUIDE,
        "\n[a](../../rfcs/0001-doubling.md) [b](rfcs/0001-doubling.html) [c](../../src/lib.rs)\n",
    );
    toy.append(GUIDE, "![d](a%20picture.svg) <a href=\"guide.md\">e</a> [f][g] [h](https://example.com/x.md)\n\n[g]: guide.md\n");
    toy.append(RFC, "[guide](../book/src/guide.md) [index](index.md)\n");
    toy.catches(
        GUIDE,
        "../../rfcs/0001",
        "../../rfcs/0002",
        &["guide.md:3", "0002-doubling.md"],
    );
    toy.catches(GUIDE, "lib.rs", "gone.rs", &["guide.md:3", "gone.rs"]);
    toy.catches(GUIDE, "a%20picture", "other", &["guide.md:4", "other.svg"]);
    toy.catches(
        GUIDE,
        "href=\"guide",
        "href=\"gone",
        &["guide.md:4", "gone.md"],
    );
    toy.catches(GUIDE, "[g]: ", "[other]: ", &["guide.md:4", "`g`"]);
    toy.catches(RFC, "src/guide", "src/gone", &["doubling.md:24", "gone.md"]);
    toy.check().passes(&[]);
}

#[test]
fn anchors() {
    let toy = Fixture::new();
    let ids = [
        "the-fast_path-flag",
        "twice",
        "twice-1",
        "custom",
        "raw",
        "größe",
    ];
    toy.append(GUIDE, "\n## The `fast_path` --flag!\n## Twice\n## Twice\n## Named {#custom}\n## Größe\n<a id=\"raw\"></a>\n\n[up](#guide)\n");
    toy.append(
        RFC,
        &ids.map(|id| format!("[x](../book/src/guide.md#{id})"))
            .join(" "),
    );
    toy.catches(
        RFC,
        "#twice-1",
        "#twice-2",
        &["doubling.md:24", "#twice-2", "twice-1"],
    );
    toy.catches(GUIDE, "#guide", "#Guide", &["guide.md:10", "#Guide"]);
    // The anchors that pass are the ones that mdBook makes.
    toy.mdbook("build").passes(&[]);
    let page = toy.read("target/book/guide.html");
    for id in ids {
        assert!(page.contains(&format!("id=\"{id}\"")), "{id}");
    }
}

#[test]
fn includes() {
    let toy = Fixture::new();
    toy.write(
        "notes.txt",
        "one\n// ANCHOR: part\ntwo\n// ANCHOR_END: part\n",
    );
    toy.append(
        RFC,
        "{{#include ../notes.txt:part}} {{#include ../notes.txt:1}} \\{{#include escaped}}\n",
    );
    toy.catches(
        RFC,
        "notes.txt:part",
        "gone.txt",
        &["doubling.md:24", "gone.txt"],
    );
    toy.catches(RFC, ":part", ":other", &["doubling.md:24", "`other`"]);
    toy.catches(RFC, "txt:1", "txt:9:12", &["doubling.md:24", "`9:12`"]);
    toy.catches(
        RFC,
        "#include ../notes.txt:1",
        "#inclde ../notes.txt",
        &["doubling.md:24", "inclde"],
    );
    toy.catches(
        RFC,
        "../notes.txt:1",
        "0001-doubling.md:24",
        &["doubling.md:24", "includes itself"],
    );
    toy.mdbook("build").passes(&[]);
    assert!(
        toy.read("target/book/rfcs/0001-doubling.html")
            .contains("two one {{#include escaped}}")
    );
    toy.append(GUIDE, "{{#include gone.md}}\n");
    toy.mdbook("build").fails(&["guide.md:2"]);
}

#[test]
fn chapters_left_out() {
    let toy = Fixture::new();
    toy.catches(
        CONFIG,
        "[preprocessor.rfc]",
        "",
        &["book/book.toml:1", "[preprocessor.rfc]"],
    );
    toy.catches(
        "book/src/SUMMARY.md",
        "(guide.md)",
        "(gone.md)",
        &["SUMMARY.md:3", "gone.md"],
    );
    toy.write("book/src/deep/lost.md", "Lost.\n");
    toy.check()
        .fails(&["book/src/deep/lost.md:1", "SUMMARY.md"]);
    toy.append(GUIDE, "{{#include deep/lost.md}}\n");
    toy.check().passes(&[]);
}

#[test]
fn fence_tags() {
    let toy = Fixture::new();
    for (tags, fault) in [
        ("Rust", "Rust"),
        ("rsut", "rsut"),
        ("rs", "rs"),
        ("rust,no-run", "no-run"),
        ("text,rust", "rust"),
        ("ouptut", "ouptut"),
        ("rust,no_run,should_panic (why)", "should_panic"),
        ("rust,E0382", "E0382"),
    ] {
        toy.example(tags, "panic!();");
        toy.check().fails(&["guide.md:3", &format!("`{fault}`")]);
    }
    toy.write(GUIDE, "# Guide\n\n```text\nnever closed\n");
    toy.check().fails(&["guide.md:3", "never closed"]);
    toy.example("jinja", "{% raw %}");
    toy.check().fails(&["guide.md:3", "languages"]);
    toy.append(CONFIG, "languages = [\"jinja\"]\n");
    toy.check().passes(&[]);
    toy.catches(
        CONFIG,
        "languages",
        "langauges",
        &["book/book.toml:7", "langauges"],
    );
}

#[test]
fn reasons() {
    let toy = Fixture::new();
    for tags in ["rust,ignore", "ignore", "rust,no_run", "rust,no_run ()"] {
        toy.example(tags, "panic!();");
        toy.check().fails(&["guide.md:3", "gives no reason"]);
    }
    toy.example("rust,no_run (needs a GPU, or two)", "panic!();");
    toy.append(GUIDE, "```rust,ignore (a sketch)\nnot Rust\n```\n");
    toy.check().passes(&["1 ran, 1 only compiled, 1 ignored"]);
}

#[test]
fn pending_blocks() {
    let toy = Fixture::new();
    toy.catches(
        RFC,
        "obscure.",
        "obscure.\n```rust,pending\npanic!();\n```",
        &["doubling.md:24", "no guarantee is pending"],
    );
    toy.example("rust,pending", "panic!();");
    toy.check()
        .fails(&["guide.md:3", "no guarantee is pending"]);
}

#[test]
fn an_rfc_needs_an_example() {
    for toy in [Fixture::new(), Fixture::accepted()] {
        let phrases = ["doubling.md:1", "no example that runs"];
        toy.catches(RFC, "```rust", "```text", &phrases);
        toy.catches(RFC, "```rust", "```rust,no_run (slow)", &phrases);
        toy.catches(RFC, "assert_eq!", "// assert_eq!", &phrases);
    }
}

#[test]
fn ungoverned_source() {
    let toy = Fixture::new();
    for file in [
        "src/lib.rs.in",
        "src/kernels/sum.cu",
        "src/bin/tool.rs",
        "build.rs",
    ] {
        toy.write(file, "fn main() {}\n");
        toy.check().fails(&[&format!("{file}:1"), "no RFC governs"]);
        toy.remove(file);
    }
    toy.write("src/old.rs", "");
    let proposal = toy.add_rfc(2, "- Status: proposed");
    toy.replace(&proposal, "src/lib.rs", "src/");
    toy.check().fails(&["src/old.rs:1"]);
    toy.write(
        "rfcs/ungoverned.txt",
        "# Older than the process.\nsrc/old.rs\n",
    );
    toy.catches(
        "rfcs/ungoverned.txt",
        "old.rs\n",
        "old.rs\nsrc/gone.rs\n",
        &["ungoverned.txt:3", "src/gone.rs"],
    );
    toy.check().passes(&[]);
}

#[test]
fn todo() {
    let toy = Fixture::new();
    toy.append(LIB, "// todo!()\npub const WORD: &str = \"todo!()\";\npub fn other(todo: u8) -> bool { todo != 0 }\n");
    toy.catches(
        LIB,
        "todo != 0",
        "if todo == 0 { std::todo! {} } else { true }",
        &["src/lib.rs:4", "`todo!`"],
    );

    toy.write("src/old.rs", "fn old() { todo!() }\n");
    toy.write("rfcs/ungoverned.txt", "src/old.rs (1 todo!)\n");
    toy.catches(
        "src/old.rs",
        "}\n",
        "}\nfn new() { todo!() }\n",
        &["src/old.rs:2", "`todo!`"],
    );
    toy.check().passes(&[]);
}

#[test]
fn windows_files() {
    let toy = Fixture::new();
    toy.example("rust", "println!(\"a\nb\");");
    toy.append(GUIDE, "```output\na\nb\n```\n");
    toy.save_as_windows();
    toy.catches(RFC, "(2), 4", "(2), 5", &["doubling.md:13:1"]);
    toy.catches(LIB, "x + x", "todo!()", &["src/lib.rs:1", "`todo!`"]);
    toy.check().passes(&["1 held", "2 ran"]);
    std::fs::write(toy.path(RFC), b"# RFC 0001: Doubling\n\nCaf\xe9\n").unwrap();
    toy.check().fails(&["doubling.md:3", "UTF-8"]);
}

#[test]
fn fences_that_open_nothing() {
    let toy = Fixture::new();
    for text in [
        "<details>\n```rust\npanic!();\n```\n</details>\n",
        "> <div>\n> ~~~\n> panic!();\n> ~~~\n",
        "A tick is missing:\n``rust\npanic!();\n``\n",
        "Indented too far:\n    ```rust\n    panic!();\n    ```\n",
    ] {
        toy.write(GUIDE, &format!("# Guide\n\n{text}"));
        toy.check()
            .fails(&["guide.md:4", "opens no block", "found 1 problem"]);
    }
    toy.write(
        GUIDE,
        "<!--\n```rust\n```\n-->\n\n````markdown\n```rust\n```\n````\n\n```rust``` is a fence.\n",
    );
    toy.check().passes(&["1 ran"]);
}

#[test]
fn tests_inside_examples() {
    let toy = Fixture::new();
    let code = "mod tests {\n    #[test]\n    fn wrong() { panic!() }\n}";
    toy.example("rust", code);
    toy.check().fails(&["guide.md:6", "`wrong` never runs"]);
    toy.example("rust,no_run (shows a test)", code);
    toy.check().passes(&["1 only compiled"]);
}

#[test]
fn invisible_characters() {
    let toy = Fixture::new();
    toy.catches(RFC, "# RFC", "#\u{a0}RFC", &["doubling.md:1", r"\u{a0}"]);
    toy.catches(
        RFC,
        "- Governs",
        "- Governs\u{200b}",
        &["doubling.md:4", r"\u{200b}"],
    );
    toy.example("\u{a0}rust", "");
    toy.check().fails(&["guide.md:3", r"\u{a0}rust"]);
    toy.write(GUIDE, "# Guide\n\nText\r\r```rust\rpanic!();\r```\r");
    toy.check().fails(&["guide.md:3", "carriage return"]);
}
