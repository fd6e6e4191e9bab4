//! Files of a grid of which each rank has a share, in the formats that cannot be read or written in shares.

use crate::device::{Device, part};
use crate::error::Result;
use crate::grid::{Element, Grid};
use std::path::Path;
use stencil_ir::Cells;

/// Has rank 0 `save` a whole copy of `grid`.
pub(super) fn save_whole<T: Element, const RANK: usize>(
    grid: &Grid<T, RANK>,
    path: &Path,
    save: &dyn Fn(&Grid<T, RANK>) -> Result<()>,
) -> Result<()> {
    let (shape, device, host) = (grid.shape(), grid.device(), Device::open("cpu"));
    let whole = host.and_then(|host| (device.rank() == 0).then(|| Grid::<T, RANK>::zeros(&host, shape)).transpose());
    let (mut whole, mut outcome) = (device.agree(("gather", path), whole)?, Ok(()));
    for Cells { start, end, .. } in Cells::whole(&shape).chunks(part::CHUNK_BYTES / size_of::<T>()) {
        let chunk: [_; RANK] = std::array::from_fn(|axis| start[axis] as usize..end[axis] as usize);
        let cells = grid.read_part(chunk.clone())?;
        outcome = outcome.and_then(|()| whole.as_mut().map_or(Ok(()), |whole| whole.write_part(chunk, &cells)));
    }
    device.agree("save", outcome.and_then(|()| whole.as_ref().map_or(Ok(()), save)))
}

/// The shares of what every rank can `load` whole.
pub(super) fn load_whole<T: Element, const RANK: usize>(
    device: &Device,
    load: &dyn Fn(&Device) -> Result<Grid<T, RANK>>,
) -> Result<Grid<T, RANK>> {
    let whole = Device::open("cpu").and_then(|host| load(&host));
    let (shape, cells) = device.agree("load", whole.and_then(|whole| Ok((whole.shape(), whole.to_vec()?))))?;
    Grid::from_vec(device, shape, cells)
}
