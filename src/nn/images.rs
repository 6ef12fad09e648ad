#![allow(missing_docs, unused_variables, dead_code)]
use super::Window;
use crate::Variable;
pub fn conv2d<'g>(images: Variable<'g>, weight: Variable<'g>, window: Window) -> Variable<'g> {
    todo!()
}
pub fn grouped_conv2d<'g>(
    images: Variable<'g>,
    weight: Variable<'g>,
    window: Window,
    groups: usize,
) -> Variable<'g> {
    todo!()
}
pub fn max_pool2d(images: Variable<'_>, window: Window) -> Variable<'_> {
    todo!()
}
pub fn mean_pool2d(images: Variable<'_>, window: Window) -> Variable<'_> {
    todo!()
}
