//! Vectors: views, arithmetic and refusals.

use quadrille::{Backend, Norm, Vector};

use crate::harness::{Outcome, assert_close, assert_refused, seeded};

pub fn views_and_kernels_see_each_others_changes(backend: &Backend) -> Outcome {
    let mut x = Vector::zeros(backend, 3)?;
    assert_eq!(*x.read()?, [0.0; 3]);
    x.write()?.copy_from_slice(&[1.0, 2.0, 3.0]);
    x.scale(2.0)?;
    x.read_write()?[1] += 1.0;
    x.scale(-1.0)?;
    assert_eq!(*x.try_clone()?.read()?, [-2.0, -5.0, -6.0]);
    x.write()?.fill(9.0);
    x.fill(4.0)?;
    assert_eq!(x.to_vec()?, [4.0; 3]);
    Ok(())
}

pub fn arithmetic_matches_the_host(backend: &Backend) -> Outcome {
    for len in [1, 7, 64, 1029] {
        let x = seeded(backend, len, 1)?;
        let mut y = seeded(backend, len, 2)?;
        let a = x.to_vec()?;
        let b = y.to_vec()?;
        y.axpy(2.0, &x)?;
        y.axpby(-1.0, &x, 3.0)?;
        y.multiply(&x)?;
        let expected: Vec<_> =
            a.iter().zip(&b).map(|(a, b)| (3.0 * (b + 2.0 * a) - a) * a).collect();
        assert_close(&y.read()?, &expected, 1e-14);
        y.copy_from(&x)?;
        y.divide(&x)?;
        assert_eq!(y.to_vec()?, vec![1.0; len]);
        let found = [x.dot(&y)?, x.norm(Norm::One)?, x.norm(Norm::Two)?, x.norm(Norm::Max)?];
        let sizes = || a.iter().map(|a| a.abs());
        let squares: f64 = sizes().map(|a| a * a).sum();
        assert_close(
            &found,
            &[a.iter().sum(), sizes().sum(), squares.sqrt(), sizes().fold(0.0, f64::max)],
            1e-14,
        );
    }
    Ok(())
}

pub fn norms_cope_with_nothing_with_nan_and_with_extremes(backend: &Backend) -> Outcome {
    for norm in [Norm::One, Norm::Two, Norm::Max] {
        assert_eq!(Vector::zeros(backend, 0)?.norm(norm)?, 0.0);
        assert_eq!(Vector::zeros(backend, 5)?.norm(norm)?, 0.0);
        assert!(Vector::from_slice(backend, &[1.0, f64::NAN, 2.0])?.norm(norm)?.is_nan());
    }
    for scale in [1e-200, 1e200] {
        let x = Vector::from_slice(backend, &[3.0 * scale, -4.0 * scale])?;
        assert_close(&[x.norm(Norm::Two)?], &[5.0 * scale], 1e-15);
    }
    Ok(())
}

pub fn mismatched_vectors_are_refused_and_left_whole(backend: &Backend) -> Outcome {
    let mut y = Vector::from_slice(backend, &[1.0, 2.0])?;
    assert_refused(y.axpy(1.0, &Vector::zeros(backend, 3)?), &["axpy", "is 3", "has 2"]);
    let foreign = Vector::zeros(&Backend::new("/cpu/self/ref")?, 2)?;
    assert_refused(y.copy_from(&foreign), &["another backend", "/cpu/self/ref"]);
    assert_refused(Vector::zeros(backend, usize::MAX / 16), &["cannot allocate"]);
    y.axpy(1.0, &foreign.to_backend(backend)?)?;
    assert_eq!(*y.read()?, [1.0, 2.0]);
    Ok(())
}
