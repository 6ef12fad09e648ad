//! What is offered.
#![allow(missing_docs, unused)]
pub fn support_table() -> String {
    todo!()
}
