use super::*;
use crate::gpu::kernel::{Parameter, ParameterKind};

const THREADS: i32 = 4;
const THREAD: Operand = Operand::Variable(Variable(0));

fn number(value: i32) -> Operand {
    Operand::Constant(Value::I32(value))
}

/// What `body` leaves in a buffer with a cell for each thread, which must be the same in both orders.
fn outcome(body: Vec<Statement>) -> Result<Vec<u8>, Fault> {
    let find_thread = Statement::Define(Variable(0), Expression::Coordinate(Coordinate::Thread, 0));
    let kernel = Kernel {
        parameters: vec![Parameter { kind: ParameterKind::Write, ty: Type::I32 }],
        shared_arrays: vec![(Type::I32, THREADS as usize + 1)],
        variables: vec![Type::I32, Type::I32, Type::Bool],
        block: None,
        subroutines: Vec::new(),
        subnormals: stencil_ir::Subnormals::Keep,
        body: [find_thread].into_iter().chain(body).collect(),
    };
    let [by_statements, by_regions] = [Order::Statements, Order::Regions].map(|order| {
        let mut buffers = [vec![0; 4 * THREADS as usize]];
        run(
            &kernel,
            [[1; 3], [THREADS as u32, 1, 1]],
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
