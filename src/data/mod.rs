//! Tables on disk, turned into examples for a model (RFC 0010).
//!
//! A [`Table`] is read, a [`Schema`] is inferred from it, an [`Encoder`] is fitted to both, and
//! that encoder turns this table or any later one into [`Examples`]. A [`Corpus`] does the first
//! step for an input of any size: its table is a sample, and its [`Windows`] give all rows (RFC 0030).
//!
//! Nothing here knows about models, and no result depends on the order of a hash map.

mod bins;
mod blocks;
mod cell;
mod classes;
mod column;
mod corpus;
mod dates;
mod decimal;
mod dialect;
mod encoder;
mod encoding;
mod error;
mod examples;
mod form;
mod header;
mod ids;
mod kind;
mod lists;
mod ngrams;
mod parquet;
mod quotes;
mod reader;
mod scan;
mod schema;
mod sharing;
mod short;
mod source;
mod stored;
mod table;
mod target;
mod text;
mod vocabulary;
mod windows;
mod writer;

pub use cell::{printable, quote};
pub use corpus::{Corpus, Reading};
pub use dates::DateOrder;
pub use decimal::Decimal;
pub use encoder::{Address, Category, Encoder};
pub use error::{Error, Place, Result};
#[cfg(feature = "models")]
pub(crate) use examples::gather;
pub use examples::{Bags, Examples, Field, Gap, Labels, Layout};
pub use header::find_name;
pub use kind::Kind;
pub use reader::Reader;
pub use schema::{Feature, Options, Schema};
pub use table::Table;
pub use target::{Target, Task};
pub use windows::Windows;
pub use writer::Writer;
