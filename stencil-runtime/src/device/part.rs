//! The way of boxes of cells between the host and a grid's components.

use super::AnyGrid;
use crate::error::Result;
use crate::execute::boxes::transfers;
use stencil_ir::Cells;

/// The most bytes that the host holds of a grid at once, where it need not hold all.
pub(crate) const CHUNK_BYTES: usize = 1 << 22;

/// The bytes of one cell, with all its components.
pub(crate) fn cell_bytes(components: &[AnyGrid]) -> usize {
    components.len() * components[0].layout().ty().size()
}

/// Copies `part`, which is inside the grid, to `cells`: row-major, and with each cell's components together.
pub(crate) fn read(components: &[AnyGrid], part: &Cells, mut cells: &mut [u8]) -> Result<()> {
    let (cell, size, mut own) = (cell_bytes(components), components[0].layout().ty().size(), Vec::new());
    for chunk in part.chunks(CHUNK_BYTES / cell) {
        let count = chunk.count();
        let cells = cells.split_off_mut(..count * cell).expect("there is room for the part");
        let download = |grid: &AnyGrid, to: &mut [u8]| {
            transfers(grid.layout(), &chunk).try_for_each(|(rows, bytes)| grid.download(rows, &mut to[bytes]))
        };
        if let [only] = components {
            download(only, cells)?;
            continue;
        }
        own.resize(count * size, 0);
        for (position, component) in components.iter().enumerate() {
            download(component, &mut own)?;
            copy_numbers(size, (&own, 1), (&mut cells[position * size..], components.len()));
        }
    }
    Ok(())
}

/// The reverse of [`read`].
pub(crate) fn write(components: &mut [AnyGrid], part: &Cells, mut cells: &[u8]) -> Result<()> {
    let (cell, size, mut own) = (cell_bytes(components), components[0].layout().ty().size(), Vec::new());
    for chunk in part.chunks(CHUNK_BYTES / cell) {
        let count = chunk.count();
        let cells = cells.split_off(..count * cell).expect("the cells fill the part");
        let upload = |grid: &mut AnyGrid, from: &[u8]| {
            transfers(grid.layout(), &chunk).try_for_each(|(rows, bytes)| grid.upload(&from[bytes], rows))
        };
        if let [only] = components {
            upload(only, cells)?;
            continue;
        }
        own.resize(count * size, 0);
        for (position, component) in components.iter_mut().enumerate() {
            copy_numbers(size, (&cells[position * size..], cell / size), (&mut own, 1));
            upload(component, &own)?;
        }
    }
    Ok(())
}

/// Copies numbers of `size` bytes until either side ends. Each side has a stride, in numbers.
pub(crate) fn copy_numbers(size: usize, from: (&[u8], usize), to: (&mut [u8], usize)) {
    fn copy<const SIZE: usize>((from, from_stride): (&[u8], usize), (to, to_stride): (&mut [u8], usize)) {
        let from = from.as_chunks::<SIZE>().0.iter().step_by(from_stride);
        to.as_chunks_mut().0.iter_mut().step_by(to_stride).zip(from).for_each(|(to, from)| *to = *from);
    }
    match size {
        1 => copy::<1>(from, to),
        2 => copy::<2>(from, to),
        4 => copy::<4>(from, to),
        8 => copy::<8>(from, to),
        16 => copy::<16>(from, to),
        _ => unreachable!("no number has {size} bytes"),
    }
}
