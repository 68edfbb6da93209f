//! The call of the function at each point of a line, and where its arguments are.

use quadrille_element::plan::{Input, Output};

use super::task::{Tile, place};
use super::writer::Writer;
use crate::cxx::helper::Helper;
use crate::cxx::text::{linear, put};
use crate::point_layout;
use crate::schedule::tasks::{AXES, COMPONENT, Pass, Task};

/// One scalar of one of a plan's inputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scalar {
    field: usize,
    index: usize,
}

impl Scalar {
    /// The array that holds it for each point of a tile, if it is loaded early.
    fn array(self) -> String {
        format!("early{}_{}", self.field, self.index)
    }
}

/// How many of a field's scalars one call sees.
fn share(task: &Task, scalars: usize, channels: &[Option<usize>]) -> usize {
    if task.held[COMPONENT] || channels.is_empty() { scalars } else { channels.len() }
}

impl Writer<'_> {
    /// The scalars that the function takes, in order.
    fn taken(&self, innermost: &Task) -> Vec<Scalar> {
        let fields = self.factored.plan.inputs.iter().zip(&self.schedule.inputs).enumerate();
        let all = fields.flat_map(|(field, (input, channels))| {
            (0..share(innermost, input.scalars(), channels))
                .map(move |index| Scalar { field, index })
        });
        all.zip(&self.callee.takes).filter(|(_, takes)| **takes).map(|(scalar, _)| scalar).collect()
    }

    /// The stored value that holds a scalar, alone or as one of two floats.
    fn word(&self, scalar: Scalar) -> Scalar {
        Scalar { index: self.factored.plan.stored_words(scalar.index + 1) - 1, ..scalar }
    }

    /// The extents of the values that a thread in the innermost task needs of a stored scalar.
    fn tile_of(&self, innermost: &Task, scalar: Scalar) -> Option<[usize; 3]> {
        let plan = self.factored.plan;
        match plan.inputs[scalar.field] {
            Input::Element { .. } => Some([1; 3]),
            Input::Points { .. } => {
                Some([0, 1, 2].map(|d| if innermost.held[d] { plan.points[d] } else { 1 }))
            }
            _ => None,
        }
    }

    /// Loads up to `most` of the stored values that each thread will need in the innermost task. They are then on
    /// their way during the first sweeps, which have registers to spare.
    pub(super) fn load_early(&mut self, innermost: &Task, most: usize) {
        let mut room = most;
        let mut tiles = Vec::new();
        let mut words: Vec<_> = self.taken(innermost).into_iter().map(|s| self.word(s)).collect();
        words.dedup();
        for scalar in words {
            let Some(tile) = self.tile_of(innermost, scalar) else { continue };
            let len: usize = tile.iter().product();
            if len <= room && innermost.tiles() <= self.threads {
                put!(self.kernel.text, "double {}[{len}];", scalar.array());
                room -= len;
                tiles.push((scalar, tile));
            }
        }
        if tiles.is_empty() {
            return;
        }
        self.open_tiles(innermost);
        let depth = self.kernel.text.depth();
        for &(scalar, tile) in &tiles {
            for d in (0..3).rev().filter(|&d| tile[d] > 1) {
                self.kernel.text.unrolled(AXES[d], tile[d]);
            }
            let value = self.load(scalar);
            put!(self.kernel.text, "{}[{}] = {value};", scalar.array(), place(0, tile));
            self.kernel.text.close_to(depth);
        }
        self.kernel.text.close_to(0);
        self.early = tiles;
    }

    /// A stored value at the current point, from global memory.
    fn load(&mut self, Scalar { field, index }: Scalar) -> String {
        let plan = self.factored.plan;
        match plan.inputs[field] {
            Input::Points { argument, components } => {
                let entry =
                    self.stored(argument, plan.points, plan.stored_words(components), index);
                if self.unit.writes(argument) {
                    return entry;
                }
                format!("{}(&{entry})", self.unit.helpers.name(Helper::LoadOnce))
            }
            Input::Element { argument, components } => {
                self.stored(argument, [1; 3], plan.stored_words(components), index)
            }
            _ => unreachable!("only stored values are loaded"),
        }
    }

    /// One component of the values that a vector stores at points of some shape.
    pub(super) fn stored(
        &mut self,
        argument: usize,
        points: [usize; 3],
        components: usize,
        component: usize,
    ) -> String {
        let layout = point_layout(points, components);
        let element = match layout.lanes {
            1 => linear([("element", layout.group_stride)]),
            lanes => format!("element / {lanes} * {} + element % {lanes}", layout.group_stride),
        };
        let point = place(0, points);
        let point = if point.contains(' ') { format!("({point})") } else { point };
        let terms = [
            (element.as_str(), 1),
            (&point, layout.point_stride),
            ("1", component * layout.component_stride),
        ];
        format!("{}[{}]", self.unit.vector(&mut self.kernel, argument), linear(terms))
    }
}

impl Tile<'_, '_> {
    /// Writes the call, leaving its loop open.
    pub(super) fn function(&mut self, pass: &Pass) {
        let plan = self.writer.factored.plan;
        let schedule = self.writer.schedule;
        self.open(pass.direction, &plan.points);
        let mut words = Vec::new();
        let taken = self.writer.taken(self.task);
        let inputs = taken.into_iter().map(|scalar| self.input(scalar, &mut words)).collect();
        let mut outputs = Vec::new();
        for (output, channels) in plan.outputs.iter().zip(&schedule.outputs) {
            outputs.extend((0..share(self.task, output.scalars(), channels)).map(|index| {
                match *output {
                    Output::Nodal(_) => self.channel(channels, index, false),
                    Output::Points { argument, components } => {
                        self.writer.stored(argument, plan.points, components, index)
                    }
                }
            }));
        }
        let place = linear([("element", plan.point_count()), (&place(0, plan.points), 1)]);
        self.writer.callee.call(&mut self.writer.kernel, inputs, outputs, &place);
    }

    fn stored_word(&mut self, word: Scalar) -> String {
        match self.writer.early.iter().find(|(other, _)| *other == word) {
            Some((_, tile)) => format!("{}[{}]", word.array(), place(0, *tile)),
            None => self.writer.load(word),
        }
    }

    /// `words` are the pairs of floats that have been loaded for this call.
    fn input(&mut self, scalar: Scalar, words: &mut Vec<Scalar>) -> String {
        match &self.writer.factored.plan.inputs[scalar.field] {
            Input::Nodal(_) => {
                self.channel(&self.writer.schedule.inputs[scalar.field], scalar.index, true)
            }
            Input::Axis { direction, values } => {
                let index = if values.len() > 1 { AXES[*direction] } else { "0" };
                format!("{}[{index}]", self.writer.tables.array(values))
            }
            _ if self.writer.factored.plan.scaling.is_none() => self.stored_word(scalar),
            _ => {
                let word = self.writer.word(scalar);
                let name = format!("word{}_{}", word.field, word.index);
                if !words.contains(&word) {
                    words.push(word);
                    let value = self.stored_word(word);
                    put!(self.writer.kernel.text, "const double {name} = {value};");
                }
                format!("{}_half({name})", ["low", "high"][scalar.index % 2])
            }
        }
    }

    fn channel(&self, channels: &[Option<usize>], index: usize, is_read: bool) -> String {
        let tensor = channels[index % channels.len()].expect("a channel in use has a tensor");
        let component = (index / channels.len()).to_string();
        self.entry(tensor, if self.task.held[COMPONENT] { &component } else { "c" }, is_read)
    }
}
