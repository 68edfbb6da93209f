//! From a function whose arguments are fields and parameters to a [`QFunction`].

use std::any::TypeId;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use quadrille_base::Result;
use quadrille_ir::{Builder, Parameters, Scalar, Type};

use super::native::Signature;
use crate::field::{FieldType, InputField, OutputField};
use crate::trace::flow::require;
use crate::trace::traceable::{
    Kind, Layout, ParameterPorts, Traceable, Traced, from_leaves, layout, leaves,
};
use crate::trace::tracer::{Leaf, Tracer, record, with};
use crate::trace::twin::compare::{Bool, eq};
use crate::trace::twin::integer::{Int, convert, int};
use crate::trace::twin::real::Real;
use crate::trace::twin::text::with_texts;
use crate::trace::words::{NOT_A_BOOL, NOT_A_VARIANT, NOT_AN_INTEGER, Sink, Source};
use crate::{Mode, QFunction, Role};

/// The plain function with its parameters decoded: it reads one point and writes its results.
pub type Prepared<'a> = Box<dyn FnMut(&mut Source, &mut Sink) + 'a>;

/// One instance of a function that is marked `#[qfunction]`.
#[diagnostic::on_unimplemented(
    message = "this function cannot be run, since one of its arguments is neither a field nor a parameter",
    label = "only a helper",
    note = "wrap an argument that varies in a field type, as in `k: Stored<f64>`, or take a parameter as `k: &f64`",
    note = "if an argument's type is an alias of a field type, write `#[qfunction(fields)]`",
    note = "if it returns a struct of outputs, no member may have an argument's name"
)]
pub trait Definition: 'static {
    const NAME: &'static str;

    /// Declares each argument in order, calls the twin, and hands over each result in order.
    fn trace(ports: &mut Ports);

    fn prepare(parameters: &[&Parameters]) -> Prepared<'static>;
}

/// The type of a parameter argument, for a module that cannot name it.
pub trait ParameterAt<const INDEX: usize> {
    type Type;
}

/// The function that `D` defines. It is traced once in a process.
pub fn qfunction<D: Definition>() -> Result<QFunction> {
    traced(TypeId::of::<D>(), D::NAME, D::trace, D::prepare)
}

fn traced(
    id: TypeId,
    name: &str,
    trace: fn(&mut Ports),
    prepare: fn(&[&Parameters]) -> Prepared<'static>,
) -> Result<QFunction> {
    static TRACED: Mutex<BTreeMap<TypeId, Result<QFunction>>> = Mutex::new(BTreeMap::new());
    if let Some(function) = TRACED.lock().get(&id) {
        return function.clone();
    }
    let mut ports = Ports(Signature::default());
    let tracer = Tracer::new(Builder::new(name), name.into());
    let (tracer, ()) = with_texts(|| record(tracer, || trace(&mut ports)));
    let function = tracer
        .finish()
        .map(|body| QFunction::assemble(name, ports.0, Some(body), Box::new(prepare)));
    TRACED.lock().entry(id).or_insert(function).clone()
}

/// Connects a twin's arguments to the inputs, outputs and parameters of the IR.
pub struct Ports(Signature);

impl Ports {
    pub fn input<F: InputField>(&mut self, name: &str) -> F::Twin {
        self.0.field::<F>(name, Role::Input);
        read::<F>(name)
    }

    /// Declares the return value.
    pub fn result<F: OutputField>(&mut self, name: &str) {
        self.0.field::<F>(name, Role::Output);
    }

    /// Declares a `&mut` argument, and gives what it starts as.
    pub fn mutable<F: OutputField>(&mut self, name: &str) -> F::Twin {
        if F::parts().iter().any(|part| part.mode == Mode::State) {
            self.0.field::<F>(name, Role::State);
            return read::<F>(name);
        }
        self.result::<F>(name);
        from_leaves(&zeros(layout::<F::Twin>(name)))
    }

    fn parameter_leaves(&mut self, name: &str, layout: &Layout) -> Vec<Leaf> {
        self.0.parameter(name);
        with(|tracer| {
            let block = tracer.builder.block(super::parameter::block(name, layout));
            let mut words = 0..;
            let leaf = |&(kind, _): &(Kind, String)| {
                tracer.make(|builder| match kind {
                    Kind::Block => builder.int(block.into()),
                    _ => builder.parameter(block, words.next().unwrap_or_default()),
                })
            };
            layout.iter().map(leaf).collect()
        })
    }

    pub fn output<F: OutputField>(&mut self, name: &str, value: F::Twin) {
        write(layout::<F::Twin>(name), &leaves(&value));
    }

    /// Declares a member of a returned struct, and hands its value over.
    pub fn member<F: OutputField>(&mut self, name: &str, value: &impl Traced) {
        self.result::<F>(name);
        write(layout::<F::Twin>(name), &leaves(value));
    }
}

impl ParameterPorts for Ports {
    fn parameter<P: Traceable>(&mut self, name: &str) -> P::Twin {
        from_leaves(&self.parameter_leaves(name, &layout::<P::Twin>("")))
    }
}

fn read<F: FieldType>(name: &str) -> F::Twin {
    from_leaves(&read_leaves(layout::<F::Twin>(name)))
}

fn zeros(layout: Layout) -> Vec<Leaf> {
    layout.iter().map(|&(kind, _)| from_float(Leaf::constant(Scalar::Float(0.0)), kind)).collect()
}

/// Adds an input for each scalar of a field.
fn read_leaves(layout: Layout) -> Vec<Leaf> {
    let read = |(kind, name): &(Kind, String)| {
        let input = with(|tracer| tracer.make(|builder| builder.input(name, Type::Float)));
        from_float(input, *kind)
    };
    layout.iter().map(read).collect()
}

fn write(layout: Layout, leaves: &[Leaf]) {
    for ((kind, name), &leaf) in layout.iter().zip(leaves) {
        let float = convert(leaf, *kind, Kind::Float);
        with(|tracer| {
            let value = tracer.value(float);
            tracer.builder.output(name, value);
        });
    }
}

/// The value of a scalar of a field, all of which are stored as floats. The point fails if its
/// type cannot hold the float.
fn from_float(float: Leaf, kind: Kind) -> Leaf {
    let leaf = convert(float, Kind::Float, kind);
    if kind != Kind::Float {
        let is_exact = eq(Real(convert(leaf, kind, Kind::Float)), Real(float));
        require(is_exact, if kind == Kind::Bool { NOT_A_BOOL } else { NOT_AN_INTEGER });
    }
    if let Kind::Variant(discriminants) = kind {
        let is = |&discriminant: &i64| eq(Int::<i64>::new(leaf), int(discriminant));
        require(discriminants.iter().map(is).fold(Bool::known(false), |a, b| a | b), NOT_A_VARIANT);
    }
    leaf
}
