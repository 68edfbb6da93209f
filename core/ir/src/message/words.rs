//! Making the values of a message into outputs. They go wherever its status goes: through the same
//! selects, results and loop variables.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Messages;
use crate::{Builder, Call, Callee, Function, If, Loop, Op, Region, Scalar, Type, Unary, Value};

/// The copy of a value, and its words if it is a status that has some.
#[derive(Clone)]
struct Tracked {
    value: Value,
    words: Vec<Value>,
}

struct Tracker<'a> {
    source: &'a Function,
    builder: Builder,
    has_words: Vec<bool>,
    /// The most words of any message.
    width: usize,
    callees: Vec<Arc<Callee>>,
    copies: Vec<Option<Tracked>>,
    /// The values of each `if`, loop and call.
    results: FxHashMap<Value, Vec<Tracked>>,
}

impl Function {
    /// If any message has values: the function with its calls inlined, and with those values as further outputs.
    #[doc(hidden)]
    pub fn showing(&self) -> Option<(Self, Messages)> {
        if !self.has_messages() {
            return None;
        }
        let source = &self.inlined_but_for_messages();
        let calls = source.nodes.iter().filter(|node| node.op.is_message());
        let width = calls.map(|node| node.op.operands().len()).max()?;
        let (builder, arguments) = source.restart();
        let mut tracker = Tracker {
            source,
            builder,
            has_words: source.statuses_with_values(&source.graph()),
            width,
            callees: Vec::new(),
            copies: vec![None; source.nodes.len()],
            results: FxHashMap::default(),
        };
        for value in source.values() {
            let copy = match source[value].op {
                Op::Input(input) => arguments[input as usize],
                ref op @ (Op::Constant(_) | Op::Parameter { .. }) => {
                    tracker.builder.emit(op.clone(), source[value].ty)
                }
                _ => continue,
            };
            tracker.define(value, Tracked::plain(copy));
        }
        tracker.statements(&source.body);
        for (port, &result) in source.outputs.iter().zip(&source.body.results) {
            tracker.builder.output(&port.name, tracker.get(result).value);
        }
        let status = tracker.flatten(&[source.status?], &[true]);
        for &word in &status[1..] {
            tracker.builder.output("shown", word);
        }
        tracker.builder.fail_on(Some(status[0]));
        let mut function = tracker.builder.finish();
        let statements = function.put_last_what_is_only_shown(source.outputs.len());
        Some((function, Messages { callees: tracker.callees.into(), words: width, statements }))
    }

    /// Moves to the end the simple statements that neither the status nor the first `outputs` need, and counts them.
    fn put_last_what_is_only_shown(&mut self, outputs: usize) -> usize {
        let mut roots = self.body.results[..outputs].to_vec();
        roots.extend(self.status);
        for &statement in &self.body.statements {
            match self[statement].op {
                Op::If(_) | Op::Loop(_) | Op::Call(_) => roots.extend(self.read_by_loop(statement)),
                Op::Result(..) => {}
                _ => continue,
            }
            roots.push(statement);
        }
        let needed = self.graph().cone(&roots, |_| false);
        self.body.statements.sort_by_key(|statement| !needed.contains(statement));
        self.body.statements.iter().filter(|statement| !needed.contains(statement)).count()
    }
}

impl Tracked {
    fn plain(value: Value) -> Self {
        Self { value, words: Vec::new() }
    }
}

impl Tracker<'_> {
    fn get(&self, value: Value) -> &Tracked {
        self.copies[value.index()].as_ref().expect("a value is defined before it is used")
    }

    fn define(&mut self, value: Value, copy: Tracked) {
        if let Some(name) = &self.source[value].name {
            self.builder.name(copy.value, name);
        }
        self.copies[value.index()] = Some(copy);
    }

    /// One word of a status, unless it does not matter.
    fn word(&mut self, status: Value, index: usize) -> Option<Value> {
        let copy = self.get(status);
        if let Some(&word) = copy.words.get(index) {
            return Some(word);
        }
        let is_success = self.builder.known(copy.value) == Some(Scalar::Int(0));
        (index == 0 && !is_success).then(|| self.builder.int(0))
    }

    fn statements(&mut self, region: &Region) {
        for &value in &region.statements {
            let results = match &self.source[value].op {
                Op::If(branch) => self.branch(branch),
                Op::Loop(repeat) => self.repeat(repeat),
                Op::Call(call) => self.call(call),
                _ => {
                    let copy = self.simple(value);
                    self.define(value, copy);
                    continue;
                }
            };
            self.results.insert(value, results);
        }
    }

    fn simple(&mut self, value: Value) -> Tracked {
        let node = &self.source[value];
        let words = match node.op {
            Op::Result(owner, slot) => return self.results[&owner][slot as usize].clone(),
            Op::Select(condition, a, b) if self.has_words[value.index()] => {
                let condition = self.get(condition).value;
                let width = self.width;
                let select = |index| match [a, b].map(|status| self.word(status, index)) {
                    [Some(a), Some(b)] => Some(self.builder.select(condition, a, b)),
                    [a, b] => a.or(b),
                };
                (0..width).map_while(select).collect()
            }
            // A callee's status, renumbered.
            Op::Pick { index, .. } => self.get(index).words.clone(),
            _ => Vec::new(),
        };
        let op = node.op.map_values(|operand| self.get(operand).value);
        Tracked { value: self.builder.emit(op, node.ty), words }
    }

    fn call(&mut self, call: &Call) -> Vec<Tracked> {
        let arguments: Vec<_> = call.arguments.iter().map(|&value| self.get(value).value).collect();
        if !call.callee.is_message() {
            let results = self.builder.call_results(Call { arguments, ..call.clone() });
            return results.into_iter().map(Tracked::plain).collect();
        }
        self.callees.push(call.callee.clone());
        let builder = &mut self.builder;
        let mut words = vec![builder.int(self.callees.len() as i64)];
        for &value in &arguments[1..] {
            words.push(match builder.ty(value) {
                Type::Int => value,
                Type::Float => builder.unary(Unary::ToBits, value),
                Type::Bool => {
                    let [one, zero] = [1, 0].map(|word| builder.int(word));
                    builder.select(value, one, zero)
                }
            });
        }
        vec![Tracked { value: arguments[0], words }]
    }

    /// The copy of each value, followed by all its words if its slot `has_words`.
    fn flatten(&mut self, values: &[Value], has_words: &[bool]) -> Vec<Value> {
        let mut flat = Vec::new();
        for (&value, &has_words) in values.iter().zip(has_words) {
            flat.push(self.get(value).value);
            for index in (0..self.width).filter(|_| has_words) {
                let word = self.word(value, index);
                flat.push(word.unwrap_or_else(|| self.builder.int(0)));
            }
        }
        flat
    }

    /// The inverse of [`Tracker::flatten`].
    fn unflatten(&self, flat: &[Value], has_words: &[bool]) -> Vec<Tracked> {
        let mut flat = flat.iter().copied();
        let copy = |&has_words: &bool| Tracked {
            value: flat.next().expect("there is a value for each slot"),
            words: flat.by_ref().take(if has_words { self.width } else { 0 }).collect(),
        };
        has_words.iter().map(copy).collect()
    }

    fn nested(&mut self, region: &Region, has_words: &[bool]) -> Region {
        self.builder.open();
        self.statements(region);
        let results = self.flatten(&region.results, has_words);
        self.builder.close(results)
    }

    fn branch(&mut self, branch: &If) -> Vec<Tracked> {
        let pairs = branch.then.results.iter().zip(&branch.otherwise.results);
        let has_words: Vec<_> =
            pairs.map(|(a, b)| self.has_words[a.index()] || self.has_words[b.index()]).collect();
        let then = self.nested(&branch.then, &has_words);
        let otherwise = self.nested(&branch.otherwise, &has_words);
        let results = self.builder.branch(self.get(branch.condition).value, then, otherwise);
        self.unflatten(&results, &has_words)
    }

    fn repeat(&mut self, repeat: &Loop) -> Vec<Tracked> {
        let has_words: Vec<_> =
            repeat.carried.iter().map(|variable| self.has_words[variable.index()]).collect();
        let initial = self.flatten(&repeat.initial, &has_words);
        let carried: Vec<_> =
            initial.iter().map(|&value| self.builder.carried(self.builder.ty(value))).collect();
        for (&variable, copy) in repeat.carried.iter().zip(self.unflatten(&carried, &has_words)) {
            self.define(variable, copy);
        }
        let body = self.nested(&repeat.body, &has_words);
        let again = self.get(repeat.repeat).value;
        let results = self.builder.repeat(Loop { carried, initial, body, repeat: again });
        self.unflatten(&results, &has_words)
    }
}
