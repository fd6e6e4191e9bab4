//! The buffers of a call, and their renaming from time tile to time tile.

use super::engine::Executor;
use super::memory::Buffer;
use crate::error::Result;
#[cfg(feature = "gpu")]
use crate::error::{Error, Failure};
use stencil_ir::{Graph, GridId, Layout, Storage};

/// A borrowed buffer, which may or may not be written.
pub(crate) enum Loan<'a> {
    Read(&'a Buffer),
    Write(&'a mut Buffer),
}

impl Loan<'_> {
    pub fn get(&self) -> &Buffer {
        match self {
            Loan::Read(buffer) => buffer,
            Loan::Write(buffer) => buffer,
        }
    }

    pub fn get_mut(&mut self) -> &mut Buffer {
        match self {
            Loan::Read(_) => unreachable!("the buffer of a grid that is only read is never written or renamed"),
            Loan::Write(buffer) => buffer,
        }
    }
}

/// The buffers of a call's grids.
pub(crate) struct Grids<'a> {
    device: &'a Executor,
    graph: &'a Graph,
    layouts: &'a [Layout],
    buffers: Vec<Loan<'a>>,
    /// The caller's own pool of temporaries, which comes before the device's.
    held: Option<&'a mut Vec<Buffer>>,
}

impl<'a> Grids<'a> {
    pub fn new(device: &'a Executor, graph: &'a Graph, layouts: &'a [Layout], buffers: Vec<Loan<'a>>) -> Self {
        Grids { device, graph, layouts, buffers, held: None }
    }

    /// The same, but the temporaries that a time loop releases go to `held`, where no other thread gets them.
    pub fn holding(self, held: Option<&'a mut Vec<Buffer>>) -> Self {
        Grids { held, ..self }
    }

    fn take_temporary(&mut self, bytes: usize) -> Option<Buffer> {
        let own =
            self.held.as_mut().and_then(|held| Some(held.remove(held.iter().rposition(|it| it.size() == bytes)?)));
        own.or_else(|| self.device.memory.take_temporary(bytes))
    }

    pub fn buffer(&self, grid: GridId) -> &Buffer {
        self.buffers[grid.0].get()
    }

    /// Gives a written grid another buffer of its size.
    pub fn replace(&mut self, grid: GridId, buffer: Buffer) {
        *self.buffers[grid.0].get_mut() = buffer;
    }

    /// A new buffer of zeros, for the layout of one of the grids.
    pub fn allocate(&self, layout: &Layout) -> Result<Buffer> {
        let alike = self.graph.grids.iter().zip(self.layouts).find(|(grid, own)| grid.written && *own == layout);
        let name = alike.map_or("a grid", |(grid, _)| &grid.name);
        let (program, shape) = (&self.graph.program, layout.shape());
        self.device.allocate(layout.bytes(), format_args!("in `{program}`: a temporary buffer for `{name}` {shape:?}"))
    }

    /// Takes all the `temporaries` that [`Storage::assign`] listed, whose cells may hold anything. After
    /// running out of memory nothing has changed, and a smaller plan can be tried.
    pub fn time_loop(&mut self, temporaries: &[Layout]) -> Result<TimeLoop<'_, 'a>> {
        let mut buffers = TimeLoop { places: (0..self.buffers.len()).collect(), temporaries: Vec::new(), grids: self };
        for layout in temporaries {
            let pooled = buffers.grids.take_temporary(layout.bytes());
            buffers.temporaries.push(pooled.map_or_else(|| buffers.grids.allocate(layout), Ok)?);
            buffers.places.push(buffers.places.len());
        }
        Ok(buffers)
    }
}

#[cfg(feature = "gpu")]
impl Grids<'_> {
    pub fn free_temporaries(&self) {
        self.device.memory.free_temporaries();
    }

    /// A copy of each grid that is written.
    pub fn copies(&self) -> Result<Vec<Option<Buffer>>> {
        let copy = |grid: usize| {
            let mut copy = self.allocate(&self.layouts[grid])?;
            self.device.engine.copy(self.buffer(GridId(grid)), &mut copy).map_err(|failure| self.error(failure))?;
            Ok(copy)
        };
        (0..self.layouts.len()).map(|grid| self.graph.grids[grid].written.then(|| copy(grid)).transpose()).collect()
    }

    /// These grids, with [`Grids::copies`] in the place of those that are written.
    pub fn with_copies<'c>(&'c self, copies: &'c mut [Option<Buffer>]) -> Grids<'c> {
        let loans = copies.iter_mut().zip(&self.buffers);
        let buffers = loans.map(|(copy, own)| copy.as_mut().map_or(Loan::Read(own.get()), Loan::Write)).collect();
        Grids::new(self.device, self.graph, self.layouts, buffers)
    }

    /// The error, naming the program, for a failure of the device.
    pub fn error(&self, failure: Failure) -> Error {
        // A back end's own buffers were refused. The next attempt may then fit.
        if matches!(failure, Failure::OutOfMemory) {
            self.device.memory.free_reserve();
        }
        self.device.error_in(&self.graph.program, failure)
    }
}

/// The grids' buffers and the temporaries, while time tiles run. Each time tile may have another [`Storage`].
///
/// Dropping it hands each grid the buffer with its result, and the others to the pool.
pub(crate) struct TimeLoop<'g, 'a> {
    grids: &'g mut Grids<'a>,
    temporaries: Vec<Buffer>,
    /// For each of this time tile's buffer numbers, where the buffer is: among the grids', then the temporaries.
    places: Vec<usize>,
}

impl TimeLoop<'_, '_> {
    /// The buffer that has this number in this time tile.
    pub fn numbered(&self, number: usize) -> &Buffer {
        let place = self.places[number];
        match place.checked_sub(self.grids.buffers.len()) {
            Some(temporary) => &self.temporaries[temporary],
            None => self.grids.buffers[place].get(),
        }
    }

    /// Has two buffers take each other's numbers.
    pub fn exchange(&mut self, [a, b]: [usize; 2]) {
        self.places.swap(a, b);
    }

    /// Makes the results of a time tile the initial versions of the next.
    pub fn end_time_tile(&mut self, storage: &Storage) {
        storage.renumber(&mut self.places);
    }
}

impl Drop for TimeLoop<'_, '_> {
    fn drop(&mut self) {
        let grids = &mut self.grids.buffers;
        for grid in 0..grids.len() {
            let place = self.places[grid];
            if place == grid {
                continue;
            }
            // The grids before this one already have their results, so `place` comes after it.
            let (settled, rest) = grids.split_at_mut(grid + 1);
            let result = match (place - grid - 1).checked_sub(rest.len()) {
                Some(temporary) => &mut self.temporaries[temporary],
                None => rest[place - grid - 1].get_mut(),
            };
            std::mem::swap(settled[grid].get_mut(), result);
            let displaced = self.places.iter().position(|&other| other == grid).expect("places are a permutation");
            self.places.swap(grid, displaced);
        }
        match &mut self.grids.held {
            Some(held) => held.append(&mut self.temporaries),
            None => self.temporaries.drain(..).for_each(|temporary| self.grids.device.memory.keep_temporary(temporary)),
        }
    }
}
