//! Tables on disk, turned into examples for a model (RFC 0010).
//!
//! A [`Table`] is read, a [`Schema`] is inferred from it, an [`Encoder`] is fitted to both, and
//! that encoder turns this table or any later one into [`Examples`].
//!
//! Nothing here knows about models, and no result depends on the order of a hash map.

mod bins;
mod cell;
mod decimal;
mod dialect;
mod encoder;
mod error;
mod examples;
mod header;
mod kind;
mod ngrams;
mod reader;
mod schema;
mod source;
mod stored;
mod table;
mod target;
mod text;
mod vocabulary;

pub use cell::{printable, quote};
pub use encoder::Encoder;
pub use error::{Error, Place, Result};
pub use examples::{Bags, Examples, Field, Gap, Labels, Layout};
pub use kind::Kind;
pub use reader::Reader;
pub use schema::{Feature, Options, Schema};
pub use table::Table;
pub use target::{Target, Task};
