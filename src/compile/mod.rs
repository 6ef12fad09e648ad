pub struct Settings {
    pub seed: u64,
    pub threads: usize,
    pub instruction_set: crate::InstructionSet,
    pub fuse: bool,
    pub planner: std::sync::Arc<dyn crate::memory::Planner + Send + Sync>,
}
impl Default for Settings {
    fn default() -> Self {
        todo!()
    }
}
pub struct MemoryPlan {
    pub weights: usize,
    pub optimizer_state: usize,
    pub activations: usize,
    pub scratch: usize,
    pub inputs: usize,
}
impl MemoryPlan {
    pub fn total(&self) -> usize {
        todo!()
    }
}
impl std::fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
