//! A grid whose type and rank are known only at run time.

use crate::backend::Rows;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use std::ops::Range;
use stencil_compiler::call::Layout;
use stencil_compiler::number::Type;

pub(crate) struct AnyGrid {
    // Before the device, so that it is freed while its engine still exists.
    pub buffer: Buffer,
    /// That of the buffer, which on a distributed device holds only the share.
    layout: Layout,
    #[cfg(feature = "mpi")]
    pub share: Option<crate::distribute::Share>,
    device: Device,
}

impl AnyGrid {
    pub fn zeros(device: &Device, ty: Type, shape: &[usize]) -> Result<AnyGrid> {
        let description = format_args!("a grid of {ty} with shape {shape:?}");
        let layout = device
            .engine()
            .layout(ty, shape)
            .ok_or_else(|| Error::Shape(format!("{description} is too large to address")))?;
        let buffer = device.allocate(layout.bytes(), description)?;
        device.memory().add_grid(layout.bytes());
        Ok(AnyGrid {
            buffer,
            layout,
            #[cfg(feature = "mpi")]
            share: None,
            device: device.clone(),
        })
    }

    /// This many grids of zeros, of which each rank of a distributed device holds its share.
    pub fn components(device: &Device, (ty, count): (Type, usize), shape: &[usize]) -> Result<Vec<AnyGrid>> {
        #[cfg(feature = "mpi")]
        if let Some(cluster) = device.cluster() {
            return cluster.zeros(device, (ty, count), shape);
        }
        (0..count).map(|_| AnyGrid::zeros(device, ty, shape)).collect()
    }

    /// That of the whole grid.
    pub fn shape(&self) -> Vec<usize> {
        (0..self.layout.shape().len()).map(|axis| self.axis(axis).0).collect()
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The length of the whole grid along `axis`, and the indices that this rank holds.
    pub fn axis(&self, axis: usize) -> (usize, Range<usize>) {
        #[cfg(feature = "mpi")]
        if let Some(share) = &self.share {
            return (share.whole.shape()[axis], share.cells[axis].clone());
        }
        (self.layout.shape()[axis], 0..self.layout.shape()[axis])
    }

    /// Of `cells` that are written to it, if several ranks hold all of it. Ranks that were given different ones, such as
    /// random numbers, would silently compute with different grids.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
    pub fn digest(&self, cells: &[u8]) -> Option<[u8; 32]> {
        #[cfg(feature = "mpi")]
        if self.share.as_ref().is_some_and(|share| share.is_replicated) {
            return Some(blake3::hash(cells).into());
        }
        None
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn try_clone(&self) -> Result<AnyGrid> {
        let mut copy = AnyGrid::zeros(&self.device, self.layout.ty(), self.layout.shape())?;
        #[cfg(feature = "mpi")]
        copy.share.clone_from(&self.share);
        let outcome = self.device.engine().copy(&self.buffer, &mut copy.buffer);
        outcome.map(|()| copy).map_err(|failure| self.device.error("a grid could not be copied", failure))
    }

    pub fn upload(&mut self, from: &[u8], rows: Rows) -> Result<()> {
        let outcome = self.device.engine().upload(from, &mut self.buffer, rows);
        outcome.map_err(|failure| self.device.error("a grid could not be filled", failure))
    }

    pub fn download(&self, rows: Rows, to: &mut [u8]) -> Result<()> {
        let outcome = self.device.engine().download(&self.buffer, rows, to);
        outcome.map_err(|failure| self.device.error("a grid could not be read", failure))
    }
}

impl Drop for AnyGrid {
    fn drop(&mut self) {
        self.device.memory().remove_grid(self.layout.bytes());
    }
}
