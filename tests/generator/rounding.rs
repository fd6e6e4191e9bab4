//! Bounds how far two ways to round a smooth program can end up apart.
//!
//! Say that the grids differ by `d`. A value then differs by at most `gain * (d + operations * EPSILON)`: its gain is
//! a Lipschitz constant, raised at every node to at least that node's magnitude, so that it also covers a rounding
//! there, in any order of the terms. Over a run, gains multiply and operations add up.

/// Of one value, or of all statements so far.
#[derive(Clone, Copy, Default)]
pub struct Rounding {
    pub gain: f64,
    pub operations: f64,
}

impl Rounding {
    /// Of a grid's cell.
    pub const CELL: Rounding = Rounding { gain: 1.0, operations: 0.0 };

    /// Of an operation that moves no more than its operands do together.
    pub fn of(operands: impl Iterator<Item = Rounding>) -> Rounding {
        operands.fold(Rounding::default(), |all, operand| Rounding {
            gain: all.gain + operand.gain,
            operations: all.operations.max(1.0) + operand.operations,
        })
    }

    /// After `value` has been stored, perhaps averaged with the cell that it replaces.
    pub fn then(self, value: Rounding) -> Rounding {
        Rounding { gain: self.gain * value.gain.max(1.0), operations: self.operations + value.operations + 3.0 }
    }

    /// The greatest difference, in units of `EPSILON`: each side rounds by half of one.
    pub fn epsilons(self) -> f64 {
        self.gain * self.operations
    }
}
