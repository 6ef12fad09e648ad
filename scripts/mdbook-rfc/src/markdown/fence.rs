//! What the tags of a fence ask for, as in `rust,no_run (needs a GPU)`.

/// Closed, so that a misspelt `rust` is an error and not a block that nothing checks.
const LANGUAGES: &str = "asm bash bat c cmd console cpp csharp css csv cuda diff dockerfile dot ebnf glsl go graphql \
    haskell html http ini java javascript js json jsonl kotlin latex llvm lua make makefile markdown math md mermaid \
    nix none plain plaintext powershell proto protobuf ptx py python r ron ruby sh shell sql svg swift tex text toml \
    ts tsv txt typescript wat wgsl xml yaml yml zsh";

/// These only change how mdBook shows a block.
const DISPLAY_TAGS: [&str; 4] = ["editable", "noplayground", "noplaypen", "mdbook-runnable"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Expectation {
    #[default]
    Succeeds,
    Panics,
    Compiles,
    FailsToCompile,
    Ignored,
}

pub enum Fence {
    Rust(Tags),
    Output,
    Other,
}

#[derive(Default)]
pub struct Tags {
    pub expectation: Expectation,
    /// The text in parentheses: why the block does not run, or words of the message with which it fails.
    pub note: String,
    pub error_codes: Vec<String>,
    pub edition: Option<String>,
    pub pending: bool,
}

/// A message and its remedy.
pub type Fault = (String, &'static str);

impl Fence {
    pub fn parse(info: &str, more_languages: &[String]) -> Result<Self, Fault> {
        let (words, note) = split(info);
        let words: Vec<&str> = words
            .split([',', ' ', '\t'])
            .filter(|word| !word.is_empty())
            .collect();
        let is_language = |word: &str| {
            LANGUAGES
                .split(' ')
                .chain(more_languages.iter().map(String::as_str))
                .any(|known| known == word)
        };
        match words.as_slice() {
            ["output"] => Ok(Self::Output),
            [first, rest @ ..] if *first != "rust" && is_language(first) => {
                if rest.contains(&"rust") {
                    return Err((
                        format!("this block is both `{first}` and `rust`"),
                        "keep one language",
                    ));
                }
                Ok(Self::Other)
            }
            _ => Tags::parse(&words, note).map(Self::Rust),
        }
    }
}

/// Parts a fence's tags from its note.
pub fn split(info: &str) -> (&str, &str) {
    let (words, note) = info.split_once('(').unwrap_or((info, ""));
    (
        words.trim_end(),
        note.strip_suffix(')').unwrap_or(note).trim(),
    )
}

impl Tags {
    fn parse(words: &[&str], note: &str) -> Result<Self, Fault> {
        let mut tags = Self {
            note: note.to_owned(),
            ..Self::default()
        };
        for (index, &word) in words.iter().enumerate() {
            let expectation = match word {
                "should_panic" => Expectation::Panics,
                "no_run" => Expectation::Compiles,
                "compile_fail" => Expectation::FailsToCompile,
                "ignore" => Expectation::Ignored,
                _ if tags.take(word) => continue,
                _ if index == 0 => {
                    return Err((
                        format!("`{word}` is not a known language"),
                        "write `rust`, `output` or `text`, or add it to `languages` under [preprocessor.rfc]",
                    ));
                }
                _ => {
                    return Err((
                        format!("`{word}` is not a known tag"),
                        "use `should_panic`, `compile_fail`, `no_run`, `ignore`, `pending` or `editionNNNN`, and put a reason in parentheses",
                    ));
                }
            };
            if tags.expectation != Expectation::Succeeds {
                return Err((
                    format!("`{word}` contradicts the tag before it"),
                    "keep one of them",
                ));
            }
            tags.expectation = expectation;
        }
        match (tags.expectation, tags.error_codes.first()) {
            (Expectation::FailsToCompile, None) if note.is_empty() => Err((
                "this `compile_fail` names no error, so a typo would satisfy it".into(),
                "add the code, as in `compile_fail,E0382`, or words of the message in parentheses",
            )),
            (Expectation::FailsToCompile, _) => Ok(tags),
            (_, Some(code)) => Err((format!("`{code}` has no effect here"), "add `compile_fail`")),
            (Expectation::Compiles | Expectation::Ignored, _) if note.is_empty() => Err((
                "this block does not run, and gives no reason".into(),
                "add one, as in `rust,no_run (needs a GPU)`",
            )),
            _ => Ok(tags),
        }
    }

    /// Takes in a tag that sets no expectation, if `word` is one.
    fn take(&mut self, word: &str) -> bool {
        match word {
            "rust" => {}
            "pending" => self.pending = true,
            "edition2015" | "edition2018" | "edition2021" | "edition2024" => {
                self.edition = Some(word.replace("edition", ""))
            }
            _ if word.len() == 5
                && word
                    .strip_prefix('E')
                    .is_some_and(|digits| digits.parse::<u16>().is_ok()) =>
            {
                self.error_codes.push(word.to_owned());
            }
            _ => return DISPLAY_TAGS.contains(&word) || word.starts_with("hidelines="),
        }
        true
    }

    /// Whether the block is to be run, once it is no longer pending.
    pub fn runs(&self) -> bool {
        matches!(
            self.expectation,
            Expectation::Succeeds | Expectation::Panics
        )
    }
}
