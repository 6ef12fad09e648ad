//! Cuts a step into shards.
