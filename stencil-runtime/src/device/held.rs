//! Lets a caller undo the exchanges of buffers that runs made after the device had stopped.
//!
//! `u = u[i - 1]` leaves its result in a temporary, which then becomes `u`'s buffer. If the kernel did nothing, the
//! cells are still in the old buffer. So that must not go to another thread until the caller knows.

use super::Device;
use super::lent::Lent;
use crate::execute::memory::Buffer;

/// The temporaries that one caller's runs have released. They go to the device's pool when it is dropped.
pub(crate) struct Held {
    pub buffers: Vec<Buffer>,
    device: Device,
}

/// Which buffer each written grid had at some moment.
pub(crate) struct Mark(Vec<Option<usize>>);

impl Held {
    /// For a `device` that is not distributed.
    pub fn new(device: &Device) -> Held {
        Held { buffers: Vec::new(), device: device.clone() }
    }

    pub fn mark(lent: &mut [Lent<'_>]) -> Mark {
        Mark(lent.iter_mut().map(|lent| Some(written(lent)?.identity())).collect())
    }

    /// Gives each grid the buffer that it had at `mark`. All runs on them since have held their temporaries here.
    pub fn rewind(&mut self, lent: &mut [Lent<'_>], Mark(wanted): &Mark) {
        let mut all = Vec::from_iter(lent.iter_mut().map(written).chain(self.buffers.iter_mut().map(Some)));
        for (grid, wanted) in wanted.iter().enumerate().filter(|(_, wanted)| wanted.is_some()) {
            let place = all.iter().position(|buffer| buffer.as_ref().map(|it| it.identity()) == *wanted);
            if let Ok([Some(own), Some(other)]) = all.get_disjoint_mut([grid, place.expect("the buffer was held")]) {
                std::mem::swap(*own, *other);
            }
        }
    }
}

fn written<'a>(lent: &'a mut Lent<'_>) -> Option<&'a mut Buffer> {
    if let Lent::Write(grid) = lent { grid.memory() } else { None }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.buffers.drain(..).for_each(|buffer| self.device.memory().keep_temporary(buffer));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::AnyGrid;
    use crate::execute::grids::{Grids, Loan};
    use crate::transfer::Rows;
    use stencil_ir::{Graph, Type};

    #[test]
    fn grids_get_back_the_buffers_of_a_mark() -> crate::Result<()> {
        let (device, graph) = (Device::open("cpu")?, Graph::default());
        let mut grids = [AnyGrid::zeros(&device, Type::U8, &[1])?, AnyGrid::zeros(&device, Type::U8, &[1])?];
        grids.iter_mut().zip(1..).try_for_each(|(grid, cell)| grid.send(&[cell]))?;
        let (layouts, mut held) = (grids.each_ref().map(|grid| grid.layout().clone()), Held::new(&device));
        let mark = Held::mark(&mut grids.each_mut().map(Lent::Write));
        for numbers in [[0, 2], [0, 1], [1, 2], [0, 2]] {
            let loans =
                grids.iter_mut().map(|grid| grid.buffer_mut(false).map(Loan::Write)).collect::<Result<_, _>>()?;
            let mut run = Grids::new(device.executor(), &graph, &layouts, loans).holding(Some(&mut held.buffers));
            run.time_loop(&layouts[..1])?.exchange(numbers);
            assert!(device.memory().take_temporary(128).is_none());
        }
        held.rewind(&mut grids.each_mut().map(Lent::Write), &mark);
        let mut cells = [[0], [0]];
        grids.iter().zip(&mut cells).try_for_each(|(grid, cell)| grid.download(Rows::first_bytes(1), cell))?;
        drop(held);
        assert_eq!((cells, device.memory_in_use()), ([[1], [2]], 3 * 128));
        assert!(device.memory().take_temporary(128).is_some());
        Ok(())
    }
}
