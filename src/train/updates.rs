//! Adds the updates to a graph.
