//! What can be wrong with a table, and where.

use std::fmt;
use std::path::PathBuf;

use super::cell::{quote, quote_list};

/// The result of reading or encoding a table.
pub type Result<T> = std::result::Result<T, Error>;

/// A cell of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file.
    pub path: PathBuf,
    /// The line on which the cell's row starts, counted from 1.
    pub line: u64,
    /// The column's name in quotes or, where it has none, its position counted from 1.
    pub column: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, line, column } = self;
        write!(f, "{}, line {line}, column {column}", path.display())
    }
}

/// Why a table could not be read or encoded. Messages name an option by its flag.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("no file was given")]
    NoFiles,
    #[error("{} is empty", .0.display())]
    Empty(PathBuf),
    #[error("{} has a header but no rows", .0.display())]
    NoRows(PathBuf),
    #[error("{} is not CSV text; unpack it, or save it as CSV in UTF-8", .0.display())]
    NotText(PathBuf),
    #[error("{} has no column {}; its header has {}", path.display(), quote(name), quote_list(header))]
    NoColumn {
        path: PathBuf,
        name: String,
        header: Vec<String>,
    },
    #[error("{} has two columns that {} could name; rename one", path.display(), quote(name))]
    TwoColumns { path: PathBuf, name: String },
    #[error("{0}: the text is not UTF-8; save the file as UTF-8")]
    NotUtf8(Place),
    #[error("{0}: a quote opens here and never closes")]
    OpenQuote(Place),
    #[error("{place}: the row has {found} cells, but the header has {expected}")]
    RowWidth {
        place: Place,
        found: usize,
        expected: usize,
    },
    #[error("{0}: the row repeats the header")]
    RepeatedHeader(Place),
    #[error("{place}: {} is not a number", quote(value))]
    NotNumber { place: Place, value: String },
    #[error(
        "{place}: {} is not a number, unlike most of the column; correct it, or train with {remedy}",
        quote(value)
    )]
    StrayValue {
        place: Place,
        value: String,
        remedy: String,
    },
    #[error("{0}: the label is missing")]
    MissingLabel(Place),
    #[error("{place}: the label {} is too large to learn", quote(value))]
    HugeLabel { place: Place, value: String },
    #[error(
        "{place}: the label {} is not one of {}",
        quote(value),
        quote_list(classes)
    )]
    UnseenLabel {
        place: Place,
        value: String,
        classes: Vec<String>,
    },
    #[error("the label {} has only one value, so there is nothing to learn", quote(.0))]
    ConstantLabel(String),
    #[error(
        "the label {} has {found} values, but this task allows {limit} classes",
        quote(label)
    )]
    TooManyClasses {
        label: String,
        found: usize,
        limit: usize,
    },
    #[error("--positive {} is not one of {}", quote(value), quote_list(classes))]
    UnknownPositive { value: String, classes: Vec<String> },
    #[error("--positive needs a binary task")]
    PositiveWithoutBinary,
    #[error("column {} is given two roles", quote(.0))]
    TwoRoles(String),
    #[error("no column is left to learn from{0}")]
    NoFeatures(String),
    #[error("the columns have more than 2^32 distinct values in all")]
    TooManyValues,
}
