//! A grid whose type and rank are known only at run time.

use super::outermost::{self, ProgramCall};
use super::{Device, Share};
use crate::error::{Error, Result};
use crate::execute::memory::Buffer;
use crate::transfer::Rows;
use std::sync::{Mutex, OnceLock};
use stencil_ir::{Cells, Layout, Type};

pub(crate) struct AnyGrid {
    /// Empty while the grid is *blank*: its cells are zeros, but no buffer has been cleared for them.
    cells: OnceLock<Buffer>,
    /// The buffer of a blank grid, which may hold anything.
    uncleared: Mutex<Option<Buffer>>,
    /// Whether a program made it, or it follows a freed grid of its size. It then comes from the device's reserve, and
    /// goes back there.
    is_recurring: bool,
    /// That of the buffer, which on a distributed device holds only the share.
    layout: Layout,
    pub share: Option<Box<dyn Share>>,
    device: Device,
}

impl AnyGrid {
    pub fn zeros(device: &Device, ty: Type, shape: &[usize]) -> Result<AnyGrid> {
        let description = format_args!("a grid of {ty} with shape {shape:?}");
        let too_large = || Error::Shape(format!("{description} is too large to address"));
        let layout = device.engine().layout(ty, shape).ok_or_else(too_large)?;
        let is_recurring = outermost::is_in_call() || device.memory().has_freed(layout.bytes());
        let (cells, uncleared) = match is_recurring.then(|| device.memory().take_reserved(layout.bytes())).flatten() {
            None => (device.executor().allocate(layout.bytes(), description)?.into(), None),
            uncleared => (OnceLock::new(), uncleared),
        };
        device.memory().add_grid(layout.bytes());
        let grid =
            AnyGrid { cells, uncleared: uncleared.into(), is_recurring, layout, share: None, device: device.clone() };
        // Ranks can agree on a failure only now.
        if device.ranks().is_some() {
            grid.buffer()?;
        }
        Ok(grid)
    }

    /// This many grids of zeros, of which each rank of a distributed device holds its share.
    pub fn components(device: &Device, (ty, count): (Type, usize), shape: &[usize]) -> Result<Vec<AnyGrid>> {
        if let Some(ranks) = device.ranks() {
            return ranks.zeros(device, (ty, count), shape, device.replicates);
        }
        (0..count).map(|_| AnyGrid::zeros(device, ty, shape)).collect()
    }

    /// That of the whole grid.
    pub fn shape(&self) -> &[usize] {
        self.share.as_ref().map_or(&self.layout, |share| share.whole()).shape()
    }

    pub fn is_blank(&self) -> bool {
        self.cells.get().is_none()
    }

    /// The buffer with its cells. That of a blank grid is cleared first.
    pub fn buffer(&self) -> Result<&Buffer> {
        if let Some(cells) = self.cells.get() {
            return Ok(cells);
        }
        // No lock is held while it is cleared, as this thread may then take up another job that reads the grid.
        let (uncleared, executor) = (self.uncleared.lock().unwrap().take(), self.device.executor());
        let zeros = match uncleared {
            Some(mut buffer) => (executor.engine.clear(&mut buffer).map(|()| buffer))
                .map_err(|failure| executor.error("a grid could not be cleared", failure))?,
            None => executor.allocate(self.layout.bytes(), "a grid of zeros")?,
        };
        Ok(self.cells.get_or_init(|| zeros))
    }

    /// The same, to be written. A blank grid is not cleared if all its cells are about to be `overwritten`.
    pub fn buffer_mut(&mut self, overwritten: bool) -> Result<&mut Buffer> {
        if let Some(uncleared) = self.uncleared.get_mut().unwrap().take_if(|_| overwritten) {
            self.cells = uncleared.into();
        }
        self.buffer()?;
        Ok(self.cells.get_mut().expect("it is not blank"))
    }

    /// Makes it blank again, since the cells that were to be overwritten were not.
    pub fn make_blank(&mut self) {
        if let Some(buffer) = self.cells.take() {
            self.uncleared = Some(buffer).into();
        }
    }

    /// Its buffer, cleared or not.
    pub(super) fn memory(&mut self) -> Option<&mut Buffer> {
        self.cells.get_mut().or(self.uncleared.get_mut().unwrap().as_mut())
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The cells of the whole grid that this rank holds.
    pub fn cells(&self) -> Cells {
        self.share.as_ref().map_or_else(|| self.layout.cells(), |share| share.cells())
    }

    /// Like [`Share::digest`].
    pub fn digest(&self, bytes: &[u8]) -> Option<[u8; 32]> {
        self.share.as_ref()?.digest(bytes)
    }

    /// Every rank says so, whether or not its own cells change.
    #[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
    pub fn mark_written(&mut self) {
        self.share = self.share.as_ref().map(|share| share.renewed());
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn try_clone(&self) -> Result<AnyGrid> {
        let mut copy = AnyGrid::zeros(&self.device, self.layout.ty(), self.layout.shape())?;
        copy.share = self.share.as_ref().map(|share| share.renewed());
        let (call, executor) = (ProgramCall::enter(), self.device.executor());
        outermost::uses(&self.device, None);
        let Some(cells) = self.cells.get() else { return Ok(copy) };
        let outcome = executor.engine.copy(cells, copy.buffer_mut(true)?);
        call.leave(outcome.map(|()| copy).map_err(|failure| executor.error("a grid could not be copied", failure)))
    }

    pub fn upload(&mut self, from: &[u8], rows: Rows) -> Result<()> {
        let (device, is_whole) =
            (self.device.clone(), from.len() == self.layout.cell_count() * self.layout.ty().size());
        let outcome = device.engine().upload(from, self.buffer_mut(is_whole)?, rows);
        outcome.map_err(|failure| self.device.executor().error("a grid could not be filled", failure))
    }

    /// Queues the setting of the one cell that it has, within a [`ProgramCall`].
    pub fn send(&mut self, cell: &[u8]) -> Result<()> {
        assert!(self.layout.cell_count() == 1 && cell.len() == self.layout.ty().size(), "it is one cell");
        let device = self.device.clone();
        let outcome = device.engine().send(cell, self.buffer_mut(true)?);
        outcome.map_err(|failure| device.executor().error("a number could not be sent", failure))
    }

    pub fn download(&self, rows: Rows, to: &mut [u8]) -> Result<()> {
        let outcome = self.device.engine().download(self.buffer()?, rows, to);
        outcome.map_err(|failure| self.device.executor().error("a grid could not be read", failure))
    }
}

impl Drop for AnyGrid {
    fn drop(&mut self) {
        match self.cells.take().or(self.uncleared.get_mut().unwrap().take()).filter(|_| self.is_recurring) {
            Some(buffer) => self.device.memory().retire_grid(buffer),
            None => self.device.memory().remove_grid(self.layout.bytes()),
        }
    }
}
