//! The copy of a model's weights on a GPU.
