//! What can go wrong in training, saving or loading a model.

use std::path::PathBuf;

/// The result of working with a ready-made model.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a model could not be trained, saved, loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(transparent)]
    Data(#[from] crate::data::Error),
    #[error(transparent)]
    Runtime(#[from] crate::Error),
    #[error("{} is not a scull model", .0.display())]
    NotModel(PathBuf),
    #[error("{} has format version {version}, which this release cannot read; upgrade scull", path.display())]
    Newer { path: PathBuf, version: u64 },
    #[error("{} is damaged; copy it or train it again", .0.display())]
    Damaged(PathBuf),
    #[error("no label of the validation rows is among the training labels")]
    NoKnownLabel,
}
