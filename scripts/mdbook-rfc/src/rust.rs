//! Finds tests and `todo!` in Rust files. It reads tokens, so comments and strings never mislead it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, LineColumn, TokenStream, TokenTree};

use crate::report::Location;
use crate::tree::{Tree, has_extension};

#[derive(Default)]
pub struct Scan {
    pub tests: Vec<Test>,
    pub todos: Vec<Location>,
}

pub struct Test {
    /// The line of `fn`.
    pub location: Location,
    /// The directories and file, the inline modules, and last the function's name.
    path: Vec<String>,
    pub ignore: Option<Ignore>,
    /// From `fn` to the closing brace, as written.
    pub source: String,
}

/// An attribute `#[ignore = "reason"]`.
pub struct Ignore {
    pub reason: String,
    pub span: Range<LineColumn>,
}

impl Scan {
    pub fn of(tree: &Tree, files: &[PathBuf]) -> Self {
        let mut scan = Self::default();
        for file in files.iter().filter(|file| has_extension(file, "rs")) {
            // A file that cannot be read or lexed is for the compiler to report, if it is compiled at all.
            let text = tree.read(file).unwrap_or_default();
            if text.contains("test") || text.contains("todo") {
                let stem = file.with_extension("");
                let names = stem.iter().map(|name| name.to_string_lossy().into_owned());
                let path = names.filter(|name| !["mod", "main", "lib"].contains(&name.as_str()));
                scan.visit(file, tokens(&text).unwrap_or_default(), &mut path.collect());
            }
        }
        scan
    }

    /// For code that has no file of its own.
    pub fn of_code(code: &str) -> Self {
        let mut scan = Self::default();
        scan.visit(
            Path::new(""),
            tokens(code).unwrap_or_default(),
            &mut Vec::new(),
        );
        scan
    }

    fn visit(&mut self, file: &Path, tokens: Vec<TokenTree>, path: &mut Vec<String>) {
        let (mut is_test, mut ignore) = (false, None);
        for index in 0..tokens.len() {
            let place = || Location::new(file, tokens[index].span().start().line);
            match &tokens[index..] {
                [hash, TokenTree::Group(attribute), ..] if is(hash, "#") => {
                    match attribute.stream().into_iter().collect::<Vec<_>>().as_slice() {
                        [word, _, reason] if is(word, "ignore") => {
                            let reason = reason.to_string().trim_matches('"').to_owned();
                            ignore = Some(Ignore { reason, span: hash.span().start()..attribute.span().end() });
                        }
                        // As in `#[test]`, `#[tokio::test]` and `#[rstest]`.
                        words => is_test |= words.iter().any(|word| matches!(word, TokenTree::Ident(name) if name.to_string().ends_with("test"))),
                    }
                }
                [word, TokenTree::Ident(name), rest @ ..] if is(word, "fn") && is_test => {
                    let body = rest.iter().find(|token| is_braces(token));
                    let span = body.and_then(|body| word.span().join(body.span()));
                    let text = span.and_then(|span| span.source_text()).unwrap_or_default();
                    let indent = format!("\n{}", " ".repeat(word.span().start().column));
                    self.tests.push(Test {
                        location: place(),
                        path: [path.as_slice(), &[name.to_string()]].concat(),
                        ignore: ignore.take(),
                        source: text.replace(&indent, "\n"),
                    });
                }
                [word, bang, TokenTree::Group(_), ..] if is(word, "todo") && is(bang, "!") => {
                    self.todos.push(place())
                }
                [token @ TokenTree::Group(group), ..] => {
                    let depth = path.len();
                    if let [.., word, name] = &tokens[..index]
                        && is(word, "mod")
                    {
                        path.push(name.to_string());
                    }
                    self.visit(file, group.stream().into_iter().collect(), path);
                    path.truncate(depth);
                    if is_braces(token) {
                        (is_test, ignore) = (false, None);
                    }
                }
                _ => {}
            }
        }
    }

    /// The test whose place in the source agrees best with its full name. A test that a macro names has none.
    pub fn test(&self, name: &str) -> Option<&Test> {
        let agreement = |test: &&Test| {
            name.rsplit("::")
                .zip(test.path.iter().rev())
                .take_while(|(a, b)| a == b)
                .count()
        };
        self.tests
            .iter()
            .filter(|test| test.may_be(name))
            .max_by_key(agreement)
    }
}

impl Test {
    pub fn function(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// Whether `name` ends as this test's does. Its modules cannot be known for sure without compiling.
    pub fn may_be(&self, name: &str) -> bool {
        name.rsplit("::").next() == Some(self.function())
    }
}

/// The outermost tokens, or `None` when the code is not even made of tokens.
pub fn tokens(code: &str) -> Option<Vec<TokenTree>> {
    Some(code.parse::<TokenStream>().ok()?.into_iter().collect())
}

/// Whether the token is this word or punctuation mark.
pub fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

/// Whether any of `words` is a token, at any depth.
pub fn mentions(tokens: impl IntoIterator<Item = TokenTree>, words: &[&str]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), words),
        _ => words.iter().any(|word| is(&token, word)),
    })
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}
