//! Removing dead code, down to single results of an `if` and single variables of a loop.

use rustc_hash::FxHashSet;

use crate::{Function, If, Loop, Node, Op, Region, Value};

/// What the outputs and the status need.
struct Liveness {
    nodes: Vec<bool>,
    /// The live results of each `if`, and variables of each loop.
    slots: FxHashSet<(Value, u32)>,
}

fn liveness(function: &Function) -> Liveness {
    let mut owners = vec![None; function.nodes.len()];
    for value in function.values() {
        if let Op::Loop(repeat) = &function[value].op {
            for (slot, carried) in (0..).zip(&repeat.carried) {
                owners[carried.index()] = Some((value, slot));
            }
        }
    }
    let mut live =
        Liveness { nodes: vec![false; function.nodes.len()], slots: FxHashSet::default() };
    let mut work: Vec<Value> =
        function.body.results.iter().copied().chain(function.status).collect();
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live.nodes[value.index()], true) {
            continue;
        }
        let mut slot = None;
        match &function[value].op {
            Op::Loop(repeat) => work.push(repeat.repeat),
            Op::Carried => slot = owners[value.index()],
            &Op::Result(node, index) => slot = Some((node, index)),
            op => work.extend(op.operands()),
        }
        if let Some((node, index)) = slot {
            live.slots.insert((node, index));
            work.push(node);
            let i = index as usize;
            match &function[node].op {
                Op::If(branch) => {
                    work.extend([branch.then.results[i], branch.otherwise.results[i]])
                }
                Op::Loop(repeat) => {
                    work.extend([repeat.carried[i], repeat.initial[i], repeat.body.results[i]])
                }
                _ => {}
            }
        }
    }
    live
}

impl Liveness {
    fn statements(&self, region: &Region) -> Vec<Value> {
        region.statements.iter().copied().filter(|value| self.nodes[value.index()]).collect()
    }

    /// Node `value` without its dead parts. `ranks` holds the new place of each live slot so far.
    fn trim(&self, function: &Function, value: Value, ranks: &mut [Vec<u32>]) -> Op {
        let is_live = |slot: usize| self.slots.contains(&(value, slot as u32));
        let keep = |values: &[Value]| {
            (0..values.len()).filter(|&i| is_live(i)).map(|i| values[i]).collect()
        };
        let region =
            |r: &Region| Region { statements: self.statements(r), results: keep(&r.results) };
        let rank = |slots: usize| {
            let mut count = 0;
            let before = |slot| {
                count += u32::from(is_live(slot));
                count.saturating_sub(1)
            };
            (0..slots).map(before).collect()
        };
        match &function[value].op {
            Op::If(branch) => {
                ranks[value.index()] = rank(branch.then.results.len());
                let then = region(&branch.then);
                let otherwise = region(&branch.otherwise);
                Op::If(Box::new(If { condition: branch.condition, then, otherwise }))
            }
            Op::Loop(repeat) => {
                ranks[value.index()] = rank(repeat.carried.len());
                let carried = keep(&repeat.carried);
                let initial = keep(&repeat.initial);
                Op::Loop(Box::new(Loop {
                    carried,
                    initial,
                    body: region(&repeat.body),
                    repeat: repeat.repeat,
                }))
            }
            &Op::Result(node, index) => {
                Op::Result(node, ranks[node.index()].get(index as usize).copied().unwrap_or(index))
            }
            op => op.clone(),
        }
    }
}

pub(super) fn prune(function: &Function) -> Function {
    let live = liveness(function);
    let mut renamed = vec![Value(u32::MAX); function.nodes.len()];
    let mut ranks = vec![Vec::new(); function.nodes.len()];
    let mut nodes = Vec::new();
    for value in function.values().filter(|value| live.nodes[value.index()]) {
        let op = live.trim(function, value, &mut ranks).map_values(|old| renamed[old.index()]);
        renamed[value.index()] = Value(nodes.len() as u32);
        nodes.push(Node { op, ty: function[value].ty, name: function[value].name.clone() });
    }
    let rename = |values: &[Value]| values.iter().map(|value| renamed[value.index()]).collect();
    Function {
        name: function.name.clone(),
        nodes,
        inputs: function.inputs.clone(),
        outputs: function.outputs.clone(),
        blocks: function.blocks.clone(),
        body: Region {
            statements: rename(&live.statements(&function.body)),
            results: rename(&function.body.results),
        },
        status: function.status.map(|status| renamed[status.index()]),
        failures: function.failures.clone(),
    }
}
