//! Making an operator again with fewer quadrature points, as a level of multigrid wants it.

use std::sync::Arc;

use quadrille_base::Result;

use super::bind::Bound;
use super::{Binding, Expression, Field, Operator};
use crate::{Backend, Cell, Mode, QFunction, Quadrature, Role, Space};

/// Makes an operator from the same QFunctions and data, with the points that an order needs.
pub(super) type Recipe = Arc<dyn Fn(usize) -> Result<Operator> + Send + Sync>;

impl Operator {
    /// The same terms, with no more points than functions of `order` need on undistorted cells. There is none
    /// if it has no more already, or if any term has data at its points or was not made from a QFunction.
    #[doc(hidden)]
    pub fn with_points_for(&self, order: usize) -> Result<Option<Self>> {
        let points =
            |operator: &Self| Vec::from_iter(operator.forms.iter().map(|form| form.domain.points));
        let other = self.recipe.as_ref().map(|recipe| recipe(order)).transpose()?;
        Ok(other.filter(|other| other.forms.is_empty() || points(other) != points(self)))
    }

    /// `self`, which is what `derive` makes of `source`.
    pub(super) fn derived_by(
        self,
        source: &Self,
        derive: impl Fn(&Self) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let recipe = source.recipe.clone();
        Self {
            recipe: recipe.map(|recipe| Arc::new(move |order| derive(&recipe(order)?)) as Recipe),
            ..self
        }
    }
}

pub(super) fn of_function(
    backend: &Backend,
    function: &QFunction,
    bindings: &[Binding],
) -> Option<Recipe> {
    if !bindings.iter().all(can_move) {
        return None;
    }
    let is_value = |mode| matches!(mode, Mode::Value | Mode::RefValue);
    let mut read = function
        .arguments()
        .iter()
        .zip(bindings)
        .filter(|(argument, _)| argument.role == Role::Input);
    let reads_values = read.any(|(argument, Binding(bound))| match bound {
        Bound::Space(_) => argument.parts.iter().any(|part| is_value(part.mode)),
        _ => matches!(bound, Bound::Expression(_)),
    });
    let backend = backend.clone();
    let function = function.clone();
    let bindings = bindings.to_vec();
    Some(Arc::new(move |order| {
        let rule = |cell: Cell| match cell {
            _ if cell.is_tensor() => Quadrature::gauss(cell, order + 1),
            // On these cells a gradient has one degree less in every direction.
            Cell::Triangle | Cell::Tetrahedron if !reads_values => {
                Quadrature::exact_to(cell, 2 * order - 2)
            }
            _ => Quadrature::exact_to(cell, 2 * order),
        };
        Operator::bound(&backend, &function, &moved(&bindings, &rule)?)
    }))
}

pub(super) fn of_sum(terms: Vec<Option<Recipe>>) -> Option<Recipe> {
    let terms: Vec<_> = terms.into_iter().collect::<Option<_>>()?;
    Some(Arc::new(move |order| {
        Operator::sum(&terms.iter().map(|term| term(order)).collect::<Result<Vec<_>>>()?)
    }))
}

/// Whether a binding has values at any points.
fn can_move(Binding(bound): &Binding) -> bool {
    match bound {
        Bound::Space(space) | Bound::Field(Field { space, .. }) => space
            .blocks
            .iter()
            .all(|block| block.basis().is_some_and(|basis| basis.element().is_some())),
        Bound::Points(data) => data.per_element,
        Bound::State(_) | Bound::Total(..) => false,
        Bound::Expression(inner) => inner.bindings.iter().all(can_move),
        Bound::Parameter(_) => true,
    }
}

fn moved(bindings: &[Binding], rule: &dyn Fn(Cell) -> Result<Quadrature>) -> Result<Vec<Binding>> {
    // A block keeps its own rule if that has no more points, as reduced integration has.
    let with_fewer = |space: &Space| -> Result<Space> {
        let other = space.with_quadrature(rule)?;
        let pairs = space.blocks.iter().zip(&*other.blocks);
        let fewer = pairs
            .map(|(own, other)| if other.point_count() < own.point_count() { other } else { own });
        Ok(space.with_blocks(fewer.cloned().collect()))
    };
    let mut moved_bindings = Vec::new();
    for Binding(bound) in bindings {
        moved_bindings.push(Binding(match bound {
            Bound::Space(space) => Bound::Space(with_fewer(space)?),
            Bound::Field(field) => {
                Bound::Field(Field { space: with_fewer(&field.space)?, ..field.clone() })
            }
            Bound::Expression(inner) => Bound::Expression(Expression {
                bindings: moved(&inner.bindings, rule)?.into(),
                ..inner.clone()
            }),
            other => other.clone(),
        }));
    }
    Ok(moved_bindings)
}
