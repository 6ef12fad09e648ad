//! Lets the update of a tied table add its two gradients.
