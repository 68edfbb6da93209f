//! The statements of an IR function as C++.

use std::sync::Arc;

use quadrille_element::plan::Precision;
use quadrille_ir::{Binary, Function, If, Loop, Op, Region, Scalar, Type, Unary, Value};
use rustc_hash::FxHashMap;

use super::expression::{Expression, type_name};
use super::helper::{Helper, Helpers};
use super::names::Names;
use super::text::{Text, put};

/// A value that is used once is written where it is used, unless its text is longer than this.
const LONGEST_EXPRESSION: usize = 56;

/// A choice among more values than this goes through an array.
const MOST_SELECTS: usize = 8;

/// What the text around a body has declared for it.
pub(super) struct Surroundings<'a> {
    pub precision: Precision,
    pub names: Names,
    pub helpers: &'a mut Helpers,
    /// The text of each input and parameter, and of any constant that is not to be a literal.
    pub leaves: FxHashMap<Value, Expression>,
    /// The names of the address and the length of each table, by parameter argument.
    pub tables: FxHashMap<u32, [String; 2]>,
}

/// Prints `function`, which has no calls. It assigns to `outputs`, and returns its status if it has one.
pub(super) fn print(
    text: &mut Text,
    function: &Function,
    outputs: &[String],
    around: Surroundings,
) {
    let uses = Uses::of(function);
    let values = around.leaves.clone();
    let results = FxHashMap::default();
    let arrays = Vec::new();
    let mut printer = Printer { text, function, around, uses, values, results, arrays };
    printer.region(function.body(), outputs);
    if let Some(status) = function.status() {
        put!(printer.text, "return {};", printer.get(status).text);
    }
}

/// How often each value is read, counting a read from a deeper region as many.
struct Uses {
    counts: Vec<usize>,
    depths: Vec<usize>,
}

impl Uses {
    fn of(function: &Function) -> Vec<usize> {
        let zeros = vec![0; function.nodes().len()];
        let mut uses = Self { counts: zeros.clone(), depths: zeros };
        uses.region(function, function.body(), 0);
        uses.read(function.status(), 0);
        uses.counts
    }

    fn read(&mut self, values: impl IntoIterator<Item = Value>, depth: usize) {
        for value in values {
            self.counts[value.index()] += if self.depths[value.index()] == depth { 1 } else { 2 };
        }
    }

    fn region(&mut self, function: &Function, region: &Region, depth: usize) {
        for &value in &region.statements {
            self.depths[value.index()] = depth;
            let op = &function[value].op;
            self.read(op.operands(), depth);
            match op {
                Op::If(branch) => {
                    self.region(function, &branch.then, depth + 1);
                    self.region(function, &branch.otherwise, depth + 1);
                }
                Op::Loop(repeat) => {
                    self.region(function, &repeat.body, depth + 1);
                    self.read([repeat.repeat], depth + 1);
                }
                // Their text names the index more than once.
                Op::Pick { index, .. } | Op::Lookup { index, .. } => self.read([*index], depth),
                _ => {}
            }
        }
        self.read(region.results.iter().copied(), depth);
    }
}

struct Printer<'a, 'b> {
    text: &'a mut Text,
    function: &'a Function,
    around: Surroundings<'b>,
    uses: Vec<usize>,
    values: FxHashMap<Value, Expression>,
    /// The variables of each `if` and loop.
    results: FxHashMap<Value, Vec<String>>,
    /// The arrays of choices that are in scope.
    arrays: Vec<(Arc<[Value]>, String)>,
}

impl Printer<'_, '_> {
    fn get(&self, value: Value) -> Expression {
        match (self.values.get(&value), &self.function[value].op) {
            (Some(expression), _) => expression.clone(),
            (None, &Op::Constant(Scalar::Float(x))) => {
                Expression::literal(x, self.around.precision)
            }
            (None, &Op::Constant(scalar)) => Expression::constant(scalar),
            (None, op) => unreachable!("{op:?} is used before it is defined"),
        }
    }

    /// A new variable, which is named after `value` if the user named that.
    fn variable(&mut self, value: Option<Value>) -> String {
        match value.and_then(|value| self.function[value].name.as_ref()) {
            Some(name) => self.around.names.fresh(name),
            None => self.around.names.temporary(),
        }
    }

    fn type_of(&self, value: Value) -> &'static str {
        type_name(self.function[value].ty, self.around.precision)
    }

    fn statements(&mut self, region: &Region) {
        let function = self.function;
        let arrays = self.arrays.len();
        for (place, &value) in region.statements.iter().enumerate() {
            match &function[value].op {
                Op::If(branch) => self.branch(value, branch, &region.statements[place + 1..]),
                Op::Loop(repeat) => self.repeat(value, repeat),
                Op::Result(node, index) => {
                    let variable = Expression::atom(&self.results[node][*index as usize]);
                    self.values.insert(value, variable);
                }
                op => {
                    let expression = self.operation(op, function[value].ty);
                    self.define(value, expression);
                }
            }
        }
        self.arrays.truncate(arrays);
    }

    fn region(&mut self, region: &Region, targets: &[String]) {
        self.statements(region);
        for (target, &result) in targets.iter().zip(&region.results) {
            put!(self.text, "{target} = {};", self.get(result).text);
        }
    }

    fn define(&mut self, value: Value, mut expression: Expression) {
        let is_named = self.function[value].name.is_some();
        if is_named || self.uses[value.index()] > 1 || expression.text.len() > LONGEST_EXPRESSION {
            let name = self.variable(Some(value));
            put!(self.text, "const {} {name} = {};", self.type_of(value), expression.text);
            expression = Expression::atom(name);
        }
        self.values.insert(value, expression);
    }

    fn operation(&mut self, op: &Op, ty: Type) -> Expression {
        let is_single = self.around.precision == Precision::Single;
        match *op {
            Op::Unary(Unary::Abs, a) if is_single => Expression::call("fabsf", [self.get(a)]),
            Op::Unary(Unary::Reciprocal, a) if is_single => {
                Expression::call(self.around.helpers.name(Helper::SingleReciprocal), [self.get(a)])
            }
            Op::Binary(Binary::CopySign, a, b) if is_single => {
                Expression::call("copysignf", [self.get(a), self.get(b)])
            }
            Op::Unary(op, a) => self.get(a).unary(op, self.function[a].ty, self.around.helpers),
            Op::Binary(op, a, b) => {
                self.get(a).binary(op, self.get(b), self.function[a].ty, self.around.helpers)
            }
            Op::MulAdd(a, b, c) => Expression::call("fma", [a, b, c].map(|value| self.get(value))),
            Op::Select(condition, a, b) => self.get(condition).select(self.get(a), self.get(b)),
            Op::Pick { index, ref choices } => self.pick(self.get(index), choices),
            Op::Lookup { block, index } => {
                let [table, len] = &self.around.tables[&block];
                let index = self.get(index);
                let word = Expression::atom(format!("{table}[{}]", index.text));
                let is_within = index.infix("<", Expression::atom(len));
                is_within.select(word, Expression::constant(Scalar::Int(0))).decoded(ty)
            }
            _ => unreachable!("{op:?} is not a simple statement"),
        }
    }

    fn pick(&mut self, index: Expression, choices: &Arc<[Value]>) -> Expression {
        let last = choices.len() - 1;
        let number = |i: usize| Expression::atom(i.to_string());
        if choices.len() <= MOST_SELECTS {
            return (0..last).rev().fold(self.get(choices[last]), |rest, i| {
                index.clone().infix("==", number(i)).select(self.get(choices[i]), rest)
            });
        }
        let index = index.clone().infix("<", number(last)).select(index, number(last));
        Expression::atom(format!("{}[{}]", self.array(choices), index.text))
    }

    fn array(&mut self, choices: &Arc<[Value]>) -> String {
        if let Some((_, name)) = self.arrays.iter().find(|(other, _)| other == choices) {
            return name.clone();
        }
        let is_literal = |&choice: &Value| match self.function[choice].op {
            Op::Constant(Scalar::Float(x)) => x.is_finite(),
            ref op => matches!(op, Op::Constant(_)),
        };
        let storage = if choices.iter().all(is_literal) { "static const" } else { "const" };
        let name = self.around.names.fresh("choices");
        let values: Vec<_> = choices.iter().map(|&choice| self.get(choice).text).collect();
        self.text.array(&format!("{storage} {} {name}", self.type_of(choices[0])), &values);
        self.arrays.push((choices.clone(), name.clone()));
        name
    }

    /// Prints an `if`, whose variables take their names from the `siblings` that read them.
    fn branch(&mut self, node: Value, branch: &If, siblings: &[Value]) {
        let mut readers = vec![None; branch.then.results.len()];
        for &sibling in siblings {
            match self.function[sibling].op {
                Op::Result(owner, index) if owner == node => {
                    readers[index as usize] = Some(sibling)
                }
                _ => break,
            }
        }
        let variables: Vec<_> = readers.into_iter().map(|reader| self.variable(reader)).collect();
        for (variable, &result) in variables.iter().zip(&branch.then.results) {
            put!(self.text, "{} {variable};", self.type_of(result));
        }
        self.text.open(&format!("if ({})", self.get(branch.condition).text));
        self.region(&branch.then, &variables);
        self.text.otherwise();
        self.region(&branch.otherwise, &variables);
        self.text.close();
        self.results.insert(node, variables);
    }

    fn repeat(&mut self, node: Value, repeat: &Loop) {
        let variables: Vec<_> = repeat.carried.iter().map(|&v| self.variable(Some(v))).collect();
        for ((variable, &carried), &first) in
            variables.iter().zip(&repeat.carried).zip(&repeat.initial)
        {
            put!(self.text, "{} {variable} = {};", self.type_of(carried), self.get(first).text);
            self.values.insert(carried, Expression::atom(variable));
        }
        let again = self.around.names.fresh("again");
        self.text.open(&format!("for (bool {again} = true; {again};)"));
        self.statements(&repeat.body);
        put!(self.text, "{again} = {};", self.get(repeat.repeat).text);
        // The variables change all at once, so none is assigned until every new value is known.
        let mut assignments = Vec::new();
        for (variable, &result) in variables.iter().zip(&repeat.body.results) {
            let next = self.around.names.fresh(&format!("next_{variable}"));
            put!(self.text, "const {} {next} = {};", self.type_of(result), self.get(result).text);
            assignments.push(format!("{variable} = {next};"));
        }
        for assignment in &assignments {
            self.text.line(assignment);
        }
        self.text.close();
        self.results.insert(node, variables);
    }
}
