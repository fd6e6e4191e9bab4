//! Runs kernel IR on the host, and finds the faults that a GPU would hide.
//!
//! A block's threads are serialised in either of two [`Order`]s. Any one order hides races, so
//! the memory records who touched each cell since the last barrier. Fetches land only when awaited.
//! Blocks run one after another, but only their arrivals at a counter order what they do.

mod floats;
mod memory;
mod regions;
#[cfg(test)]
mod tests;

use super::kernel::{
    Address, Capabilities, Coordinate, Expression, Kernel, LANES, Memory, Operand, Scope, Statement, Variable,
};
use memory::{Array, Arrivals, Moment, Turn};
use std::collections::VecDeque;
use stencil_ir::{Op, Subnormals, Type, Value};

/// What a kernel did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error("an access is out of bounds")]
    OutOfBounds,
    #[error("an access is misaligned")]
    Misaligned,
    #[error("two threads race for a cell")]
    Race,
    #[error("a cell is used while a fetch into it is unfinished")]
    UnfinishedFetch,
    #[error("not all threads of a block reach a barrier, a shuffle or a vote")]
    Divergence,
    #[error("arithmetic on indices overflows")]
    IndexOverflow,
    #[error("a buffer that is promised not to change is also an output")]
    Aliasing,
    #[error("a kernel has an `f64`, which the device lacks")]
    NoF64,
}

/// How the threads of a block take turns. A correct kernel gives the same results in both.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// A statement at a time for all threads, under masks. This is the faster, since it does uniform work once.
    Statements,
    /// A thread at a time, through each region between barriers and shuffles. The last block goes first.
    Regions,
}

/// What a kernel is launched with.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The buffer at this position among those of the launch.
    Buffer(usize),
    /// A number, or the bytes of shared memory.
    Number(Value),
}

/// Runs `blocks` blocks of `block_size` threads, along x, y and z. Gives the number of accesses to the buffers.
pub fn run(
    kernel: &Kernel,
    [blocks, block_size]: [[u32; 3]; 2],
    arguments: &[Argument],
    buffers: &mut [Vec<u8>],
    (order, capabilities): (Order, Capabilities),
) -> Result<u64, Fault> {
    use crate::gpu::kernel::ParameterKind::{Constant, Write};
    let passed = || kernel.parameters.iter().map(|parameter| parameter.kind).zip(arguments);
    let mut pairs = passed().flat_map(|a| passed().map(move |b| (a, b)));
    if pairs.any(|pair| matches!(pair, ((Constant, Argument::Buffer(a)), (Write, Argument::Buffer(b))) if a == b)) {
        return Err(Fault::Aliasing);
    }

    if !capabilities.has_f64 && kernel.has_f64() {
        return Err(Fault::NoF64);
    }
    let threads = block_size.iter().product::<u32>() as usize;
    let mut machine = Machine {
        kernel,
        capabilities,
        arguments,
        blocks,
        block_size,
        threads,
        now: Moment::default(),
        global_barriers: 0,
        arrivals: Arrivals::default(),
        registers: vec![0; kernel.variables.len() * threads],
        globals: buffers.iter_mut().map(|bytes| Array::new(std::mem::take(bytes))).collect(),
        shared: Vec::new(),
        fetches: Vec::new(),
    };
    let dynamic_shared = kernel.dynamic_shared().map(|position| arguments[position]);
    let shared_bytes = |&(ty, length): &(Type, usize)| match dynamic_shared {
        Some(Argument::Number(bytes)) => bytes.as_i64() as usize,
        _ => ty.size() * length,
    };
    let everyone: Vec<usize> = (0..threads).collect();
    let count = blocks.iter().product();
    let outcome = (0..count).try_for_each(|turn| {
        let block = if matches!(order, Order::Regions) { count - 1 - turn } else { turn };
        machine.now = Moment { block, ..Moment::default() };
        machine.global_barriers = 0;
        // Not zeros, so that a result that depends on a cell never written shows.
        machine.shared = kernel.shared_arrays.iter().map(|array| Array::new(vec![0x5a; shared_bytes(array)])).collect();
        machine.fetches = vec![VecDeque::from([Vec::new()]); threads];
        match order {
            Order::Statements => machine.statements(&kernel.body, &everyone),
            Order::Regions => machine.run_by_regions(&everyone),
        }
    });
    let accesses = machine.globals.iter().map(|array| array.accesses).sum();
    for (bytes, array) in buffers.iter_mut().zip(machine.globals) {
        *bytes = array.into_bytes();
    }
    outcome.map(|()| accesses)
}

/// A cell of shared memory, and the value that is on its way there.
type Landing = (usize, usize, Value);
/// The cells of one access; none where it is not made.
type Pack = [Option<Value>; 4];

struct Machine<'a> {
    kernel: &'a Kernel,
    capabilities: Capabilities,
    arguments: &'a [Argument],
    blocks: [u32; 3],
    block_size: [u32; 3],
    threads: usize,
    now: Moment,
    /// The block's barriers so far that order global memory.
    global_barriers: u32,
    arrivals: Arrivals,
    /// The bits of each variable, thread after thread.
    registers: Vec<u64>,
    globals: Vec<Array>,
    shared: Vec<Array>,
    /// Each thread's batches of fetches. The last is still open.
    fetches: Vec<VecDeque<Vec<Landing>>>,
}

fn along(linear: u32, sizes: [u32; 3], axis: usize) -> u32 {
    linear / sizes[..axis].iter().product::<u32>() % sizes[axis]
}

impl Machine<'_> {
    fn value(&self, operand: Operand, thread: usize) -> Value {
        match operand {
            Operand::Constant(value) => value,
            Operand::Variable(Variable(v)) => {
                Value::from_bits(self.kernel.variables[v], self.registers[v * self.threads + thread])
            }
            Operand::Parameter(position) => match self.arguments[position] {
                Argument::Number(value) => Value::from_bits(self.kernel.parameters[position].ty, value.bits()),
                Argument::Buffer(_) => panic!("parameter {position} is a number"),
            },
        }
    }

    fn set(&mut self, variable: Variable, thread: usize, value: Value) {
        self.registers[variable.0 * self.threads + thread] = value.bits();
    }

    fn evaluate(&self, expression: &Expression, thread: usize) -> Result<Value, Fault> {
        let values = |operands: &[Operand]| Vec::from_iter(operands.iter().map(|&operand| self.value(operand, thread)));
        Ok(match expression {
            Expression::Apply(op, operands) => self.compute(*op, &values(operands)),
            Expression::Rare(op, operands) => self.call(*op, &values(operands)),
            Expression::Keeping(..) => unreachable!("the kernel has been fitted"),
            Expression::Flushing(op, operands) => Subnormals::Flush.evaluate(*op, &values(operands)),
            Expression::Index(op, operands) => {
                let [a, b] = operands.map(|operand| self.value(operand, thread).as_i64());
                let exact = match op {
                    Op::Add => a.checked_add(b),
                    Op::Sub => a.checked_sub(b),
                    Op::Mul => a.checked_mul(b),
                    Op::Div => a.checked_div(b),
                    _ => a.checked_rem(b),
                };
                let ty = self.kernel.type_of(operands[0]);
                exact.filter(|&n| ty.of(n).as_i64() == n).map(|n| ty.of(n)).ok_or(Fault::IndexOverflow)?
            }
            &Expression::Estimate(kind, of) => kind.evaluate(self.value(of, thread), [-1.0, 0.0, 1.0][thread % 3]),
            Expression::Coordinate(coordinate, axis) => Value::I32(match coordinate {
                Coordinate::Thread => along(thread as u32, self.block_size, *axis),
                Coordinate::Block => along(self.now.block, self.blocks, *axis),
                Coordinate::BlockSize => self.block_size[*axis],
                Coordinate::BlockCount => self.blocks[*axis],
            } as i32),
        })
    }

    /// The array, the type, the first cell and the turn of an access to `cells` cells.
    fn locate(
        &mut self,
        address: &Address,
        cells: usize,
        thread: usize,
    ) -> Result<(&mut Array, Type, usize, Turn<'_>), Fault> {
        let turn = (self.moment(address.memory, thread), &self.arrivals);
        let first = self.value(address.index, thread).as_i64() + i64::from(address.offset);
        let (array, ty) = match address.memory {
            Memory::Shared(position) => (&mut self.shared[position], self.kernel.shared_arrays[position].0),
            Memory::Global(position) => match self.arguments[position] {
                Argument::Buffer(buffer) => (&mut self.globals[buffer], self.kernel.parameters[position].ty),
                Argument::Number(_) => panic!("parameter {position} is a buffer"),
            },
        };
        let first = array.check(ty, first, cells)?;
        Ok((array, ty, first, turn))
    }

    /// The moment of an access by `thread`. Most barriers order shared memory only.
    fn moment(&self, memory: Memory, thread: usize) -> Moment {
        let now = Moment { thread: thread as u32, ..self.now };
        match memory {
            Memory::Shared(_) => now,
            Memory::Global(_) => Moment { warp_barriers: 0, block_barriers: self.global_barriers, ..now },
        }
    }

    fn read(&mut self, from: &Address, cells: usize, when: Operand, thread: usize) -> Result<Pack, Fault> {
        let mut values = [None; 4];
        if self.value(when, thread).is_true() {
            let (array, ty, first, turn) = self.locate(from, cells, thread)?;
            for (cell, value) in (first..first + cells).zip(&mut values) {
                *value = Some(array.read(ty, cell, turn)?);
            }
        }
        Ok(values)
    }

    fn statements(&mut self, statements: &[Statement], active: &[usize]) -> Result<(), Fault> {
        if active.is_empty() {
            return Ok(());
        }
        statements.iter().try_for_each(|statement| self.statement(statement, active))
    }

    fn statement(&mut self, statement: &Statement, active: &[usize]) -> Result<(), Fault> {
        match statement {
            Statement::Barrier(_) | Statement::Shuffle(_) | Statement::Vote(..) if active.len() < self.threads => {
                return Err(Fault::Divergence);
            }
            Statement::Barrier(scope) => {
                self.now.warp_barriers += 1;
                self.now.block_barriers += u32::from(*scope != Scope::Warp);
                self.global_barriers += u32::from(*scope == Scope::Global);
            }
            Statement::Shuffle(shifts) => {
                for (shift, &thread) in shifts.iter().flat_map(|shift| active.iter().map(move |thread| (shift, thread)))
                {
                    let is_in_warp = (0..LANES as i32).contains(&(thread as i32 % LANES as i32 + shift.distance));
                    let source = if is_in_warp { (thread as i32 + shift.distance) as usize } else { thread };
                    self.set(shift.into, thread, self.value(shift.value, source));
                }
            }
            Statement::Vote(into, condition) => {
                for warp in active.chunks(LANES as usize) {
                    let holds = warp.iter().any(|&thread| self.value(*condition, thread).is_true());
                    warp.iter().for_each(|&thread| self.set(*into, thread, Value::Bool(holds)));
                }
            }
            Statement::If { condition, then, otherwise } => {
                let (yes, no): (Vec<usize>, Vec<usize>) =
                    active.iter().partition(|&&thread| self.value(*condition, thread).is_true());
                self.statements(then, &yes)?;
                self.statements(otherwise, &no)?;
            }
            Statement::For { counter, from, to, step, body, .. } => {
                let mut next = regions::first_count(*from);
                let mut active = active.to_vec();
                while !active.is_empty() {
                    for &thread in &active {
                        self.set(*counter, thread, self.evaluate(&next, thread)?);
                    }
                    let count = Operand::Variable(*counter);
                    active.retain(|&thread| self.value(count, thread).as_i64() < self.value(*to, thread).as_i64());
                    self.statements(body, &active)?;
                    next = regions::next_count(*counter, *step);
                }
            }
            Statement::Define(into, Expression::Apply(op, operands)) => self.apply(*into, *op, operands, active),
            _ => active.iter().try_for_each(|&thread| self.private_statement(statement, thread))?,
        }
        Ok(())
    }

    /// Most of the time goes here, so an operation on values that all threads share is done once.
    fn apply(&mut self, variable: Variable, op: Op, operands: &[Operand], active: &[usize]) {
        let mut values = [Value::Bool(false); 3];
        let mut varying = [None; 3];
        for (position, &operand) in operands.iter().enumerate() {
            values[position] = self.value(operand, active[0]);
            if let Operand::Variable(Variable(v)) = operand {
                let bits = &self.registers[v * self.threads..][..self.threads];
                varying[position] =
                    bits.iter().any(|&other| other != bits[0]).then_some((v * self.threads, values[position].ty()));
            }
        }
        let mut result = self.compute(op, &values[..operands.len()]);
        for &thread in active {
            if varying != [None; 3] {
                for (value, (first, ty)) in values.iter_mut().zip(varying).filter_map(|(value, at)| Some((value, at?)))
                {
                    *value = Value::from_bits(ty, self.registers[first + thread]);
                }
                result = self.compute(op, &values[..operands.len()]);
            }
            self.set(variable, thread, result);
        }
    }

    /// A statement that a thread carries out by itself.
    fn private_statement(&mut self, statement: &Statement, thread: usize) -> Result<(), Fault> {
        match statement {
            Statement::Define(variable, expression) => self.set(*variable, thread, self.evaluate(expression, thread)?),
            Statement::Declare(variable, value) | Statement::Assign(variable, value) => {
                self.set(*variable, thread, self.value(*value, thread));
            }
            Statement::Load { into, from, when } => {
                for (&variable, value) in into.iter().zip(self.read(from, into.len(), *when, thread)?) {
                    self.set(variable, thread, value.unwrap_or(Value::I64(0)));
                }
            }
            Statement::Store { values, to } => {
                let values: Vec<Value> = values.iter().map(|&value| self.value(value, thread)).collect();
                let (array, _, first, turn) = self.locate(to, values.len(), thread)?;
                (first..).zip(values).try_for_each(|(cell, value)| array.write(cell, value, turn))?;
            }
            Statement::Atomic { op, value, to } => {
                let value = self.value(*value, thread);
                let (array, _, cell, turn) = self.locate(to, 1, thread)?;
                array.combine(*op, cell, value, turn)?;
            }
            Statement::Arrive(variable, at) => {
                let Memory::Global(position) = at.memory else { panic!("a counter is in a buffer") };
                let (array, _, cell, turn @ (now, _)) = self.locate(at, 1, thread)?;
                let earlier = array.combine(Op::Add, cell, Value::I32(1), turn)?;
                self.arrivals.add((position, cell), now);
                self.set(*variable, thread, earlier);
            }
            Statement::Fetch { from, to, cells, when } => {
                let Memory::Shared(position) = to.memory else { panic!("a fetch fills shared memory") };
                let values = self.read(from, *cells, *when, thread)?;
                let (array, ty, first, turn) = self.locate(to, *cells, thread)?;
                (first..first + cells).try_for_each(|cell| array.reserve(ty, cell, turn))?;
                let landings =
                    (first..first + cells).zip(values).map(|(cell, value)| (position, cell, value.unwrap_or(ty.of(0))));
                self.fetches[thread].back_mut().expect("a batch is open").extend(landings);
            }
            Statement::Commit => self.fetches[thread].push_back(Vec::new()),
            Statement::Await(unfinished) => {
                let finished = self.fetches[thread].len().saturating_sub(unfinished + 1);
                let moment = Moment { thread: thread as u32, ..self.now };
                for (position, cell, value) in self.fetches[thread].drain(..finished).flatten() {
                    self.shared[position].land(cell, value, moment);
                }
            }
            _ => unreachable!("the block carries this statement out together"),
        }
        Ok(())
    }
}
