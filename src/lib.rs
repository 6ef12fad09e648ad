//! A training runtime for sparse models, planned memory and repeatable runs.
