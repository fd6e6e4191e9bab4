//! Holds launches back, and sends runs of them as graphs.
//!
//! A launch costs the host about 3 µs, which is more than a small kernel takes. A graph of any length costs half that,
//! and changing one of its launches a tenth. So a run whose kernels have come in this order before goes as the graph
//! that was made for them, with the arguments that differ changed. It does not matter what loop or recursion repeats it.

use crate::backend::Launch;
use crate::error::Failure;
use std::collections::HashMap;
use std::sync::Arc;

/// A run that nothing interrupts has between so many launches. A graph costs the device 1.5 µs besides its kernels.
const SHORTEST_RUN: usize = 24;
const LONGEST_RUN: usize = 64;
/// The runs that are remembered, with or without a graph. Past that, the half that was used least lately goes.
const MOST_RUNS: usize = 512;

/// What a driver does with kernels and graphs.
pub(super) trait Driver {
    type Kernel;
    type Graph;

    fn launch(&self, node: &Node<Self::Kernel>) -> Result<(), Failure>;
    /// A graph that runs `nodes` one after another.
    fn instantiate(&self, nodes: &[Node<Self::Kernel>]) -> Result<Self::Graph, Failure>;
    /// Changes the size and the arguments of a node, for the replays that are queued from now on.
    fn patch(&self, graph: &Self::Graph, position: usize, node: &Node<Self::Kernel>) -> Result<(), Failure>;
    fn replay(&self, graph: &Self::Graph) -> Result<(), Failure>;
}

/// A launch, with all that a driver is told of it.
pub(super) struct Node<K> {
    pub kernel: Arc<K>,
    pub size: Launch,
    pub shared_bytes: u32,
    /// One for each argument.
    pub words: Vec<u64>,
}

impl<K> Node<K> {
    fn identity(&self) -> usize {
        Arc::as_ptr(&self.kernel).addr()
    }
}

/// A graph with its nodes, which keep their kernels loaded and so their identities unique.
type Instance<D> = (<D as Driver>::Graph, Vec<Node<<D as Driver>::Kernel>>);

struct Known<D: Driver> {
    graph: Option<Instance<D>>,
    last_use: u64,
}

pub(super) struct Replayer<D: Driver> {
    pending: Vec<Node<D::Kernel>>,
    /// The identities of their kernels.
    run: Vec<usize>,
    known: HashMap<Vec<usize>, Known<D>>,
    submissions: u64,
    /// Emptied [`Node::words`], so that a launch allocates nothing.
    spare_words: Vec<Vec<u64>>,
    /// Why launches were lost. Whichever thread asked for them, no later result can be trusted.
    failure: Option<String>,
}

impl<D: Driver> Default for Replayer<D> {
    fn default() -> Self {
        let (pending, run, known, spare_words) = Default::default();
        Replayer { pending, run, known, submissions: 0, spare_words, failure: None }
    }
}

impl<D: Driver> Replayer<D> {
    /// An empty list for the arguments of a node.
    pub fn words(&mut self) -> Vec<u64> {
        self.spare_words.pop().unwrap_or_default()
    }

    pub fn push(&mut self, driver: &D, node: Node<D::Kernel>) -> Result<(), Failure> {
        // Runs that begin at the least kernel are cut at the same places in each iteration of a loop.
        let (identity, length) = (node.identity(), self.run.len());
        if length == LONGEST_RUN || (length >= SHORTEST_RUN && self.run.iter().all(|&other| identity <= other)) {
            self.submit(driver)?;
        }
        self.run.push(identity);
        self.pending.push(node);
        Ok(())
    }

    /// Hands the driver all that has been held back.
    pub fn submit(&mut self, driver: &D) -> Result<(), Failure> {
        if self.failure.is_none() && !self.pending.is_empty() {
            self.failure = self.send(driver).err().map(|failure| failure.to_string());
        }
        self.run.clear();
        for Node { mut words, .. } in self.pending.drain(..) {
            words.clear();
            self.spare_words.extend((self.spare_words.len() < LONGEST_RUN).then_some(words));
        }
        self.failure.clone().map_or(Ok(()), |reason| Err(Failure::Other(reason)))
    }

    fn send(&mut self, driver: &D) -> Result<(), Failure> {
        self.submissions += 1;
        let Some(known) = self.known.get_mut(&self.run) else {
            self.remember();
            return self.pending.iter().try_for_each(|node| driver.launch(node));
        };
        known.last_use = self.submissions;
        known.graph = match known.graph.take() {
            Some((graph, mut nodes)) => patch(driver, &graph, &mut nodes, &self.pending).map(|()| (graph, nodes)),
            None => driver.instantiate(&self.pending).map(|graph| (graph, self.pending.iter().map(copy).collect())),
        }
        .inspect_err(|failure| tracing::debug!(%failure, "launches go without a graph"))
        .ok();
        match &known.graph {
            Some((graph, _)) => driver.replay(graph),
            None => self.pending.iter().try_for_each(|node| driver.launch(node)),
        }
    }

    fn remember(&mut self) {
        if self.known.len() == MOST_RUNS {
            let mut uses = Vec::from_iter(self.known.values().map(|known| known.last_use));
            let median = *uses.select_nth_unstable(MOST_RUNS / 2).1;
            self.known.retain(|_, known| known.last_use >= median);
        }
        self.known.insert(self.run.clone(), Known { graph: None, last_use: self.submissions });
    }
}

fn copy<K>(node: &Node<K>) -> Node<K> {
    Node { kernel: node.kernel.clone(), words: node.words.clone(), ..*node }
}

/// Makes the `nodes` of `graph` those that are `wanted`, whose kernels are the same.
fn patch<D: Driver>(
    driver: &D,
    graph: &D::Graph,
    nodes: &mut [Node<D::Kernel>],
    wanted: &[Node<D::Kernel>],
) -> Result<(), Failure> {
    for (position, (node, wanted)) in nodes.iter_mut().zip(wanted).enumerate() {
        if (node.size, node.shared_bytes, &node.words) != (wanted.size, wanted.shared_bytes, &wanted.words) {
            driver.patch(graph, position, wanted)?;
            (node.size, node.shared_bytes) = (wanted.size, wanted.shared_bytes);
            node.words.clone_from(&wanted.words);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::{Cell, RefCell};
    use std::rc::Rc;

    /// A kernel's number, its blocks and its argument.
    type Run = (usize, u32, u64);

    #[derive(Default)]
    struct Log {
        ran: RefCell<Vec<Run>>,
        /// Launches, graphs, patches and replays.
        calls: [Cell<usize>; 4],
        refused: [bool; 4],
        /// Each graph holds a clone.
        graphs: Rc<()>,
    }

    impl Log {
        fn call(&self, kind: usize) -> Result<(), Failure> {
            self.calls[kind].update(|count| count + 1);
            if self.refused[kind] { Err(Failure::Other("refused".into())) } else { Ok(()) }
        }

        /// Queues `runs`, checks that just those happen, and counts the calls that it took.
        fn queue(&self, replayer: &mut Replayer<Log>, kernels: &[Arc<usize>], runs: &[Run]) -> [usize; 4] {
            runs.iter().for_each(|run| replayer.push(self, node(kernels, *run)).unwrap());
            replayer.submit(self).unwrap();
            assert!(self.ran.take() == runs);
            self.calls.each_ref().map(Cell::take)
        }
    }

    fn node(kernels: &[Arc<usize>], (kernel, blocks, word): Run) -> Node<usize> {
        let size = Launch { blocks: [blocks, 1, 1], block_size: [1; 3] };
        Node { kernel: kernels[kernel].clone(), size, shared_bytes: 0, words: vec![word] }
    }

    fn run(node: &Node<usize>) -> Run {
        (*node.kernel, node.size.blocks[0], node.words[0])
    }

    impl Driver for Log {
        type Kernel = usize;
        type Graph = (RefCell<Vec<Run>>, Rc<()>);

        fn launch(&self, node: &Node<usize>) -> Result<(), Failure> {
            self.call(0).map(|()| self.ran.borrow_mut().push(run(node)))
        }

        fn instantiate(&self, nodes: &[Node<usize>]) -> Result<Self::Graph, Failure> {
            self.call(1).map(|()| (RefCell::new(nodes.iter().map(run).collect()), self.graphs.clone()))
        }

        fn patch(&self, (graph, _): &Self::Graph, position: usize, node: &Node<usize>) -> Result<(), Failure> {
            assert_eq!(graph.borrow()[position].0, *node.kernel);
            self.call(2).map(|()| graph.borrow_mut()[position] = run(node))
        }

        fn replay(&self, (graph, _): &Self::Graph) -> Result<(), Failure> {
            self.call(3).map(|()| self.ran.borrow_mut().extend(&*graph.borrow()))
        }
    }

    fn kernels(count: usize) -> Vec<Arc<usize>> {
        (0..count).map(Arc::new).collect()
    }

    #[test]
    fn a_loop_of_any_length_soon_needs_few_calls() {
        for period in [1, 3, 25, 55, 64, 65, 300] {
            let (log, mut replayer, kernels) = (Log::default(), Replayer::default(), kernels(period));
            let runs = Vec::from_iter((0..20_000).map(|launch| (launch % period, 1, 7)));
            let [launches, graphs, patches, replays] = log.queue(&mut replayer, &kernels, &runs);
            assert!(launches <= runs.len() / 10 && graphs <= 2 + period / 2, "{period}");
            assert!(patches == 0 && replays <= runs.len() / SHORTEST_RUN, "{period}");
        }
    }

    #[test]
    fn only_the_launches_that_differ_are_patched() {
        let (log, mut replayer, kernels) = (Log::default(), Replayer::default(), kernels(3));
        let mut queue = |blocks, word| log.queue(&mut replayer, &kernels, &[(0, 1, 0), (1, blocks, 0), (2, 1, word)]);
        assert_eq!([queue(1, 0), queue(1, 1), queue(1, 1)], [[3, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 1]]);
        assert_eq!([queue(2, 1), queue(1, 0)], [[0, 0, 1, 1], [0, 0, 2, 1]]);
    }

    #[test]
    fn ever_new_runs_keep_few_graphs() {
        let (log, mut replayer, kernels) = (Log::default(), Replayer::default(), kernels(50));
        for number in (0..2500).flat_map(|number| [number; 2]) {
            log.queue(&mut replayer, &kernels, &[(number / 50, 1, 0), (number % 50, 1, 0)]);
            assert!(Rc::strong_count(&log.graphs) <= 1 + MOST_RUNS);
        }
    }

    #[test]
    fn launches_go_plainly_if_a_graph_is_refused() {
        for kind in [1, 2] {
            let log = Log { refused: std::array::from_fn(|other| other == kind), ..Log::default() };
            let runs = Vec::from_iter((0..500).map(|launch| (0, 1, launch)));
            assert!(log.queue(&mut Replayer::default(), &kernels(1), &runs)[kind] > 0);
        }
    }

    #[test]
    fn nothing_runs_after_launches_were_lost() {
        let (broken, log) = (Log { refused: [true; 4], ..Log::default() }, Log::default());
        let (mut replayer, kernels) = (Replayer::default(), kernels(1));
        for driver in [&broken, &log] {
            replayer.push(driver, node(&kernels, (0, 1, 0))).unwrap();
            assert!(replayer.submit(driver).is_err());
        }
        assert!(log.ran.take().is_empty());
    }
}
