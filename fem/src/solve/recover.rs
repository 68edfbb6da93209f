//! A smooth field from any function of a point, such as a stress.

use quadrille_core::{Bind, Binding, Fields, Mode, Operator, Role, Vector};
use quadrille_mesh::error::ensure_size;

use super::{Jacobi, Method, Solver};
use crate::space::FunctionSpace;
use crate::space::mass::mass;
use crate::{Error, Result};

impl FunctionSpace {
    /// The field of this space that is nearest, in the L² norm, to what a QFunction returns: a stress, a flux,
    /// or a plastic strain. The space's own constraints play no part.
    ///
    /// The function returns a `Value` of up to nine numbers, bound to this space, and its other fields are
    /// passive. Bound to a part of the space, it gives a field on that part alone, which is zero at the other
    /// nodes; so a stress that jumps between two materials is recovered from each side in turn.
    #[doc(alias = "L2 projection", alias = "smoothing", alias = "nodal stress")]
    pub fn recover(&self, fields: impl Fields) -> Result<Vector> {
        let (function, mut bindings) = fields.bind()?;
        let arguments = function.arguments().iter().zip(&mut bindings);
        let mut outputs = arguments
            .filter(|(argument, own)| argument.role == Role::Output && own.space().is_some());
        let only = outputs.next().filter(|(argument, _)| {
            outputs.next().is_none()
                && argument.parts.iter().map(|part| part.mode).eq([Mode::Value])
        });
        let Some((width, out, binding)) = only.and_then(|(argument, own)| {
            Some((argument.scalars(), own.space()?.without_constraints(), own))
        }) else {
            return Err(Error::bad_binding(format!(
                "to recover a field from `{}`, it must have one output on a space, which is a `Value`",
                function.name()
            )));
        };
        ensure_size(
            "the length of the output's space",
            out.len(),
            "the space to recover in has",
            self.len(),
        )?;
        *binding = out.binding();
        let bindings: Vec<_> = bindings.iter().map(|own: &Binding| own as &dyn Bind).collect();
        let moments =
            Operator::new(&self.backend, (&function, &bindings[..]))?.active_part().evaluate()?;
        let mass = mass(&self.backend, &out, width)?;
        let solver = Solver::new(&mass, &out).preconditioner(Jacobi::new).method(Method::Auto);
        solver.right_hand_side(&moments).tolerance(1e-12).solve()
    }
}
