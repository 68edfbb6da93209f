//! Random functions that use every construct of the IR.

use fastrand::Rng;
use quadrille_device::ir::{
    Binary, Block, Builder, Failure, Function, Loop, Parameters, Port, Region, Type, Unary, Value,
};

const TYPES: [Type; 3] = [Type::Float, Type::Int, Type::Bool];

/// The value of the one parameter argument of every random function.
pub fn parameters() -> Parameters {
    let table = [0.5, -2.0, 3.25, 0.0, 7.0].map(f64::to_bits).to_vec();
    Parameters { words: vec![1.25_f64.to_bits(), 3, 1], table, stamp: 1 }
}

struct Author<'a> {
    rng: &'a mut Rng,
    builder: Builder,
    /// The values that are in scope.
    values: Vec<Value>,
}

/// A function with about `size` statements, in which no operation depends on the backend.
pub fn random(
    rng: &mut Rng,
    inputs: usize,
    outputs: usize,
    size: usize,
    can_fail: bool,
) -> Function {
    let mut builder = Builder::new("random");
    let words = TYPES.map(|ty| Port { name: "p".into(), ty }).to_vec();
    let block = builder.block(Block { name: "p".into(), words });
    let mut values: Vec<_> = (0..3).map(|word| builder.parameter(block, word)).collect();
    values.extend((0..inputs).map(|_| builder.input("x", Type::Float)));
    let mut author = Author { rng, builder, values };
    author.statements(size, 0);
    for _ in 0..outputs {
        let sum = (0..4).map(|_| author.value(Type::Float)).collect::<Vec<_>>();
        let sum = sum.into_iter().reduce(|a, b| author.builder.add(a, b)).unwrap();
        author.builder.output("y", sum);
    }
    for message in ["first", "second"].into_iter().filter(|_| can_fail) {
        let x = author.value(Type::Float);
        let bound = author.builder.float(0.02);
        let builder = &mut author.builder;
        let size = builder.unary(Unary::Abs, x);
        let zero = builder.int(0);
        let is_bad = builder.binary(Binary::Lt, size, bound);
        let code = builder.failure(Failure { function: "random".into(), message: message.into() });
        let status = builder.select(is_bad, code, zero);
        builder.fail_on(Some(status));
    }
    author.builder.finish()
}

impl Author<'_> {
    /// Mostly a recent value, but often an old one, so that many stay live.
    fn value(&mut self, ty: Type) -> Value {
        let all: Vec<_> =
            self.values.iter().copied().filter(|&value| self.builder.ty(value) == ty).collect();
        let reach = if self.rng.bool() { all.len() } else { all.len().min(4) };
        all[all.len() - 1 - self.rng.usize(..reach)]
    }

    fn any_type(&mut self) -> Type {
        TYPES[self.rng.usize(..6).saturating_sub(3)]
    }

    fn statements(&mut self, size: usize, depth: usize) {
        for _ in 0..size {
            match self.rng.usize(..40) {
                0 | 1 if depth < 3 => self.branch(depth),
                2 if depth < 2 => self.repeat(depth),
                _ => {
                    let value = self.simple();
                    self.values.push(value);
                }
            }
        }
    }

    fn simple(&mut self) -> Value {
        use Binary::*;
        let [x, y, z] = [Type::Float; 3].map(|ty| self.value(ty));
        let [i, j, p, q] = [Type::Int, Type::Int, Type::Bool, Type::Bool].map(|ty| self.value(ty));
        let rng = &mut *self.rng;
        let builder = &mut self.builder;
        let integer_ops = [Add, Sub, Mul, Div, Rem, UDiv, URem, And, Or, Xor, Shl, Shr, UShr];
        match rng.usize(..20) {
            0..=5 => builder.binary(rng.choice([Add, Sub, Sub, Mul, Mul, Div]).unwrap(), x, y),
            6 => builder.mul_add(x, y, z),
            7 => builder.float(rng.f64() * 4.0 - 2.0),
            8 => builder.unary(rng.choice([Unary::Neg, Unary::Abs, Unary::Floor]).unwrap(), x),
            9 => builder.binary(rng.choice([Lt, Le, Eq, Ne]).unwrap(), x, y),
            10 => builder.binary(Lt, x, y),
            11 => builder.binary(rng.choice([Lt, Le, Eq, Ne, ULt, ULe]).unwrap(), i, j),
            12 => builder.binary(rng.choice([And, Or, Xor]).unwrap(), p, q),
            13 => builder.select(p, x, y),
            14 => builder.binary(rng.choice(integer_ops).unwrap(), i, j),
            15 | 16 => {
                let scale = builder.float(5.0);
                let scaled = builder.mul(x, scale);
                builder.unary(Unary::FloatToInt, scaled)
            }
            17 => builder.unary(Unary::IntToFloat, i),
            18 => builder.pick(i, &[x, y, z]),
            _ => builder.lookup(0, i, Type::Float),
        }
    }

    fn arm(&mut self, types: &[Type], depth: usize) -> Region {
        let scope = self.values.len();
        let size = self.rng.usize(..40);
        self.builder.open();
        self.statements(size, depth + 1);
        let results = types.iter().map(|&ty| self.value(ty)).collect();
        self.values.truncate(scope);
        self.builder.close(results)
    }

    fn branch(&mut self, depth: usize) {
        let types: Vec<_> = (0..self.rng.usize(1..6)).map(|_| self.any_type()).collect();
        let condition = self.value(Type::Bool);
        let then = self.arm(&types, depth);
        let otherwise = self.arm(&types, depth);
        self.values.extend(self.builder.branch(condition, then, otherwise));
    }

    /// A loop of up to four passes, how many depending on the data.
    fn repeat(&mut self, depth: usize) {
        let types: Vec<_> = (0..self.rng.usize(1..6)).map(|_| self.any_type()).collect();
        let mut initial: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        let mut carried: Vec<_> = types.iter().map(|&ty| self.builder.carried(ty)).collect();
        let scope = self.values.len();
        let size = self.rng.usize(..20);
        let seed = self.value(Type::Int);
        self.values.extend(&carried);
        let [zero, one, three] = [0, 1, 3].map(|i| self.builder.int(i));
        initial.push(self.builder.binary(Binary::And, seed, three));
        carried.push(self.builder.carried(Type::Int));
        self.builder.open();
        self.statements(size, depth + 1);
        let mut results: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        results.push(self.builder.sub(carried[types.len()], one));
        let repeat = self.builder.binary(Binary::Lt, zero, carried[types.len()]);
        let body = self.builder.close(results);
        self.values.truncate(scope);
        self.values.extend(self.builder.repeat(Loop { carried, initial, body, repeat }));
    }
}
