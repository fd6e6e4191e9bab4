//! Writes kernel IR, folding constants and computing nothing twice in a scope.

use crate::gpu::kernel::Coordinate::{BlockCount, BlockSize, Thread};
use crate::gpu::kernel::{
    Address, Block, Coordinate, Expression, Kernel, LaneShift, Memory, Operand, Origin, Statement, Target, Variable,
};
use crate::gpu::schedule::{ArgumentKind, KernelArgument, ScalarArgument};
use std::collections::HashMap;
use stencil_ir::divisor::ReciprocalPart;
use stencil_ir::{Arithmetic, Op, Subnormals, Type, Value};

/// A variable that changes. [`Builder::get`] takes a copy of it that does not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot(Variable);

impl Slot {
    /// The variable itself, for the end of a loop that its body may lower.
    pub fn as_end(self) -> Operand {
        Operand::Variable(self.0)
    }
}

#[derive(Default)]
struct Body {
    /// Its position among the bodies of the branch or the loop that it belongs to.
    position: usize,
    statements: Vec<Statement>,
    known: HashMap<Expression, Operand>,
    /// No kernel reads a buffer at an address that it has written to, so those loads stay true.
    /// Loads from shared memory are forgotten at whatever could change it.
    loaded: HashMap<(Address, usize, Operand), Vec<Variable>>,
}

/// A kernel, with what the host passes for each of its parameters.
pub(crate) struct Lowered {
    pub kernel: Kernel,
    pub arguments: Vec<KernelArgument>,
}

impl Lowered {
    /// The same, with multiply-adds in place of its divisions and square roots.
    pub fn with_reciprocals(mut self, target: Target) -> Lowered {
        self.kernel.use_reciprocals(target, &mut |kernel, divisor| {
            let KernelArgument { kind, ty } = self.arguments[divisor].clone();
            let ArgumentKind::Number(ScalarArgument::Uniform(node)) = kind else { return None };
            let kinds =
                ReciprocalPart::ALL.map(|part| ArgumentKind::Number(ScalarArgument::ReciprocalPart(node, part)));
            Some(kinds.map(|kind| Operand::Parameter(parameter(kernel, &mut self.arguments, kind, ty))))
        });
        self
    }

    /// The same, with only what `target` has.
    pub fn fitted(mut self, target: Target) -> Lowered {
        self.limit_buffers(target.max_buffers());
        let number = |&old: &usize| match self.arguments[old].kind {
            ArgumentKind::Number(scalar) => scalar,
            _ => unreachable!("only numbers go to tables"),
        };
        let arguments = self.kernel.fit(target).into_iter().map(|origin| match origin {
            Origin::Kept(old) => self.arguments[old].clone(),
            Origin::Table(old) => KernelArgument {
                kind: ArgumentKind::Table(old.iter().map(number).collect()),
                ty: self.arguments[old[0]].ty,
            },
        });
        Lowered { arguments: arguments.collect(), kernel: self.kernel }
    }
}

/// The position of the parameter for an argument, at which both are added if they are new.
pub(super) fn parameter(
    kernel: &mut Kernel,
    arguments: &mut Vec<KernelArgument>,
    kind: ArgumentKind,
    ty: Type,
) -> usize {
    let argument = KernelArgument { kind, ty };
    arguments.iter().position(|known| *known == argument).unwrap_or_else(|| {
        kernel.parameters.push(argument.parameter());
        arguments.push(argument);
        arguments.len() - 1
    })
}

pub(crate) struct Builder {
    kernel: Kernel,
    arguments: Vec<KernelArgument>,
    /// The bodies that are being written, outermost first.
    open: Vec<Body>,
    /// What the operations that are being written do with subnormal numbers.
    subnormals: Subnormals,
    /// Whether an elementary function has been applied.
    has_calls: bool,
}

impl Operand {
    fn is(self, n: i64) -> bool {
        matches!(self, Operand::Constant(value) if !value.ty().is_float() && value == value.ty().of(n))
    }
}

impl Arithmetic for Builder {
    type Number = Operand;

    fn constant(&mut self, value: Value) -> Operand {
        Operand::Constant(value)
    }

    fn apply(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let (ty, first) = (self.kernel.result_type(op, operands), self.type_of(operands[0]));
        self.has_calls |= matches!(op, Op::Call(_));
        let is_exempt = self.subnormals != self.kernel.subnormals && self.kernel.subnormals.affects(op, first);
        let expression = if is_exempt { Expression::Keeping } else { Expression::Apply };
        simplified(self.subnormals, op, operands, first)
            .unwrap_or_else(|| self.define(ty, expression(op, operands.to_vec())))
    }

    fn type_of(&self, operand: Operand) -> Type {
        self.kernel.type_of(operand)
    }
}

fn simplified(subnormals: Subnormals, op: Op, operands: &[Operand], first: Type) -> Option<Operand> {
    let constant = |operand: &Operand| match operand {
        Operand::Constant(value) => Some(*value),
        _ => None,
    };
    if let Some(values) = operands.iter().map(constant).collect::<Option<Vec<Value>>>() {
        return Some(Operand::Constant(subnormals.evaluate(op, &values)));
    }
    let logical = first == Type::Bool;
    match (op, operands) {
        (Op::Group, &[a]) => Some(a),
        (Op::Cast(ty), &[a]) if ty == first => Some(a),
        (Op::Select, &[Operand::Constant(condition), a, b]) => Some(if condition.is_true() { a } else { b }),
        (Op::Select, &[_, a, b]) if a == b => Some(a),
        (Op::Add | Op::Sub | Op::Or | Op::Shl | Op::Shr, &[a, zero]) | (Op::Add | Op::Or, &[zero, a]) if zero.is(0) => {
            Some(a)
        }
        (Op::Mul | Op::Div, &[a, one]) | (Op::Mul, &[one, a]) if one.is(1) => Some(a),
        (Op::Mul | Op::And, &[_, zero] | &[zero, _]) if zero.is(0) => Some(zero),
        (Op::And, &[a, truth] | &[truth, a]) if logical && truth.is(1) => Some(a),
        _ => None,
    }
}

impl Builder {
    pub fn new(block: Option<Block>, subnormals: Subnormals) -> Builder {
        let kernel = Kernel { block, subnormals, ..Kernel::default() };
        Builder { kernel, arguments: Vec::new(), open: vec![Body::default()], subnormals, has_calls: false }
    }

    pub fn finish(mut self) -> Lowered {
        self.kernel.body = self.open.remove(0).statements;
        self.kernel.remove_dead_code();
        self.kernel.branch_around_dear_work();
        if self.has_calls {
            self.kernel.expand_calls();
        }
        Lowered { kernel: self.kernel, arguments: self.arguments }
    }

    /// Has `write` add operations that no program flushes, as those of a reduction are.
    pub fn keeping_subnormals<T>(&mut self, write: impl FnOnce(&mut Builder) -> T) -> T {
        let outer = std::mem::take(&mut self.subnormals);
        let result = write(self);
        self.subnormals = outer;
        result
    }

    /// A number that the host passes.
    pub fn number(&mut self, scalar: ScalarArgument, ty: Type) -> Operand {
        if ty == Type::Bool {
            let flag = self.number(scalar, Type::I32);
            return self.apply(Op::Ne, &[flag, 0.into()]);
        }
        let passed = if ty.is_signed() { ty } else { Type::I64 };
        let position = parameter(&mut self.kernel, &mut self.arguments, ArgumentKind::Number(scalar), passed);
        self.cast(ty, Operand::Parameter(position))
    }

    /// A buffer that the host passes.
    pub fn buffer(&mut self, kind: ArgumentKind, ty: Type) -> Memory {
        Memory::Global(parameter(&mut self.kernel, &mut self.arguments, kind, ty))
    }

    /// A new array in shared memory.
    pub fn shared(&mut self, ty: Type, length: usize) -> Memory {
        self.kernel.shared_arrays.push((ty, length));
        Memory::Shared(self.kernel.shared_arrays.len() - 1)
    }

    fn innermost(&mut self) -> &mut Body {
        self.open.last_mut().expect("the kernel's own body is open")
    }

    pub fn push(&mut self, statement: Statement) {
        if matches!(
            statement,
            Statement::Barrier(_) | Statement::Await(_) | Statement::Store { .. } | Statement::Atomic { .. }
        ) {
            for body in &mut self.open {
                body.loaded.retain(|(address, ..), _| matches!(address.memory, Memory::Global(_)));
            }
        }
        self.innermost().statements.push(statement);
    }

    fn define(&mut self, ty: Type, expression: Expression) -> Operand {
        if let Some(&known) = self.open.iter().find_map(|body| body.known.get(&expression)) {
            return known;
        }
        let variable = self.kernel.variable(ty);
        self.innermost().known.insert(expression.clone(), Operand::Variable(variable));
        self.push(Statement::Define(variable, expression));
        Operand::Variable(variable)
    }

    pub fn coordinate(&mut self, coordinate: Coordinate, axis: usize) -> Operand {
        self.define(Type::I32, Expression::Coordinate(coordinate, axis))
    }

    /// A thread's place among all of the launch along x, y or z, and how many there are.
    pub fn launch_stride(&mut self, ty: Type, direction: usize) -> [Operand; 2] {
        let [thread, block, size, count] =
            [Thread, Coordinate::Block, BlockSize, BlockCount].map(|of| self.coordinate(of, direction));
        let size = self.cast(ty, size);
        [self.mul_add(block, size, thread), self.index(Op::Mul, count, size)]
    }

    pub fn cast(&mut self, ty: Type, operand: Operand) -> Operand {
        self.apply(Op::Cast(ty), &[operand])
    }

    /// Two integers, in the wider of their types.
    fn alike(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> [Operand; 2] {
        let both = [a.into(), b.into()];
        let ty = self.type_of(both[0]).max(self.type_of(both[1]));
        both.map(|operand| self.cast(ty, operand))
    }

    /// Arithmetic on indices, which must not overflow.
    pub fn index(&mut self, op: Op, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        let operands = self.alike(a, b);
        let ty = self.type_of(operands[0]);
        simplified(Subnormals::Keep, op, &operands, ty)
            .unwrap_or_else(|| self.define(ty, Expression::Index(op, operands)))
    }

    pub fn add(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        self.index(Op::Add, a, b)
    }

    /// `a * b + c`, on indices.
    pub fn mul_add(&mut self, a: impl Into<Operand>, b: impl Into<Operand>, c: impl Into<Operand>) -> Operand {
        let product = self.index(Op::Mul, a, b);
        self.add(product, c)
    }

    /// The quotient and the remainder, of indices.
    pub fn divided(&mut self, number: Operand, divisor: Operand) -> [Operand; 2] {
        [Op::Div, Op::Rem].map(|op| self.index(op, number, divisor))
    }

    /// The place along each axis of the cell with this `number` in row-major order. The first needs no `length`.
    pub fn unravelled(
        &mut self,
        number: Operand,
        rank: usize,
        length: impl Fn(&mut Builder, usize) -> Operand,
    ) -> Vec<Operand> {
        let mut places = vec![number; rank];
        for axis in (1..rank).rev() {
            let length = length(self, axis);
            [places[axis - 1], places[axis]] = self.divided(places[axis], length);
        }
        places
    }

    /// A comparison, the least or the greatest of two integers of any types.
    pub fn compare(&mut self, op: Op, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        let operands = self.alike(a, b);
        self.apply(op, &operands)
    }

    pub fn clamp(&mut self, index: Operand, [least, greatest]: [Operand; 2]) -> Operand {
        let raised = self.compare(Op::Max, index, least);
        self.compare(Op::Min, raised, greatest)
    }

    /// Whether `start <= index < end`.
    pub fn within(&mut self, index: Operand, [start, end]: [Operand; 2]) -> Operand {
        let tests = [self.compare(Op::Le, start, index), self.compare(Op::Lt, index, end)];
        self.all(tests)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Operand>) -> Operand {
        conditions.into_iter().fold(true.into(), |all, condition| self.apply(Op::And, &[all, condition]))
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.apply(Op::Select, &[condition, then, otherwise])
    }

    pub fn slot(&mut self, initial: Operand) -> Slot {
        let variable = self.kernel.variable(self.kernel.type_of(initial));
        self.push(Statement::Declare(variable, initial));
        Slot(variable)
    }

    pub fn get(&mut self, slot: Slot) -> Operand {
        let copy = self.kernel.variable(self.kernel.variables[slot.0.0]);
        self.push(Statement::Define(copy, Expression::Apply(Op::Group, vec![Operand::Variable(slot.0)])));
        Operand::Variable(copy)
    }

    pub fn set(&mut self, slot: Slot, value: Operand) {
        self.push(Statement::Assign(slot.0, value));
    }

    /// `cells` consecutive cells; zeros, unless `when` holds.
    pub fn load(&mut self, from: Address, cells: usize, when: Operand) -> Vec<Operand> {
        let ty = match from.memory {
            Memory::Global(position) => self.kernel.parameters[position].ty,
            Memory::Shared(position) => self.kernel.shared_arrays[position].0,
        };
        let known = self.open.iter().find_map(|body| body.loaded.get(&(from, cells, when))).cloned();
        let into = known.unwrap_or_else(|| {
            let into: Vec<Variable> = (0..cells).map(|_| self.kernel.variable(ty)).collect();
            self.innermost().loaded.insert((from, cells, when), into.clone());
            self.push(Statement::Load { into: into.clone(), from, when });
            into
        });
        into.into_iter().map(Operand::Variable).collect()
    }

    pub fn load_cell(&mut self, from: Address) -> Operand {
        self.load(from, 1, true.into())[0]
    }

    pub fn store(&mut self, to: Address, values: &[Operand]) {
        self.push(Statement::Store { values: values.to_vec(), to });
    }

    /// Arrives at a counter, and gives the number of those who did before.
    pub fn arrive(&mut self, counter: Address) -> Operand {
        let earlier = self.kernel.variable(Type::I32);
        self.push(Statement::Arrive(earlier, counter));
        Operand::Variable(earlier)
    }

    /// `value` in the lane `distance` further on.
    pub fn shuffle(&mut self, value: Operand, distance: i32) -> Operand {
        if self.type_of(value) == Type::Bool {
            let flag = self.cast(Type::I32, value);
            let flag = self.shuffle(flag, distance);
            return self.apply(Op::Ne, &[flag, 0.into()]);
        }
        let shift = LaneShift { into: self.kernel.variable(self.type_of(value)), value, distance };
        match self.innermost().statements.last_mut() {
            Some(Statement::Shuffle(batch)) if batch.iter().all(|other| Operand::Variable(other.into) != value) => {
                batch.push(shift);
            }
            _ => self.push(Statement::Shuffle(vec![shift])),
        }
        Operand::Variable(shift.into)
    }

    /// Whether any lane of the warp has doubts of a guess in this body, which began by declaring `doubt` false.
    pub fn vote(&mut self, doubt: Slot) -> Operand {
        let is_in_doubt = self.kernel.variable(Type::Bool);
        self.push(Statement::Vote(is_in_doubt, Operand::Variable(doubt.0)));
        Operand::Variable(is_in_doubt)
    }

    /// Starts the body that runs when `condition` holds.
    pub fn open_if(&mut self, condition: Operand) {
        self.push(Statement::If { condition, then: Vec::new(), otherwise: Vec::new() });
        self.open.push(Body::default());
    }

    /// Ends that body, and starts the one that runs otherwise.
    pub fn open_else(&mut self) {
        self.close();
        self.open.push(Body { position: 1, ..Body::default() });
    }

    /// Starts the body of a loop, and gives its counter.
    pub fn open_loop(&mut self, ty: Type, [from, to, step]: [Operand; 3], unroll: u32) -> Operand {
        let counter = self.kernel.variable(ty);
        self.push(Statement::For { counter, from, to, step, unroll, body: Vec::new() });
        self.open.push(Body::default());
        Operand::Variable(counter)
    }

    /// Ends the innermost body. What is defined in it is not visible after it.
    pub fn close(&mut self) {
        let body = self.open.pop().expect("a body is open");
        let owner = self.innermost().statements.last_mut().expect("a branch or a loop opened it");
        *owner.bodies_mut()[body.position] = body.statements;
    }
}
