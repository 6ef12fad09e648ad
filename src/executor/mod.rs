use crate::{Element, MergedRows, Result, Tensor};
#[derive(Clone, Copy)]
pub struct Feed<'a>(&'a str);
pub trait FeedData {}
impl<T: Element> FeedData for [T] {}
impl<T: Element, const N: usize> FeedData for [T; N] {}
impl<T: Element> FeedData for Vec<T> {}
impl FeedData for Tensor {}
pub fn feed<'a>(name: &'a str, data: &'a (impl FeedData + ?Sized)) -> Feed<'a> {
    todo!()
}
pub struct Outputs<'a>(&'a ());
impl<'a> Outputs<'a> {
    pub fn values<T: Element>(&self, index: usize) -> Result<&'a [T]> {
        todo!()
    }
    pub fn tensor(&self, index: usize) -> Result<Tensor> {
        todo!()
    }
    pub fn rows(&self, index: usize) -> Result<MergedRows> {
        todo!()
    }
}
