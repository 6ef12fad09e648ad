use crate::Result;
pub struct Block;
pub trait Planner {
    fn place(&self, blocks: &[Block]) -> Vec<usize>;
}
pub struct NoReuse;
pub struct LargestFirst;
impl Planner for NoReuse {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        todo!()
    }
}
impl Planner for LargestFirst {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        todo!()
    }
}
pub struct TensorPool;
impl TensorPool {
    pub fn new() -> Self {
        todo!()
    }
    pub fn request(&mut self, name: &str, bytes: usize, orders: &[usize]) -> Result<()> {
        todo!()
    }
    pub fn extend(&mut self, name: &str, orders: &[usize]) -> Result<()> {
        todo!()
    }
    pub fn finalize(&self, planner: &dyn Planner) -> Result<ArenaPlan> {
        todo!()
    }
}
pub struct ArenaPlan;
impl ArenaPlan {
    pub fn size(&self) -> usize {
        todo!()
    }
    pub fn lower_bound(&self) -> usize {
        todo!()
    }
    pub fn offset(&self, name: &str) -> Option<usize> {
        todo!()
    }
}
