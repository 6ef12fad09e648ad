//! One module per RFC. Each test holds a guarantee that its RFC names.
