//! The heap against a plain map.

use std::collections::BTreeMap;

use sdevent_prioq::Heap;

const ITEMS: usize = 200;

#[test]
fn any_sequence_of_operations_matches_the_model() {
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut heap = Heap::new();
        let mut model = BTreeMap::new();
        let mut positions = [0; ITEMS];
        for _ in 0..1000 {
            let (item, key) = (rng.usize(..ITEMS), rng.u8(..40));
            let position = positions[item];
            let moved = |&item: &usize, at| positions[item] = at;
            match (model.contains_key(&item), rng.u8(..4)) {
                (false, _) => {
                    heap.push(key, item, moved);
                    model.insert(item, key);
                }
                (true, 0) => assert_eq!(
                    heap.remove(position, moved),
                    (model.remove(&item).unwrap(), item)
                ),
                (true, 1) => {
                    let (key, item) = heap.pop(moved).unwrap();
                    assert_eq!(Some(&key), model.values().min());
                    assert_eq!(model.remove(&item), Some(key));
                }
                (true, _) => {
                    heap.change(position, key, moved);
                    model.insert(item, key);
                }
            }
            assert_eq!(
                (heap.len(), heap.iter().count()),
                (model.len(), model.len())
            );
            assert_eq!(
                heap.peek().map(|(key, _)| key),
                model.values().min(),
                "seed {seed}"
            );
            for (item, key) in &model {
                assert_eq!(heap.get(positions[*item]), Some((key, item)), "seed {seed}");
            }
        }
    }
}

#[test]
fn an_empty_heap_has_nothing_to_pop() {
    assert_eq!(Heap::<u8, ()>::default().pop(|_, _| unreachable!()), None);
}

#[test]
fn memory_returns_after_mass_removal_but_not_after_a_small_drain() {
    let capacity_after_draining = |count: u64| {
        let mut heap = Heap::new();
        (0..count).for_each(|key| heap.push(key, key, |_, _| ()));
        while heap.pop(|_, _| ()).is_some() {}
        heap.capacity()
    };
    assert!(capacity_after_draining(100_000) <= 4096);
    assert_eq!(capacity_after_draining(4096), 4096);
}

#[test]
fn draining_reallocates_only_now_and_then() {
    let mut heap = Heap::new();
    (0..1_u64 << 16).for_each(|key| heap.push(key, key, |_, _| ()));
    let mut changes = Vec::new();
    while !heap.is_empty() {
        let before = heap.capacity();
        heap.pop(|_, _| ());
        if heap.capacity() != before {
            changes.push((heap.len(), heap.capacity()));
        }
    }
    assert_eq!(changes, [(8191, 16_382), (2046, 4092)]);
}
