//! The kernel IR: what one thread of a GPU kernel does, with nothing of stencils left in it.
mod branches;
mod calls;
mod capabilities;
mod flush;
mod guesses;
mod limits;
mod parameters;
mod passes;
mod quotients;
mod substitutes;

pub use capabilities::Capabilities;
pub use limits::{Dialect, Limits, Processor, Target};
pub(super) use parameters::Origin;

pub(crate) use branches::instructions;
pub(super) use calls::Subroutine;

use serde::{Deserialize, Serialize};
use stencil_ir::estimate::Estimate;
use stencil_ir::{Op, Subnormals, Type, Value};

/// The threads that exchange values by [`Statement::Shuffle`]: one row of a block.
pub const LANES: u32 = 32;

/// No device copies fewer bytes asynchronously.
pub(crate) const LEAST_COPY_BYTES: usize = 4;

/// Kernels that are compiled together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    /// CUDA C or OpenCL C, complete in itself.
    pub source: String,
    /// The kernels in it.
    pub entries: Vec<Entry>,
    /// The same kernels as IR, for the emulator. They are not embedded at build time.
    #[serde(skip)]
    pub kernels: Vec<Kernel>,
}

/// One kernel of a [`Module`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its name in the source.
    pub name: String,
    /// The shared memory of a block. CUDA takes this size at launch; OpenCL C declares it.
    pub shared_bytes: usize,
    /// What it is launched with.
    pub parameters: Vec<Parameter>,
}

/// A kernel's parameter: a number of type `ty`, or a buffer of them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// How it is used.
    pub kind: ParameterKind,
    /// Never `bool`.
    pub(crate) ty: Type,
}

/// What a kernel does with a [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParameterKind {
    /// It is one number.
    Number,
    /// It is a buffer that is read, and that nothing changes meanwhile.
    Constant,
    /// It is a buffer that is read, and that another parameter may write.
    Read,
    /// It is a buffer that is written.
    Write,
    /// It is the size of shared memory. All of the kernel's shared arrays start at the start of that.
    SharedMemory,
}

/// A kernel.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// What it is launched with.
    pub(crate) parameters: Vec<Parameter>,
    /// The type and length of each array in a block's shared memory.
    pub(crate) shared_arrays: Vec<(Type, usize)>,
    /// The type of each [`Variable`].
    pub(crate) variables: Vec<Type>,
    /// The size of its blocks, if that is fixed.
    pub block: Option<Block>,
    /// What each thread does.
    pub body: Vec<Statement>,
    /// The functions that it still calls.
    pub(crate) subroutines: Vec<Subroutine>,
    /// What its [`Expression::Apply`]s do with subnormal numbers. Once it is fitted to a device, they keep them.
    pub(crate) subnormals: Subnormals,
}

impl Kernel {
    /// The offset in bytes of each shared array, and then their total size.
    pub(crate) fn shared_offsets(&self) -> Vec<usize> {
        let mut offsets = vec![0];
        for (ty, length) in &self.shared_arrays {
            offsets.push((offsets[offsets.len() - 1] + ty.size() * length).next_multiple_of(16));
        }
        offsets
    }

    /// The shared memory of a block.
    pub(crate) fn shared_bytes(&self) -> usize {
        self.shared_offsets()[self.shared_arrays.len()]
    }

    /// The position of its [`ParameterKind::SharedMemory`], if it has one.
    pub(crate) fn dynamic_shared(&self) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.kind == ParameterKind::SharedMemory)
    }

    /// Whether any of its numbers is an `f64`.
    pub(crate) fn has_f64(&self) -> bool {
        self.variables.contains(&Type::F64) || self.parameters.iter().any(|parameter| parameter.ty == Type::F64)
    }

    /// The type of an operand.
    pub(crate) fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Constant(value) => value.ty(),
            Operand::Variable(variable) => self.variables[variable.0],
            Operand::Parameter(position) => self.parameters[position].ty,
        }
    }

    /// The type of what `op` makes of `operands`.
    pub(crate) fn result_type(&self, op: Op, operands: &[Operand]) -> Type {
        let types: Vec<Type> = operands.iter().map(|&operand| self.type_of(operand)).collect();
        op.result(&types).unwrap_or_else(|| panic!("{op:?} does not take {types:?}"))
    }
}

/// The fixed shape of a kernel's blocks.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Threads along x and y.
    pub size: [u32; 2],
    /// How many should fit on a multiprocessor, which bounds a thread's registers.
    pub resident: u32,
}

/// A number private to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub usize);

/// What a statement computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operand {
    Constant(Value),
    Variable(Variable),
    /// The number passed at this position.
    Parameter(usize),
}

/// Something that a thread can compute without touching memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// An operation of the language.
    Apply(Op, Vec<Operand>),
    /// One that keeps subnormal numbers in a kernel that flushes. Only a product, a minimum or a maximum may meet any.
    Keeping(Op, Vec<Operand>),
    /// A sum or a product of `f32`s that flushes subnormal numbers. Only some dialects have it.
    Flushing(Op, Vec<Operand>),
    /// A quotient or a root that is rarely needed, by its subroutine.
    Rare(Op, Vec<Operand>),
    /// Arithmetic on indices: it never overflows or divides by zero, and compilers may rely on that.
    Index(Op, [Operand; 2]),
    /// An estimate, whose last bits are the device's to choose. Only some devices have it.
    Estimate(Estimate, Operand),
    /// The thread's place in the launch along x, y or z, an `i32`.
    Coordinate(Coordinate, usize),
}

/// What [`Expression::Coordinate`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Coordinate {
    Thread,
    Block,
    BlockSize,
    BlockCount,
}

/// An array that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The buffer passed at this position.
    Global(usize),
    /// The block's shared array at this position.
    Shared(usize),
}

/// The cell at `index + offset`. An access to several cells is aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Address {
    pub(crate) memory: Memory,
    pub(crate) index: Operand,
    pub(crate) offset: i32,
}

/// The threads that a barrier holds together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scope {
    Warp,
    Block,
    /// The block, whose accesses to global memory it orders too.
    Global,
}

/// `into` becomes the `value` of the lane `distance` further on; anything, if there is none.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct LaneShift {
    pub(crate) into: Variable,
    pub(crate) value: Operand,
    pub distance: i32,
}

/// One step of a thread. All threads of a block reach each barrier, shuffle and vote together.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Statement {
    /// A variable that never changes.
    Define(Variable, Expression),
    /// A variable that may be assigned to.
    Declare(Variable, Operand),
    Assign(Variable, Operand),
    /// Defines variables from 1, 2 or 4 consecutive cells; as zeros, unless `when` holds.
    Load {
        into: Vec<Variable>,
        from: Address,
        when: Operand,
    },
    Store {
        values: Vec<Operand>,
        to: Address,
    },
    /// Combines an integer into a cell, by `Add` or `Or`. Other threads may do so at the same time.
    Atomic {
        op: Op,
        value: Operand,
        to: Address,
    },
    /// Adds one to a counter in a buffer, and defines an `i32` as what that held. The thread then sees all that the
    /// earlier arrivals there had done or seen, in whichever block. Only a dialect with fences has it.
    Arrive(Variable, Address),
    /// Starts to copy `cells` cells from global to shared memory; zeros, unless `when` holds.
    Fetch {
        from: Address,
        to: Address,
        cells: usize,
        when: Operand,
    },
    /// Closes a batch of fetches.
    Commit,
    /// Waits until at most this many of the thread's batches are unfinished.
    Await(usize),
    Barrier(Scope),
    Shuffle(Vec<LaneShift>),
    /// Defines a `bool` as whether the operand holds in any lane of the warp. Only a dialect with shuffles has it.
    ///
    /// The operand is declared at the start of its body, and is set by any guess there that is in doubt.
    Vote(Variable, Operand),
    If {
        condition: Operand,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Counts from `from` while below `to`, which the body may lower. The compiler is asked to unroll `unroll` iterations.
    For {
        counter: Variable,
        from: Operand,
        to: Operand,
        step: Operand,
        unroll: u32,
        body: Vec<Statement>,
    },
}

impl Statement {
    /// The bodies directly inside this statement.
    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Statement>> {
        match self {
            Statement::If { then, otherwise, .. } => vec![then, otherwise],
            Statement::For { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Where this statement reads or writes a buffer, if it does.
    fn global_address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Statement::Load { from: at, .. }
            | Statement::Fetch { from: at, .. }
            | Statement::Store { to: at, .. }
            | Statement::Atomic { to: at, .. }
            | Statement::Arrive(_, at) => matches!(at.memory, Memory::Global(_)).then_some(at),
            _ => None,
        }
    }

    /// The variables that it gives a value which never changes.
    fn defined(&self) -> Vec<Variable> {
        match self {
            Statement::Define(variable, _) | Statement::Arrive(variable, _) | Statement::Vote(variable, _) => {
                vec![*variable]
            }
            Statement::Load { into, .. } => into.clone(),
            Statement::Shuffle(shifts) => shifts.iter().map(|shift| shift.into).collect(),
            _ => Vec::new(),
        }
    }

    /// The operands of this statement, but not of those inside it.
    fn operands_mut(&mut self) -> Vec<&mut Operand> {
        match self {
            Statement::Define(
                _,
                Expression::Apply(_, operands)
                | Expression::Keeping(_, operands)
                | Expression::Flushing(_, operands)
                | Expression::Rare(_, operands),
            ) => operands.iter_mut().collect(),
            Statement::Define(_, Expression::Index(_, operands)) => operands.iter_mut().collect(),
            Statement::Define(_, Expression::Estimate(_, value))
            | Statement::Declare(_, value)
            | Statement::Vote(_, value)
            | Statement::Assign(_, value) => vec![value],
            Statement::Load { from, when, .. } => vec![&mut from.index, when],
            Statement::Store { values, to } => values.iter_mut().chain([&mut to.index]).collect(),
            Statement::Atomic { value, to, .. } => vec![value, &mut to.index],
            Statement::Arrive(_, at) => vec![&mut at.index],
            Statement::Fetch { from, to, when, .. } => vec![&mut from.index, &mut to.index, when],
            Statement::Shuffle(shifts) => shifts.iter_mut().map(|shift| &mut shift.value).collect(),
            Statement::If { condition, .. } => vec![condition],
            Statement::For { from, to, step, .. } => vec![from, to, step],
            Statement::Define(_, Expression::Coordinate(..))
            | Statement::Commit
            | Statement::Await(_)
            | Statement::Barrier(_) => Vec::new(),
        }
    }
}

impl From<i32> for Operand {
    fn from(n: i32) -> Operand {
        Operand::Constant(Value::I32(n))
    }
}

impl From<bool> for Operand {
    fn from(truth: bool) -> Operand {
        Operand::Constant(Value::Bool(truth))
    }
}
