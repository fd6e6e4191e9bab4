//! The loop IR: what one function for the CPU does, with nothing of graphs left in it.

use super::schedule::Nest;
use indexmap::IndexSet;
use stencil_ir::{MAX_RANK, Op, Type, Value};

/// One loop nest.
#[derive(Clone)]
pub(super) struct Function {
    pub nest: Nest,
    /// The rows that it reads, and those that it writes.
    pub inputs: IndexSet<Line>,
    pub outputs: Vec<Line>,
    /// Whether it reads cells of its outputs, which it must then not compute twice.
    pub revises: bool,
    /// Whether it takes over where a [`Statement::Expect`] fails: for the whole row, or from that iteration of a sweep.
    pub is_general: bool,
    /// The numbers of the grids that it gathers from.
    pub gathers: IndexSet<usize>,
    /// What it does once, and what it does at each point.
    pub before: Vec<Statement>,
    pub body: Vec<Statement>,
}

impl Function {
    /// Whether it has a [`Statement::Expect`].
    pub fn has_shortcuts(&self) -> bool {
        self.before.iter().chain(&self.body).any(|statement| matches!(statement, Statement::Expect(_)))
    }
}

/// A row of one of the arrays that the runtime has made ready.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    pub array: usize,
    /// From the row that is computed, along the first three of the runtime's four axes.
    pub offset: [i32; MAX_RANK - 1],
    pub ty: Type,
}

/// A number that is defined once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variable(pub usize);

#[derive(Clone)]
pub(super) enum Statement {
    Define(Variable, Type, Expression),
    /// Writes the point's cell of an output, from a variable of this type. It is converted if the output has another.
    Store(usize, Variable, Type),
    /// Unless this `bool` holds, a more general function has to do the point again.
    Expect(Variable),
}

#[derive(Clone)]
pub(super) enum Expression {
    Constant(Value),
    /// A float whose value LLVM does not know.
    Opaque(Value),
    /// The runtime's number at this position.
    Uniform(usize),
    /// The point's index along an axis as the runtime counts them, plus a shift.
    Index(usize, i32),
    /// The same, from an input that holds the indices.
    LoadIndex(usize, i32),
    /// A cell of an input, so far along the row from the point's; or with `None`, the one cell that it has.
    Load(usize, Option<i32>),
    /// What the point's cell of an output held before.
    Previous(usize),
    Gather(usize, Vec<Variable>),
    /// An operation, with the type of its first operand.
    Apply(Op, Type, Vec<Variable>),
}
