//! The `scull` command (RFC 0011).

fn main() {
    todo!()
}
