//! Arithmetic on whole vectors. Each operation is a small map, so it runs where the data is.

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use quadrille_base::{Reduction, Result, ensure_size};
use quadrille_element::parallel;
use quadrille_element::plan::{Map, MapInput, MapOutput};
use quadrille_ir::{Block, Builder, Parameters, Port, Type, Unary, Value};
use smallvec::SmallVec;

use super::launch::{Launcher, Operand};
use super::{Vector, noise};
use crate::Backend;
use crate::device::Access;

/// A way to measure a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// Σ |xᵢ|
    One,
    /// √(Σ xᵢ²)
    Two,
    /// max |xᵢ|
    Max,
}

/// An operation on a result `y`, a vector `x` and numbers `a` and `b`.
#[derive(Clone, Copy)]
enum Builtin {
    Fill,
    Indices,
    Noise,
    Copy,
    Scale,
    Axpy,
    Axpby,
    Multiply,
    Divide,
    Dot,
    SumOfAbs,
    MaxOfAbs,
}

impl Builtin {
    const COUNT: usize = Self::MaxOfAbs as usize + 1;

    /// Its name, the number of vectors that it only reads, and what it does to its result.
    fn shape(self) -> (&'static str, usize, Access, Option<Reduction>) {
        match self {
            Self::Fill => ("fill", 0, Access::Overwrite, None),
            Self::Indices => ("indices", 0, Access::Overwrite, None),
            Self::Noise => ("noise", 0, Access::Overwrite, None),
            Self::Copy => ("copy", 1, Access::Overwrite, None),
            Self::Scale => ("scale", 0, Access::Update, None),
            Self::Axpy => ("axpy", 1, Access::Update, None),
            Self::Axpby => ("axpby", 1, Access::Update, None),
            Self::Multiply => ("multiply", 1, Access::Update, None),
            Self::Divide => ("divide", 1, Access::Update, None),
            Self::Dot => ("dot", 2, Access::Overwrite, Some(Reduction::Sum)),
            Self::SumOfAbs => ("sum_of_abs", 1, Access::Overwrite, Some(Reduction::Sum)),
            Self::MaxOfAbs => ("max_of_abs", 1, Access::Overwrite, Some(Reduction::Max)),
        }
    }

    /// The result at one entry. `v` holds the vectors that are read, then the result's old value, or else the
    /// number of the entry.
    fn formula(self, builder: &mut Builder, v: &[Value], [a, b]: [Value; 2]) -> Value {
        let one = builder.float(1.0);
        match self {
            Self::Fill => a,
            Self::Copy | Self::Indices => v[0],
            Self::Noise => {
                let index = builder.add(v[0], a);
                noise::formula(builder, index)
            }
            Self::Scale => builder.mul(a, v[0]),
            Self::Axpy => builder.dot([(one, v[1]), (a, v[0])]),
            Self::Axpby => builder.dot([(b, v[1]), (a, v[0])]),
            Self::Multiply | Self::Dot => builder.mul(v[1], v[0]),
            Self::Divide => builder.div(v[1], v[0]),
            Self::SumOfAbs | Self::MaxOfAbs => builder.unary(Unary::Abs, v[0]),
        }
    }

    fn map(self) -> Map {
        let (name, reads, access, reduction) = self.shape();
        let mut builder = Builder::new(name);
        let words = ["a", "b"].map(|name| Port { name: name.into(), ty: Type::Float }).into();
        let block = builder.block(Block { name: "scalars".into(), words });
        let scalars = [0, 1].map(|word| builder.parameter(block, word));
        let arguments = 0..reads + usize::from(access == Access::Update);
        let is_indexed = matches!(self, Self::Indices | Self::Noise);
        let mut values: Vec<_> =
            arguments.clone().map(|i| builder.input(["x", "y"][i], Type::Float)).collect();
        values.extend(is_indexed.then(|| builder.input("index", Type::Float)));
        let result = self.formula(&mut builder, &values, scalars);
        builder.output("result", result);
        let inputs = arguments.map(|argument| MapInput::varying(argument, 1)).collect();
        let mut map = Map::new(inputs, vec![MapOutput::new(reads, 1, reduction)], builder.finish());
        map.is_indexed = is_indexed;
        map
    }

    /// The backend's kernel for it, and room for its parameters.
    fn kernel(self, backend: &Backend) -> MappedMutexGuard<'_, (Launcher, Parameters)> {
        let slot = backend.builtins::<Builtins>().0[self as usize].lock();
        MutexGuard::map(slot, |slot| {
            slot.get_or_insert_with(|| (Launcher::map(self.map()), Parameters::default()))
        })
    }
}

/// A backend's vector kernels, each made on first use.
#[derive(Default)]
struct Builtins([Mutex<Option<(Launcher, Parameters)>>; Builtin::COUNT]);

impl Vector {
    /// Sets every entry to `value`.
    pub fn fill(&mut self, value: f64) -> Result<()> {
        self.run(Builtin::Fill, &[], [value, 0.0], self.len)
    }

    /// Sets entry i to i, where the backend computes.
    #[doc(hidden)]
    pub fn fill_indices(&mut self) -> Result<()> {
        self.tabulate(Builtin::Indices, 0, |index| index as f64)
    }

    /// Sets entry i to number `first` + i of a fixed sequence of noise between −1 and 1, where the backend
    /// computes. Those numbers must be below 2⁵³.
    #[doc(hidden)]
    pub fn fill_noise(&mut self, first: usize) -> Result<()> {
        self.tabulate(Builtin::Noise, first, noise::noise)
    }

    /// Runs an indexed kernel, or else has the host compute what each `entry` is.
    fn tabulate(
        &mut self,
        builtin: Builtin,
        first: usize,
        entry: impl Fn(usize) -> f64 + Sync,
    ) -> Result<()> {
        let backend = self.backend.clone();
        if backend.capabilities().indexed_maps {
            return self.run(builtin, &[], [first as f64, 0.0], self.len);
        }
        let values = &mut *self.write()?;
        let is_large = values.len() > parallel::TASK;
        backend
            .threads()
            .install_apart(is_large, || parallel::fill(values, |index| entry(first + index)));
        Ok(())
    }

    /// Lets a backend compile, in the background, the arithmetic that every iterative solve uses.
    #[doc(hidden)]
    pub fn prepare_arithmetic(backend: &Backend) {
        use Builtin::{Axpby, Axpy, Copy, Dot, Fill, Indices, Noise, Scale};
        let indexed = [Indices, Noise].into_iter().filter(|_| backend.capabilities().indexed_maps);
        for builtin in indexed.chain([Dot, Axpy, Axpby, Copy, Fill, Scale]) {
            builtin.kernel(backend).0.prepare(backend);
        }
    }

    /// y = x
    #[track_caller]
    pub fn copy_from(&mut self, x: &Self) -> Result<()> {
        self.run(Builtin::Copy, &[x], [0.0; 2], self.len)
    }

    /// y = a y
    #[track_caller]
    pub fn scale(&mut self, a: f64) -> Result<()> {
        self.run(Builtin::Scale, &[], [a, 0.0], self.len)
    }

    /// y = a x + y
    #[track_caller]
    pub fn axpy(&mut self, a: f64, x: &Self) -> Result<()> {
        self.run(Builtin::Axpy, &[x], [a, 0.0], self.len)
    }

    /// y = a x + b y
    #[track_caller]
    pub fn axpby(&mut self, a: f64, x: &Self, b: f64) -> Result<()> {
        self.run(Builtin::Axpby, &[x], [a, b], self.len)
    }

    /// yᵢ = yᵢ xᵢ
    #[track_caller]
    pub fn multiply(&mut self, x: &Self) -> Result<()> {
        self.run(Builtin::Multiply, &[x], [0.0; 2], self.len)
    }

    /// yᵢ = yᵢ / xᵢ
    #[track_caller]
    pub fn divide(&mut self, x: &Self) -> Result<()> {
        self.run(Builtin::Divide, &[x], [0.0; 2], self.len)
    }

    /// Σ xᵢ yᵢ
    #[track_caller]
    pub fn dot(&self, other: &Self) -> Result<f64> {
        self.reduce(Builtin::Dot, &[self, other])
    }

    /// The vector's size, which is 0 if it is empty and NaN if it holds one.
    #[track_caller]
    pub fn norm(&self, norm: Norm) -> Result<f64> {
        match norm {
            Norm::One => self.reduce(Builtin::SumOfAbs, &[self]),
            Norm::Two => self.euclidean_norm(),
            Norm::Max => self.reduce(Builtin::MaxOfAbs, &[self]),
        }
    }

    /// One pass, unless the squares leave the range of `f64`.
    #[track_caller]
    fn euclidean_norm(&self) -> Result<f64> {
        let squares = self.dot(self)?;
        if squares.is_nan() || (f64::MIN_POSITIVE / f64::EPSILON..f64::INFINITY).contains(&squares)
        {
            return Ok(squares.sqrt());
        }
        let greatest = self.norm(Norm::Max)?;
        if !greatest.is_normal() {
            return Ok(greatest);
        }
        let mut scaled = self.try_clone()?;
        scaled.scale(greatest.recip())?;
        Ok(greatest * scaled.dot(&scaled)?.sqrt())
    }

    #[track_caller]
    fn reduce(&self, builtin: Builtin, reads: &[&Self]) -> Result<f64> {
        let mut result = Self::blank(&self.backend, 1)?;
        result.run(builtin, reads, [0.0; 2], self.len)?;
        let own = match self.is_empty() {
            true => result.check().map(|()| 0.0),
            false => result.read().map(|result| result[0]),
        };
        let (Some(world), (.., Some(reduction))) = (self.backend.communicator(), builtin.shape())
        else {
            return own;
        };
        let mut total = [*own.as_ref().unwrap_or(&0.0)];
        world.reduce(&mut total, reduction, own.map(drop)).map(|()| total[0])
    }

    #[track_caller]
    fn run(
        &mut self,
        builtin: Builtin,
        reads: &[&Self],
        scalars: [f64; 2],
        points: usize,
    ) -> Result<()> {
        let (name, _, access, _) = builtin.shape();
        let backend = self.backend.clone();
        for x in reads {
            backend.ensure_owns(format_args!("the argument of `{name}`"), &x.backend)?;
            ensure_size(
                format_args!("the length of the argument of `{name}`"),
                x.len,
                "the vector has",
                points,
            )?;
        }
        let (launcher, parameters) = &mut *builtin.kernel(&backend);
        parameters.words.clear();
        parameters.words.extend(scalars.map(f64::to_bits));
        let mut operands: SmallVec<[_; 3]> = reads.iter().map(|x| Operand::Read(x)).collect();
        operands.push(Operand::Write(self, access));
        launcher.run(&backend, &mut operands, &[parameters], points)
    }
}
