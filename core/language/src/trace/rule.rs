//! Helpers that supply their own derivative, and so are recorded as functions of their own.

use std::sync::Arc;

use quadrille_ir::{Builder, Callee, Function, Rule, Scalar, Type};

use super::traceable::{Traced, from_leaves, layout, leaves, undefined};
use super::tracer::{Leaf, Tracer, record, with};
use super::twin::compare::Bool;
use super::twin::option::choose;

/// One scalar of a helper's arguments or result.
struct RuleScalar {
    name: String,
    ty: Type,
    /// An integer or a bool that is known stays known within the helper. A float does not, since it
    /// has a tangent.
    known: Option<Scalar>,
}

impl RuleScalar {
    fn input(&self, prefix: &str) -> Leaf {
        with(|tracer| {
            tracer.make(|builder| match self.known {
                Some(known) => builder.constant(known),
                None => builder.input(&format!("{prefix}{}", self.name), self.ty),
            })
        })
    }
}

fn slots<T: Traced>(name: &str, known: impl Fn(usize) -> Option<Scalar>) -> Vec<RuleScalar> {
    let slots = layout::<T>(name).into_iter().enumerate();
    let slot = |(index, (kind, name)): (usize, (super::traceable::Kind, String))| RuleScalar {
        name,
        ty: kind.ty(),
        known: known(index).filter(|_| kind.ty() != Type::Float),
    };
    slots.map(slot).collect()
}

/// Calls `body`, as a function whose tangent is `rule(arguments, result, tangents)`.
pub fn with_rule<A: Traced, R: Traced>(
    name: &str,
    arguments: A,
    body: impl FnOnce(A) -> R,
    rule: impl FnOnce(A, R, A) -> R,
) -> R {
    let actual = leaves(&arguments);
    let inputs = slots::<A>("x", |index| actual[index].known());
    let outputs = slots::<R>("y", |_| None);
    let body = separately(name, || {
        let result = body(from_leaves(&Vec::from_iter(inputs.iter().map(|slot| slot.input("")))));
        outputs.iter().zip(leaves(&result)).map(|(slot, leaf)| (slot.name.clone(), leaf)).collect()
    });
    let rule = separately(&format!("{name}_derivative"), || {
        let at: Vec<_> = inputs.iter().map(|slot| slot.input("")).collect();
        let result: Vec<_> = outputs.iter().map(|slot| slot.input("")).collect();
        let tangent = |(slot, &at): (&RuleScalar, _)| {
            if slot.ty == Type::Float { slot.input("d") } else { at }
        };
        let tangents: Vec<_> = inputs.iter().zip(&at).map(tangent).collect();
        let change = rule(from_leaves(&at), from_leaves(&result), from_leaves(&tangents));
        let floats = outputs.iter().zip(leaves(&change)).filter(|(slot, _)| slot.ty == Type::Float);
        floats.map(|(slot, leaf)| (format!("d{}", slot.name), leaf)).collect()
    });
    let (Some((body, body_is_open)), Some((rule, rule_is_open))) = (body, rule) else {
        return undefined();
    };
    let types = outputs.iter().map(|slot| slot.ty).collect();
    let callee =
        Arc::new(Callee::new(name.into(), types, Some(body), None, Some(Rule::Tangent(rule))));
    let unknown = inputs.iter().zip(actual).filter(|(slot, _)| slot.known.is_none());
    let call = || from_leaves(&with(|tracer| call(tracer, &callee, unknown.map(|(_, leaf)| leaf))));
    if !body_is_open && !rule_is_open {
        return call();
    }
    // The helper's loops stop on its own failures, but know nothing of the caller's.
    let is_fine = with(|tracer| {
        tracer.has_open_loop = true;
        let is_fine = tracer.is_fine();
        Bool(tracer.make(|_| is_fine))
    });
    choose(is_fine, call, undefined)
}

/// Records `twin`, which gives its named outputs, as a function with the caller's parameters.
/// Also says whether it has a loop that may not end.
fn separately(name: &str, twin: impl FnOnce() -> Vec<(String, Leaf)>) -> Option<(Function, bool)> {
    let inner = with(|outer| {
        let mut builder = Builder::new(name);
        for block in outer.builder.function().blocks() {
            builder.block(block.clone());
        }
        let mut inner = Tracer::new(builder, outer.function.clone());
        inner.calls.clone_from(&outer.calls);
        outer.fault.is_none().then_some(inner)
    });
    let (mut inner, outputs) = record(inner?, twin);
    for (name, leaf) in outputs {
        let value = inner.value(leaf);
        inner.builder.output(&name, value);
    }
    let has_open_loop = inner.has_open_loop;
    let function = inner.finish().map_err(|fault| with(|outer| outer.fault = Some(fault))).ok()?;
    Some((function, has_open_loop))
}

fn call(
    tracer: &mut Tracer,
    callee: &Arc<Callee>,
    arguments: impl Iterator<Item = Leaf>,
) -> Vec<Leaf> {
    let arguments: Vec<_> = arguments.map(|leaf| tracer.value(leaf)).collect();
    let blocks: Vec<_> = (0..tracer.builder.function().blocks().len() as u32).collect();
    let outcome = tracer.builder.call(callee, &arguments, &blocks);
    if let Some(status) = outcome.status {
        tracer.fail_with(status);
    }
    outcome.outputs.into_iter().map(|value| tracer.make(|_| value)).collect()
}
