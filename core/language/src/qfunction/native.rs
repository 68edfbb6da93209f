//! Running the user's own Rust code at a point.

use std::sync::Arc;

use quadrille_base::{Error, Result};
use quadrille_ir::{Callee, Function, Native, Parameters, Plain, Type};

use super::entry::Prepared;
use crate::field::{FieldType, InputField, OutputField};
use crate::trace::words::{Sink, Source};
use crate::{Argument, Part, QFunction, Role};

/// The arguments that have been declared, and where their scalars go.
#[derive(Default)]
pub struct Signature {
    arguments: Vec<Argument>,
    /// For each input of the function, its place among the words that the Rust code reads.
    inputs: Vec<usize>,
    /// How many those are. They include the zeros that a `&mut` output starts as.
    words_read: usize,
    /// How many words it writes.
    outputs: usize,
}

impl Signature {
    pub(crate) fn field<F: FieldType>(&mut self, name: &str, role: Role) {
        self.add(name, role, F::parts());
    }

    pub(crate) fn parameter(&mut self, name: &str) {
        self.add(name, Role::Parameter, Vec::new());
    }

    fn add(&mut self, name: &str, role: Role, parts: Vec<Part>) {
        let argument = Argument { name: name.into(), role, parts };
        let words = self.words_read..self.words_read + argument.scalars();
        self.words_read = words.end;
        if argument.is_read() {
            self.inputs.extend(words);
        }
        if argument.is_written() {
            self.outputs += argument.scalars();
        }
        self.arguments.push(argument);
    }
}

/// Rust code that can be readied for a set of parameters.
pub(crate) trait Prepare: Send + Sync {
    fn prepare(&self, parameters: &[&Parameters]) -> Prepared<'_>;
}

impl Prepare for fn(&[&Parameters]) -> Prepared<'static> {
    fn prepare(&self, parameters: &[&Parameters]) -> Prepared<'_> {
        self(parameters)
    }
}

struct Compiled {
    signature: Signature,
    code: Box<dyn Prepare>,
}

impl Native for Compiled {
    fn prepare<'a>(&'a self, parameters: &[&Parameters]) -> Plain<'a> {
        let signature = &self.signature;
        let mut code = self.code.prepare(parameters);
        let mut read = vec![0; signature.words_read];
        let mut written = Vec::new();
        Box::new(move |inputs, outputs| {
            for (input, &index) in inputs.iter().zip(&signature.inputs) {
                read[index] = input.to_bits();
            }
            code(&mut Source::of_floats(&read), &mut Sink::of_floats(&mut written));
            for (output, &word) in outputs.iter_mut().zip(&written) {
                *output = f64::from_bits(word);
            }
        })
    }
}

impl QFunction {
    pub(crate) fn assemble(
        name: &str,
        mut signature: Signature,
        body: Option<Function>,
        code: Box<dyn Prepare>,
    ) -> Self {
        let arguments = std::mem::take(&mut signature.arguments).into();
        let outputs = vec![Type::Float; signature.outputs];
        let native: Box<dyn Native> = Box::new(Compiled { signature, code });
        let callee = Callee::new(name.into(), outputs, body, Some(native), None);
        Self { arguments, callee: Arc::new(callee) }
    }

    /// A QFunction that runs any host code. It has no derivative, and GPU backends refuse it.
    ///
    /// The closure takes input fields, which `fields` names in order, and returns the field `out`.
    ///
    /// ```
    /// # use quadrille_language as quadrille;
    /// use quadrille::QFunction;
    /// use quadrille::field::Value;
    ///
    /// let measured = std::collections::BTreeMap::from([(0, 1.5), (1, 2.5)]);
    /// let look_up = move |id: Value<i32>| Value(measured[&id.0]);
    /// let function = QFunction::from_closure("look_up", ["id"], look_up)?;
    /// assert_eq!(function.arguments().len(), 2);
    /// # Ok::<(), quadrille::Error>(())
    /// ```
    pub fn from_closure<A, const N: usize>(
        name: &str,
        fields: [&str; N],
        closure: impl Closure<A, N>,
    ) -> Result<Self> {
        let repeated = (0..N).find(|&i| fields[i] == "out" || fields[..i].contains(&fields[i]));
        if let Some(index) = repeated {
            return Err(Error::invalid(format!(
                "`{name}` has two fields called `{}`, counting its result `out`; rename one",
                fields[index]
            )));
        }
        let mut signature = Signature::default();
        let code = closure.declare(fields, &mut signature);
        Ok(Self::assemble(name, signature, None, Box::new(Host(code))))
    }
}

type HostCode = Box<dyn Fn(&mut Source, &mut Sink) + Send + Sync>;

struct Host(HostCode);

impl Prepare for Host {
    fn prepare(&self, _: &[&Parameters]) -> Prepared<'_> {
        Box::new(&self.0)
    }
}

/// A closure of `N` input fields, up to eight, that returns an output field.
pub trait Closure<A, const N: usize> {
    #[doc(hidden)]
    fn declare(self, fields: [&str; N], signature: &mut Signature) -> HostCode;
}

macro_rules! closures {
    ($($N:literal($($F:ident $index:literal)*))*) => {$(
        impl<Code, R: OutputField, $($F: InputField),*> Closure<($($F,)*), $N> for Code
        where
            Code: Fn($($F),*) -> R + Send + Sync + 'static,
        {
            fn declare(self, fields: [&str; $N], signature: &mut Signature) -> HostCode {
                $(signature.field::<$F>(fields[$index], Role::Input);)*
                signature.field::<R>("out", Role::Output);
                Box::new(move |source, sink| self($($F::decode(source)),*).encode(sink))
            }
        }
    )*};
}

closures! {
    1(A 0) 2(A 0 B 1) 3(A 0 B 1 C 2) 4(A 0 B 1 C 2 D 3) 5(A 0 B 1 C 2 D 3 E 4)
    6(A 0 B 1 C 2 D 3 E 4 F 5) 7(A 0 B 1 C 2 D 3 E 4 F 5 G 6) 8(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}
