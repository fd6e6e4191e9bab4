//! What lets a formula be written once, to be computed or to be emitted.

use super::op::Op;
use super::value::{Type, Value};

/// Something that carries out operations: on numbers now, or by emitting code that will.
pub trait Arithmetic {
    /// A number, or a name for one.
    type Number: Copy;

    /// The number that is always `value`.
    fn constant(&mut self, value: Value) -> Self::Number;

    /// The result of `op`.
    fn apply(&mut self, op: Op, operands: &[Self::Number]) -> Self::Number;

    /// The type of `number`.
    fn type_of(&self, number: Self::Number) -> Type;
}

/// The [`Arithmetic`] that computes at once.
#[derive(Clone, Copy, Debug)]
pub struct Immediate;

impl Arithmetic for Immediate {
    type Number = Value;

    fn constant(&mut self, value: Value) -> Value {
        value
    }

    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        op.evaluate(operands)
    }

    fn type_of(&self, number: Value) -> Type {
        number.ty()
    }
}
