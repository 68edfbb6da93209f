//! Shape functions at one arbitrary point of each element. The point's share of them is data, so the
//! contraction with the nodes is part of the pointwise function.

use quadrille_base::Result;
use quadrille_ir::{Builder, Value};

use super::{FormBuilder, Source};
use crate::space::{Data, Scattered};
use crate::{Backend, Element, Mapping, Quantity, Shared, Vector};

/// Each entry of a quantity of each shape function, at the form's point: `[entry][node]`.
pub(super) fn shape_functions(
    backend: &Backend,
    form: &mut FormBuilder,
    points: &Scattered,
    quantity: Quantity,
) -> Result<Vec<Vec<Value>>> {
    let element = &points.element;
    let dimension = points.element.cell().dimension();
    if let Some(line) = line_nodes(element) {
        let at = upload(
            backend,
            form,
            dimension,
            |point, axis| points.positions[point][axis],
            "reference",
        )?;
        let lines: Vec<_> = at.iter().map(|&t| lagrange(&mut form.ir, &line, t)).collect();
        let derivatives = if quantity == Quantity::Value {
            vec![None]
        } else {
            (0..dimension).map(Some).collect()
        };
        let product = |along: Option<usize>| {
            let one = vec![form.ir.float(1.0)];
            (0..dimension).fold(one, |inner, axis| {
                let outer = &lines[axis][usize::from(along == Some(axis))];
                let pairs = outer.iter().flat_map(|&b| inner.iter().map(move |&a| (a, b)));
                pairs.map(|(a, b)| form.ir.mul(a, b)).collect()
            })
        };
        return Ok(derivatives.into_iter().map(product).collect());
    }
    let table = element.tabulate(quantity, &points.positions)?;
    let [entries, _, nodes] = table.shape();
    let entry = |point, scalar| table.row(scalar / nodes, point)[scalar % nodes];
    Ok(upload(backend, form, entries * nodes, entry, "shape")?
        .chunks(nodes)
        .map(<[Value]>::to_vec)
        .collect())
}

/// The nodes along one direction, if the element is a product of Lagrange polynomials on them.
fn line_nodes(element: &Element) -> Option<Vec<f64>> {
    let is_product = element.cell().is_tensor() && element.mapping() == Mapping::Identity;
    is_product
        .then(|| element.nodes().iter().take(element.order() + 1).map(|node| node[0]).collect())
}

/// The Lagrange polynomials on `nodes` at `t`, and their derivatives.
fn lagrange(ir: &mut Builder, nodes: &[f64], t: Value) -> [Vec<Value>; 2] {
    let polynomial = |i: usize| {
        let others =
            || nodes.iter().enumerate().filter(move |(j, _)| *j != i).map(|(_, &node)| node);
        let scale: f64 = others().map(|node| (nodes[i] - node).recip()).product();
        let one = ir.float(1.0);
        let start = (ir.float(scale), ir.float(0.0));
        others().fold(start, |(value, slope), node| {
            let node = ir.float(node);
            let distance = ir.sub(t, node);
            (ir.mul(value, distance), ir.dot([(slope, distance), (value, one)]))
        })
    };
    let (values, slopes) = (0..nodes.len()).map(polynomial).unzip();
    [values, slopes]
}

/// Stores `value(element, scalar)` on the backend, and reads it.
pub(super) fn upload(
    backend: &Backend,
    form: &mut FormBuilder,
    scalars: usize,
    value: impl Fn(usize, usize) -> f64,
    name: &str,
) -> Result<Vec<Value>> {
    let layout = backend.device().point_layout([1; 3], scalars);
    let elements = form.domain.elements;
    let mut vector = Vector::blank(backend, layout.len(elements))?;
    let mut stored = vector.write()?;
    stored.fill(0.0);
    for element in 0..elements {
        for scalar in 0..scalars {
            stored[layout.index(element, 0, scalar)] = value(element, scalar);
        }
    }
    let source = Source::Stored {
        data: Data::Shared(Shared::new(vector), name.into()),
        scalars,
        per_element: true,
    };
    Ok((0..scalars)
        .map(|scalar| form.read(source.scalar(scalar), &format!("{name}_{scalar}")))
        .collect())
}
