//! Replays a program on a GPU.
