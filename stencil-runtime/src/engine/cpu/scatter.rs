//! Additions to computed cells, which one thread makes layer by layer.

use super::axis::{Bits, with_bits};
use super::memory::HostMemory;
use super::scratch::Room;
use stencil_compiler::call::Layout;
use stencil_compiler::number::{Op, Value};

/// What the points of a scatter add to a grid.
pub(super) struct Additions<'a> {
    layout: &'a Layout,
    all: Vec<Addition>,
}

struct Addition {
    layer: i64,
    position: usize,
    amount: Value,
}

impl<'a> Additions<'a> {
    pub fn new(layout: &'a Layout) -> Additions<'a> {
        Additions { layout, all: Vec::new() }
    }

    /// Notes those of `count` points, from the stage's values.
    pub fn note(&mut self, count: usize, values: &[Room]) {
        let layout = self.layout;
        for (point, &layer) in values[0].0.cells::<i64>(0, count).iter().enumerate() {
            for addition in values[1..].chunks(layout.shape().len() + 2) {
                let [when, cell @ .., amount] = addition else { unreachable!("an addition has these values") };
                if when.0.bytes()[point] != 0 {
                    let index = cell.iter().map(|indices| indices.0.cells::<i64>(point, 1)[0] as usize);
                    let position = index.enumerate().map(|(axis, index)| index * layout.stride(axis)).sum();
                    self.all.push(Addition {
                        layer,
                        position,
                        amount: Value::load(layout.ty(), amount.0.bytes(), point),
                    });
                }
            }
        }
    }

    /// # Safety
    /// Nothing else uses `grid` meanwhile.
    pub unsafe fn make(mut self, grid: &HostMemory) {
        let ty = self.layout.ty();
        self.all.sort_by_key(|addition| addition.layer);
        for Addition { position, amount, .. } in self.all {
            with_bits!(ty, T => {
                // SAFETY: the caller reserves the grid.
                let cell = unsafe { &grid.cells_to_write::<T>(position, 1)[0] };
                cell.set(T::of(Op::Add.evaluate(&[Value::from_bits(ty, cell.get().widened()), amount])));
            });
        }
    }
}
