//! Parameters: values that are the same at every point, and may change between applies.

use std::sync::Arc;

use quadrille_base::Result;
use quadrille_ir::{Block, Parameters, Port};

use crate::trace::traceable::{Kind, Layout, Traceable, layout};
use crate::trace::words::{Sink, Source};
use crate::{ParameterSource, Shared};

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

    fn handle(&self) -> Arc<dyn ParameterSource> {
        // A parameter need not be `Clone`, so it is copied through its words.
        let mut encoded = Parameters::default();
        Sink::fill(&mut encoded, &|sink| Traceable::encode(self, sink));
        Arc::new(P::decode(&mut Source::of_parameter(&encoded)))
    }
}

impl<P: Traceable + Send + Sync> ParameterSource for Shared<P> {
    fn block(&self) -> Block {
        block("parameter", &layout::<P::Twin>(""))
    }

    fn encode(&self, encoded: &mut Parameters) -> Result<()> {
        ParameterSource::encode(&*self.read()?, encoded)
    }

    fn handle(&self) -> Arc<dyn ParameterSource> {
        Arc::new(self.clone())
    }
}
