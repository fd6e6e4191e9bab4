//! The part of a program that the runtime runs as a whole: segments, with the loops, branches and arithmetic around them.
//!
//! ```text
//! for round in 0..n {                         For
//!     let mut change = 0.0;                       Assign
//!     forall .. { change = change.max(..); }      Run        a segment
//!     if change < 1e-9 {                          If
//!         return Ok(round);                           Host   Rust runs it
//!     }
//! }
//! ```

use crate::check::Violation;
use crate::graph::{Node, NodeId, Nodes, Obstacle, Scratch};
use crate::number::Type;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A number that a script holds, by its position. [`Node::Host`] of that position is its value at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variable(pub usize);

/// Statements, and the segments that they run. `G` is how far the graphs of those have been compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script<G> {
    /// The name of the program that it is in.
    pub program: String,
    /// The type of each variable.
    pub variables: Vec<Type>,
    /// Those that are Rust's own, in the order in which it passes them.
    pub inputs: Vec<Variable>,
    /// Those whose values Rust takes back.
    pub results: Vec<Variable>,
    /// Whether Rust can see those after an error. They then change in the order written.
    pub keeps_order: bool,
    /// The [`Place::Lent`] grids that the program drops unread once the script has ended.
    pub locals: BTreeSet<usize>,
    /// Its numbers, all of them uniform, and computed just as Rust would.
    pub nodes: Nodes,
    /// What it does.
    pub body: Vec<Statement>,
    /// By [`Run::segment`].
    pub segments: Vec<Segment<G>>,
    /// For some of those, another way to run many steps. Its segments come after all that statements run.
    pub hoisted: BTreeMap<usize, Hoisted>,
}

/// Two segments that do what a third does. They have its grids and host values, and then the stored grids.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hoisted {
    /// It stores what is the same in every step, in its [`Segment::scratch`] grids. It makes no checks.
    pub prologue: usize,
    /// It reads those.
    pub steps: usize,
}

/// Grid statements that are optimised and checked as a unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment<G> {
    /// One step.
    pub graph: G,
    /// The grids of it that live only while it runs.
    pub scratch: Vec<Scratch>,
    /// Why the loop around it, if there is one, is no time loop.
    pub obstacle: Option<Obstacle>,
}

/// Variables with their new values. All of those are computed before any variable changes.
pub type Assignments = Vec<(Variable, NodeId)>;

/// A part of a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Statement {
    /// Changes grids, and the variables that are reduced to.
    Run(Run),
    /// Changes variables.
    Assign(Assignments),
    /// Takes one of two branches.
    If(If),
    /// Repeats statements a number of times that is known beforehand.
    For(For),
    /// Repeats statements until one jumps out.
    Loop(Vec<Statement>),
    /// Leaves a loop: for zero the innermost, for one the loop around that, and so on.
    Break(usize),
    /// Goes on with the next iteration of one.
    Continue(usize),
    /// Has Rust run some of the user's code.
    Host(Host),
    /// Ends the script with an error.
    Fail(Violation),
}

/// A segment, with what it is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its position among the [`Script::segments`]. No other statement runs it.
    pub segment: usize,
    /// For each of its grids.
    pub grids: Vec<Place>,
    /// Its host values.
    pub hosts: Vec<NodeId>,
    /// The first value of its counter and one past the last, as `i64`s.
    pub steps: [NodeId; 2],
    /// Whether that may be any other number of steps than one.
    pub repeats: bool,
}

/// Where the cells of a graph's grid are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// In the grid at this position among those that Rust lends.
    Lent(usize),
    /// Its one cell is a variable, which the host holds before the run and after it.
    Total(Variable),
    /// Its one cell is a variable, which the device holds.
    Scalar(Variable),
    /// It is a scratch grid or a flag.
    Own,
}

/// `if condition { then } else { otherwise }`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct If {
    pub line: u32,
    /// A `bool`. `None` is a *stop*: the run before has tested it on the device, and does no more if it holds.
    pub condition: Option<NodeId>,
    pub then: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

/// A loop whose `index` goes up by one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct For {
    /// The line in the user's source.
    pub line: u32,
    /// An `i64` that nothing else assigns to.
    pub index: Variable,
    /// Another, which holds the end of the `range`.
    pub end: Variable,
    /// The first index and one past the last, computed once.
    pub range: [NodeId; 2],
    /// The user's counter, and its value in each iteration. That follows from the index and from variables that the loop
    /// leaves alone.
    pub counter: (Variable, NodeId),
    /// One iteration.
    pub body: Vec<Statement>,
}

/// Some of the user's Rust. The device is idle while it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// The line in the user's source.
    pub line: u32,
    /// Tells it from the others of its script.
    pub block: usize,
    /// The variables that it may read and change, besides Rust's own.
    pub uses: Vec<Variable>,
    /// Whether it always ends in a jump.
    pub jumps: bool,
}

impl Run {
    /// The variables that it reduces to.
    pub fn totals(&self) -> impl Iterator<Item = Variable> {
        self.grids.iter().filter_map(|place| if let Place::Total(variable) = *place { Some(variable) } else { None })
    }

    /// The numbers that it is given.
    pub fn numbers(&self) -> impl Iterator<Item = NodeId> {
        self.hosts.iter().chain(&self.steps).copied()
    }
}

impl Statement {
    /// The lists of statements directly inside it.
    pub fn blocks(&self) -> Vec<&[Statement]> {
        match self {
            Statement::If(If { then, otherwise, .. }) => vec![then, otherwise],
            Statement::For(For { body, .. }) | Statement::Loop(body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// The same, to be changed.
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Statement>> {
        match self {
            Statement::If(If { then, otherwise, .. }) => vec![then, otherwise],
            Statement::For(For { body, .. }) | Statement::Loop(body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// The numbers that it computes itself.
    pub fn numbers(&self) -> Vec<NodeId> {
        self.clone_without_blocks().numbers_mut().into_iter().map(|number| *number).collect()
    }

    fn clone_without_blocks(&self) -> Statement {
        match self {
            Statement::If(it) => Statement::If(If { then: Vec::new(), otherwise: Vec::new(), ..*it }),
            Statement::For(it) => Statement::For(For { body: Vec::new(), ..*it }),
            Statement::Loop(_) => Statement::Loop(Vec::new()),
            other => other.clone(),
        }
    }

    /// The same, to be changed.
    pub fn numbers_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Statement::Run(Run { hosts, steps, .. }) => hosts.iter_mut().chain(steps).collect(),
            Statement::Assign(assignments) => assignments.iter_mut().map(|(_, value)| value).collect(),
            Statement::If(If { condition, .. }) => condition.iter_mut().collect(),
            Statement::For(For { range, counter, .. }) => range.iter_mut().chain([&mut counter.1]).collect(),
            _ => Vec::new(),
        }
    }

    /// All the statements of `block`, each before those inside it.
    pub fn all(block: &[Statement]) -> Vec<&Statement> {
        block.iter().flat_map(|it| [it].into_iter().chain(it.blocks().into_iter().flat_map(Statement::all))).collect()
    }

    /// Whether the end of `block` is never reached.
    pub fn jumps(block: &[Statement]) -> bool {
        match block.last() {
            Some(Statement::Break(_) | Statement::Continue(_) | Statement::Fail(_)) => true,
            Some(Statement::Host(host)) => host.jumps,
            Some(Statement::If(it)) => Statement::jumps(&it.then) && Statement::jumps(&it.otherwise),
            _ => false,
        }
    }
}

impl Nodes {
    /// The nodes that the uniform `roots` are computed from, operands first.
    pub fn closure(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        let (mut open, mut seen) = (Vec::from_iter(roots), BTreeSet::new());
        while let Some(node) = open.pop() {
            if seen.insert(node) {
                open.extend(self[node].operands().iter().map(|operand| operand.node));
            }
        }
        seen
    }

    /// The variables among those, in the nodes of a script.
    pub fn variables(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<Variable> {
        let variable = |node| if let Node::Host(position) = self[node] { Some(Variable(position)) } else { None };
        self.closure(roots).into_iter().filter_map(variable).collect()
    }
}

impl<G> Segment<G> {
    /// The same, with another graph.
    pub fn map<H>(self, pass: impl FnOnce(G) -> H) -> Segment<H> {
        Segment { graph: pass(self.graph), scratch: self.scratch, obstacle: self.obstacle }
    }
}

impl<G> Script<G> {
    /// One that does nothing yet.
    pub fn new(program: &str) -> Script<G> {
        let (variables, inputs, results, locals, nodes, body, segments, hoisted) = Default::default();
        Script {
            program: program.to_owned(),
            variables,
            inputs,
            results,
            keeps_order: false,
            locals,
            nodes,
            body,
            segments,
            hoisted,
        }
    }

    /// The segments that its statements run.
    pub fn own_segments(&self) -> &[Segment<G>] {
        &self.segments[..self.segments.len() - 2 * self.hoisted.len()]
    }

    /// Adds a variable.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push(ty);
        Variable(self.variables.len() - 1)
    }

    /// The node that reads `variable`.
    pub fn read(&mut self, variable: Variable) -> NodeId {
        self.nodes.host(variable.0, self.variables[variable.0]).node
    }

    /// The node of an `i64`.
    pub fn integer(&mut self, n: i64) -> NodeId {
        self.nodes.constant(Type::I64.of(n)).node
    }

    /// Adds a segment, and gives the run of one step of it.
    pub fn once(&mut self, segment: Segment<G>, grids: Vec<Place>, hosts: Vec<NodeId>) -> Run {
        self.segments.push(segment);
        Run { segment: self.segments.len() - 1, grids, hosts, steps: [0, 1].map(|n| self.integer(n)), repeats: false }
    }

    /// The same script, with each segment replaced in order.
    pub fn map<H>(self, pass: impl FnMut(Segment<G>) -> Segment<H>) -> Script<H> {
        let Script { program, variables, inputs, results, keeps_order, locals, nodes, body, segments, hoisted } = self;
        Script {
            program,
            variables,
            inputs,
            results,
            keeps_order,
            locals,
            nodes,
            body,
            segments: segments.into_iter().map(pass).collect(),
            hoisted,
        }
    }
}
