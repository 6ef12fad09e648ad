//! Expands mdBook's includes. mdBook does so too, but passes one that fails, and forgets where each line came from.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex_lite::Regex;

use crate::report::{Location, Report};
use crate::tree::{Tree, normalize, parent};

const DIRECTIVES: [&str; 3] = ["include", "rustdoc_include", "playground"];

/// mdBook's limit.
const DEEPEST: usize = 10;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\\{\{#.*\}\}|\{\{\s*#(\w+)\s+([^}]+)\}\}").unwrap());
static ANCHOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"ANCHOR(_END)?:\s*([\w-]+)").unwrap());

/// A line, or a part of one, and where it came from.
type Piece = (Location, String);

pub fn expand(tree: &Tree, path: &Path, report: &mut Report) -> Result<Vec<Piece>> {
    Ok(expand_lines(tree, lines(tree, path)?, 0, report))
}

fn lines(tree: &Tree, path: &Path) -> Result<Vec<Piece>> {
    let text = tree.read(path)?;
    // mdBook's parser does not always end a line there, and so can miss a fence.
    if let Some(index) = text.lines().position(|line| line.contains('\r')) {
        let place = Location::new(path, index + 1);
        bail!(
            "{place}: a carriage return stands alone here; save the file with LF or CRLF line endings"
        );
    }
    Ok(text
        .lines()
        .zip(1..)
        .map(|(line, number)| (Location::new(path, number), format!("{line}\n")))
        .collect())
}

fn expand_lines(tree: &Tree, lines: Vec<Piece>, depth: usize, report: &mut Report) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (place, line) in lines {
        let mut done = 0;
        for found in DIRECTIVE.captures_iter(&line) {
            let whole = found.get(0).unwrap();
            let replacement = match found.get(1).map(|name| name.as_str()) {
                None => vec![(place.clone(), whole.as_str()[1..].to_owned())],
                Some(name) if DIRECTIVES.contains(&name) => {
                    match included(tree, &place, name, &found[2], depth) {
                        Ok(lines) => expand_lines(tree, lines, depth + 1, report),
                        Err(error) => {
                            report.error(
                                &place,
                                format!("{error:#}"),
                                "mend the include, whose path starts at this file",
                            );
                            continue;
                        }
                    }
                }
                // Other preprocessors have directives of their own, so only a near miss is an error.
                Some(name) => {
                    if let Some(meant) = DIRECTIVES
                        .iter()
                        .find(|known| strsim::osa_distance(known, name) <= 2)
                    {
                        report.error(
                            &place,
                            format!("`#{name}` includes nothing"),
                            format!("write `#{meant}`"),
                        );
                    }
                    continue;
                }
            };
            pieces.push((place.clone(), line[done..whole.start()].to_owned()));
            pieces.extend(replacement);
            done = whole.end();
        }
        pieces.push((place, line[done..].to_owned()));
    }
    pieces
}

fn included(
    tree: &Tree,
    place: &Location,
    directive: &str,
    arguments: &str,
    depth: usize,
) -> Result<Vec<Piece>> {
    ensure!(depth < DEEPEST, "this file includes itself");
    let mut arguments = arguments.split_whitespace();
    let target = arguments.next().unwrap_or_default();
    let (file, part) = target.split_once(':').unwrap_or((target, ""));
    let lines = lines(tree, &normalize(&parent(&place.file).join(file)))?;
    let shown = select(&lines, part);
    ensure!(
        part.is_empty() || shown.contains(&Some(true)),
        "{file} has no part `{part}`"
    );

    let mut pieces = Vec::new();
    for ((place, line), shown) in lines.into_iter().zip(shown) {
        match shown {
            Some(true) => pieces.push((place, line)),
            Some(false) if directive == "rustdoc_include" => {
                pieces.push((place, format!("# {line}")))
            }
            _ => {}
        }
    }
    if directive == "playground" {
        let tags: Vec<&str> = ["rust"].into_iter().chain(arguments).collect();
        pieces.insert(0, (place.clone(), format!("```{}\n", tags.join(","))));
        pieces.push((place.clone(), "```\n".to_owned()));
    } else if let Some((_, last)) = pieces.last_mut() {
        // The directive's own line supplies the last newline.
        last.pop();
    }
    Ok(pieces)
}

/// Whether each line is in `part`, which is a range or an anchor. The lines that mark anchors give `None`.
fn select(lines: &[Piece], part: &str) -> Vec<Option<bool>> {
    let (first, last) = part.split_once(':').unwrap_or((part, part));
    if first.bytes().all(|byte| byte.is_ascii_digit()) {
        let range = first.parse().unwrap_or(1)..=last.parse().unwrap_or(usize::MAX);
        return lines
            .iter()
            .map(|(place, _)| Some(range.contains(&place.line)))
            .collect();
    }
    let mut inside = false;
    let judge = |(_, line): &Piece| {
        let Some(mark) = ANCHOR.captures(line) else {
            return Some(inside);
        };
        if &mark[2] == first {
            inside = mark.get(1).is_none();
        }
        None
    };
    lines.iter().map(judge).collect()
}
