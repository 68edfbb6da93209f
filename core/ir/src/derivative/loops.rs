//! Tangents through a loop.

use std::collections::BTreeSet;

use quadrille_base::Result;

use super::forward::{Dual, Forward, Loops};
use super::term::Term;
use crate::{Loop, Type, Value};

/// A loop variable's place, and a direction.
type Slot = (usize, usize);

impl Forward<'_> {
    pub(super) fn repeat(&mut self, node: Value, repeat: &Loop) -> Result<Vec<Dual>> {
        match self.seeds.loops {
            Loops::Carry => self.carry_zeroed(node, repeat),
            Loops::Expand => self.expand(node, repeat),
        }
    }

    /// A guard that is first applied within a loop is lost once that loop is expanded, and an infinite
    /// factor then meets its zero. So each guarded tangent is zeroed before it goes in.
    fn carry_zeroed(&mut self, node: Value, repeat: &Loop) -> Result<Vec<Dual>> {
        let read = Vec::from_iter(self.source.read_by_loop(node));
        let outer = self.all(&read);
        for (value, mut dual) in read.iter().zip(outer.clone()) {
            for term in dual.tangents.iter_mut().flatten() {
                *term = term.zeroed(self.builder);
            }
            self.duals[value.index()] = Some(dual);
        }
        let results = self.carry(repeat);
        for (value, dual) in read.iter().zip(outer) {
            self.duals[value.index()] = Some(dual);
        }
        results
    }

    /// Which variables need a tangent shows only once the body has been replayed, so it is replayed
    /// until no more do. The earlier copies belong to no region, and are pruned.
    fn carry(&mut self, repeat: &Loop) -> Result<Vec<Dual>> {
        let initial = self.all(&repeat.initial);
        let mut slots: BTreeSet<Slot> = moving_slots(&initial).collect();
        let outer = self.refusal;
        loop {
            let mut carried = self.declare(repeat, &slots);
            self.refusal = self.builder.int(0);
            self.builder.open();
            let next = self.region(&repeat.body)?;
            let known = slots.len();
            slots.extend(moving_slots(&next));
            if slots.len() > known {
                self.builder.close(Vec::new());
                continue;
            }
            let mut yields = self.flatten(&next, &slots);
            let refuses = self.refusal != self.builder.int(0);
            if refuses {
                let earlier = self.builder.carried(Type::Int);
                carried.push(earlier);
                yields.push(self.builder.first_failure(earlier, self.refusal));
            }
            let body = self.builder.close(yields);
            let mut initial = self.flatten(&initial, &slots);
            initial.extend(refuses.then_some(outer));
            let again = self.get(repeat.repeat).value;
            let results = self.builder.repeat(Loop { carried, initial, body, repeat: again });
            self.refusal = if refuses { results[results.len() - 1] } else { outer };
            return Ok(self.unflatten(&results, next.len(), &slots));
        }
    }

    /// Makes the new loop's variables: the old ones, then one for each slot.
    fn declare(&mut self, repeat: &Loop, slots: &BTreeSet<Slot>) -> Vec<Value> {
        let types = repeat.carried.iter().map(|&variable| self.source[variable].ty);
        let types = types.chain(slots.iter().map(|_| Type::Float));
        let carried: Vec<_> = types.map(|ty| self.builder.carried(ty)).collect();
        let duals = self.unflatten(&carried, repeat.carried.len(), slots);
        for (&variable, dual) in repeat.carried.iter().zip(duals) {
            self.define(variable, dual);
        }
        carried
    }

    fn flatten(&mut self, duals: &[Dual], slots: &BTreeSet<Slot>) -> Vec<Value> {
        let tangents = (slots.iter())
            .map(|&(place, direction)| Term::total(self.builder, duals[place].tangent(direction)));
        duals.iter().map(|dual| dual.value).chain(tangents).collect()
    }

    fn unflatten(&self, values: &[Value], count: usize, slots: &BTreeSet<Slot>) -> Vec<Dual> {
        let dual = |&value| Dual { value, tangents: vec![None; self.seeds.directions] };
        let mut duals: Vec<_> = values[..count].iter().map(dual).collect();
        for (&(place, direction), &tangent) in slots.iter().zip(&values[count..]) {
            duals[place].tangents[direction] = Some(Term::new(tangent));
        }
        duals
    }

    /// Carries one unit tangent for each moving value that the loop reads, and applies the chain
    /// rule afterwards. So the loop reads no tangent, and can be stored or transposed around.
    fn expand(&mut self, node: Value, repeat: &Loop) -> Result<Vec<Dual>> {
        let mut moving = Vec::from_iter(self.source.read_by_loop(node));
        moving.retain(|&value| self.get(value).moves());
        let outer = self.all(&moving);
        let unit = Some(Term::new(self.builder.float(1.0)));
        for (direction, (value, dual)) in moving.iter().zip(&outer).enumerate() {
            let mut tangents = vec![None; direction];
            tangents.push(unit);
            self.duals[value.index()] = Some(Dual { value: dual.value, tangents });
        }
        let directions = std::mem::replace(&mut self.seeds.directions, moving.len());
        self.seeds.loops = Loops::Carry;
        let mut results = self.carry(repeat)?;
        (self.seeds.directions, self.seeds.loops) = (directions, Loops::Expand);
        for result in &mut results {
            let row = std::mem::take(&mut result.tangents);
            result.tangents = (0..directions).map(|d| self.chain(&row, &outer, d)).collect();
        }
        for (value, dual) in moving.iter().zip(outer) {
            self.duals[value.index()] = Some(dual);
        }
        Ok(results)
    }

    fn chain(&mut self, row: &[Option<Term>], inputs: &[Dual], direction: usize) -> Option<Term> {
        row.iter().zip(inputs).fold(None, |sum, (&partial, input)| {
            let factors = input.tangent(direction).zip(partial);
            let term = factors.and_then(|(tangent, partial)| tangent.times(self.builder, partial));
            Term::sum(self.builder, sum, term)
        })
    }
}

fn moving_slots(duals: &[Dual]) -> impl Iterator<Item = Slot> {
    duals.iter().enumerate().flat_map(|(place, dual)| {
        let directions = 0..dual.tangents.len();
        directions.filter(|&d| dual.tangent(d).is_some()).map(move |direction| (place, direction))
    })
}
