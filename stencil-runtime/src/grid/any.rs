//! A grid whose type and rank are known only at run time.

use crate::backend::Rows;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use stencil_compiler::call::Layout;
use stencil_compiler::number::Type;

/// The most bytes that move between host and device at once.
const PIECE_BYTES: usize = 1 << 22;

pub(crate) struct AnyGrid {
    // Before the device, so that it is freed while its engine still exists.
    pub buffer: Buffer,
    layout: Layout,
    device: Device,
}

impl AnyGrid {
    pub fn zeros(device: &Device, ty: Type, shape: &[usize]) -> Result<AnyGrid> {
        let description = format_args!("a grid of {ty} with shape {shape:?}");
        let layout =
            Layout::new(ty, shape).ok_or_else(|| Error::Shape(format!("{description} is too large to address")))?;
        let buffer = device.allocate(layout.bytes(), description)?;
        device.memory().add_grid(layout.bytes());
        Ok(AnyGrid { buffer, layout, device: device.clone() })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn try_clone(&self) -> Result<AnyGrid> {
        let mut copy = AnyGrid::zeros(&self.device, self.layout.ty(), self.layout.shape())?;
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

    /// All cells in row-major order, in pieces of bounded size: several rows, or part of a long one.
    /// The `components` of a grid share the bound.
    pub fn pieces(&self, components: usize) -> impl Iterator<Item = Rows> + use<> {
        let size = self.layout.ty().size();
        let most = (PIECE_BYTES / components).max(1).next_multiple_of(size);
        let row_cells = *self.layout.shape().last().expect("a grid has an axis");
        let row_count = self.layout.cell_count().checked_div(row_cells).unwrap_or(0);
        let (row_bytes, pitch) = (row_cells * size, self.layout.pitch() * size);
        let together = (most / row_bytes.max(1)).max(1);
        (0..row_count).step_by(together).flat_map(move |row| {
            (0..row_bytes).step_by(most).map(move |start| {
                let (width, count) = (most.min(row_bytes - start), together.min(row_count - row));
                // Drivers limit the pitch, and a single row needs none.
                Rows { offset: row * pitch + start, width, pitch: if count == 1 { width } else { pitch }, count }
            })
        })
    }
}

impl Drop for AnyGrid {
    fn drop(&mut self) {
        self.device.memory().remove_grid(self.layout.bytes());
    }
}
