use crate::{DType, Element, Layout, Result, Tensor};
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dim;
impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        todo!()
    }
}
impl std::ops::Mul<usize> for Dim {
    type Output = Dim;
    fn mul(self, factor: usize) -> Dim {
        todo!()
    }
}
pub trait IntoShape {}
impl<const N: usize> IntoShape for [usize; N] {}
impl IntoShape for [Dim; 1] {}
impl IntoShape for [Dim; 2] {}
impl IntoShape for Vec<Dim> {}
impl<A: Into<Dim>, B: Into<Dim>> IntoShape for (A, B) {}
impl<A: Into<Dim>, B: Into<Dim>, C: Into<Dim>> IntoShape for (A, B, C) {}
#[derive(Clone)]
pub enum Init {
    Zeros,
    Constant(f64),
    Uniform(f64),
    Normal(f64),
    Tensor(Tensor),
}
#[derive(Clone)]
pub struct Type;
pub struct Call<'a>(&'a ());
impl<'a> Call<'a> {
    pub fn input<T: Element>(&self, index: usize) -> Result<&'a [T]> {
        todo!()
    }
    pub fn output<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        todo!()
    }
}
pub trait Operator {
    fn name(&self) -> &str;
    fn types(&self, inputs: &[Type]) -> Result<Vec<Type>, String>;
    fn run(&self, call: &mut Call) -> Result<()>;
}
pub struct Graph;
impl std::fmt::Display for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
impl Graph {
    pub fn new() -> Self {
        todo!()
    }
    pub fn with_dtype(dtype: DType) -> Self {
        todo!()
    }
    pub fn symbol(&self, name: &str, bound: usize) -> Dim {
        todo!()
    }
    pub fn input(&self, name: &str, dtype: DType, shape: impl IntoShape) -> Variable<'_> {
        todo!()
    }
    pub fn parameter(&self, name: &str, shape: impl IntoShape, init: Init) -> Variable<'_> {
        todo!()
    }
    pub fn state(&self, name: &str, shape: impl IntoShape, init: Init) -> Variable<'_> {
        todo!()
    }
    pub fn constant(&self, tensor: Tensor) -> Variable<'_> {
        todo!()
    }
    pub fn find(&self, name: &str) -> Option<Variable<'_>> {
        todo!()
    }
    pub fn custom(&self, operator: impl Operator, inputs: &[Variable]) -> Vec<Variable<'_>> {
        todo!()
    }
    pub fn verify(&self) -> Result<()> {
        todo!()
    }
}
#[derive(Clone, Copy)]
pub struct Bags<'g>(&'g Graph);
impl<'g> Bags<'g> {
    pub fn fixed(ids: Variable<'g>) -> Self {
        todo!()
    }
    pub fn ragged(ids: Variable<'g>, offsets: Variable<'g>) -> Self {
        todo!()
    }
    pub fn weighted(self, weights: Variable<'g>) -> Self {
        todo!()
    }
    pub fn padding(self, id: i64) -> Self {
        todo!()
    }
}
pub trait Operand {}
impl Operand for f64 {}
impl Operand for Variable<'_> {}
#[derive(Clone, Copy)]
pub struct Variable<'g>(&'g Graph);
impl std::ops::Neg for Variable<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        todo!()
    }
}
impl<R: Operand> std::ops::Add<R> for Variable<'_> {
    type Output = Self;
    fn add(self, right: R) -> Self {
        todo!()
    }
}
impl<'g> std::ops::Add<Variable<'g>> for f64 {
    type Output = Variable<'g>;
    fn add(self, right: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
impl<R: Operand> std::ops::Sub<R> for Variable<'_> {
    type Output = Self;
    fn sub(self, right: R) -> Self {
        todo!()
    }
}
impl<'g> std::ops::Sub<Variable<'g>> for f64 {
    type Output = Variable<'g>;
    fn sub(self, right: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
impl<R: Operand> std::ops::Mul<R> for Variable<'_> {
    type Output = Self;
    fn mul(self, right: R) -> Self {
        todo!()
    }
}
impl<'g> std::ops::Mul<Variable<'g>> for f64 {
    type Output = Variable<'g>;
    fn mul(self, right: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
impl<R: Operand> std::ops::Div<R> for Variable<'_> {
    type Output = Self;
    fn div(self, right: R) -> Self {
        todo!()
    }
}
impl<'g> std::ops::Div<Variable<'g>> for f64 {
    type Output = Variable<'g>;
    fn div(self, right: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
impl<'g> Variable<'g> {
    pub fn abs(self) -> Self {
        todo!()
    }
    pub fn sqrt(self) -> Self {
        todo!()
    }
    pub fn exp(self) -> Self {
        todo!()
    }
    pub fn ln(self) -> Self {
        todo!()
    }
    pub fn ln_1p(self) -> Self {
        todo!()
    }
    pub fn tanh(self) -> Self {
        todo!()
    }
    pub fn square(self) -> Self {
        todo!()
    }
    pub fn relu(self) -> Self {
        todo!()
    }
    pub fn sigmoid(self) -> Self {
        todo!()
    }
    pub fn softplus(self) -> Self {
        todo!()
    }
    pub fn sum(self) -> Self {
        todo!()
    }
    pub fn mean(self) -> Self {
        todo!()
    }
    pub fn flatten(self) -> Self {
        todo!()
    }
    pub fn detach(self) -> Self {
        todo!()
    }
    pub fn to_dense(self) -> Self {
        todo!()
    }
    pub fn maximum(self, other: impl Operand) -> Self {
        todo!()
    }
    pub fn minimum(self, other: impl Operand) -> Self {
        todo!()
    }
    pub fn less(self, other: impl Operand) -> Self {
        todo!()
    }
    pub fn equal(self, other: impl Operand) -> Self {
        todo!()
    }
    pub fn sum_axis(self, axis: isize) -> Self {
        todo!()
    }
    pub fn mean_axis(self, axis: isize) -> Self {
        todo!()
    }
    pub fn max_axis(self, axis: isize) -> Self {
        todo!()
    }
    pub fn unsqueeze(self, axis: isize) -> Self {
        todo!()
    }
    pub fn graph(self) -> &'g Graph {
        todo!()
    }
    pub fn shape(self) -> Vec<Dim> {
        todo!()
    }
    pub fn layout(self) -> Layout {
        todo!()
    }
    pub fn pow(self, exponent: f64) -> Self {
        todo!()
    }
    pub fn clamp(self, low: f64, high: f64) -> Self {
        todo!()
    }
    pub fn select(self, then: impl Operand, otherwise: impl Operand) -> Self {
        todo!()
    }
    pub fn cast(self, dtype: DType) -> Self {
        todo!()
    }
    pub fn matmul(self, right: Self) -> Self {
        todo!()
    }
    pub fn reshape(self, shape: impl IntoShape) -> Self {
        todo!()
    }
    pub fn broadcast(self, shape: impl IntoShape) -> Self {
        todo!()
    }
    pub fn transpose(self, a: isize, b: isize) -> Self {
        todo!()
    }
    pub fn permute(self, axes: &[usize]) -> Self {
        todo!()
    }
    pub fn slice(self, axis: isize, range: std::ops::Range<usize>) -> Self {
        todo!()
    }
    pub fn concat(parts: &[Self], axis: isize) -> Self {
        todo!()
    }
    pub fn one_hot(self, classes: usize) -> Self {
        todo!()
    }
    pub fn lookup(self, ids: Self) -> Self {
        todo!()
    }
    pub fn bag_sum(self, bags: Bags<'g>) -> Self {
        todo!()
    }
    pub fn bag_mean(self, bags: Bags<'g>) -> Self {
        todo!()
    }
    pub fn assign(self, value: Self) {
        todo!()
    }
    pub fn with_gradient<const N: usize>(
        self,
        inputs: [Self; N],
        rule: impl for<'h> Fn([Variable<'h>; N], Variable<'h>, Variable<'h>) -> [Variable<'h>; N],
    ) -> Self {
        todo!()
    }
}
