//! Design-first work on a Rust crate: RFCs whose examples run and whose status is proved by tests.

fn main() {
    todo!("RFC 0001")
}
