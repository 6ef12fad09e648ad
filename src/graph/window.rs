#![allow(missing_docs, unused_variables, dead_code)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}
impl Window {
    pub fn new(size: usize) -> Self {
        todo!()
    }
    pub fn stride(self, stride: usize) -> Self {
        todo!()
    }
    pub fn padding(self, padding: usize) -> Self {
        todo!()
    }
}
