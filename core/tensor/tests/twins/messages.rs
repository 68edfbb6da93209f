//! What the message of a failure shows of text, enums and slices.

use crate::case::*;

#[qfunction]
#[derive(Debug)]
#[allow(dead_code, reason = "its members are only shown")]
enum Strain {
    Axial(f64),
    Plane(f64, Option<f64>),
    Free,
}

#[qfunction]
#[derive(Debug)]
enum Sign {
    Minus = -1,
    Plus = 1,
}

#[qfunction]
fn volume(j: f64) -> Result<f64, &'static str> {
    if j < 0.0 { Err("inverted") } else { Ok(j) }
}

#[qfunction]
fn report(x: [f64; 3], _table: &[f64]) -> f64 {
    let found = (x[1] > 0.0).then_some(x[2]);
    let strain = match x[0] as i32 {
        0 => Strain::Axial(x[1]),
        1 => Strain::Plane(x[1], found),
        _ => Strain::Free,
    };
    let sign = if x[1] < 0.0 { Sign::Minus } else { Sign::Plus };
    let text = volume(x[2]).err().unwrap_or("fine");
    let order = x[1].total_cmp(&x[2]);
    panic!("{text}: {strain:?} {found:?} {sign:?} {order:?} {:?} {:?}", volume(x[1]), &x[1..])
}

#[test]
fn text_variants_and_slices_print_as_in_rust() {
    let function = traced!(report: [f64; 3] => f64).unwrap();
    for x in [[0.0, 1.5, -2.0], [1.0, -1.0, 3.0], [1.0, 2.0, 2.0], [2.0, -0.5, -0.5]] {
        let panic = std::panic::catch_unwind(|| report(x, &TABLE)).unwrap_err();
        assert_eq!(evaluate(&function, &x).unwrap_err(), *panic.downcast::<String>().unwrap());
    }
}
