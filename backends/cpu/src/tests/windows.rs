//! Plans on the same restriction share its windows, and no others do.

use std::sync::Arc;

use quadrille_device::plugin::{Evaluation, Nodal};
use quadrille_device::{Layout, Restriction};

use crate::batches::Window;

#[test]
fn a_window_serves_only_as_many_elements_as_it_was_made_for() {
    let shape = [32, 1, 1];
    let window = |elements, lanes| {
        let restriction = Restriction::strided(elements, 32, 32, Layout::scalar(32_000)).unwrap();
        Window::get(&Nodal::new(0, restriction, Evaluation::identity(shape)), 0, shape, lanes)
    };
    let first = window(500, 4);
    assert!(Arc::ptr_eq(&first, &window(500, 4)));
    assert!(!Arc::ptr_eq(&first, &window(500, 8)));
    assert_eq!(window(1000, 4).record(249)[0], 249 * 4 * 32 * size_of::<f64>());
}
