use proptest::prelude::*;
use scull::formats::{Archive, paddle};
use scull::harness::{Case, Input};
use scull::{
    Array, Coo, DType, Graph, Init, Layout, Place, SelectedRows, SparseCoo, Tensor, evaluate, feed,
    gradients,
};

use crate::common::{assert_close, cases, doubles, ids, wave};

fn counting(dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::from_fn(shape, |i| i as i32)
        .unwrap()
        .cast(dtype)
        .unwrap()
}

fn drawn_rows(height: usize, count: usize, width: usize, phase: usize) -> SelectedRows {
    let values = Tensor::new([count, width], &wave(count * width, phase)).unwrap();
    SelectedRows::new(height, ids(count, height, phase), values).unwrap()
}

fn dense(array: &dyn Array) -> Vec<f64> {
    doubles(&array.to_dense().unwrap())
}

#[test]
fn one_interface() {
    let tensor = counting(DType::I16, &[3, 2]);
    let rows = SelectedRows::from_dense(&tensor).unwrap();
    let coo = SparseCoo::from_dense(&tensor, 2).unwrap();
    let arrays: [(&dyn Array, Layout); 3] = [
        (&tensor, Layout::Dense),
        (&rows, Layout::Rows),
        (&coo, Layout::Coo),
    ];
    for (array, layout) in arrays {
        assert_eq!((array.shape(), array.dtype()), (&[3, 2][..], DType::I16));
        assert_eq!((array.place(), array.layout()), (Place::Cpu, layout));
        assert_eq!(array.to_dense().unwrap(), tensor);
    }
    assert_eq!(coo.values().shape(), [5]);
    assert_eq!(
        rows.to_string(),
        "rows of i16[3, 2]: [0, 1, 2] are i16[3, 2] [[0, 1], [2, 3], [4, 5]]"
    );
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn row_arithmetic_matches_dense(height in 1..30usize, count in 0..60usize, width in 0..5usize) {
        let (a, b) = (drawn_rows(height, count, width, 0), drawn_rows(height, 7, width, 1));
        let map = |f: &dyn Fn(f64) -> f64| dense(&a).into_iter().map(f).collect::<Vec<_>>();
        let sum: Vec<_> = dense(&a).iter().zip(dense(&b)).map(|(a, b)| a + b).collect();
        assert_close(&dense(&a.add(&b).unwrap()), &sum, 1e-5);
        let mut target = b.to_dense().unwrap();
        a.add_to(&mut target).unwrap();
        assert_close(&doubles(&target), &sum, 1e-5);
        assert_close(&dense(&a.scale(-2.5).unwrap()), &map(&|x| x * -2.5), 1e-5);
        let merged = a.merge().unwrap();
        assert_close(&dense(&merged.clamp(-0.25, 0.5).unwrap()), &map(&|x| x.clamp(-0.25, 0.5)), 0.0);
        assert_close(&[merged.norm().unwrap()], &[map(&|x| x * x).iter().sum::<f64>().sqrt()], 1e-9);
        let again = SelectedRows::from_dense(&a.to_dense().unwrap()).unwrap();
        prop_assert_eq!(dense(&again), dense(&a));
        prop_assert!(again.rows().len() <= merged.rows().len());
    }

    #[test]
    fn coo_matches_dense(shape in prop::collection::vec(1..5usize, 0..4), split in 0..4usize, count in 0..40usize) {
        let (sparse, inner) = shape.split_at(split.min(shape.len()));
        let width: usize = inner.iter().product();
        let axes: Vec<Vec<i64>> = sparse.iter().zip(0..).map(|(size, phase)| ids(count, *size, phase)).collect();
        let mut expected = vec![0.0; shape.iter().product()];
        for entry in 0..count {
            let position = axes.iter().zip(sparse).fold(0, |at, (axis, size)| at * size + axis[entry] as usize);
            (0..width).for_each(|i| expected[position * width + i] += (entry * width + i) as f64);
        }
        let indices = Tensor::new([sparse.len(), count], &axes.concat()).unwrap();
        let coo = SparseCoo::new(&shape, indices, counting(DType::F64, &[&[count], inner].concat())).unwrap();
        prop_assert_eq!(&dense(&coo), &expected);

        let coalesced = coo.coalesce().unwrap();
        prop_assert_eq!(&dense(&coalesced), &expected);
        let (entries, flat) = (coalesced.values().shape()[0], coalesced.indices().to_vec::<i64>().unwrap());
        let coordinates = (0..entries).map(|entry| flat.iter().skip(entry).step_by(entries).collect::<Vec<_>>());
        prop_assert!(coordinates.is_sorted_by(|a, b| a < b));
        prop_assert_eq!(&dense(&SparseCoo::from_dense(&coo.to_dense().unwrap(), sparse.len()).unwrap()), &expected);
        if !shape.is_empty() {
            let rows = coo.to_rows().unwrap();
            prop_assert_eq!(&dense(&rows), &expected);
            prop_assert_eq!(&dense(&SparseCoo::from_rows(&rows).unwrap()), &expected);
        }
    }

    #[test]
    fn products_have_gradients(rows in 1..40usize, columns in 1..20usize, width in 1..40usize, count in 0..90usize) {
        let indices = Tensor::new([2, count], &[ids(count, rows, 0), ids(count, columns, 1)].concat()).unwrap();
        let values = Tensor::new([count], &wave(count, 0)).unwrap();
        let matrix = SparseCoo::new([rows, columns], indices, values).unwrap().coalesce().unwrap();
        let right = Tensor::new([columns, width], &wave(columns * width, 2)).unwrap();
        let g = Graph::new();
        let expected = evaluate(g.constant(matrix.to_dense().unwrap()).matmul(g.constant(right.clone())), &[]).unwrap();

        let indices = Input::fixed(matrix.indices().clone()).symbol(1, "entries");
        let check = |values: Input, right, expected: Option<Tensor>| {
            let inputs = [indices.clone(), values.symbol(0, "entries"), right];
            let case = Case::new("sparse product", inputs, |x| Coo::new(x[0], x[1], rows).matmul(x[2]));
            expected.into_iter().fold(case, Case::expect).check().unwrap();
        };
        check(Input::fixed(matrix.values().clone()), Input::fixed(right), Some(expected));
        check(Input::values(matrix.values().shape()), Input::values([columns, width]), None);
    }
}

#[test]
fn row_arithmetic_refuses_what_does_not_fit() {
    let rows = drawn_rows(4, 3, 2, 0);
    assert!(
        rows.add(&drawn_rows(5, 3, 2, 0)).is_err() && rows.add(&drawn_rows(4, 3, 1, 0)).is_err()
    );
    for mut other in [counting(DType::F32, &[5, 2]), counting(DType::F64, &[4, 2])] {
        let before = other.clone();
        assert!(rows.add_to(&mut other).is_err() && other == before);
    }
    let merged = rows.merge().unwrap();
    assert!(merged.clamp(1.0, 2.0).is_err() && merged.clamp(f64::NAN, 2.0).is_err());
    assert!(SelectedRows::from_dense(&counting(DType::F32, &[])).is_err());
    let huge = SelectedRows::from_dense(&Tensor::new([2], &[3e300, 4e300]).unwrap()).unwrap();
    assert_close(&[huge.norm().unwrap()], &[5e300], 1e-12);
}

#[test]
fn coo_in_every_type() {
    for dtype in DType::ALL {
        let tensor = counting(dtype, &[2, 3, 2]).transpose(0, 1).unwrap();
        for sparse_axes in 0..=3 {
            assert_eq!(
                SparseCoo::from_dense(&tensor, sparse_axes)
                    .unwrap()
                    .to_dense()
                    .unwrap(),
                tensor
            );
            for shape in [[2, 3, 2], [0, 3, 0]] {
                let empty = SparseCoo::empty(dtype, shape, sparse_axes).unwrap();
                assert_eq!(empty.indices().shape(), [sparse_axes, 0]);
                assert_eq!(
                    empty.to_dense().unwrap(),
                    Tensor::zeros(dtype, shape).unwrap()
                );
            }
        }
    }
}

#[test]
fn coo_validates() {
    let new = |shape: &[usize], indices: &[i64], values: &[usize]| {
        SparseCoo::new(
            shape,
            Tensor::new([2, 1], indices).unwrap(),
            counting(DType::F32, values),
        )
    };
    assert!(new(&[2, 3], &[1, 2], &[1]).is_ok());
    assert!(new(&[2, 3], &[0, 3], &[1]).is_err() && new(&[2, 3], &[1, -1], &[1]).is_err());
    assert!(new(&[2, 3], &[1, 2], &[2]).is_err() && new(&[2, 3, 4], &[1, 2], &[1, 5]).is_err());
    assert!(new(&[2], &[1, 2], &[1]).is_err() && new(&[1 << 30, 1 << 30], &[1, 2], &[1]).is_err());
    assert!(SparseCoo::from_dense(&counting(DType::F32, &[2]), 2).is_err());
}

#[test]
fn products_refuse_bad_entries() {
    let g = Graph::new();
    let right = g.parameter("right", [3, 2], Init::Zeros);
    let left = Coo::new(
        g.input("indices", DType::I64, [2, 2]),
        g.input("values", DType::F32, [2]),
        4,
    );
    let product = left.matmul(right);
    assert_eq!(gradients(product.sum(), &[right])[0].layout(), Layout::Rows);
    for (indices, expected) in [
        ([2i64, 1, 0, 0], "coalesce"),
        ([0, 4, 0, 0], "row 4"),
        ([-1, 0, 0, 0], "row -1"),
        ([0, 1, 0, 3], "id 3"),
    ] {
        let error = evaluate(
            product,
            &[feed("indices", &indices), feed("values", &[1f32; 2])],
        )
        .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn misses_name_what_is_offered() {
    let rows = |dtype| SelectedRows::new(2, vec![0], counting(dtype, &[1])).unwrap();
    let coo = SparseCoo::from_rows(&rows(DType::Bool)).unwrap();
    for (error, words) in [
        (
            rows(DType::I32).scale(2.0).unwrap_err(),
            ["scale", "(cpu, rows, i32)", "f16, bf16, f32, f64"],
        ),
        (
            rows(DType::Bool).merge().unwrap_err(),
            ["merge", "(cpu, rows, bool)", "u8, i8"],
        ),
        (
            coo.coalesce().unwrap_err(),
            ["coalesce", "(cpu, coo, bool)", "u8, i8"],
        ),
    ] {
        assert!(
            words.iter().all(|word| error.to_string().contains(word)),
            "{error}"
        );
    }
    assert!(
        scull::support_table()
            .lines()
            .any(|line| line.contains("clamp") && line.contains("f16, bf16, f32, f64"))
    );
}

#[test]
fn every_type_goes_through_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    for dtype in DType::ALL {
        for shape in [&[][..], &[0, 2], &[200, 2]] {
            let tensor = counting(dtype, shape);
            let archive = Archive {
                tensors: [("t".into(), tensor.clone())].into(),
                ..Archive::default()
            };
            archive.write(&path).unwrap();
            assert_eq!(Archive::read(&path).unwrap(), archive);
            let record = paddle::Dense {
                levels: vec![vec![0, 1, 2]],
                tensor,
            };
            record.write(&path).unwrap();
            assert_eq!(paddle::Dense::read(&path).unwrap(), record);
        }
    }
}

#[test]
fn paddle_records_match() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    let same_bytes = |path: &str| std::fs::read(path).unwrap() == std::fs::read(&copy).unwrap();
    for (name, dtype) in [
        ("complex64", DType::Complex64),
        ("float16", DType::F16),
        ("float32", DType::F32),
        ("int64", DType::I64),
    ] {
        let path = format!("tests/data/paddle/dense_{name}.bin");
        let record = paddle::Dense::read(&path).unwrap();
        assert_eq!(record.tensor, counting(dtype, &[2, 3]));
        record.write(&copy).unwrap();
        assert!(same_bytes(&path));
    }
    let path = "tests/data/paddle/selected_rows_f32.bin";
    let rows = paddle::read_rows(path).unwrap();
    assert_eq!((rows.height(), rows.rows()), (10, &[7, 0, 7, 4][..]));
    assert_eq!(*rows.values(), counting(DType::F32, &[4, 3]));
    paddle::write_rows(&copy, &rows).unwrap();
    assert!(same_bytes(path));
}

#[test]
fn damaged_records_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("record");
    let read = |name: &str, bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        match name {
            "dense_int64" => paddle::Dense::read(&path).map(drop),
            _ => paddle::read_rows(&path).map(drop),
        }
    };
    for (name, header) in [("dense_int64", 26), ("selected_rows_f32", 66)] {
        let bytes = std::fs::read(format!("tests/data/paddle/{name}.bin")).unwrap();
        let is_refused =
            |bytes: &[u8]| matches!(read(name, bytes), Err(scull::Error::Format { .. }));
        assert!((0..bytes.len()).all(|length| is_refused(&bytes[..length])));
        assert!(is_refused(&[&bytes[..], &[0]].concat()));
        // The height is the one field that may be anything large.
        for at in (0..header).filter(|at| !(44..50).contains(at)) {
            let mut lying = bytes.clone();
            lying[at] = 0x7f;
            assert!(is_refused(&lying), "{name} at {at}");
        }
    }
}
