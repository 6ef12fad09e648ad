use std::collections::HashMap;

use proptest::prelude::*;
use scull::memory::Lifespan::{Backward, Epoch, Forward, Iteration, Max, Unmanaged};
use scull::memory::{AFTER_ALL, ArenaPlan, Combined, Lifespan, Spec, TensorPool};
use scull::{DType, Init, Result, Tensor};

use crate::common::cases;

fn floats<const N: usize>(shape: [usize; N]) -> Spec {
    Spec::new(DType::F32, shape)
}

fn plan(pool: &mut TensorPool) -> ArenaPlan {
    pool.finalize(&Combined::default()).unwrap()
}

fn allocate(pool: &mut TensorPool) -> ArenaPlan {
    let plan = plan(pool);
    pool.allocate().unwrap();
    plan
}

fn address(pool: &TensorPool, name: &str) -> usize {
    pool.get::<f32>(name).unwrap().as_ptr().addr()
}

/// A managed source and a placeholder, each with a view of its last six elements.
fn sample() -> TensorPool<'static> {
    let mut pool = TensorPool::new();
    pool.request("a", floats([2, 5]), &[0], Forward).unwrap();
    pool.view("a tail", [6], "a", 4, &[1], Forward).unwrap();
    pool.placeholder("x", floats([2, 5])).unwrap();
    pool.view("x tail", [6], "x", 4, &[1], Forward).unwrap();
    pool
}

/// Requires the call to fail with `cause` in its message, and to leave the pool as it was.
macro_rules! refused {
    ($pool:ident.$call:ident$(::<$type:ty>)?($($argument:expr),*), $cause:expr) => {{
        let before = format!("{:?}", $pool);
        let result = $pool.$call$(::<$type>)?($($argument),*).map(drop);
        let message = result.unwrap_err().to_string();
        assert!(message.contains($cause), "{message}");
        assert_eq!(format!("{:?}", $pool), before);
    }};
}

#[test]
fn an_empty_pool_goes_through_every_stage() {
    let mut pool = TensorPool::new();
    pool.release();
    assert_eq!(allocate(&mut pool).size(), 0);
    assert!(pool.is_allocated());
    pool.release();
    assert!(!pool.is_allocated());
}

#[test]
fn tensors_have_memory_only_while_allocated() {
    let mut pool = sample();
    pool.request("b", floats([3]), &[1], Forward).unwrap();
    plan(&mut pool);
    for _ in 0..2 {
        for name in ["a", "a tail", "b"] {
            refused!(pool.get::<f32>(name), "not allocated");
        }
        pool.allocate().unwrap();
        assert_eq!(pool.get::<f32>("a").unwrap(), [0.0; 10]);
        pool.get_mut("a").unwrap().fill(1f32);
        pool.get_mut("b").unwrap().fill(2f32);
        assert_eq!(pool.get::<f32>("a tail").unwrap(), [1.0; 6]);
        assert_eq!(pool.get::<f32>("b").unwrap(), [2.0; 3]);
        pool.fill_placeholder("x", &[3f32; 10]).unwrap();
        pool.release();
        refused!(pool.get::<f32>("x tail"), "not filled");
    }
}

#[test]
fn stages_out_of_order_are_refused() {
    let mut pool = sample();
    refused!(pool.allocate(), "finalize");
    plan(&mut pool);
    pool.extend("a", &[7], Forward).unwrap();
    refused!(pool.allocate(), "finalize");
    pool.request("b", floats([20]), &[1], Forward).unwrap();
    allocate(&mut pool);
    refused!(pool.allocate(), "release");
    refused!(pool.finalize(&Combined::default()), "release");
    refused!(pool.request("c", floats([1]), &[0], Forward), "release");
    refused!(pool.view("c", [1], "a", 0, &[9], Forward), "release");
    refused!(pool.extend("a", &[9], Forward), "release");
    refused!(pool.reparent("a", "b", 0), "release");
    refused!(pool.reparent("a", "x", 0), "release");
}

#[test]
fn the_bound_counts_what_is_alive_together() {
    let bound = |first: (&[usize], Lifespan), second: (&[usize], Lifespan)| {
        let mut pool = TensorPool::new();
        pool.request("a", floats([16]), first.0, first.1).unwrap();
        pool.request("b", floats([32]), second.0, second.1).unwrap();
        let (bound, plan) = (pool.lower_bound(), plan(&mut pool));
        assert_eq!((plan.size(), plan.lower_bound()), (bound, bound));
        bound
    };
    assert_eq!(bound((&[], Max), (&[], Max)), 0);
    assert_eq!(bound((&[0], Max), (&[1], Max)), 192);
    assert_eq!(bound((&[5], Epoch), (&[1], Forward)), 192);
    assert_eq!(bound((&[0, 1], Iteration), (&[2, 3], Iteration)), 128);
    assert_eq!(bound((&[0, 2], Forward), (&[2, 3], Backward)), 192);
    assert_eq!(bound((&[4, 0], Forward), (&[2], Forward)), 192);
    assert_eq!(bound((&[0, AFTER_ALL], Forward), (&[9], Forward)), 192);
    assert_eq!(bound((&[AFTER_ALL], Forward), (&[AFTER_ALL], Forward)), 192);
}

#[test]
fn types_share_bytes() {
    let mut pool = TensorPool::new();
    pool.request("wide", floats([64]), &[0], Forward).unwrap();
    for name in ["a", "b", "c", "d"] {
        let narrow = Spec::new(DType::I8, [64]);
        pool.request(name, narrow, &[1], Backward).unwrap();
    }
    assert_eq!(plan(&mut pool).size(), 256);
}

#[test]
fn a_window_plans_only_its_orders() {
    let mut pool = TensorPool::new();
    let mut request = |name, orders, lifespan| pool.request(name, floats([16]), orders, lifespan);
    request("weight", &[7], Max).unwrap();
    request("saved", &[0, 7], Iteration).unwrap();
    request("kept", &[1, AFTER_ALL], Forward).unwrap();
    request("last", &[3], Forward).unwrap();
    request("gradient", &[6, AFTER_ALL], Backward).unwrap();
    let forward = pool.finalize_within(&Combined::default(), 0..=3).unwrap();
    assert_eq!((forward.size(), forward.offset("gradient")), (192, None));
    assert!(forward.offset("weight").is_some());
    assert_ne!(forward.offset("kept"), forward.offset("last"));
    pool.allocate().unwrap();
    refused!(pool.get::<f32>("gradient"), "no planned order");
    pool.release();
    assert_eq!(plan(&mut pool).size(), 256);
    let (first, last) = (3, 0);
    refused!(
        pool.finalize_within(&Combined::default(), first..=last),
        "no orders"
    );
}

#[test]
fn first_values_survive_earlier_tensors() {
    let drawn = |seed| {
        let mut pool = TensorPool::with_seed(seed);
        let given = Tensor::new([2], &[3i64, 4]).unwrap();
        let inits = [Init::Constant(1.5), Init::Tensor(given), Init::Normal(1.0)];
        pool.request("early", floats([48]), &[0], Forward).unwrap();
        for (name, init) in ["constant", "given", "drawn"].into_iter().zip(inits) {
            pool.request(name, floats([2]).init(init), &[5], Forward)
                .unwrap();
        }
        allocate(&mut pool);
        pool.get_mut("early").unwrap().fill(f32::NAN);
        assert_eq!(pool.get::<f32>("constant").unwrap(), [1.5; 2]);
        assert_eq!(pool.get::<f32>("given").unwrap(), [3.0, 4.0]);
        pool.get::<f32>("drawn").unwrap().to_vec()
    };
    assert_eq!(drawn(1), drawn(1));
    assert_ne!(drawn(1), drawn(2));
}

#[test]
fn views_lie_inside_their_source() {
    let mut pool = sample();
    pool.view("whole", [10], "a", 0, &[0], Forward).unwrap();
    pool.view("head", [2, 2], "a", 0, &[0], Forward).unwrap();
    pool.view("end", [1], "a tail", 5, &[0], Forward).unwrap();
    pool.view("past the head", [6], "head", 3, &[0], Forward)
        .unwrap();
    let plan = allocate(&mut pool);
    assert_eq!(plan.size(), 64);
    for (name, offset) in [
        ("whole", 0),
        ("a tail", 4),
        ("end", 9),
        ("past the head", 3),
    ] {
        assert_eq!(address(&pool, name), address(&pool, "a") + 4 * offset);
        assert_eq!(plan.offset(name), Some(4 * offset));
    }
    pool.get_mut("head").unwrap().fill(1f32);
    pool.get_mut("a tail").unwrap().fill(2f32);
    pool.get_mut("end").unwrap().fill(3f32);
    let expected = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 3.0];
    assert_eq!(pool.get::<f32>("a").unwrap(), expected);
    assert_eq!(pool.shape("head").unwrap(), [2, 2]);
}

#[test]
fn extending_accumulates_on_the_source() {
    let mut pool = sample();
    for (name, order) in [("a", 5), ("a tail", 3), ("x", 6), ("x tail", 4)] {
        pool.extend(name, &[order], Backward).unwrap();
    }
    assert_eq!(pool.orders("a").unwrap(), [0, 1, 3, 5]);
    assert_eq!(pool.orders("a tail").unwrap(), [0, 1, 3, 5]);
    assert_eq!(pool.orders("x").unwrap(), [1, 4, 6]);
    for (added, joined) in [(Forward, Iteration), (Max, Max), (Epoch, Max)] {
        pool.extend("a tail", &[], added).unwrap();
        assert_eq!(pool.lifespan("a").unwrap(), joined);
    }
}

#[test]
fn placeholders_are_never_allocated() {
    let mut pool = TensorPool::new();
    pool.placeholder("x", floats([4])).unwrap();
    pool.request("y", floats([4]), &[0], Unmanaged).unwrap();
    pool.view("managed", [2], "x", 0, &[0], Max).unwrap();
    pool.view("unmanaged", [2], "x", 2, &[1], Unmanaged)
        .unwrap();
    pool.extend("y", &[2], Max).unwrap();
    let plan = allocate(&mut pool);
    assert_eq!(plan.size(), 0);
    for name in ["x", "y", "managed", "unmanaged"] {
        assert_eq!(
            (pool.lifespan(name).unwrap(), plan.offset(name)),
            (Unmanaged, None)
        );
        refused!(pool.get::<f32>(name), "not filled");
    }
}

#[test]
fn filling_binds_every_view() {
    let (first, mut second) = ([1f32; 10], [2f32; 12]);
    let (first_at, second_at) = (first.as_ptr().addr(), second.as_ptr().addr());
    let mut pool = sample();
    pool.view("x end", [1], "x tail", 5, &[0], Forward).unwrap();
    let addresses = |pool: &TensorPool| ["x", "x tail", "x end"].map(|name| address(pool, name));
    pool.fill_placeholder("x", &first).unwrap();
    assert_eq!(addresses(&pool), [0, 16, 36].map(|bytes| first_at + bytes));
    pool.fill_placeholder_mut("x", &mut second).unwrap();
    assert_eq!(addresses(&pool), [0, 16, 36].map(|bytes| second_at + bytes));
    assert_eq!(pool.get::<f32>("x").unwrap(), [2.0; 10]);
    pool.get_mut("x end").unwrap().fill(7f32);
    pool.fill_placeholder::<f32>("x", &[]).unwrap();
    refused!(pool.get::<f32>("x tail"), "not filled");
    drop(pool);
    assert_eq!(second[8..], [2.0, 7.0, 2.0, 2.0]);
}

#[test]
fn one_arena_serves_many_batches() {
    let mut idle = sample();
    allocate(&mut idle);
    let mut batch = [0f32; 10];
    for step in 1..=3 {
        batch.fill(step as f32);
        let mut pool = idle;
        pool.fill_placeholder("x", &batch).unwrap();
        let (sums, rest) = pool.split::<f32>("a").unwrap();
        sums[0] += rest.get::<f32>("x tail").unwrap()[0];
        idle = pool.clear_placeholders();
    }
    assert_eq!(idle.get::<f32>("a").unwrap()[0], 6.0);
    refused!(idle.get::<f32>("x"), "not filled");
}

#[test]
fn request_or_extend_shares_one_tensor() {
    let mut pool = TensorPool::new();
    for (order, lifespan) in [(0, Forward), (4, Backward)] {
        let spec = floats([16]).init(Init::Constant(1.0));
        pool.request_or_extend("shared", spec, &[order], lifespan)
            .unwrap();
    }
    assert_eq!(pool.orders("shared").unwrap(), [0, 4]);
    assert_eq!(pool.lifespan("shared").unwrap(), Iteration);
    assert_eq!(plan(&mut pool).size(), 64);
}

#[test]
fn parts_of_a_parent_never_overlap() {
    let mut pool = TensorPool::new();
    for (name, rows) in [("a", 2), ("b", 2), ("inner", 1), ("joined", 5)] {
        pool.request(name, floats([rows, 3]), &[0], Forward)
            .unwrap();
    }
    let refusal = |outcome: Result<()>| outcome.unwrap_err().to_string();
    pool.reparent("inner", "b", 3).unwrap();
    pool.reparent("b", "joined", 6).unwrap();
    for offset in [1, 6, 9] {
        assert!(
            refusal(pool.reparent("a", "joined", offset)).contains("\"a\" would overlap \"b\"")
        );
    }
    pool.reparent("a", "joined", 0).unwrap();
    assert!(refusal(pool.set_batch_size("a", 3)).contains("\"a\" would overlap \"b\""));
    assert!(refusal(pool.set_batch_size("inner", 2)).contains("overrun \"b\""));
    assert!(refusal(pool.set_batch_size("b", 1)).contains("overrun \"b\""));
    pool.set_batch_size("b", 3).unwrap();
    pool.set_batch_size("inner", 2).unwrap();
    allocate(&mut pool);
    assert_eq!(address(&pool, "inner") - address(&pool, "a"), 4 * 9);
}

#[test]
fn nan_can_be_a_shared_first_value() {
    let tensor = |last: f32| Init::Tensor(Tensor::new([2], &[f32::NAN, last]).unwrap());
    for (init, other) in [
        (Init::Constant(f64::NAN), Init::Constant(0.0)),
        (tensor(1.0), tensor(2.0)),
    ] {
        let mut pool = TensorPool::new();
        let mut share = |init: &Init| {
            pool.request_or_extend("t", floats([2]).init(init.clone()), &[0], Forward)
        };
        share(&init).unwrap();
        share(&init).unwrap();
        assert!(share(&other).is_err());
    }
}

#[test]
fn reparenting_moves_orders_and_views() {
    let mut pool = sample();
    pool.request("joined", floats([16]), &[5], Backward)
        .unwrap();
    pool.reparent("a tail", "joined", 6).unwrap();
    assert_eq!(pool.orders("joined").unwrap(), [0, 1, 5]);
    assert_eq!(pool.lifespan("joined").unwrap(), Iteration);
    assert_eq!(allocate(&mut pool).size(), 64);
    assert_eq!(address(&pool, "a"), address(&pool, "joined") + 24);
    assert_eq!(address(&pool, "a tail"), address(&pool, "joined") + 40);

    pool.release();
    pool.placeholder("outside", floats([17])).unwrap();
    pool.reparent("joined", "outside", 1).unwrap();
    assert_eq!(plan(&mut pool).size(), 0);
    let outside = [0f32; 17];
    let mut pool = pool;
    pool.fill_placeholder("outside", &outside).unwrap();
    assert_eq!(address(&pool, "a tail"), outside[11..].as_ptr().addr());
}

#[test]
fn the_batch_size_changes_before_allocation() {
    let mut pool = sample();
    assert_eq!(plan(&mut pool).size(), 64);
    pool.set_batch_size("a", 16).unwrap();
    assert_eq!(pool.shape("a").unwrap(), [16, 5]);
    assert_eq!(pool.shape("a tail").unwrap(), [6]);
    refused!(pool.allocate(), "finalize");
    pool.set_batch_size("a tail", 76).unwrap();
    assert_eq!(allocate(&mut pool).size(), 320);
    assert_eq!(pool.get::<f32>("a tail").unwrap().len(), 76);

    // Neither touches the arena.
    pool.set_batch_size("a", 16).unwrap();
    pool.set_batch_size("x", 3).unwrap();
    pool.fill_placeholder("x", &[0f32; 15]).unwrap();
    assert_eq!(pool.get::<f32>("x").unwrap().len(), 15);
}

#[test]
fn access_is_checked() {
    let mut pool = sample();
    pool.view("a head", [2], "a", 0, &[0], Forward).unwrap();
    pool.view("a middle", [2], "a", 2, &[0], Forward).unwrap();
    pool.request("mask", Spec::new(DType::Bool, [40]), &[2], Forward)
        .unwrap();
    allocate(&mut pool);
    pool.fill_placeholder("x", &[5f32; 10]).unwrap();
    refused!(pool.get::<i32>("a"), "holds f32, not i32");
    refused!(pool.get_mut::<f32>("x tail"), "fill_placeholder_mut");
    refused!(pool.split::<f32>("nothing"), "no tensor \"nothing\"");

    pool.get_mut("a head").unwrap().fill(1f32);
    pool.get_mut("a tail").unwrap().fill(2f32);
    let (middle, rest) = pool.split::<f32>("a middle").unwrap();
    assert_eq!(rest.get::<f32>("a head").unwrap(), [1.0; 2]);
    assert_eq!(rest.get::<f32>("a tail").unwrap(), [2.0; 6]);
    assert_eq!(rest.get::<f32>("x").unwrap(), [5.0; 10]);
    assert!(
        rest.get::<f32>("a")
            .unwrap_err()
            .to_string()
            .contains("overlaps")
    );
    middle.fill(3.0);

    // The mask reuses bytes that are not bools.
    refused!(pool.get::<bool>("mask"), "not been written");
    pool.get_mut("mask").unwrap().fill(true);
    assert_eq!(pool.get::<bool>("mask").unwrap(), [true; 40]);
}

#[test]
fn bad_requests_are_refused() {
    let mut pool = sample();
    plan(&mut pool);
    let one = || floats([1]);
    for (name, spec, cause) in [
        ("", one(), "needs a name"),
        ("a", one(), "already has"),
        ("x", one(), "already has"),
        ("a tail", one(), "already has"),
        ("b", floats([3, 0]), "no elements"),
        ("b", floats([usize::MAX, 2]), "too many elements"),
        ("b", floats([usize::MAX / 4]), "cannot allocate"),
        ("b", one().init(Init::Normal(f64::NAN)), "finite"),
        (
            "b",
            one().init(Init::Tensor(Tensor::zeros(DType::F32, [2]).unwrap())),
            "shape",
        ),
    ] {
        refused!(pool.request(name, spec.clone(), &[0], Max), cause);
        refused!(pool.placeholder(name, spec), cause);
    }
    refused!(
        pool.placeholder("b", one().init(Init::Zeros)),
        "initializer"
    );
}

#[test]
fn bad_views_are_refused() {
    let mut pool = sample();
    plan(&mut pool);
    refused!(pool.view("", [1], "a", 0, &[9], Max), "needs a name");
    refused!(pool.view("x", [1], "a", 0, &[9], Max), "already has");
    refused!(pool.view("v", [0], "a", 0, &[9], Max), "no elements");
    refused!(pool.view("v", [1], "nothing", 0, &[9], Max), "no tensor");
    refused!(pool.view("v", [1], "a", 0, &[9], Unmanaged), "is managed");
    refused!(
        pool.view("v", [1], "a tail", 0, &[9], Unmanaged),
        "is managed"
    );
    for (parent, room) in [("a", 10), ("a tail", 6), ("x", 10), ("x tail", 6)] {
        for (length, offset) in [(room + 1, 0), (room, 1), (1, room), (1, usize::MAX)] {
            refused!(
                pool.view("v", [length], parent, offset, &[9], Max),
                "overrun"
            );
        }
    }
}

#[test]
fn bad_extensions_are_refused() {
    let mut pool = sample();
    plan(&mut pool);
    refused!(pool.extend("nothing", &[9], Max), "no tensor");
    refused!(pool.extend("a", &[9], Unmanaged), "is managed");
    refused!(pool.extend("a tail", &[9], Unmanaged), "is managed");
    let same = || floats([2, 5]);
    for (name, spec, lifespan, cause) in [
        ("a", floats([5, 2]), Max, "f32[2, 5], not f32[5, 2]"),
        ("a", Spec::new(DType::I32, [2, 5]), Max, "not i32[2, 5]"),
        ("a", same().init(Init::Zeros), Max, "another initializer"),
        ("a", same(), Unmanaged, "placeholder"),
        ("new", same(), Unmanaged, "placeholder"),
        ("x", same(), Max, "placeholder"),
    ] {
        refused!(pool.request_or_extend(name, spec, &[9], lifespan), cause);
    }
}

#[test]
fn bad_parents_are_refused() {
    let mut pool = sample();
    pool.request("large", floats([12]), &[2], Max).unwrap();
    pool.view("all", [12], "large", 0, &[2], Max).unwrap();
    pool.request("whole", Spec::new(DType::I32, [12]), &[2], Max)
        .unwrap();
    pool.request("set", floats([1]).init(Init::Zeros), &[2], Max)
        .unwrap();
    pool.placeholder("y", floats([12])).unwrap();
    plan(&mut pool);
    refused!(pool.reparent("nothing", "large", 0), "no tensor");
    refused!(pool.reparent("a", "nothing", 0), "no tensor");
    refused!(pool.reparent("a", "large", 3), "overrun");
    refused!(pool.reparent("a tail", "large", usize::MAX), "overrun");
    refused!(pool.reparent("a", "all", 0), "is a view");
    refused!(pool.reparent("a", "whole", 0), "holds i32, not f32");
    refused!(pool.reparent("a tail", "a", 0), "already");
    refused!(pool.reparent("x", "large", 0), "is managed");
    refused!(pool.reparent("set", "large", 0), "initializer");
    pool.fill_placeholder("x", &[0f32; 10]).unwrap();
    refused!(pool.reparent("x", "y", 0), "is filled");
}

#[test]
fn bad_batch_sizes_are_refused() {
    let mut pool = sample();
    pool.request("scalar", floats([]), &[0], Forward).unwrap();
    plan(&mut pool);
    refused!(pool.set_batch_size("nothing", 3), "no tensor");
    refused!(pool.set_batch_size("scalar", 3), "no axis");
    refused!(pool.set_batch_size("a", 0), "no elements");
    refused!(pool.set_batch_size("a", 1), "\"a tail\" would overrun");
    refused!(pool.set_batch_size("a tail", 7), "overrun");
    pool.allocate().unwrap();
    refused!(pool.set_batch_size("a", 3), "release");
    pool.fill_placeholder("x", &[0f32; 15]).unwrap();
    refused!(pool.set_batch_size("x", 3), "is filled");
}

#[test]
fn bad_buffers_are_refused() {
    let mut short = [0f32; 9];
    let mut pool = sample();
    pool.fill_placeholder("x", &[1f32; 10]).unwrap();
    refused!(pool.fill_placeholder("nothing", &[0f32; 10]), "no tensor");
    refused!(pool.fill_placeholder("a", &[0f32; 10]), "is managed");
    refused!(
        pool.fill_placeholder("x", &[0i32; 10]),
        "holds f32, not i32"
    );
    refused!(pool.fill_placeholder("x tail", &[0f32; 6]), "needs 10");
    refused!(pool.fill_placeholder_mut("x", &mut short), "needs 10");
    assert_eq!(pool.get::<f32>("x").unwrap(), [1.0; 10]);
}

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

/// The kind of call, two names, a length, an offset, an order and a lifespan.
type Call = (u8, usize, usize, usize, usize, usize, usize);

fn make(pool: &mut TensorPool, call: Call) -> Result<()> {
    let (kind, name, other, length, offset, order, lifespan) = call;
    let (name, other, spec, orders) = (NAMES[name], NAMES[other], floats([length]), &[order]);
    let lifespan = [Unmanaged, Forward, Forward, Backward, Iteration, Max][lifespan];
    match kind {
        0 => pool.request(name, spec, orders, lifespan),
        1 => pool.view(name, [length / 4], other, offset, orders, lifespan),
        2 => pool.extend(name, orders, lifespan),
        3 => pool.request_or_extend(name, spec, orders, lifespan),
        4 => pool.reparent(name, other, offset),
        _ => pool.set_batch_size(name, length),
    }
}

proptest! {
    #![proptest_config(cases(300))]
    #[test]
    fn any_calls_leave_a_sound_pool(calls in prop::collection::vec(
        (0..6u8, 0..8usize, 0..8usize, 0..70usize, 0..12usize, 0..9usize, 0..6usize), 0..50,
    )) {
        let (mut pool, mut spared) = (TensorPool::new(), TensorPool::new());
        for call in calls {
            if make(&mut pool, call).is_ok() {
                make(&mut spared, call).unwrap();
            }
        }
        prop_assert_eq!(format!("{pool:?}"), format!("{spared:?}"));

        // Every managed tensor must behave as it does when nothing shares its source's bytes.
        allocate(&mut pool);
        spared.finalize(&scull::memory::NoReuse).unwrap();
        spared.allocate().unwrap();
        let is_managed = |name: &&str| pool.lifespan(name).is_ok_and(|span| span != Unmanaged);
        let names: Vec<_> = NAMES.into_iter().filter(is_managed).collect();
        let orders: HashMap<_, _> = names.iter().map(|&name| (name, pool.orders(name).unwrap())).collect();
        for order in 0..9 {
            for (value, name) in names.iter().enumerate().filter(|(_, name)| orders[*name][0] == order) {
                pool.get_mut(name).unwrap().fill(value as f32);
                spared.get_mut(name).unwrap().fill(value as f32);
            }
            for name in names.iter().filter(|name| orders[*name].contains(&order)) {
                prop_assert_eq!(pool.get::<f32>(name).unwrap(), spared.get::<f32>(name).unwrap());
            }
        }
    }
}
