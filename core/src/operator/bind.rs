//! Tying each argument of a QFunction to its data.

use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_language::trace::traceable::Traceable;

use crate::space::Total;
use crate::{
    Backend, Expression, Field, Operator, ParameterSource, PointData, PointState, QFunction,
    Shared, Space,
};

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
    /// A reduction over the points of a space, which has the length and the ranks of its result.
    Total(Space, Arc<Total>),
}

impl Binding {
    /// Binds a parameter argument.
    pub fn parameter(source: impl ParameterSource + 'static) -> Self {
        Self(Bound::Parameter(Arc::new(source)))
    }

    /// The space of an active field.
    #[doc(hidden)]
    pub fn space(&self) -> Option<&Space> {
        match &self.0 {
            Bound::Space(space) => Some(space),
            _ => None,
        }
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
/// chosen at run time, [`Operator::bind`] takes the data by name. Such a function and a slice of bindings, in the
/// order of its arguments, are `Fields` too, as an [`Expression`] needs.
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
            Bound::Space(space) | Bound::Total(space, _) => space,
            Bound::Field(field) => field,
            Bound::Points(data) => data,
            Bound::State(state) => state,
            Bound::Expression(expression) => expression,
            Bound::Parameter(source) => &source.type_name(),
        };
        f.debug_tuple("Binding").field(bound).finish()
    }
}

impl Bind for Space {
    fn binding(&self) -> Binding {
        Binding(Bound::Space(self.clone()))
    }
}

impl Bind for Field {
    fn binding(&self) -> Binding {
        Binding(Bound::Field(self.clone()))
    }
}

impl Bind for PointData {
    fn binding(&self) -> Binding {
        Binding(Bound::Points(self.clone()))
    }
}

impl Bind for PointState {
    fn binding(&self) -> Binding {
        Binding(Bound::State(self.clone()))
    }
}

impl Bind for Expression {
    fn binding(&self) -> Binding {
        Binding(Bound::Expression(self.clone()))
    }
}

/// What can be given for a parameter of type `P`: a `P`, which an operator copies when it is built,
/// or a [`Shared<P>`], whose changes it sees at each apply.
#[diagnostic::on_unimplemented(
    message = "this parameter takes a `{P}` or a `Shared<{P}>`, not a `{Self}`"
)]
pub trait Parameter<P>: Bind + ParameterSource {}

#[diagnostic::do_not_recommend]
impl<P: Traceable + Send + Sync> Parameter<P> for P {}
#[diagnostic::do_not_recommend]
impl<P: Traceable + Send + Sync> Parameter<P> for Shared<P> {}

#[diagnostic::do_not_recommend]
impl<P: ParameterSource> Bind for P {
    fn binding(&self) -> Binding {
        Binding(Bound::Parameter(self.handle()))
    }
}

impl Operator {
    /// The operator of a QFunction that was chosen or derived at run time, with the data of each argument
    /// given by its name, in any order: `&[("u", &space), ("mu", &2.0), ("out", &space)]`.
    pub fn bind(
        backend: &Backend,
        function: &QFunction,
        data: &[(&str, &dyn Bind)],
    ) -> Result<Self> {
        let names: Vec<_> = function.arguments().iter().map(|argument| &*argument.name).collect();
        let refuse = |fault: String| {
            Error::bad_binding(format!(
                "{fault}; the arguments of `{}` are `{}`",
                function.name(),
                names.join("`, `")
            ))
        };
        if let Some((unknown, _)) = data.iter().find(|(name, _)| !names.contains(name)) {
            return Err(refuse(format!("no argument is called `{unknown}`")));
        }
        let mut bindings = Vec::new();
        for name in &names {
            let mut given = data.iter().filter(|(other, _)| other == name);
            match (given.next(), given.next()) {
                (Some((_, data)), None) => bindings.push(data.binding()),
                (None, _) => return Err(refuse(format!("`{name}` is not bound"))),
                (Some(_), Some(_)) => return Err(refuse(format!("`{name}` is bound twice"))),
            }
        }
        Self::bound(backend, function, &bindings)
    }
}
