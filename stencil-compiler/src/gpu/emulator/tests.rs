use super::*;
use crate::gpu::kernel::{Parameter, ParameterKind};

const THREADS: i32 = 4;
const THREAD: Operand = Operand::Variable(Variable(0));

fn number(value: i32) -> Operand {
    Operand::Constant(Value::I32(value))
}

/// What `body` leaves in a buffer with a cell for each thread, which must be the same in both orders.
fn outcome(body: Vec<Statement>) -> Result<Vec<u8>, Fault> {
    outcome_of_blocks(1, body)
}

fn outcome_of_blocks(blocks: u32, body: Vec<Statement>) -> Result<Vec<u8>, Fault> {
    let find_thread = Statement::Define(Variable(0), Expression::Coordinate(Coordinate::Thread, 0));
    let kernel = Kernel {
        parameters: vec![Parameter { kind: ParameterKind::Write, ty: Type::I32 }],
        shared_arrays: vec![(Type::I32, THREADS as usize + 1)],
        variables: vec![Type::I32, Type::I32, Type::Bool, Type::I32, Type::Bool],
        block: None,
        subroutines: Vec::new(),
        subnormals: stencil_ir::Subnormals::Keep,
        body: [find_thread].into_iter().chain(body).collect(),
    };
    let [by_statements, by_regions] = [Order::Statements, Order::Regions].map(|order| {
        let mut buffers = [vec![0; 4 * THREADS as usize]];
        run(
            &kernel,
            [[blocks, 1, 1], [THREADS as u32, 1, 1]],
            &[Argument::Buffer(0)],
            &mut buffers,
            (order, Capabilities::ALL),
        )?;
        Ok(buffers[0].iter().copied().step_by(4).collect())
    });
    assert_eq!(by_statements, by_regions);
    by_regions
}

/// Each thread passes its number to the one that is `distance` before it, through shared memory.
fn pass_on(distance: i32, between: Option<Statement>) -> Vec<Statement> {
    let (shared, received) = (|offset| Address { memory: Memory::Shared(0), index: THREAD, offset }, Variable(1));
    let send = Statement::Store { values: vec![THREAD], to: shared(0) };
    let receive =
        Statement::Load { into: vec![received], from: shared(distance), when: Operand::Constant(Value::Bool(true)) };
    let to = Address { memory: Memory::Global(0), index: THREAD, offset: 0 };
    let keep = Statement::Store { values: vec![Operand::Variable(received)], to };
    [Some(send), between, Some(receive), Some(keep)].into_iter().flatten().collect()
}

fn barrier_if(op: Op, other: Operand) -> Vec<Statement> {
    let (condition, then) = (Operand::Variable(Variable(2)), vec![Statement::Barrier(Scope::Block)]);
    vec![
        Statement::Define(Variable(2), Expression::Apply(op, vec![THREAD, other])),
        Statement::If { condition, then, otherwise: Vec::new() },
    ]
}

#[test]
fn a_barrier_lets_threads_exchange_cells() {
    assert_eq!(outcome(pass_on(1, Some(Statement::Barrier(Scope::Block)))), Ok(vec![1, 2, 3, 0x5a]));
}

#[test]
fn without_it_they_race() {
    assert_eq!(outcome(pass_on(1, None)), Err(Fault::Race));
}

#[test]
fn a_read_past_an_array_is_noticed() {
    assert_eq!(outcome(pass_on(2, Some(Statement::Barrier(Scope::Block)))), Err(Fault::OutOfBounds));
}

#[test]
fn all_threads_must_reach_a_barrier_in_the_same_iteration() {
    assert!(outcome(barrier_if(Op::Lt, number(THREADS))).is_ok());
    assert_eq!(outcome(barrier_if(Op::Lt, number(2))), Err(Fault::Divergence));
    let (counter, body) = (Variable(1), barrier_if(Op::Eq, Operand::Variable(Variable(1))));
    let each_in_its_turn =
        Statement::For { counter, from: number(0), to: number(THREADS), step: number(1), unroll: 1, body };
    assert_eq!(outcome(vec![each_in_its_turn]), Err(Fault::Divergence));
}

/// All threads of three blocks add to cell 0. The first of each arrives at cell 1, and the last to do so copies the sum
/// to cell 2. Without a `barrier` it knows nothing of the other threads, and without `Arrive` nothing of other blocks.
fn sum_by_the_last(barrier: Scope, arrives: bool) -> Result<Vec<u8>, Fault> {
    let cell = |offset| Address { memory: Memory::Global(0), index: number(0), offset };
    let (earlier, sum) = (Variable(1), Variable(3));
    let if_equal = |test: usize, operands: [Operand; 2], then| {
        let branch = Statement::If { condition: Operand::Variable(Variable(test)), then, otherwise: Vec::new() };
        [Statement::Define(Variable(test), Expression::Apply(Op::Eq, operands.into())), branch]
    };
    let copy = vec![
        Statement::Load { into: vec![sum], from: cell(0), when: true.into() },
        Statement::Store { values: vec![Operand::Variable(sum)], to: cell(2) },
    ];
    let arrival = match arrives {
        true => Statement::Arrive(earlier, cell(1)),
        false => Statement::Define(earlier, Expression::Coordinate(Coordinate::Block, 0)),
    };
    let of_the_first = [arrival].into_iter().chain(if_equal(4, [Operand::Variable(earlier), number(2)], copy));
    let body = [Statement::Atomic { op: Op::Add, value: THREAD, to: cell(0) }, Statement::Barrier(barrier)];
    outcome_of_blocks(3, body.into_iter().chain(if_equal(2, [THREAD, number(0)], of_the_first.collect())).collect())
}

#[test]
fn the_last_block_to_arrive_sees_what_the_others_did_before() {
    assert_eq!(sum_by_the_last(Scope::Global, true), Ok(vec![18, 3, 18, 0]));
    assert_eq!(sum_by_the_last(Scope::Block, true), Err(Fault::Race));
    assert_eq!(sum_by_the_last(Scope::Global, false), Err(Fault::Race));
}
