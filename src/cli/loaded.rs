//! A saved model of either kind.
