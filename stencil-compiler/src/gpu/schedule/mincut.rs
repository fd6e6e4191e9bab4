//! Minimum cuts, by Dinic's algorithm.
//!
//! That of the crate petgraph clears an array of all vertices for each path, which would make planning a large
//! formula four times as slow.

use std::collections::VecDeque;

/// A flow network. Edge `e ^ 1` is the reverse of edge `e`.
pub(crate) struct Network {
    /// By vertex.
    edges: Vec<Vec<usize>>,
    /// By edge: where it leads, and how much more it can carry.
    heads: Vec<usize>,
    space: Vec<u64>,
}

/// The side of a cut that is made as small as it can be.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    Source,
    Sink,
}

impl Network {
    pub fn new(vertices: usize, edges: impl IntoIterator<Item = (usize, usize, u64)>) -> Network {
        let mut network = Network { edges: vec![Vec::new(); vertices], heads: Vec::new(), space: Vec::new() };
        for (tail, head, capacity) in edges {
            for (from, to, space) in [(tail, head, capacity), (head, tail, 0)] {
                network.edges[from].push(network.heads.len());
                network.heads.push(to);
                network.space.push(space);
            }
        }
        network
    }

    /// Whether each vertex is on `side` of the minimum cut where that has the fewest.
    pub fn cut(mut self, [source, sink]: [usize; 2], side: Side) -> Vec<bool> {
        loop {
            let levels = self.distances(source, Side::Source);
            if levels[sink].is_none() {
                let ends = self.distances([source, sink][side as usize], side);
                return ends.iter().map(Option::is_some).collect();
            }
            self.saturate([source, sink], &levels);
        }
    }

    /// The edges with space that it takes from the source to each vertex, or from each to the sink.
    fn distances(&self, start: usize, side: Side) -> Vec<Option<u32>> {
        let mut distances = vec![None; self.edges.len()];
        distances[start] = Some(0);
        let mut open = VecDeque::from([start]);
        while let Some(vertex) = open.pop_front() {
            for &edge in self.edges[vertex].iter().filter(|&&edge| self.space[edge ^ side as usize] > 0) {
                if distances[self.heads[edge]].is_none() {
                    distances[self.heads[edge]] = distances[vertex].map(|distance| distance + 1);
                    open.push_back(self.heads[edge]);
                }
            }
        }
        distances
    }

    /// Fills every shortest path.
    fn saturate(&mut self, [source, sink]: [usize; 2], levels: &[Option<u32>]) {
        // By vertex, the first edge that is not known to be of no use.
        let mut next = vec![0; self.edges.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let vertex = path.last().map_or(source, |&edge| self.heads[edge]);
            if vertex == sink {
                let amount = path.iter().map(|&edge| self.space[edge]).min().unwrap_or(0);
                for &edge in &path {
                    self.space[edge] -= amount;
                    self.space[edge ^ 1] += amount;
                }
                path.truncate(path.iter().position(|&edge| self.space[edge] == 0).unwrap_or(0));
            } else if let Some(&edge) = self.edges[vertex].get(next[vertex]) {
                match self.space[edge] > 0 && levels[self.heads[edge]] > levels[vertex] {
                    true => path.push(edge),
                    false => next[vertex] += 1,
                }
            } else if let Some(edge) = path.pop() {
                next[self.heads[edge ^ 1]] += 1;
            } else {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_the_cheapest_and_then_the_smallest_of_all() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let edges: Vec<_> = (0..16).map(|_| (random.usize(..7), random.usize(..7), random.u64(1..4))).collect();
            // Vertex 0 is on the source's side, and vertex 1 is not.
            let cuts =
                (0..32).map(|others: u32| [true, false].into_iter().chain((0..5).map(move |v| others >> v & 1 == 1)));
            let cuts: Vec<Vec<bool>> = cuts.map(Iterator::collect).collect();
            for (side, is_source) in [(Side::Source, true), (Side::Sink, false)] {
                let cost = |cut: &&Vec<bool>| {
                    let crossing = edges.iter().filter(|edge| cut[edge.0] && !cut[edge.1]);
                    (crossing.map(|edge| edge.2).sum::<u64>(), cut.iter().filter(|&&on| on == is_source).count())
                };
                let best: Vec<bool> = cuts.iter().min_by_key(cost).unwrap().iter().map(|&on| on == is_source).collect();
                assert_eq!(Network::new(7, edges.clone()).cut([0, 1], side), best);
            }
        }
    }
}
