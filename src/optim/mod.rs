use crate::Variable;
pub enum Reach {
    TouchedRows,
    AllRows,
}
pub trait Optimizer {
    fn learning_rate(&self) -> f64;
    fn reach(&self) -> Reach;
    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g>;
}
pub struct Row<'g> {
    pub weight: Variable<'g>,
    pub gradient: Variable<'g>,
    pub rate: Variable<'g>,
}
impl<'g> Row<'g> {
    pub fn shared_state(&mut self, name: &str, initial: f64) -> Variable<'g> {
        todo!()
    }
    pub fn assign(&mut self, state: Variable<'g>, value: Variable<'g>) -> Variable<'g> {
        todo!()
    }
    pub fn sum(&self, x: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
pub struct Sgd {
    pub learning_rate: f64,
}
pub struct Adagrad {
    pub learning_rate: f64,
    pub initial_sum: f64,
    pub epsilon: f64,
}
pub struct Adam {
    pub learning_rate: f64,
}
impl Sgd {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
impl Optimizer for Sgd {
    fn learning_rate(&self) -> f64 {
        todo!()
    }
    fn reach(&self) -> Reach {
        todo!()
    }
    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        todo!()
    }
}
impl Adagrad {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
impl Optimizer for Adagrad {
    fn learning_rate(&self) -> f64 {
        todo!()
    }
    fn reach(&self) -> Reach {
        todo!()
    }
    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        todo!()
    }
}
impl Adam {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
impl Optimizer for Adam {
    fn learning_rate(&self) -> f64 {
        todo!()
    }
    fn reach(&self) -> Reach {
        todo!()
    }
    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        todo!()
    }
}
