//! The graphs of the batches that have recurred.

use std::collections::VecDeque;
use std::sync::Arc;

use quadrille_device::Result;
use smallvec::smallvec;

use super::{Work, pointers};
use crate::driver::{Graphs, Handle};
use crate::runtime::context::Context;
use crate::runtime::module::{Function, Module, Shape};
use crate::runtime::queue::Queue;
use crate::runtime::stream::Stream;

/// How many different batches are remembered.
const REMEMBERED: usize = 8;
/// A graph costs about as much to build as this many runs without one.
const SIGHTINGS: usize = 4;
/// Less work than this is launched as quickly by itself.
const LEAST_WORK: usize = 3;

/// Within a graph, a kernel follows a kernel sooner than it follows a fill.
const ZERO: &str = r#"
extern "C" __global__ void zero_vector(double* y, unsigned long long len) {
  unsigned long long step = (unsigned long long)gridDim.x * blockDim.x;
  for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < len; i += step) y[i] = 0;
}
"#;

#[derive(Default)]
pub(crate) struct Replays {
    /// The most recent first.
    seen: VecDeque<Seen>,
    zero: Option<Function>,
}

struct Seen {
    // Declared first, so that the graph goes before the modules that it runs.
    graph: Option<Graph>,
    work: Vec<Work>,
    sightings: usize,
}

struct Graph {
    context: Arc<Context>,
    graphs: &'static dyn Graphs,
    handle: Handle,
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and the vendor lets its launches finish.
        self.context.clean_up(|_| unsafe { self.graphs.destroy(self.handle) });
    }
}

impl Replays {
    /// Queues a batch as one graph if it has one by now, and says whether it did.
    pub(super) fn launch(&mut self, queue: &Arc<Queue>, stream: &Stream, work: &[Work]) -> bool {
        let graphs = stream.context.driver.graphs().filter(|_| work.len() >= LEAST_WORK);
        let replayed =
            graphs.map_or(Ok(false), |graphs| self.try_launch(graphs, queue, stream, work));
        replayed.unwrap_or_else(|error| {
            tracing::warn!(target: "quadrille::launch", %error, "cannot replay a batch");
            false
        })
    }

    fn try_launch(
        &mut self,
        graphs: &'static dyn Graphs,
        queue: &Arc<Queue>,
        stream: &Stream,
        work: &[Work],
    ) -> Result<bool> {
        let known = self.seen.iter().position(|seen| seen.work == work);
        let seen = known.and_then(|index| self.seen.remove(index));
        self.seen.truncate(REMEMBERED - 1);
        self.seen.push_front(seen.unwrap_or_else(|| Seen {
            graph: None,
            work: work.into(),
            sightings: 0,
        }));
        self.seen[0].sightings += 1;
        let _entered = stream.context.enter()?;
        if self.seen[0].sightings == 1
            && self.zero.is_none()
            && work.iter().any(|item| matches!(item, Work::Zero { .. }))
        {
            Module::start(queue, "zero_vector", ZERO);
        }
        if self.seen[0].sightings == SIGHTINGS {
            self.seen[0].graph = Some(self.build(graphs, queue, work)?);
        }
        let Some(graph) = &self.seen[0].graph else { return Ok(false) };
        // SAFETY: the graph does the very work that is held, which is sound to queue.
        unsafe { graphs.launch(graph.handle, stream.handle)? };
        queue.counters.update(|counts| counts.replays += 1);
        Ok(true)
    }

    fn build(
        &mut self,
        graphs: &'static dyn Graphs,
        queue: &Arc<Queue>,
        work: &[Work],
    ) -> Result<Graph> {
        let mut launches = Vec::with_capacity(work.len());
        for item in work {
            launches.push(match *item {
                Work::Launch { launch, ref words, .. } => (launch, words.clone()),
                Work::Zero { address, bytes } => {
                    let len = bytes / size_of::<f64>();
                    let shape = Shape::new([len.div_ceil(1024).min(1 << 20), 1, 1], [256, 1, 1]);
                    (self.zero(queue)?.prepare(shape)?, smallvec![address as u64, len as u64])
                }
            });
        }
        let mut arguments: Vec<_> =
            launches.iter_mut().map(|(it, words)| (*it, pointers(words))).collect();
        let chain: Vec<_> =
            arguments.iter_mut().map(|(it, words)| (*it, words.as_mut_ptr())).collect();
        // SAFETY: each launch has been checked, and has a word for each of its kernel's parameters.
        let handle = unsafe { graphs.build(&chain)? };
        Ok(Graph { context: queue.context().clone(), graphs, handle })
    }

    fn zero(&mut self, queue: &Arc<Queue>) -> Result<&Function> {
        Ok(match &mut self.zero {
            Some(function) => function,
            empty => empty.insert(Function::new(
                queue,
                &Module::get(queue, "zero_vector", ZERO)?,
                "zero_vector",
            )?),
        })
    }
}
