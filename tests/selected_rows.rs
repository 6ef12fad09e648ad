use std::collections::BTreeMap;

use proptest::prelude::*;
use scull::{DType, SelectedRows, Tensor};

use crate::common::{cases, doubles, wave};

fn three_rows(dtype: DType) -> SelectedRows {
    let values = Tensor::new([3, 2], &[1, 2, 3, 4, 5, 6])
        .unwrap()
        .cast(dtype)
        .unwrap();
    SelectedRows::new(4, vec![2, 0, 2], values).unwrap()
}

#[test]
fn dense_form_adds_repeats() {
    let dense = three_rows(DType::I32).to_dense().unwrap();
    assert_eq!(
        dense,
        Tensor::new([4, 2], &[3, 4, 0, 0, 6, 8, 0, 0]).unwrap()
    );
}

proptest! {
    #![proptest_config(cases(100))]
    #[test]
    fn merge_matches_an_ordered_map(
        bits in 0..48u32,
        draws in prop::collection::vec(0..40i64, 0..600),
    ) {
        let height = 1usize << bits;
        let rows: Vec<i64> = draws.iter().map(|draw| draw * 0x1234_5678_9abd % height as i64).collect();
        let values = wave(rows.len(), 0);
        let mut expected = BTreeMap::new();
        for (row, value) in rows.iter().zip(&values) {
            *expected.entry(*row).or_insert(0.0f32) += value;
        }
        let values = Tensor::new([rows.len(), 1], &values).unwrap();
        let merged = SelectedRows::new(height, rows, values).unwrap().merge().unwrap();
        prop_assert_eq!(merged.rows(), expected.keys().copied().collect::<Vec<_>>());
        prop_assert_eq!(merged.values().to_vec::<f32>().unwrap(), expected.into_values().collect::<Vec<_>>());
    }
}

#[test]
fn merge_serves_every_type() {
    assert!(three_rows(DType::Bool).merge().is_err());
    for dtype in DType::ALL.into_iter().filter(|dtype| *dtype != DType::Bool) {
        let merged = three_rows(dtype).merge().unwrap();
        assert_eq!(
            (merged.rows(), merged.values().dtype()),
            (&[0, 2][..], dtype)
        );
        assert_eq!(doubles(merged.values()), [3.0, 4.0, 6.0, 8.0]);
        let none = SelectedRows::new(4, vec![], Tensor::zeros(dtype, [0, 2]).unwrap()).unwrap();
        assert_eq!(none.merge().unwrap().values().shape(), [0, 2]);
    }
    // Added one by one in bf16, the sum would stop at 256.
    let ones = Tensor::from_fn([512, 1], |_| half::bf16::ONE).unwrap();
    let merged = SelectedRows::new(1, vec![0; 512], ones)
        .unwrap()
        .merge()
        .unwrap();
    assert_eq!(doubles(merged.values()), [512.0]);
}

#[test]
fn construction_validates() {
    let values = Tensor::zeros(DType::F32, [2, 3]).unwrap();
    for rows in [vec![0, 4], vec![-1, 0], vec![0]] {
        assert!(SelectedRows::new(4, rows, values.clone()).is_err());
    }
    assert!(SelectedRows::new(1 << 50, vec![0, 1], values).is_err());
    assert!(SelectedRows::new(4, vec![], Tensor::new([], &[1.0f32]).unwrap()).is_err());
}
