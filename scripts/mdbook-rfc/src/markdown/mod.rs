//! Reads Markdown as mdBook does, and keeps the way back to the author's line.

pub mod block;
pub mod document;
pub mod fence;
mod include;
pub mod link;

pub use self::document::Document;
