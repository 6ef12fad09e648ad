#[derive(Clone, Copy)]
pub struct InstructionSet;
impl InstructionSet {
    pub fn available() -> Vec<Self> {
        todo!()
    }
}
impl std::fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
