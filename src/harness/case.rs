//! Compares an operator's compiled values and gradients with the reference.

use std::collections::HashMap;

use super::Input;
use super::reference::{Numbers, Reference, numbers};
use crate::graph::ir::Value;
use crate::graph::op::Role;
use crate::tensor::random::Draws;
use crate::{
    DType, Error, Graph, InstructionSet, Place, Predictor, Result, Settings, Tensor, Variable,
    Weights, feed, gradients,
};

/// Differences are measured against one plus the largest expected magnitude.
const TOLERANCES: [(DType, f64); 2] = [(DType::F64, 1e-11), (DType::F32, 1e-4)];
const SLOPE_TOLERANCE: f64 = 1e-6;
/// A step may straddle a kink, such as relu's, so a smaller one gets a second try.
const STEPS: [f64; 2] = [1e-6, 1e-8];

type Build<'a> = dyn for<'g> Fn(&[Variable<'g>]) -> Variable<'g> + 'a;

/// An operator, and inputs to check it on. Parameters that it makes are checked like inputs.
pub struct Case<'a> {
    name: String,
    inputs: Vec<Input>,
    build: Box<Build<'a>>,
    expected: Option<Tensor>,
}

/// A case, built in one precision.
struct Built<'g> {
    graph: &'g Graph,
    /// The inputs' names and data, then those of the weights on the result in the checked sum.
    feeds: Vec<(String, Tensor)>,
    /// Each symbol's size.
    sizes: Vec<usize>,
    result: Variable<'g>,
    /// The names of the inputs and parameters whose gradients are checked.
    leaves: Vec<String>,
    weights: Weights,
}

const UPSTREAM: &str = "harness upstream";

impl<'a> Case<'a> {
    /// `build` is given a variable for each input. It is called in `f32` and in `f64`.
    pub fn new(
        name: &str,
        inputs: impl IntoIterator<Item = Input>,
        build: impl for<'g> Fn(&[Variable<'g>]) -> Variable<'g> + 'a,
    ) -> Self {
        Self {
            name: name.into(),
            inputs: inputs.into_iter().collect(),
            build: Box::new(build),
            expected: None,
        }
    }

    /// Also requires this result, to the precision of `f32`.
    pub fn expect(mut self, expected: Tensor) -> Self {
        self.expected = Some(expected);
        self
    }

    /// Returns [`Error::Mismatch`] for the first wrong value or gradient.
    pub fn check(&self) -> Result<()> {
        self.check_on(Place::Cpu)
    }

    /// The same, with the kernels of `place`.
    pub fn check_on(&self, place: Place) -> Result<()> {
        let sets = InstructionSet::available().into_iter();
        let sets: Vec<_> = sets
            .take(if place == Place::Cpu { usize::MAX } else { 1 })
            .collect();
        // The result, then each gradient. The first run's gradients, once checked, judge the others'.
        let mut truths: Vec<Numbers> = Vec::new();
        for (dtype, tolerance) in TOLERANCES {
            let graph = Graph::with_dtype(dtype);
            let built = self.build_in(&graph)?;
            let outputs = built.outputs();
            for &set in &sets {
                let actual = built.run(&outputs, place, set)?;
                let set = if place == Place::Cpu {
                    set.to_string()
                } else {
                    place.to_string()
                };
                if truths.is_empty() {
                    truths = self.establish(&built, &actual)?;
                }
                for (index, (actual, truth)) in actual.iter().zip(&truths).enumerate() {
                    let what = index.checked_sub(1).map_or("the result".into(), |leaf| {
                        format!("the gradient of {}", built.leaves[leaf])
                    });
                    self.compare(
                        &format!("{what}, in {dtype} on {set}"),
                        &numbers(actual)?,
                        truth,
                        tolerance,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn build_in<'g>(&self, graph: &'g Graph) -> Result<Built<'g>> {
        let (mut variables, mut feeds, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
        let mut symbols = HashMap::new();
        for (index, input) in self.inputs.iter().enumerate() {
            let name = format!("input {index}");
            let variable = input.declare(graph, &name, &mut symbols);
            feeds.push((
                name.clone(),
                input
                    .data(Draws::new(0).named(&name))?
                    .cast(variable.dtype())?,
            ));
            leaves.extend(input.fixed.is_none().then_some(name));
            variables.push(variable);
        }
        let result = (self.build)(&variables);
        let weights = Weights::new(graph, 0)?;
        let ir = graph.ir();
        let parameters = ir
            .weights()
            .filter(|(weight, _)| weight.role == Role::Parameter);
        leaves.extend(parameters.map(|(weight, _)| weight.name.clone()));
        let sizes = ir
            .symbols
            .iter()
            .map(|symbol| symbols.get(&symbol.name).map_or(1, |known| known.1));
        let sizes: Vec<_> = sizes.collect();
        let shape: Vec<_> = result
            .shape()
            .iter()
            .map(|dim| dim.evaluate(|symbol| sizes[symbol]))
            .collect();
        let upstream = Input::values(shape).data(Draws::new(0).named(UPSTREAM))?;
        feeds.push((UPSTREAM.into(), upstream.cast(result.dtype())?));
        Ok(Built {
            graph,
            feeds,
            sizes,
            result,
            leaves,
            weights,
        })
    }

    /// Finds the true result, and checks the gradients among `actual` by finite differences.
    fn establish(&self, built: &Built, actual: &[Tensor]) -> Result<Vec<Numbers>> {
        let known = built.known()?;
        let result = built.reference(known.clone())?;
        if let Some(expected) = &self.expected {
            if expected.shape() != actual[0].shape() {
                return Err(
                    self.mismatch(format!("the result has the shape {:?}", actual[0].shape()))
                );
            }
            self.compare("the result", &result, &numbers(expected)?, TOLERANCES[1].1)?;
        }
        let mut truths = vec![result];
        for (leaf, gradient) in built.leaves.iter().zip(&actual[1..]) {
            truths.push(numbers(gradient)?);
            self.check_slope(built, &known, leaf, &truths[truths.len() - 1])?;
        }
        Ok(truths)
    }

    /// Moves all of a leaf's elements at once, each by a random amount, so that an error in any one
    /// element of the gradient shows in the slope.
    fn check_slope(
        &self,
        built: &Built,
        known: &HashMap<Value, Numbers>,
        leaf: &str,
        gradient: &[f64],
    ) -> Result<()> {
        let (value, draws) = (built.value(leaf), Draws::new(1).named(leaf));
        let amount = |index| f64::from(draws.uniform(index)).mul_add(2.0, -1.0);
        let direction: Vec<f64> = (0..gradient.len() as u64)
            .map(amount)
            .map(|x| x + x.signum())
            .collect();
        let terms = gradient
            .iter()
            .zip(&direction)
            .map(|(gradient, direction)| gradient * direction);
        let (claimed, scale) = (
            terms.clone().sum::<f64>(),
            terms.map(|term| term * term).sum::<f64>().sqrt(),
        );
        let moved = |step: f64| {
            let mut known = known.clone();
            let moved = known[&value]
                .iter()
                .zip(&direction)
                .map(|(x, direction)| x + step * direction);
            known.insert(value, moved.collect::<Vec<_>>().into());
            built.reference(known)
        };
        let mut slopes = Vec::new();
        for step in STEPS {
            let (above, below) = (moved(step)?, moved(-step)?);
            let changes = above
                .iter()
                .zip(&*below)
                .map(|(above, below)| (above - below) / (2.0 * step));
            let slope: f64 = changes
                .zip(&*known[&built.value(UPSTREAM)])
                .map(|(change, weight)| change * weight)
                .sum();
            if (slope - claimed).abs() <= SLOPE_TOLERANCE * (1.0 + scale) {
                return Ok(());
            }
            slopes.push(slope);
        }
        Err(self.mismatch(format!(
            "the gradient of {leaf} gives a slope of {claimed}, but finite differences give {}",
            slopes[0]
        )))
    }

    fn compare(&self, what: &str, actual: &[f64], expected: &[f64], tolerance: f64) -> Result<()> {
        let finite = expected.iter().filter(|x| x.is_finite());
        let allowed = tolerance * (1.0 + finite.fold(0.0, |largest: f64, x| largest.max(x.abs())));
        let agree =
            |a: f64, e: f64| a == e || (a - e).abs() <= allowed || (a.is_nan() && e.is_nan());
        assert_eq!(actual.len(), expected.len());
        match (0..actual.len()).find(|index| !agree(actual[*index], expected[*index])) {
            Some(index) => Err(self.mismatch(format!(
                "{what}: element {index} is {}, not {}",
                actual[index], expected[index]
            ))),
            None => Ok(()),
        }
    }

    fn mismatch(&self, message: String) -> Error {
        Error::Mismatch(format!("case \"{}\": {message}", self.name))
    }
}

impl<'g> Built<'g> {
    fn value(&self, name: &str) -> Value {
        self.graph
            .find(name)
            .and_then(|variable| variable.value)
            .expect("it was declared")
    }

    /// The result, then the gradients of a weighted sum of it.
    fn outputs(&self) -> Vec<Variable<'g>> {
        let upstream = self
            .graph
            .input(UPSTREAM, self.result.dtype(), self.result.shape());
        let leaves: Vec<_> = self
            .leaves
            .iter()
            .filter_map(|name| self.graph.find(name))
            .collect();
        let mut outputs = vec![self.result];
        if !leaves.is_empty() {
            outputs.extend(gradients((self.result * upstream).sum(), &leaves));
        }
        outputs
    }

    fn run(
        &self,
        outputs: &[Variable],
        place: Place,
        instruction_set: InstructionSet,
    ) -> Result<Vec<Tensor>> {
        let settings = Settings {
            place,
            instruction_set,
            threads: 1,
            poison: true,
            ..Settings::default()
        };
        let mut predictor =
            Predictor::with_settings(outputs.iter().copied(), &self.weights, &settings)?;
        let feeds: Vec<_> = self
            .feeds
            .iter()
            .map(|(name, data)| feed(name, data))
            .collect();
        let results = predictor.run(&feeds)?;
        (0..outputs.len())
            .map(|index| results.tensor(index))
            .collect()
    }

    /// The inputs and the weights.
    fn known(&self) -> Result<HashMap<Value, Numbers>> {
        let mut known = HashMap::new();
        for (name, data) in &self.feeds {
            known.insert(self.value(name), numbers(data)?);
        }
        for name in self.weights.names() {
            known.insert(self.value(&name), numbers(&self.weights.get(&name)?)?);
        }
        Ok(known)
    }

    fn reference(&self, known: HashMap<Value, Numbers>) -> Result<Numbers> {
        let (ir, sizes) = (&*self.graph.ir(), &self.sizes);
        Reference { ir, sizes, known }
            .evaluate(self.result.value.expect("the graph has no mistake"))
    }
}
