//! Reading and writing a field's nodes, through any addressing.

use quadrille_element::plan::{Nodal, Output, Plan};
use quadrille_element::restriction::{Addressing, Transform};

use crate::cxx::helper::Helper;
use crate::cxx::text::{linear, put};
use crate::cxx::unit::{KernelText, Unit};
use crate::schedule::factor::Run;
use crate::schedule::patterns::{PATTERN, Patterns, SEAM_AFTER, SEAM_BEFORE};
use crate::{ArgumentSource, Constant};

/// How the nodes of an output reach its vector.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Delivery {
    /// Each entry has one node, so a plain store does and nothing is zeroed.
    Store,
    /// By atomic additions.
    Atomic,
    /// By way of this E-vector, which a later kernel sums in a fixed order.
    Ordered(ArgumentSource),
}

/// Whether an output alone gives every entry of its vector exactly one value.
pub(super) fn is_one_to_one(plan: &Plan, nodal: &Nodal, runs: &[&Run]) -> bool {
    let argument = |output: &Output| match output {
        Output::Nodal(nodal) => nodal.argument,
        Output::Points { argument, .. } => *argument,
    };
    let addressing = nodal.restriction.addressing();
    let covered: usize = runs.iter().map(|run| run.shape.iter().product::<usize>()).sum();
    addressing.one_to_one
        && covered == nodal.restriction.nodes()
        && !matches!(addressing.transform, Some(Transform::Tridiagonal(_)))
        && plan.outputs.iter().filter(|output| argument(output) == nodal.argument).count() == 1
}

/// Writes the code that touches one field, where `element` and `node` are defined.
pub(super) struct Field<'a, 'u> {
    pub unit: &'a mut Unit<'u>,
    pub kernel: &'a mut KernelText,
    pub nodal: &'a Nodal,
    /// What its parameters' names start with.
    pub name: String,
}

impl Field<'_, '_> {
    /// Defines where the element's offsets are. It comes before any other code for the field.
    /// `row` is the number of nodes in a row, for seams.
    pub fn locate(&mut self, row: usize) {
        let restriction = &self.nodal.restriction;
        let name = &self.name.clone();
        let (Some(offsets), nodes) = (restriction.addressing().offsets, restriction.nodes()) else {
            return;
        };
        // Whether there are patterns is left to run time, so that the source is the same for every mesh.
        let (heads, patterns) = match Patterns::of(offsets, nodes, row) {
            Some(found) => (self.unit.constant(Constant::Indices(found.heads)), found.patterns),
            None => (ArgumentSource::Word(0), offsets.clone()),
        };
        let patterns = self.unit.constant(Constant::Indices(patterns));
        let heads = self.kernel.bind("const u64* __restrict__", format!("{name}_heads"), heads);
        let patterns =
            self.kernel.bind("const unsigned* __restrict__", format!("{name}_patterns"), patterns);
        let text = &mut self.kernel.text;
        put!(text, "const u64 {name}_head = {heads} ? {heads}[element] : 0;");
        let number = format!("({heads} ? {name}_head >> {PATTERN} : element)");
        put!(text, "const unsigned* {name}_pattern = {patterns} + {number} * {nodes};");
    }

    /// Lets the first line of an element take over the last of the one before, if they have a seam.
    /// Two atomic additions to one address travel apart, and so split a row's requests in two.
    /// It opens a scope for the lines that are left, where `takes_over` is defined.
    /// If elements have scales, those must have a ratio too.
    pub fn join_seams(&mut self, row: usize, is_scaled: bool) {
        let text = &mut self.kernel.text;
        let head = format!("{}_head", self.name);
        let [before, after] =
            if is_scaled { [" && ratios[e] != 0", " && ratios[e + 1] != 0"] } else { [""; 2] };
        put!(
            text,
            "const bool takes_over = x == 0 && e > 0 && {head} >> {SEAM_BEFORE} & 1{before};"
        );
        let hands_on =
            format!("x == {} && e + 1 < elements && {head} >> {SEAM_AFTER} & 1{after}", row - 1);
        text.open(&format!("if (!({hands_on}))"));
    }

    /// Gives `target` the value of the node, for the component `component`.
    pub fn gather(&mut self, target: &str, component: &str) {
        let depth = self.kernel.text.depth();
        let weight = self.weight();
        let is_sum = self.is_tridiagonal();
        if is_sum {
            put!(self.kernel.text, "{target} = 0.0;");
        }
        let entry = self.open_entries(component, weight.as_deref());
        let mut value = format!("{}[{entry}]", self.unit.vector(self.kernel, self.nodal.argument));
        if self.nodal.restriction.addressing().constrained {
            let fixed = self.nodal.prescribed.map_or("0.0".into(), |prescribed| {
                let vector = self.unit.vector(self.kernel, prescribed);
                format!("offset == ~0u ? 0.0 : {vector}[{entry}]")
            });
            value = format!("(offset >> 31 == 0 ? {value} : {fixed})");
        }
        let factor = weight.map_or(String::new(), |weight| format!("{weight} * "));
        put!(self.kernel.text, "{target} {} {factor}{value};", if is_sum { "+=" } else { "=" });
        self.kernel.text.close_to(depth);
    }

    /// The transpose of [`Field::gather`].
    pub fn scatter(&mut self, source: &str, component: &str, delivery: Delivery) {
        let restriction = &self.nodal.restriction;
        if let Delivery::Ordered(slot) = delivery {
            let values =
                self.kernel.bind("double* __restrict__", format!("{}_values", self.name), slot);
            let nodes = restriction.nodes();
            let components = restriction.components();
            let index = linear([("element", nodes * components), (component, nodes), ("node", 1)]);
            return put!(self.kernel.text, "{values}[{index}] = {source};");
        }
        let depth = self.kernel.text.depth();
        let weight = self.weight();
        let entry = self.open_entries(component, weight.as_deref());
        let place = format!("{}[{entry}]", self.unit.vector(self.kernel, self.nodal.argument));
        let value = weight.map_or(source.into(), |weight| format!("{weight} * {source}"));
        if delivery == Delivery::Store {
            let slot = ArgumentSource::Updates(self.nodal.argument);
            let adds = self.kernel.bind("u64", format!("{}_adds", self.name), slot);
            put!(self.kernel.text, "double& entry = {place};");
            put!(self.kernel.text, "entry = {adds} ? entry + {value} : {value};");
        } else {
            let guard =
                if restriction.addressing().constrained { "if (offset >> 31 == 0) " } else { "" };
            let add_to = self.unit.helpers.name(Helper::AddTo);
            put!(self.kernel.text, "{guard}{add_to}(&{place}, {value});");
        }
        self.kernel.text.close_to(depth);
    }

    fn is_tridiagonal(&self) -> bool {
        matches!(self.nodal.restriction.addressing().transform, Some(Transform::Tridiagonal(_)))
    }

    /// The transform's coefficient for the node, or for its neighbour `node + k - 1`.
    fn weight(&mut self) -> Option<String> {
        let restriction = &self.nodal.restriction;
        let row = linear([("element", restriction.nodes()), ("node", 1)]);
        let (constant, index) = match restriction.addressing().transform? {
            Transform::Signs(signs) => (Constant::Signs(signs.clone()), row),
            Transform::Tridiagonal(rows) => {
                (Constant::Rows(rows.clone()), format!("3 * ({row}) + k"))
            }
        };
        let name = format!("{}_transform", self.name);
        let slot = self.unit.constant(constant);
        Some(format!(
            "{}[{index}]",
            self.kernel.bind("const signed char* __restrict__", name, slot)
        ))
    }

    /// Opens a scope for each entry that the node is made of, and gives its index. If there are
    /// offsets, the scope defines `offset`.
    fn open_entries(&mut self, component: &str, weight: Option<&str>) -> String {
        let addressing = self.nodal.restriction.addressing();
        let name = self.name.clone();
        let mut node = "node".to_owned();
        if let Some(weight) = weight.filter(|_| self.is_tridiagonal()) {
            self.kernel.text.unrolled("k", 3);
            self.kernel.text.open(&format!("if ({weight} != 0)"));
            node = "(node + k - 1)".into();
        }
        if addressing.offsets.is_some() {
            put!(
                self.kernel.text,
                "const unsigned offset = (unsigned){name}_head + {name}_pattern[{node}];"
            );
            let mask = !Addressing::CONSTRAINED;
            node = if addressing.constrained {
                format!("(offset & {mask:#x})")
            } else {
                "offset".into()
            };
        }
        let mut times = |index: &str, stride: &str, value| {
            format!("{index} * {}", self.kernel.word(format!("{name}_{stride}_stride"), value))
        };
        let terms = [
            addressing
                .offsets
                .is_none()
                .then(|| times("element", "element", addressing.element_stride)),
            (component != "0").then(|| times(component, "component", addressing.component_stride)),
            Some(if addressing.node_stride == 1 {
                node
            } else {
                times(&node, "node", addressing.node_stride)
            }),
            (addressing.first != 0)
                .then(|| self.kernel.word(format!("{name}_first"), addressing.first)),
        ];
        terms.into_iter().flatten().collect::<Vec<_>>().join(" + ")
    }
}
