//! What only the CPU backends have: their options, their machine code, and the watch for unwritten values.

use quadrille::cpu::{Isa, assembly};
use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::Value;
use quadrille::gallery::mass;
use quadrille::{Backend, Cell, Operator, Pointwise, Vector, qfunction};

use crate::harness::{Outcome, assert_refused};

#[qfunction]
fn damp(velocity: Value<f64>, drag: Value<f64>) -> Value<f64> {
    Value(if drag.0 > 0.0 { velocity.0 - drag.0 * velocity.0 } else { velocity.0 })
}

#[test]
fn bad_options_are_named() {
    assert_refused(Backend::new("/cpu/self:isa=sse2"), &["isa=sse2", "avx2"]);
    assert_refused(Backend::new("/cpu/self:threads=0"), &["threads=0", "from 1"]);
    assert_refused(Backend::new("/cpu/self:thread=2"), &["thread=2", "threads"]);
}

#[test]
fn a_misspelt_resource_is_given_the_nearest_name() {
    for (given, nearest) in [("cuda", "/gpu/cuda"), ("/GPU", "/gpu"), ("/cpu/slef", "/cpu/self")] {
        assert_refused(Backend::new(given), &[&format!("did you mean `{nearest}`")]);
    }
    assert_refused(Backend::new("/cpu/self|/gpu/cdua"), &["`/gpu/cdua`", "`/gpu/cuda`"]);
}

#[test]
fn the_names_of_libceed_resolve() -> Outcome {
    let tuned = Backend::new("/cpu/self")?.resource().to_string();
    for name in ["/cpu", "/cpu/self/opt/blocked", "/cpu/self/avx", "/cpu/self/xsmm/serial"] {
        assert_eq!(Backend::new(name)?.resource(), tuned);
    }
    assert_eq!(Backend::new("/cpu/self/ref/serial")?.resource(), "/cpu/self/ref");
    assert_eq!(Backend::new("/cpu/self/memcheck/blocked")?.resource(), "/cpu/self/memcheck");
    Ok(())
}

#[test]
fn machine_code_is_the_same_on_every_host() -> Outcome {
    insta::assert_snapshot!("avx2", assembly(&damp::qfunction()?, Isa::Avx2)?);
    insta::assert_snapshot!("avx512", assembly(&damp::qfunction()?, Isa::Avx512)?);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn no_page_is_both_writable_and_executable() -> Outcome {
    let backend = Backend::new("/cpu/self")?;
    let x = Vector::from_slice(&backend, &[3.0, 4.0])?;
    assert_eq!(x.dot(&x)?, 25.0);
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    assert!(!maps.lines().any(|line| line.contains(" rwx")), "{maps}");
    Ok(())
}

#[test]
fn memcheck_names_the_field_that_was_left_unwritten() -> Outcome {
    let backend = Backend::new("/cpu/self/memcheck")?;
    let ones = || Vector::from_slice(&backend, &[1.0; 4]);
    let velocity = ones()?;
    let mut drag = ones()?;
    let mut out = ones()?;
    let damp = Pointwise::new(&backend, &damp::qfunction()?)?;
    drag.write()?[..3].fill(0.25);
    let refused = damp.apply_slices(&[&velocity, &drag], &[], &mut [&mut out]);
    assert_refused(refused, &["entry 3", "field `drag` of `damp`", "unwritten"]);
    assert_refused(drag.to_vec(), &["entry 3", "unwritten"]);
    drag.read_write()?[3] = 0.5;
    damp.apply_slices(&[&velocity, &drag], &[], &mut [&mut out])?;
    assert_eq!(out.to_vec()?, [0.75, 0.75, 0.75, 0.5]);
    Ok(())
}

#[test]
fn memcheck_finds_stale_values_behind_a_write_only_view() -> Outcome {
    let backend = Backend::new("/cpu/self/memcheck")?;
    let u = &FunctionSpace::h1(&backend, &Mesh::unit_box(Cell::Quadrilateral, 2)?, 1)?;
    let operator = Operator::new(&backend, mass::Fields { u, out: u })?;
    let ones = || Vector::from_fn(&backend, u.len(), |_| 1.0);
    let mut x = ones()?;
    let mut y = ones()?;
    y.write()?;
    assert_refused(operator.apply_add(&x, &mut y), &["field `out` of `mass`"]);
    operator.apply(&x, &mut y)?;
    assert!((y.dot(&x)? - 1.0).abs() < 1e-14);
    for value in x.write()?.iter_mut() {
        *value *= 2.0;
    }
    assert_refused(operator.apply(&x, &mut y), &["field `u` of `mass`"]);
    Ok(())
}
