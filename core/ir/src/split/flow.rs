//! A minimum cut, by Dinic's maximum flow.

use std::collections::VecDeque;

/// More than any cut that is worth making.
pub(super) const UNCUTTABLE: u64 = 1 << 44;

const UNREACHED: usize = usize::MAX;

struct Edge {
    to: usize,
    capacity: u64,
}

/// A directed graph with capacities. Edges `2i` and `2i + 1` are each other's reverse.
pub(super) struct Network {
    edges: Vec<Edge>,
    leaving: Vec<Vec<usize>>,
}

impl Network {
    pub fn new(vertices: usize) -> Self {
        Self { edges: Vec::new(), leaving: vec![Vec::new(); vertices] }
    }

    pub fn connect(&mut self, from: usize, to: usize, capacity: u64) {
        for (from, to, capacity) in [(from, to, capacity), (to, from, 0)] {
            self.leaving[from].push(self.edges.len());
            self.edges.push(Edge { to, capacity });
        }
    }

    /// The smallest set of vertices, with `source` and without `sink`, that the least capacity leaves.
    pub fn minimum_cut(mut self, source: usize, sink: usize) -> Vec<bool> {
        loop {
            let levels = self.levels(source);
            if levels[sink] == UNREACHED {
                return levels.into_iter().map(|level| level != UNREACHED).collect();
            }
            self.saturate(source, sink, &levels);
        }
    }

    /// The distance to each vertex along edges that are not full.
    fn levels(&self, source: usize) -> Vec<usize> {
        let mut levels = vec![UNREACHED; self.leaving.len()];
        levels[source] = 0;
        let mut queue = VecDeque::from([source]);
        while let Some(from) = queue.pop_front() {
            for &edge in &self.leaving[from] {
                let Edge { to, capacity } = self.edges[edge];
                if capacity > 0 && levels[to] == UNREACHED {
                    levels[to] = levels[from] + 1;
                    queue.push_back(to);
                }
            }
        }
        levels
    }

    /// Pushes flow until every shortest path has a full edge.
    fn saturate(&mut self, source: usize, sink: usize, levels: &[usize]) {
        let mut tried = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let at = path.last().map_or(source, |&edge| self.edges[edge].to);
            if at == sink {
                let flow = path.iter().map(|&edge| self.edges[edge].capacity).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.edges[edge].capacity -= flow;
                    self.edges[edge ^ 1].capacity += flow;
                }
            } else if let Some(&edge) = self.leaving[at].get(tried[at]) {
                let Edge { to, capacity } = self.edges[edge];
                let dead_end = to != sink && tried[to] == self.leaving[to].len();
                if capacity > 0 && levels[to] == levels[at] + 1 && !dead_end {
                    path.push(edge);
                } else {
                    tried[at] += 1;
                }
            } else if path.pop().is_none() {
                return;
            }
        }
    }
}
