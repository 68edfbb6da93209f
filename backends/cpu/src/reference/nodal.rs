//! Between a vector of nodal values and the points of one element.

use quadrille_device::plugin::{Addressing, Nodal, Step, Table, Transform};

use super::Vectors;

/// A [`Nodal`], with room for one component's nodes and for the tensor of each step.
pub(super) struct Path {
    nodal: Nodal,
    nodes: Vec<f64>,
    tensors: Vec<Vec<f64>>,
    /// For each sweep, the distance between neighbours in a line, and its transposed table.
    sweeps: Vec<Option<(usize, Table)>>,
}

impl Path {
    pub fn new(nodal: &Nodal) -> Self {
        let evaluation = &nodal.evaluation;
        let tensor = |step| vec![0.0; evaluation.shape(step).iter().product()];
        let sweep = |step: &Step| match step {
            Step::Nodes { .. } => None,
            Step::Sweep { source, direction, table } => {
                Some((evaluation.shape(*source)[..*direction].iter().product(), table.transposed()))
            }
        };
        Self {
            nodal: nodal.clone(),
            nodes: vec![0.0; nodal.restriction.nodes()],
            tensors: (0..evaluation.steps.len()).map(tensor).collect(),
            sweeps: evaluation.steps.iter().map(sweep).collect(),
        }
    }

    /// Appends each scalar's values at the points of `element` to `values`.
    pub fn evaluate(&mut self, vectors: Vectors<'_>, element: usize, values: &mut Vec<f64>) {
        for component in 0..self.nodal.restriction.components() {
            self.gather(vectors, element, component);
            self.transform(element, Direction::Forward);
            for (index, step) in self.nodal.evaluation.steps.iter().enumerate() {
                let (earlier, rest) = self.tensors.split_at_mut(index);
                let tensor = rest[0].as_mut_slice();
                match (step, &self.sweeps[index]) {
                    (Step::Sweep { source, table, .. }, &Some((stride, _))) => {
                        tensor.fill(0.0);
                        add_sweep(table, stride, &earlier[*source], tensor);
                    }
                    (Step::Nodes { first, .. }, _) => {
                        tensor.copy_from_slice(&self.nodes[*first..][..tensor.len()]);
                    }
                    _ => unreachable!("every sweep has a stride"),
                }
            }
            for &channel in &self.nodal.evaluation.channels {
                values.extend_from_slice(&self.tensors[channel]);
            }
        }
    }

    /// The transpose of [`Path::evaluate`], which takes its values from the front of `values`.
    pub fn integrate(&mut self, vectors: Vectors<'_>, element: usize, values: &mut &[f64]) {
        for component in 0..self.nodal.restriction.components() {
            self.nodes.fill(0.0);
            for tensor in &mut self.tensors {
                tensor.fill(0.0);
            }
            for &channel in &self.nodal.evaluation.channels {
                let tensor = &mut self.tensors[channel];
                let (own, rest) = values.split_at(tensor.len());
                for (sum, value) in tensor.iter_mut().zip(own) {
                    *sum += value;
                }
                *values = rest;
            }
            for (index, step) in self.nodal.evaluation.steps.iter().enumerate().rev() {
                let (earlier, rest) = self.tensors.split_at_mut(index);
                let tensor = rest[0].as_slice();
                match (step, &self.sweeps[index]) {
                    (Step::Sweep { source, .. }, Some((stride, transposed))) => {
                        add_sweep(transposed, *stride, tensor, &mut earlier[*source]);
                    }
                    (Step::Nodes { first, .. }, _) => {
                        self.nodes[*first..][..tensor.len()].copy_from_slice(tensor);
                    }
                    _ => unreachable!("every sweep has a stride"),
                }
            }
            self.transform(element, Direction::Transposed);
            self.scatter(vectors, element, component);
        }
    }

    fn gather(&mut self, vectors: Vectors<'_>, element: usize, component: usize) {
        let Nodal { argument, prescribed, restriction, .. } = &self.nodal;
        let addressing = restriction.addressing();
        let count = self.nodes.len();
        for node in 0..count {
            let (entry, constrained) = locate(&addressing, count, element, node, component);
            self.nodes[node] = match (constrained, prescribed) {
                (false, _) => vectors.get(*argument, entry),
                (true, Some(prescribed)) => vectors.get_or_zero(*prescribed, entry),
                (true, None) => 0.0,
            };
        }
    }

    fn scatter(&self, vectors: Vectors<'_>, element: usize, component: usize) {
        let addressing = self.nodal.restriction.addressing();
        let count = self.nodes.len();
        let argument = self.nodal.argument;
        for node in 0..count {
            if let (entry, false) = locate(&addressing, count, element, node, component) {
                vectors.set(argument, entry, vectors.get(argument, entry) + self.nodes[node]);
            }
        }
    }

    fn transform(&mut self, element: usize, direction: Direction) {
        let count = self.nodes.len();
        match self.nodal.restriction.addressing().transform {
            None => {}
            Some(Transform::Signs(signs)) => {
                let signs = &signs[element * count..];
                for (u, &sign) in self.nodes.iter_mut().zip(signs) {
                    *u *= f64::from(sign);
                }
            }
            Some(Transform::Tridiagonal(rows)) => {
                let rows = &rows[element * count..][..count];
                let entry = |row: usize, column: usize| match direction {
                    Direction::Forward => f64::from(rows[row][column + 1 - row]),
                    Direction::Transposed => f64::from(rows[column][row + 1 - column]),
                };
                let mut before = 0.0;
                for n in 0..count {
                    let below = if n > 0 { entry(n, n - 1) * before } else { 0.0 };
                    let above =
                        if n + 1 < count { entry(n, n + 1) * self.nodes[n + 1] } else { 0.0 };
                    before = self.nodes[n];
                    self.nodes[n] = below + entry(n, n) * before + above;
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Transposed,
}

/// The entry behind one component of one of an element's `count` nodes, and whether it is constrained.
fn locate(
    addressing: &Addressing<'_>,
    count: usize,
    element: usize,
    node: usize,
    component: usize,
) -> (usize, bool) {
    let (node, constrained) = match addressing.offsets {
        Some(offsets) => {
            let offset = offsets[element * count + node];
            ((offset & !Addressing::CONSTRAINED) as usize, offset >= Addressing::CONSTRAINED)
        }
        None => (node, false),
    };
    let start = addressing.first
        + element * addressing.element_stride
        + component * addressing.component_stride;
    (start.saturating_add(node.saturating_mul(addressing.node_stride)), constrained)
}

/// Adds the product of `table` and each line of `source` to the matching line of `target`.
fn add_sweep(table: &Table, stride: usize, source: &[f64], target: &mut [f64]) {
    let columns = table.columns();
    let entries = table.entries();
    let slabs = source.chunks(stride * columns).zip(target.chunks_mut(stride * table.rows()));
    for (source, target) in slabs {
        // Tests spend their time here, and an unoptimised `while` is several times as fast as a `for`.
        let mut index = 0;
        while index < target.len() {
            let row = index / stride;
            let line = index % stride;
            let mut column = 0;
            let mut sum = 0.0;
            while column < columns {
                sum += entries[row * columns + column] * source[column * stride + line];
                column += 1;
            }
            target[index] += sum;
            index += 1;
        }
    }
}
