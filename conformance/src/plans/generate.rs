//! Seeded plans that reach every corner of the backend interface.

use fastrand::Rng;
use quadrille::ir::{Binary, Block, Builder, Failure, Function, Port, Type, Value};
use quadrille::plugin::{Evaluation, Input, Nodal, Output, Plan, Step, Table};
use quadrille::{Layout, Restriction};

/// What one of a plan's arguments holds.
#[derive(Clone, Copy)]
pub enum Contents {
    Nodes(usize),
    Points { points: [usize; 3], components: usize },
}

/// A plan, and its arguments. Those from `first_output` on are written.
pub struct Case {
    pub plan: Plan,
    pub arguments: Vec<Contents>,
    pub first_output: usize,
}

struct Generator {
    rng: Rng,
    elements: usize,
    points: [usize; 3],
    /// If given, every nodal field has this many components, and the function treats them alike.
    alike: Option<usize>,
    arguments: Vec<Contents>,
}

pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let points = match rng.usize(..8) {
        0 => [rng.usize(1..60), 1, 1],
        1 => [rng.usize(1..7), rng.usize(1..7), 1],
        2 => [1; 3],
        _ => [0; 3].map(|_| rng.usize(1..5)),
    };
    let elements = [0, 1, 2, 7, 33, 70, 150][rng.usize(..7)];
    let alike = (rng.usize(..4) == 0).then(|| rng.usize(2..4));
    let mut generator = Generator { rng, elements, points, alike, arguments: Vec::new() };
    let inputs: Vec<_> = (0..generator.rng.usize(1..5)).map(|i| generator.input(i)).collect();
    let first_output = generator.arguments.len();
    let mut outputs = Vec::new();
    for _ in 0..generator.rng.usize(1..3) {
        outputs.push(generator.output(outputs.last()));
    }
    let function = generator.function(&inputs, &outputs, 6);
    let plan = Plan::new(elements, points, inputs, outputs, function);
    Case { plan, arguments: generator.arguments, first_output }
}

/// A strip of elements with two components, most of which meet the next along x. The last entries of
/// the vector belong to none.
pub fn strip(elements: usize, layout: fn(usize, usize) -> Layout) -> Case {
    let rng = Rng::with_seed(0);
    let points = [3, 4, 2];
    let mut generator = Generator { rng, elements, points, alike: None, arguments: Vec::new() };
    let nodes = |e: u32| [0, 3, 1, 4, 2, 5].map(|node| 3 * e + node + u32::from(e % 7 == 5));
    let offsets: Vec<_> = (0..elements as u32).flat_map(nodes).collect();
    let restriction = Restriction::new(offsets, 6, layout(3 * elements + 50, 2)).unwrap();
    let mut evaluation = Evaluation::identity([2, 3, 1]);
    evaluation.channels = vec![generator.channel(&mut evaluation, &mut 0)];
    let mut nodal = || {
        let argument = generator.argument(Contents::Nodes(restriction.vector_len()));
        Nodal::new(argument, restriction.clone(), evaluation.clone())
    };
    let inputs = vec![Input::Nodal(nodal())];
    let outputs = vec![Output::Nodal(nodal())];
    let function = generator.function(&inputs, &outputs, 0);
    let plan = Plan::new(elements, points, inputs, outputs, function);
    Case { plan, arguments: generator.arguments, first_output: 1 }
}

impl Generator {
    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn argument(&mut self, contents: Contents) -> usize {
        self.arguments.push(contents);
        self.arguments.len() - 1
    }

    fn input(&mut self, index: usize) -> Input {
        let components = self.rng.usize(1..4);
        let points = self.points;
        match if index == 0 { 0 } else { self.rng.usize(..4) } {
            0 => Input::Nodal(self.nodal(true)),
            1 => Input::Points {
                argument: self.argument(Contents::Points { points, components }),
                components,
            },
            2 => {
                let argument = self.argument(Contents::Points { points: [1; 3], components });
                Input::Element { argument, components }
            }
            _ => {
                let direction = self.rng.usize(..3);
                Input::Axis {
                    direction,
                    values: (0..points[direction]).map(|_| self.rng.f64()).collect(),
                }
            }
        }
    }

    fn output(&mut self, previous: Option<&Output>) -> Output {
        let components = self.rng.usize(1..4);
        let points = self.points;
        match previous {
            Some(Output::Nodal(nodal)) if self.one_in(3) => Output::Nodal(nodal.clone()),
            _ if self.alike.is_none() && self.one_in(4) => {
                let argument = self.argument(Contents::Points { points, components });
                Output::Points { argument, components }
            }
            _ => Output::Nodal(self.nodal(false)),
        }
    }

    fn nodal(&mut self, is_input: bool) -> Nodal {
        let mut evaluation = Evaluation::default();
        let mut nodes = 0;
        for _ in 0..1 + usize::from(self.one_in(4)) {
            nodes += usize::from(self.one_in(8));
            let is_dense = self.points[0] > 8;
            let shape = [0, 1, 2].map(|d| match self.rng.usize(..3) {
                0 => self.points[d],
                _ if is_dense => self.rng.usize(1..=if d == 0 { 20 } else { 1 }),
                _ => self.rng.usize(1..5),
            });
            let root = evaluation.intern(Step::Nodes { first: nodes, shape });
            nodes += shape.iter().product::<usize>();
            let mut trunk = root;
            for _ in 0..self.rng.usize(1..4) {
                let channel = self.channel(&mut evaluation, &mut trunk);
                evaluation.channels.push(channel);
            }
        }
        let restriction = self.restriction(nodes);
        let contents = Contents::Nodes(restriction.vector_len());
        let prescribed = (is_input && self.one_in(2)).then(|| self.argument(contents));
        let mut nodal = Nodal::new(self.argument(contents), restriction, evaluation);
        nodal.prescribed = prescribed;
        nodal
    }

    /// Sweeps from `trunk` to the points, and may move `trunk` along for the next channel to share.
    fn channel(&mut self, evaluation: &mut Evaluation, trunk: &mut usize) -> usize {
        let mut source = *trunk;
        let mut directions = [0, 1, 2];
        self.rng.shuffle(&mut directions);
        for direction in directions {
            let rows = self.points[direction];
            let columns = evaluation.shape(source)[direction];
            if rows != columns || self.one_in(3) {
                let table = self.table(rows, columns);
                source = evaluation.intern(Step::Sweep { source, direction, table });
            }
            if self.one_in(3) {
                *trunk = source;
            }
        }
        source
    }

    fn table(&mut self, rows: usize, columns: usize) -> Table {
        let plain =
            Table::from_fn(
                rows,
                columns,
                |_, _| if self.one_in(6) { 0.0 } else { self.rng.f64() - 0.5 },
            );
        let parity = [0.0, 1.0, -1.0][self.rng.usize(..3)];
        Table::from_fn(rows, columns, |i, j| {
            plain[(i, j)] + parity * plain[(rows - 1 - i, columns - 1 - j)]
        })
    }

    fn restriction(&mut self, nodes: usize) -> Restriction {
        let components = self.alike.unwrap_or(self.rng.usize(1..4));
        let elements = self.elements;
        let count = elements * nodes / 2 + nodes + 3;
        let layout = [Layout::blocked, Layout::interleaved][self.rng.usize(..2)](count, components);
        let restriction = match self.rng.usize(..6) {
            0 => Restriction::elementwise(elements, nodes, components),
            1 => Restriction::strided(elements, nodes, nodes / 2, layout),
            2 => Restriction::new(self.repeating_offsets(nodes), nodes, layout),
            kind => {
                let offset = |_| {
                    if kind == 3 && self.one_in(5) {
                        Restriction::ABSENT
                    } else {
                        self.rng.u32(..count as u32)
                    }
                };
                Restriction::new(
                    (0..elements * nodes).map(offset).collect::<Vec<_>>(),
                    nodes,
                    layout,
                )
            }
        };
        self.transformed(restriction.unwrap())
    }

    /// Offsets that differ from one element to the next by a shift, in one of two patterns.
    fn repeating_offsets(&mut self, nodes: usize) -> Vec<u32> {
        let patterns: Vec<_> = (0..2 * nodes).map(|_| self.rng.usize(..nodes + 3)).collect();
        let mut offsets = Vec::new();
        for element in 0..self.elements {
            let pattern = &patterns[self.rng.usize(..2) * nodes..][..nodes];
            offsets.extend(pattern.iter().map(|step| (element * nodes / 2 + step) as u32));
        }
        offsets
    }

    fn transformed(&mut self, restriction: Restriction) -> Restriction {
        let nodes = restriction.nodes();
        let all = self.elements * restriction.nodes();
        match self.rng.usize(..6) {
            0 => restriction
                .with_flips(&(0..all).map(|_| self.rng.bool()).collect::<Vec<_>>())
                .unwrap(),
            1 => {
                let row = |i: usize| {
                    let within = [!i.is_multiple_of(nodes), true, !(i + 1).is_multiple_of(nodes)];
                    within.map(|within| if within { self.rng.i8(-1..=1) } else { 0 })
                };
                restriction.with_tridiagonal((0..all).map(row).collect()).unwrap()
            }
            _ => restriction,
        }
    }

    /// A quadratic function of the inputs and of one parameter. One in `odds` refuses some points.
    fn function(&mut self, inputs: &[Input], outputs: &[Output], odds: usize) -> Function {
        let mut builder = Builder::new("seeded");
        let parts = self.alike.unwrap_or(1);
        let words = vec![Port { name: "scale".into(), ty: Type::Float }];
        let block = builder.block(Block { name: "given".into(), words });
        let scale = builder.parameter(block, 0);
        let mut seen = vec![vec![builder.mul(scale, scale)]; parts];
        for input in inputs {
            let values: Vec<_> =
                (0..input.scalars()).map(|_| builder.input("u", Type::Float)).collect();
            for (part, seen) in seen.iter_mut().enumerate() {
                let share = values.len() / parts;
                seen.extend(if matches!(input, Input::Nodal(_)) {
                    &values[part * share..][..share]
                } else {
                    &values
                });
            }
        }
        for output in outputs {
            let mut picks = || [0; 4].map(|_| self.rng.usize(..seen[0].len()));
            let picks: Vec<_> = (0..output.scalars() / parts).map(|_| picks()).collect();
            for (seen, picks) in
                seen.iter().flat_map(|seen| picks.iter().map(move |picks| (seen, picks)))
            {
                let [a, b, c, d] = picks.map(|pick| seen[pick]);
                let value = builder.dot([(a, b), (c, d), (scale, seen[1])]);
                builder.output("v", value);
            }
        }
        if self.alike.is_none() && odds > 0 && self.one_in(odds) {
            refuse_above(&mut builder, seen[0][seen[0].len() - 1], self.rng.f64());
        }
        builder.finish()
    }
}

fn refuse_above(builder: &mut Builder, value: Value, bound: f64) {
    let bound = builder.float(bound);
    let fine = builder.int(0);
    let code = builder.failure(Failure { function: "seeded".into(), message: "too large".into() });
    let is_above = builder.binary(Binary::Lt, bound, value);
    let status = builder.select(is_above, code, fine);
    builder.fail_on(Some(status));
}
