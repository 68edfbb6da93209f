//! Operators whose terms are written straight in the IR, for the layers above whose sizes are known only at
//! run time. Nothing here is part of the public API.

use quadrille_base::Result;
use quadrille_ir::{Builder, Value};

use super::form::geometry::each_node;
use super::form::{Domain, FormBuilder, Nodes, ScalarRef, Source, Sweeps};
use super::{ActiveVector, ActiveVectors, Factors, Operator};
use crate::space::Data;
use crate::{Backend, Basis, Element, Quantity, Restriction, Shared, Space, Vector};

/// How the active vector reaches a term's points.
#[derive(Clone, Copy)]
pub enum Active<'a> {
    /// Through the values of a basis. There is a scalar for each component.
    Basis(&'a Restriction, &'a Basis),
    /// The nodes are the points. There is a scalar for each component.
    Nodes(&'a Restriction),
    /// An element has one point, with a scalar for each node of each component in turn.
    Whole(&'a Restriction),
    /// An element has one point, with so many scalars in the layout of [`Term::stored`].
    Stored(usize),
}

/// One term of an operator, as it is being written.
pub struct Term(FormBuilder);

impl Term {
    pub fn new(name: &str, elements: usize, points: [usize; 3]) -> Self {
        Self(FormBuilder::new(name, Domain::new(elements, points)))
    }

    pub fn ir(&mut self) -> &mut Builder {
        &mut self.0.ir
    }

    pub fn read(&mut self, from: Active) -> Vec<Value> {
        self.scalars(from).into_iter().map(|scalar| self.0.read(scalar, "u")).collect()
    }

    pub fn write(&mut self, to: Active, values: &[Value]) {
        for (scalar, &value) in self.scalars(to).into_iter().zip(values) {
            self.0.write(scalar, "v", value);
        }
    }

    /// Number `index` of the `scalars` that a vector holds for each element, in the device's layout.
    pub fn stored(&mut self, vector: &Shared<Vector>, scalars: usize, index: usize) -> Value {
        let data = Data::Shared(vector.clone(), "an element's coefficients".into());
        self.0
            .read(Source::Stored { data, scalars, per_element: true }.scalar(index), "coefficient")
    }

    /// The entry of `values` at a point's index in one direction.
    pub fn axis(&mut self, direction: usize, values: &[f64]) -> Value {
        self.0.read(
            Source::Axis { direction, values: values.into(), is_weight: false }.scalar(0),
            "axis",
        )
    }

    fn scalars(&self, active: Active) -> Vec<ScalarRef> {
        let (nodes, channels) = match active {
            Active::Basis(of, basis) => {
                (Nodes::new(Data::Active, of.clone(), Sweeps::Basis(basis.clone())), 1)
            }
            Active::Nodes(of) => (Nodes::plain(Data::Active, of.clone(), self.0.domain.points), 1),
            Active::Whole(of) => {
                (Nodes::new(Data::Active, of.clone(), each_node(of.nodes())), of.nodes())
            }
            Active::Stored(scalars) => {
                let source = Source::Stored { data: Data::Active, scalars, per_element: false };
                return (0..scalars).map(|index| source.scalar(index)).collect();
            }
        };
        let count = nodes.restriction.components() * channels;
        (0..count).map(|at| nodes.scalar(at / channels, Quantity::Value, at % channels)).collect()
    }
}

/// An operator's input or output.
#[derive(Clone, Copy)]
pub enum End<'a> {
    Absent,
    /// A vector of this length on this rank alone, with no constraints.
    Free(usize),
    /// A vector of this space, with zero at its fixed entries.
    Space(&'a Space),
}

/// The sum of some terms, which stores nothing.
pub fn operator(backend: &Backend, terms: Vec<Term>, input: End, output: End) -> Operator {
    let vector = |end| match end {
        End::Absent => None,
        End::Free(len) => Some(ActiveVector::free(len)),
        End::Space(space) => {
            Some(ActiveVector { len: space.len(), constraints: space.constraints.homogeneous() })
        }
    };
    let sides =
        ActiveVectors { input: vector(input), output: vector(output), ..ActiveVectors::default() };
    let forms = terms.into_iter().map(|term| term.0.finish()).collect();
    Operator::from_forms(backend, forms, sides).with_factors(Factors::Recomputed)
}

/// The restriction and the shape functions of each block of a space.
pub fn blocks(space: &Space) -> Result<Vec<(&Restriction, &Element)>> {
    space.blocks.iter().map(|block| Ok((&block.restriction, block.element("multigrid")?))).collect()
}

/// `space`, with the constraints of another on the same vector.
pub fn constrained_like(mut space: Space, model: &Space) -> Space {
    space.constraints = model.constraints.clone();
    space
}
