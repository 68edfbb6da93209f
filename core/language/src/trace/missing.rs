//! Stand-ins for what the language lacks. Each has a bound that nothing meets, so that rustc's error
//! on the user's call carries our advice.

use super::twin::matrix::Matrix;

pub struct Host;

#[diagnostic::on_unimplemented(
    message = "a QFunction cannot call this function",
    label = "this function exists only on the host",
    note = "if it is your own, mark it `#[qfunction]`",
    note = "if it is another crate's, write it out as a helper, or pass its result in a parameter",
    note = "host code can also run through `QFunction::from_closure`, on the CPU alone"
)]
pub trait Marked<R> {}

#[diagnostic::on_unimplemented(
    message = "this decomposition is not part of the QFunction language",
    label = "this runs only on the host",
    note = "use `lu`, `cholesky`, `qr`, `svd` or `symmetric_eigen`"
)]
pub trait Decomposition<R> {}

#[diagnostic::on_unimplemented(
    message = "a matrix in a QFunction has a size that is part of its type",
    label = "this gives one of a run-time size",
    note = "write `fixed_rows::<3>(i)`, `fixed_columns::<3>(j)` or `fixed_view::<3, 3>(i, j)`, or their `_mut` forms"
)]
pub trait DynamicView<R> {}

/// What a call resolves to when its function has no twin, for each number of arguments.
pub mod functions {
    macro_rules! functions {
        ($($name:ident($($argument:ident)*))*) => {$(
            pub mod $name {
                use super::super::{Host, Marked};

                pub struct Twin;

                impl Twin {
                    #[allow(clippy::too_many_arguments)]
                    pub fn call<$($argument,)* R>($(_: $argument),*) -> R where Host: Marked<R> {
                        unreachable!("nothing meets the bound")
                    }
                }
            }
        )*};
    }

    functions! {
        with0() with1(A) with2(A B) with3(A B C) with4(A B C D) with5(A B C D E)
        with6(A B C D E F) with7(A B C D E F G) with8(A B C D E F G H) with9(A B C D E F G H I)
        with10(A B C D E F G H I J) with11(A B C D E F G H I J K) with12(A B C D E F G H I J K L)
    }
}

macro_rules! methods {
    ($($Advice:ident: $($name:ident($($argument:ident)*))*;)*) => {
        impl<T, const M: usize, const N: usize> Matrix<T, M, N> {$($(
            pub fn $name<$($argument,)* R>(&self, $(_: $argument),*) -> R where Host: $Advice<R> {
                unreachable!("nothing meets the bound")
            }
        )*)*}
    };
}

methods! {
    Decomposition: full_piv_lu() col_piv_qr() udu() schur() hessenberg() bidiagonalize()
        symmetric_tridiagonalize() eigenvalues() complex_eigenvalues();
    DynamicView: rows(A B) columns(A B) view(A B) view_range(A B) rows_range(A) columns_range(A)
        rows_mut(A B) columns_mut(A B) view_mut(A B) view_range_mut(A B) rows_range_mut(A) columns_range_mut(A);
}
