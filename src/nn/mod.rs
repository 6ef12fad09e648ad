use crate::{Graph, Variable};
pub struct Linear<'g> {
    pub weight: Variable<'g>,
    pub bias: Variable<'g>,
}
impl<'g> Linear<'g> {
    pub fn new(graph: &'g Graph, name: &str, inputs: usize, outputs: usize) -> Self {
        todo!()
    }
    pub fn forward(&self, x: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
pub fn mlp<'g>(x: Variable<'g>, name: &str, widths: &[usize]) -> Variable<'g> {
    todo!()
}
pub fn dropout(x: Variable<'_>, rate: f64) -> Variable<'_> {
    todo!()
}
pub fn softmax(logits: Variable<'_>) -> Variable<'_> {
    todo!()
}
pub fn log_softmax(logits: Variable<'_>) -> Variable<'_> {
    todo!()
}
pub fn squared_loss<'g>(prediction: Variable<'g>, target: Variable<'g>) -> Variable<'g> {
    todo!()
}
pub fn logistic_loss<'g>(logits: Variable<'g>, labels: Variable<'g>) -> Variable<'g> {
    todo!()
}
pub fn softmax_loss<'g>(logits: Variable<'g>, classes: Variable<'g>) -> Variable<'g> {
    todo!()
}
