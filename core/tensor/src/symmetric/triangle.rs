//! The storage of a symmetric matrix.

use quadrille_language::__private::{
    Array, Data, Entry, Equal, Factory, Leaf, Place, Real, Sink, Source, Traceable, Traced,
};

/// A square array of which only `[i][j]` with `i <= j` is used and encoded. Const generics cannot
/// give an array the packed length, and the unused entries cost nothing in a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Triangle<T>(pub T);

/// The entries in Voigt's order: the diagonal, then the rest from the last to the first.
fn packed(size: usize) -> impl Iterator<Item = (usize, usize)> {
    let above = (0..size).flat_map(move |i| (i + 1..size).map(move |j| (i, j)));
    (0..size).map(|i| (i, i)).chain(above.rev())
}

impl Triangle<()> {
    pub(super) fn traced_tuple<T>(entries: T) -> Triangle<T> {
        Triangle(entries)
    }
}

impl<const D: usize> PartialEq for Triangle<[[f64; D]; D]> {
    fn eq(&self, other: &Self) -> bool {
        packed(D).all(|(i, j)| self.0[i][j] == other.0[i][j])
    }
}

impl<const D: usize> Traceable for Triangle<[[f64; D]; D]> {
    type Twin = Triangle<Array<Array<Real, D>, D>>;
    const WORDS: usize = D * (D + 1) / 2;

    fn encode(&self, sink: &mut Sink) {
        for (i, j) in packed(D) {
            self.0[i][j].encode(sink);
        }
    }

    fn decode(source: &mut Source) -> Self {
        let mut entries = [[0.0; D]; D];
        for (i, j) in packed(D) {
            entries[i][j] = f64::decode(source);
        }
        Self(entries)
    }
}

impl<const D: usize> Traced for Triangle<Array<Array<Real, D>, D>> {
    fn visit(&self, visitor: &mut dyn FnMut(&Leaf)) {
        for (i, j) in packed(D) {
            self.0.0[i].0[j].visit(visitor);
        }
    }

    fn build(factory: &mut Factory) -> Self {
        let mut entries = [[Real::UNSET; D]; D];
        for (i, j) in packed(D) {
            entries[i][j] = factory.part(&format_args!("{i}{j}"));
            entries[j][i] = entries[i][j];
        }
        Self(Array(entries.map(Array)))
    }
}

impl<const D: usize> Data for Triangle<[[f64; D]; D]> {}
impl<const D: usize> Place for Triangle<Array<Array<Real, D>, D>> {}
impl<const D: usize> Equal for Triangle<Array<Array<Real, D>, D>> {}
