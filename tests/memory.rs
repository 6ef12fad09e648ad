use std::sync::Arc;

use proptest::prelude::*;
use scull::memory::Lifespan::Forward;
use scull::memory::{Block, LargestFirst, NoReuse, Planner, Spec, TensorPool};
use scull::optim::{Adagrad, Adam};
use scull::{DType, Graph, Init, Settings, Trainer};

use crate::common::{cases, train_mixed};

proptest! {
    #![proptest_config(cases(200))]
    #[test]
    fn plans_are_valid(tensors in prop::collection::vec((1..2000usize, 0..20usize, 0..8usize), 0..40)) {
        for planner in [&NoReuse as &dyn Planner, &LargestFirst] {
            let mut pool = TensorPool::new();
            for (index, (bytes, first, span)) in tensors.iter().enumerate() {
                pool.request(&index.to_string(), Spec::new(DType::U8, [*bytes]), &[*first], Forward).unwrap();
                pool.extend(&index.to_string(), &[first + span], Forward).unwrap();
            }
            let plan = pool.finalize(planner).unwrap();
            prop_assert!(plan.size() >= plan.lower_bound());
            for order in 0..28 {
                let mut taken = vec![false; plan.size()];
                for (index, (bytes, first, span)) in tensors.iter().enumerate() {
                    let offset = plan.offset(&index.to_string()).unwrap();
                    prop_assert_eq!(offset % 64, 0);
                    if (*first..=first + span).contains(&order) {
                        prop_assert!(!taken[offset..offset + bytes].contains(&true));
                        taken[offset..offset + bytes].fill(true);
                    }
                }
            }
        }
    }
}

fn chain() -> TensorPool<'static> {
    let mut pool = TensorPool::new();
    for order in 0..10 {
        let spec = Spec::new(DType::U8, [640]);
        pool.request(&format!("t{order}"), spec, &[order, order + 1], Forward)
            .unwrap();
    }
    pool
}

#[test]
fn a_chain_needs_two_tensors() {
    let plan = chain().finalize(&LargestFirst).unwrap();
    assert_eq!((plan.size(), plan.lower_bound()), (1280, 1280));
    assert_eq!(chain().finalize(&NoReuse).unwrap().size(), 6400);
}

#[test]
fn bad_plans_are_refused() {
    #[derive(Debug)]
    struct Stride(usize);
    impl Planner for Stride {
        fn place(&self, blocks: &[Block]) -> Vec<usize> {
            (0..blocks.len()).map(|index| index * self.0).collect()
        }
    }
    assert!(chain().finalize(&Stride(640)).is_ok());
    for overlapping_or_unaligned in [0, 576, 641] {
        assert!(chain().finalize(&Stride(overlapping_or_unaligned)).is_err());
    }
}

#[test]
fn reuse_changes_no_bit() {
    let apart = train_mixed(Settings {
        planner: Arc::new(NoReuse),
        ..Settings::default()
    });
    assert!(train_mixed(Settings::default()) == apart);
}

#[test]
fn tables_have_no_dense_gradient() {
    let g = Graph::new();
    // Four terabytes: planning must not touch them.
    let table = g.parameter("table", [1 << 36, 16], Init::Normal(0.1));
    let loss = table
        .lookup(g.input("ids", DType::I64, [256]))
        .square()
        .sum();
    let adagrad = Trainer::builder(loss, Adagrad::new(0.1)).plan().unwrap();
    let adam = Trainer::builder(loss, Adam::new(0.1)).plan().unwrap();
    assert_eq!(
        (
            adagrad.weights,
            adagrad.optimizer_state,
            adam.optimizer_state
        ),
        (1 << 42, 1 << 42, 1 << 43)
    );
    assert!(adagrad.activations < 100_000 && adam.activations < 100_000);
    assert!(Trainer::new(loss, Adagrad::new(0.1)).is_err());
}
