//! A script as a flat list of instructions, so that the interpreter can leave it and come back at any place.

use super::leaf::Leaf;
use std::collections::BTreeSet;

use std::sync::atomic::AtomicUsize;
use stencil_ir::script::{Assignments, For, Host, If, Place, Run, Script, Statement, Variable};
use stencil_ir::{Node, NodeId, Op, Violation};

/// How some of the user's Rust was left.
#[derive(Clone, Copy)]
pub enum Exit {
    /// At its end.
    End,
    /// By a `break` from the innermost loop.
    Break,
    /// By a `continue` of that.
    Continue,
    /// By a `continue` of the outermost.
    Restart,
}

/// A place among the instructions, by its position in [`Code::labels`].
#[derive(Clone, Copy)]
pub(super) struct Label(usize);

pub(super) enum Action {
    Run(Run, Merging),
    Assign(Assignments),
    /// Jumps unless a `bool` holds.
    Unless(NodeId, Label),
    /// Would have jumped, if the device turns out to have stopped here.
    Stop(Label),
    Jump(Label),
    /// Ends an iteration of a [steady](Code::is_steady) loop, which has so many left, counting this one.
    Skip {
        index: Variable,
        left: NodeId,
        is_outermost: bool,
    },
    /// An iteration of the outermost loop has ended. A `for` has this `i64` of them left.
    Lap(Option<NodeId>),
    Host(Host),
    Fail(Violation),
    End,
}

/// Which later runs of the same statement, with the same host values, can become steps of one run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merging {
    None,
    /// Those whose steps go on from its own.
    Consecutive,
    Any,
}

/// What a `for` has beside its body.
#[derive(Clone, Copy)]
struct Count {
    goes_on: NodeId,
    /// It ends each iteration.
    step: (Variable, NodeId),
    left: NodeId,
}

pub(super) struct Instruction {
    pub action: Action,
    /// That of the latest statement that has one.
    pub line: Option<u32>,
    /// The nodes that it needs, operands first, and the variables among them.
    pub nodes: Vec<NodeId>,
    pub reads: Vec<Variable>,
}

pub(super) struct Code {
    /// Its body is empty.
    pub script: Script<Leaf>,
    pub instructions: Vec<Instruction>,
    pub has_loop: bool,
    labels: Vec<usize>,
    /// For each [`Host::block`], where each [`Exit`] leads.
    exits: Vec<[Label; 4]>,
    /// How many stops the device passed before it last stopped, or the script ended.
    pub passed: AtomicUsize,

    /// That of the instruction that is made next.
    line: Option<u32>,
}

impl Code {
    pub fn new(mut script: Script<Leaf>) -> Code {
        let (body, (instructions, labels, exits, passed)) = (std::mem::take(&mut script.body), Default::default());
        let mut code = Code { script, instructions, labels, has_loop: false, exits, passed, line: None };
        code.block(body, &mut Vec::new());
        code.push(Action::End, []);
        code
    }

    pub fn position(&self, Label(label): Label) -> usize {
        self.labels[label]
    }

    /// Where it goes on after a block of Rust.
    pub fn after(&self, block: usize, exit: Exit) -> usize {
        self.position(self.exits[block][exit as usize])
    }

    fn push(&mut self, action: Action, numbers: impl IntoIterator<Item = NodeId>) {
        let nodes = Vec::from_iter(self.script.nodes.closure(numbers));
        let reads = Vec::from_iter(self.script.nodes.variables(nodes.iter().copied()));
        self.instructions.push(Instruction { action, line: self.line, nodes, reads });
    }

    fn assign(&mut self, assignments: Assignments) {
        let values = Vec::from_iter(assignments.iter().map(|&(_, value)| value));
        self.push(Action::Assign(assignments), values);
    }

    fn label(&mut self) -> Label {
        self.labels.push(self.instructions.len());
        Label(self.labels.len() - 1)
    }

    /// Moves a label to the next instruction.
    fn place(&mut self, Label(label): Label) {
        self.labels[label] = self.instructions.len();
    }

    /// `loops` has the end of each loop around it, and the end of its iteration.
    fn block(&mut self, block: Vec<Statement>, loops: &mut Vec<[Label; 2]>) {
        for statement in block {
            let (numbers, outwards) = (statement.numbers(), |depth: usize| loops[loops.len() - 1 - depth]);
            self.line = match &statement {
                Statement::Run(run) => self.script.segments[run.segment].graph.line(),
                Statement::If(If { line, .. })
                | Statement::For(For { line, .. })
                | Statement::Host(Host { line, .. }) => Some(*line),
                _ => self.line,
            };
            match statement {
                Statement::Run(run) => self.push(Action::Run(run.clone(), self.merging(&run)), numbers),
                Statement::Assign(assignments) => self.assign(assignments),
                Statement::If(choice) => self.choice(choice, loops),
                Statement::For(For { index, end, range, counter, body, .. }) => {
                    self.assign([index, end].into_iter().zip(range).collect());
                    let [here, past] = [index, end].map(|variable| self.script.read(variable).into());
                    let goes_on = self.script.nodes.apply(Op::Lt, &[here, past]).node;
                    let next = self.script.nodes.with_constant(Op::Add, here, 1).node;
                    let body = [Statement::Assign(vec![counter])].into_iter().chain(body).collect();
                    let left = self.script.nodes.apply(Op::Sub, &[past, here]).node;
                    self.repeat(body, Some(Count { goes_on, step: (index, next), left }), loops);
                }
                Statement::Loop(body) => self.repeat(body, None, loops),
                Statement::Break(depth) => self.push(Action::Jump(outwards(depth)[0]), []),
                Statement::Continue(depth) => self.push(Action::Jump(outwards(depth)[1]), []),
                Statement::Host(host) => {
                    let ([end, next], [_, restart], block) = (outwards(0), loops[0], host.block);
                    self.push(Action::Host(host), []);
                    let exits = [self.label(), end, next, restart];
                    self.exits.resize(self.exits.len().max(block + 1), exits);
                    self.exits[block] = exits;
                }
                Statement::Fail(violation) => self.push(Action::Fail(violation), []),
            }
        }
    }

    fn choice(&mut self, If { condition, then, otherwise, .. }: If, loops: &mut Vec<[Label; 2]>) {
        let [other, end] = [self.label(), self.label()];
        let (action, first, second) = match condition {
            Some(condition) => (Action::Unless(condition, other), then, otherwise),
            None => (Action::Stop(other), otherwise, then),
        };
        self.push(action, condition);
        self.block(first, loops);
        self.push(Action::Jump(end), []);
        self.place(other);
        self.block(second, loops);
        self.place(end);
    }

    fn repeat(&mut self, body: Vec<Statement>, count: Option<Count>, loops: &mut Vec<[Label; 2]>) {
        let [start, end, next] = [self.label(), self.label(), self.label()];
        if let Some(Count { goes_on, .. }) = count {
            self.push(Action::Unless(goes_on, end), [goes_on]);
        }
        let steady = count.filter(|count| self.is_steady(&body, count.step.0));
        loops.push([end, next]);
        self.block(body, loops);
        loops.pop();
        self.place(next);
        if let Some(Count { step: (index, _), left, .. }) = steady {
            self.push(Action::Skip { index, left, is_outermost: loops.is_empty() }, [left]);
        }
        count.into_iter().for_each(|count| self.assign(vec![count.step]));
        if loops.is_empty() {
            let left = count.map(|count| count.left);
            self.push(Action::Lap(left), left);
            self.has_loop = true;
        }
        self.push(Action::Jump(start), []);
        self.place(end);
    }

    /// Whether each iteration only adds as many steps to one run, and needs nothing that the one before computed. The host
    /// then has to go through just the first and the last.
    fn is_steady(&self, body: &[Statement], index: Variable) -> bool {
        let (nodes, mut runs, mut assigned) = (&self.script.nodes, Vec::new(), BTreeSet::new());
        for statement in body {
            match statement {
                Statement::Run(run) => runs.push(run),
                Statement::Assign(all) => assigned.extend(all.iter().map(|&(variable, _)| variable)),
                _ => return false,
            }
        }
        let [run] = runs[..] else { return false };
        let moves = |numbers: &[NodeId]| nodes.variables(numbers.iter().copied()).contains(&index);
        let steps_follow = match self.merging(run) {
            Merging::None => false,
            Merging::Consecutive => !run.repeats && nodes[run.steps[0]] == Node::Host(index.0),
            Merging::Any => !moves(&run.steps),
        };
        steps_follow
            && !moves(&run.hosts)
            && nodes.variables(body.iter().flat_map(Statement::numbers)).is_disjoint(&assigned)
    }

    fn merging(&self, run: &Run) -> Merging {
        let graph = &self.script.segments[run.segment].graph.artifact().written;
        let is_variable = |place: &Place| matches!(place, Place::Total(_) | Place::Scalar(_));
        let changes_variable =
            run.grids.iter().zip(&graph.grids).any(|(place, grid)| is_variable(place) && grid.written);
        match graph.nodes.ids().any(|node| graph.nodes[node] == Node::Counter) {
            _ if changes_variable || graph.flag.is_some() || self.script.keeps_order => Merging::None,
            true => Merging::Consecutive,
            false => Merging::Any,
        }
    }
}
