//! Finds the arguments that a result can overwrite.
