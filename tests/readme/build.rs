//! Turns each Rust block of the README into a test.

fn main() {
    skeptic::generate_doc_tests(&["../../README.md"]);
}
