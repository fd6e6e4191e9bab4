//! A grid whose type and rank are known only at run time.

use super::outermost::{self, ProgramCall};
use super::{Device, Share};
use crate::error::{Error, Result};
use crate::execute::memory::Buffer;
use crate::transfer::Rows;
use stencil_ir::{Cells, Layout, Type};

pub(crate) struct AnyGrid {
    // Before the device, so that it is freed while its engine still exists.
    pub buffer: Buffer,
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
        let buffer = device.executor().allocate(layout.bytes(), description)?;
        device.memory().add_grid(layout.bytes());
        Ok(AnyGrid { buffer, layout, share: None, device: device.clone() })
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
        let outcome = executor.engine.copy(&self.buffer, &mut copy.buffer);
        call.leave(outcome.map(|()| copy).map_err(|failure| executor.error("a grid could not be copied", failure)))
    }

    pub fn upload(&mut self, from: &[u8], rows: Rows) -> Result<()> {
        let outcome = self.device.engine().upload(from, &mut self.buffer, rows);
        outcome.map_err(|failure| self.device.executor().error("a grid could not be filled", failure))
    }

    pub fn download(&self, rows: Rows, to: &mut [u8]) -> Result<()> {
        let outcome = self.device.engine().download(&self.buffer, rows, to);
        outcome.map_err(|failure| self.device.executor().error("a grid could not be read", failure))
    }
}

impl Drop for AnyGrid {
    fn drop(&mut self) {
        self.device.memory().remove_grid(self.layout.bytes());
    }
}
