//! Restrictions.

use quadrille::{Layout, Restriction};

use crate::harness::assert_refused;

#[test]
fn bad_offsets_are_refused_by_element_and_node() {
    assert_refused(
        Restriction::new([0, 1, 1, 3], 2, Layout::scalar(3)),
        &["node 1 of element 1", "entry 3"],
    );
    assert_refused(
        Restriction::new([0, 2], 2, Layout::strided(5, 2, 1, 3)),
        &["node 1 of element 0", "entry 5"],
    );
    assert_refused(Restriction::new([0, 1, 2], 2, Layout::scalar(3)), &["3 offsets", "2 nodes"]);
    assert_refused(Restriction::new([1 << 31], 1, Layout::scalar(usize::MAX)), &["over the limit"]);
    assert_refused(Restriction::strided(3, 2, usize::MAX, Layout::scalar(6)), &["element 2"]);
    assert_refused(Restriction::elementwise(usize::MAX, 2, 2), &["over the limit"]);
}

#[test]
fn absent_nodes_have_no_entry() {
    let restriction =
        Restriction::new([Restriction::ABSENT, 1, 1, 0], 2, Layout::interleaved(2, 2)).unwrap();
    assert_eq!([restriction.entry(0, 0, 0), restriction.entry(0, 1, 1)], [None, Some(3)]);
    assert_eq!(restriction.multiplicity().unwrap(), [1.0, 1.0, 2.0, 2.0]);
}
