//! RFC 0002: the pages that mdBook builds.

use crate::fixture::{CONFIG, Fixture, GUIDE, RFC, TESTS};

const FIRST: &str = "rfcs/0001-doubling.html";

/// Builds the book and returns one page's own content, without mdBook's frame.
fn page(toy: &Fixture, file: &str) -> String {
    let log = toy.mdbook("build").passes(&[]);
    assert!(!log.contains("WARN"), "{log}");
    let page = toy.read(&format!("target/book/{file}"));
    page[page.find("<main>").unwrap()..page.find("</main>").unwrap()].to_owned()
}

#[track_caller]
fn assert_shows(page: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(page.contains(phrase), "expected {phrase:?} in:\n{page}");
    }
}

#[test]
fn pages_show_status_and_tests() {
    let toy = Fixture::new();
    toy.add_pending_guarantee();
    toy.append(
        TESTS,
        "mod other { #[test] fn doubles() { wrong_one() } }\n",
    );
    let page = page(&toy, FIRST);
    assert_shows(
        &page,
        &[">implemented<", ">held<", ">pending<", "doubling::halves"],
    );
    assert_shows(
        &page,
        &["tests/rfcs/doubling.rs:2", "assert_eq!(toy::double(3), 6);"],
    );
    assert!(!page.contains("(pending)") && !page.contains("wrong_one"));
}

#[test]
fn the_index_shows_dependencies() {
    let toy = Fixture::new();
    toy.add_rfc(2, "- Status: proposed\n- Depends on: 0001");
    let index = page(&toy, "rfcs/index.html");
    let row = |title: &str| {
        index
            .split("<tr>")
            .skip(1)
            .find(|row| row.contains(title))
            .unwrap()
    };
    assert_shows(row("0001 Doubling"), &[">implemented<", "0002-more.html"]);
    assert_shows(row("0002 More"), &[">proposed<", "0001-doubling.html"]);
    assert_shows(&page(&toy, FIRST), &["Needed by", "0002-more.html"]);
}

#[test]
fn fences_show_their_reasons() {
    let toy = Fixture::new();
    toy.write(
        GUIDE,
        "# Guide\n\n- ```rust,no_run (a hidden <GPU>)\n  run();\n  ```\n",
    );
    let page = page(&toy, "guide.html");
    assert_shows(
        &page,
        &[
            "class=\"language-rust no_run\"",
            "// Not run: a hidden &lt;GPU&gt;\nrun();",
        ],
    );
}

#[test]
fn links_lead_to_pages() {
    let toy = Fixture::new();
    toy.write("rfcs/dot.svg", "<svg/>");
    toy.append(GUIDE, "[a *b*][r] [`lib`](../../src/lib.rs) <a href=\"../../rfcs/0001-doubling.md\">c</a>\n\n[r]: ../../rfcs/0001-doubling.md#design\n");
    toy.append(
        RFC,
        "[![dot](dot.svg)](../book/src/guide.md \"The \\\"guide\\\"\")\n",
    );
    let guide = page(&toy, "guide.html");
    assert_shows(
        &guide,
        &[
            "<a href=\"rfcs/0001-doubling.html#design\">a <em>b</em></a> <code>lib</code> ",
            "<a href=\"rfcs/0001-doubling.html\">c</a>",
        ],
    );
    assert_shows(
        &page(&toy, FIRST),
        &[
            "href=\"../guide.html\"",
            "The &quot;guide&quot;",
            "src=\"data:image/svg+xml",
        ],
    );
    toy.append(
        CONFIG,
        "[output.html]\ngit-repository-url = \"https://example.com/toy\"\n",
    );
    assert_shows(
        &page(&toy, "guide.html"),
        &["https://example.com/toy/blob/HEAD/src/lib.rs"],
    );
}

#[test]
fn headers_stay_text() {
    let toy = Fixture::new();
    let text = "<marquee>*a* | b</marquee> &amp; {#c}";
    toy.replace(RFC, "0001: Doubling", &format!("0001: {text}"));
    toy.replace(RFC, "- Governs", &format!("- Authors: {text}\n- Governs"));
    toy.replace(
        TESTS,
        "assert_eq!",
        "\n\nlet _ = \"</code></pre><marquee>\";\nassert_eq!",
    );
    toy.add_rfc(2, "- Status: proposed\n- Depends on: 0001");
    let shown = "&lt;marquee&gt;*a* | b&lt;/marquee&gt; &amp;amp; {#c}";
    assert_eq!(page(&toy, FIRST).matches(shown).count(), 2);
    for file in ["rfcs/index.html", "rfcs/0002-more.html"] {
        assert_shows(&page(&toy, file), &[shown]);
    }
    for file in [
        FIRST,
        "rfcs/index.html",
        "rfcs/0002-more.html",
        "toc.html",
        "print.html",
    ] {
        assert!(
            !toy.read(&format!("target/book/{file}"))
                .contains("<marquee"),
            "{file}"
        );
    }
}

#[test]
fn search_skips_the_source_of_tests() {
    let toy = Fixture::new();
    toy.append(CONFIG, "[output.html]\nhash-files = false\n");
    toy.replace(TESTS, "assert_eq!", "/* marmalade */ assert_eq!");
    assert_shows(&page(&toy, FIRST), &["marmalade"]);
    let index = toy.read("target/book/searchindex.js");
    assert_shows(&index, &["Doubling adds a number", "doubling::doubles"]);
    assert!(!index.contains("marmalade"));
}
