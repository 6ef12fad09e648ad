use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};

use scull::{
    Array, Copyable, DType, Place, Placed, SelectedRows, SparseCoo, Stream, Tensor, copy_async,
    copy_sync,
};

fn numbers(values: &[i32]) -> Tensor {
    Tensor::new([values.len()], values).unwrap()
}

/// Stalls `stream` until the result is dropped.
fn hold(stream: &Stream) -> Sender<()> {
    let (release, released) = channel();
    drop(stream.run(move || released.recv()));
    release
}

/// Sends `array` through each of `places` in turn and back, with both copies.
fn assert_arrives<A: Copyable + Clone + ToString>(array: A, places: &[Place], stream: &Stream) {
    let (mut by_sync, mut by_async) = (Placed::from(array.clone()), Placed::from(array.clone()));
    for place in places.iter().chain(&[Place::Cpu]) {
        let mut target = Placed::new(*place);
        copy_sync(&by_sync, &mut target).unwrap();
        by_sync = target;
        let pending = copy_async(by_async, Placed::new(*place), stream);
        by_async = pending.wait().unwrap().1;
        assert_eq!([by_sync.place(), by_async.place()], [*place; 2]);
    }
    for arrived in [by_sync, by_async] {
        let arrived = arrived.into_inner().unwrap();
        assert_eq!(arrived.to_string(), array.to_string());
        assert_eq!(Array::shape(&arrived), array.shape());
    }
}

pub fn assert_all_arrive(places: &[Place]) {
    let stream = &Stream::new().unwrap();
    for dtype in DType::ALL {
        let grid = Tensor::from_fn([3, 2], |index| index as i32).unwrap();
        let grid = grid.cast(dtype).unwrap();
        assert_arrives(grid.transpose(0, 1).unwrap(), places, stream);
        assert_arrives(grid.slice(0, 1..3).unwrap(), places, stream);
        assert_arrives(grid.slice(0, 3..3).unwrap(), places, stream);
        let rows = SelectedRows::new(9, vec![8, 0, 8], grid.clone()).unwrap();
        assert_arrives(SparseCoo::from_rows(&rows).unwrap(), places, stream);
        assert_arrives(rows, places, stream);
        assert_arrives(SelectedRows::from_dense(&grid).unwrap(), places, stream);
        assert_arrives(SparseCoo::from_dense(&grid, 2).unwrap(), places, stream);
    }
}

#[test]
fn every_layout_and_type_arrives() {
    assert_all_arrive(&[Place::Cpu]);
}

#[test]
fn targets_are_used_again() {
    let address =
        |placed: &Placed<Tensor>| placed.get().unwrap().as_slice::<i32>().unwrap().as_ptr();
    let mut target = Placed::from(numbers(&[0, 0]));
    let first = address(&target);
    copy_sync(&numbers(&[1, 2]).into(), &mut target).unwrap();
    assert_eq!(address(&target), first);

    let kept = target.get().unwrap().clone();
    copy_sync(&numbers(&[3, 4]).into(), &mut target).unwrap();
    assert_eq!(
        (&kept, target.get().unwrap()),
        (&numbers(&[1, 2]), &numbers(&[3, 4]))
    );

    copy_sync(&numbers(&[5]).into(), &mut target).unwrap();
    assert_eq!(target.get().unwrap(), &numbers(&[5]));
}

#[test]
fn a_copy_follows_its_producer() {
    let [producer, copier] = [(); 2].map(|()| Stream::new().unwrap());
    let release = hold(&producer);
    let produced = copy_async(numbers(&[7]).into(), Placed::new(Place::Cpu), &producer);
    let copied = copier.run(move || {
        let mut target = Placed::new(Place::Cpu);
        copy_sync(&produced.wait()?.1, &mut target).map(|()| target)
    });
    assert!(!copied.is_done());
    drop(release);
    assert_eq!(copied.wait().unwrap().get().unwrap(), &numbers(&[7]));
}

#[test]
fn a_copy_in_flight_owns_its_ends() {
    let (stream, mut tensor) = (Stream::new().unwrap(), numbers(&[1, 2]));
    let release = hold(&stream);
    let start = || copy_async(tensor.clone().into(), Placed::new(Place::Cpu), &stream);
    drop(start());
    std::mem::forget(start());
    let pending = start();
    tensor.as_mut_slice::<i32>().unwrap().fill(9);
    drop(tensor);
    drop(release);
    drop(stream);
    assert_eq!(pending.wait().unwrap().1.get().unwrap(), &numbers(&[1, 2]));
}

#[test]
fn an_empty_source_is_an_error() {
    let (empty, mut target) = (Placed::new(Place::Cpu), Placed::from(numbers(&[1])));
    let error = copy_sync(&empty, &mut target).unwrap_err();
    assert!(error.to_string().contains("nothing"), "{error}");
    assert_eq!(target.get().unwrap(), &numbers(&[1]));
    assert!(empty.get().is_err());
    assert!(
        copy_async(empty, target, &Stream::new().unwrap())
            .wait()
            .is_err()
    );
}

#[test]
fn events_order_streams() {
    let [first, second] = [(); 2].map(|()| Stream::new().unwrap());
    let (log, logged) = channel();
    let note = |stream: &Stream, number: i32| {
        let log = log.clone();
        drop(stream.run(move || log.send(number)));
    };
    let release = hold(&first);
    (0..50).for_each(|number| note(&first, number));
    let event = first.record();
    second.wait_for(&event);
    (50..100).for_each(|number| note(&second, number));
    assert!(!event.is_done());
    drop(release);
    second.record().wait();
    assert!(event.is_done());
    assert!(logged.try_iter().eq(0..100));
}

#[test]
fn a_panic_reaches_the_waiter() {
    let stream = Stream::new().unwrap();
    let (failed, next) = (stream.run(|| panic!("in a job")), stream.run(|| 5));
    let payload = catch_unwind(AssertUnwindSafe(|| failed.wait())).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"in a job"));
    assert_eq!(next.wait(), 5);
}

#[test]
fn prefetch_works_one_item_ahead() {
    let (log, logged) = channel();
    let items = (0..5).inspect(move |item| log.send(*item).unwrap());
    let mut items = Stream::new().unwrap().prefetch(items);
    assert_eq!(items.next(), Some(0));
    assert_eq!([logged.recv(), logged.recv()], [Ok(0), Ok(1)]);
    assert!(logged.try_recv().is_err());
    assert!(items.eq(1..5));
}
