//! Parameters: values that are the same at every point, and may change between applies.

use super::words::{Sink, Source};
use crate::ir::{Block, Parameters, Port};
use crate::trace::traceable::{Kind, Layout, Traceable, layout};
use crate::{Bind, Binding, ParameterSource, Result, Shared};

/// What can be given for a parameter of type `P`: a `P`, which an operator copies when it is built,
/// or a [`Shared<P>`], whose changes it sees at each apply.
#[diagnostic::on_unimplemented(
    message = "this parameter takes a `{P}` or a `Shared<{P}>`, not a `{Self}`"
)]
pub trait Parameter<P>: Bind + ParameterSource {}

#[diagnostic::do_not_recommend]
impl<P: Traceable + Send + Sync> Parameter<P> for P {}
#[diagnostic::do_not_recommend]
impl<P: Traceable + Send + Sync> Parameter<P> for Shared<P> {}

/// The words of a parameter argument, from the layout of its type with no name.
pub(crate) fn block(name: &str, layout: &Layout) -> Block {
    let words = layout.iter().filter(|(kind, _)| *kind != Kind::Block);
    let words = words.map(|(kind, path)| Port {
        name: path.strip_prefix('_').unwrap_or("value").into(),
        ty: kind.ty(),
    });
    Block { name: name.into(), words: words.collect() }
}

impl<P: Traceable + Send + Sync> ParameterSource for P {
    fn block(&self) -> Block {
        block("parameter", &layout::<P::Twin>(""))
    }

    fn encode(&self, encoded: &mut Parameters) -> Result<()> {
        Sink::fill(encoded, &|sink| Traceable::encode(self, sink));
        Ok(())
    }
}

impl<P: Traceable + Send + Sync> ParameterSource for Shared<P> {
    fn block(&self) -> Block {
        block("parameter", &layout::<P::Twin>(""))
    }

    fn encode(&self, encoded: &mut Parameters) -> Result<()> {
        ParameterSource::encode(&*self.read()?, encoded)
    }
}

#[diagnostic::do_not_recommend]
impl<P: Traceable + Send + Sync> Bind for P {
    fn binding(&self) -> Binding {
        let mut encoded = Parameters::default();
        Sink::fill(&mut encoded, &|sink| Traceable::encode(self, sink));
        Binding::parameter(P::decode(&mut Source::of_parameter(&encoded)))
    }
}

impl<P: Traceable + Send + Sync> Bind for Shared<P> {
    fn binding(&self) -> Binding {
        Binding::parameter(self.clone())
    }
}
