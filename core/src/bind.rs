//! Tying each argument of a QFunction to its data.

use std::sync::Arc;

use crate::{Expression, Field, ParameterSource, PointData, PointState, QFunction, Result, Space};

/// Data that an operator can give to an argument of its QFunction.
pub trait Bind {
    /// A handle that the operator keeps.
    fn binding(&self) -> Binding;
}

/// What an argument is bound to.
#[derive(Clone)]
pub struct Binding(pub(crate) Bound);

#[derive(Clone)]
pub(crate) enum Bound {
    Space(Space),
    Field(Field),
    Points(PointData),
    State(PointState),
    Expression(Expression),
    Parameter(Arc<dyn ParameterSource>),
}

impl Binding {
    /// Binds a parameter argument.
    pub fn parameter(source: impl ParameterSource + 'static) -> Self {
        Self(Bound::Parameter(Arc::new(source)))
    }
}

impl Bind for Binding {
    fn binding(&self) -> Binding {
        self.clone()
    }
}

/// A QFunction with data for each of its arguments.
///
/// `#[qfunction]` implements this for the `Fields` struct that it makes. For a QFunction that is
/// chosen at run time, pair it with an array of bindings in the order of its arguments.
pub trait Fields {
    /// The function, and a binding for each argument in order.
    fn bind(self) -> Result<(QFunction, Vec<Binding>)>;
}

impl Fields for (&QFunction, &[&dyn Bind]) {
    fn bind(self) -> Result<(QFunction, Vec<Binding>)> {
        Ok((self.0.clone(), self.1.iter().map(|data| data.binding()).collect()))
    }
}

impl std::fmt::Debug for Binding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bound: &dyn std::fmt::Debug = match &self.0 {
            Bound::Space(space) => space,
            Bound::Field(field) => field,
            Bound::Points(data) => data,
            Bound::State(state) => state,
            Bound::Expression(expression) => expression,
            Bound::Parameter(source) => &source.type_name(),
        };
        f.debug_tuple("Binding").field(bound).finish()
    }
}
