//! Text to tokens, and back.

use tokenizers::{DecodeOptions, EncodeOptions, TruncationParams};

use super::Pretrained;
use super::folder::TOKENIZER;
use crate::{Error, Result};

/// A model's own way of cutting text into tokens.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    json: Vec<u8>,
}

impl Pretrained {
    /// Reads the model's `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = &self.folder().join(TOKENIZER[0]);
        Tokenizer::from_json(std::fs::read(path).map_err(Error::io(path))?)
            .map_err(Error::in_file(path))
    }
}

impl Tokenizer {
    /// From the contents of a `tokenizer.json`, for byte pairs or word pieces.
    pub fn from_json(json: Vec<u8>) -> Result<Self> {
        Ok(Self {
            inner: tokenizers::from_bytes(&json).map_err(failed)?,
            json,
        })
    }

    /// What it was made from.
    pub fn json(&self) -> &[u8] {
        &self.json
    }

    /// All of the text, with any tokens that the model puts around it.
    pub fn encode(&self, text: &str) -> Result<Vec<i64>> {
        self.encode_with(text, EncodeOptions::default().without_truncation())
    }

    /// At most `limit` tokens, those around the text included, and whether its end was cut off.
    pub fn encode_within(&self, text: &str, limit: usize) -> Result<(Vec<i64>, bool)> {
        let whole = self.encode(text)?;
        if whole.len() <= limit {
            return Ok((whole, false));
        }
        let truncation = TruncationParams::new(limit);
        Ok((
            self.encode_with(text, EncodeOptions::default().with_truncation(truncation))?,
            true,
        ))
    }

    fn encode_with(&self, text: &str, options: EncodeOptions) -> Result<Vec<i64>> {
        let encodings = self
            .inner
            .encode(text, &options.without_padding())
            .wait()
            .map_err(failed)?;
        let ids = encodings.iter().flat_map(|encoding| encoding.ids());
        Ok(ids.map(|id| i64::from(*id)).collect())
    }

    /// The text that these tokens stand for.
    pub fn decode(&self, tokens: &[i64]) -> Result<String> {
        let ids = tokens.iter().map(|token| {
            u32::try_from(*token).map_err(|_| failed(format!("there is no token {token}")))
        });
        self.inner
            .decode(&ids.collect::<Result<Vec<_>>>()?, &DecodeOptions::default())
            .map_err(failed)
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the tokenizer failed: {error}"))
}
