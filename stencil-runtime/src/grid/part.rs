//! Boxes of cells, and their way between the host and a grid's components.

use super::AnyGrid;
use crate::backend::Rows;
use crate::error::Result;
use std::ops::Range;
use stencil_compiler::call::Layout;

/// A box of cells: a range for each axis.
pub(crate) type Part = [Range<usize>];

/// The most bytes that the host holds of a grid at once, where it need not hold all.
pub(crate) const CHUNK_BYTES: usize = 1 << 22;

pub(crate) fn whole(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&length| 0..length).collect()
}

pub(crate) fn cell_count(part: &Part) -> usize {
    part.iter().map(Range::len).fold(1, usize::saturating_mul)
}

/// Cuts `part` into boxes of at most `most` cells, or of one, that follow each other in row-major order.
pub(crate) fn chunks(part: &Part, most: usize) -> impl Iterator<Item = Vec<Range<usize>>> + use<> {
    let part = part.to_vec();
    let cut = (0..part.len()).find(|&axis| cell_count(&part[axis + 1..]) <= most.max(1)).expect("a box has an axis");
    let thickness = |axis| if axis == cut { (most / cell_count(&part[cut + 1..]).max(1)).max(1) } else { 1 };
    let thicknesses: Vec<usize> = (0..=cut).map(thickness).collect();
    let counts: Vec<usize> = part.iter().zip(&thicknesses).map(|(range, &step)| range.len().div_ceil(step)).collect();
    let total = if cell_count(&part) == 0 { 0 } else { counts.iter().product() };
    (0..total).map(move |mut number: usize| {
        let mut chunk = part.clone();
        for axis in (0..=cut).rev() {
            let start = part[axis].start + number % counts[axis] * thicknesses[axis];
            chunk[axis] = start..part[axis].end.min(start.saturating_add(thicknesses[axis]));
            number /= counts[axis];
        }
        chunk
    })
}

/// Equally spaced positions in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    pub start: usize,
    pub count: usize,
    pub stride: usize,
}

/// The positions of the cells of `part` in an array with these `strides`, in row-major order and in few lines.
pub(crate) fn lines(part: &Part, strides: &[usize]) -> impl Iterator<Item = Line> + use<> {
    let first: usize = part.iter().zip(strides).map(|(range, stride)| range.start * stride).sum();
    // Length and stride, the fastest axis first.
    let mut axes: Vec<(usize, usize)> = Vec::new();
    for (range, &stride) in part.iter().zip(strides).rev().filter(|(range, _)| range.len() != 1) {
        match axes.last_mut() {
            Some((length, inner)) if *length * *inner == stride => *length *= range.len(),
            _ => axes.push((range.len(), stride)),
        }
    }
    let (count, stride) = if axes.is_empty() { (1, 1) } else { axes.remove(0) };
    (0..cell_count(part).checked_div(count).unwrap_or(0)).map(move |mut number| {
        let mut start = first;
        for (length, stride) in &axes {
            start += number % length * stride;
            number /= length;
        }
        Line { start, count, stride }
    })
}

/// The strides of a row-major array with no padding.
pub(crate) fn packed_strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().copied().fold(1, usize::saturating_mul)).collect()
}

/// The transfers that move `part` of one component, each with its bytes among the packed cells.
pub(crate) fn transfers(layout: &Layout, part: &Part) -> impl Iterator<Item = (Rows, Range<usize>)> + use<> {
    let (columns, outer) = part.split_last().expect("a grid has an axis");
    let size = layout.ty().size();
    let (left, width) = (columns.start * size, columns.len() * size);
    let strides: Vec<usize> = (0..outer.len()).map(|axis| layout.stride(axis) * size).collect();
    lines(outer, &strides).enumerate().map(move |(number, Line { start, count, stride })| {
        // Rows with no gaps between them go as one, which needs no pitch.
        let rows = match count == 1 || stride == width {
            true => Rows { offset: start + left, ..Rows::first_bytes(count * width) },
            false => Rows { offset: start + left, width, pitch: stride, count },
        };
        (rows, number * count * width..(number + 1) * count * width)
    })
}

/// The bytes of one cell, with all its components.
pub(crate) fn cell_bytes(components: &[AnyGrid]) -> usize {
    components.len() * components[0].layout().ty().size()
}

/// Copies `part`, which is inside the grid, to `cells`: row-major, and with each cell's components together.
pub(crate) fn read(components: &[AnyGrid], part: &Part, mut cells: &mut [u8]) -> Result<()> {
    let (cell, size, mut own) = (cell_bytes(components), components[0].layout().ty().size(), Vec::new());
    for chunk in chunks(part, CHUNK_BYTES / cell) {
        let count = cell_count(&chunk);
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
pub(crate) fn write(components: &mut [AnyGrid], part: &Part, mut cells: &[u8]) -> Result<()> {
    let (cell, size, mut own) = (cell_bytes(components), components[0].layout().ty().size(), Vec::new());
    for chunk in chunks(part, CHUNK_BYTES / cell) {
        let count = cell_count(&chunk);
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
        _ => unreachable!("no number has {size} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn positions(part: &Part, strides: &[usize]) -> Vec<usize> {
        lines(part, strides).flat_map(|line| (0..line.count).map(move |n| line.start + n * line.stride)).collect()
    }

    #[test]
    fn chunks_of_any_size_cover_a_box_in_order() {
        let (part, strides) = ([1..4, 2..4, 3..8], [100, 10, 1]);
        for most in 0..35 {
            assert!(chunks(&part, most).all(|chunk| cell_count(&chunk) <= most.max(1)));
            let covered: Vec<usize> = chunks(&part, most).flat_map(|chunk| positions(&chunk, &strides)).collect();
            assert_eq!(covered, positions(&part, &strides), "in chunks of {most}");
        }
        assert_eq!(chunks(&[0..1 << 40, 3..3], 8).count(), 0);
    }

    #[test]
    fn a_face_of_a_grid_is_one_line() {
        let line = |part: &Part| lines(part, &[20, 5]).collect::<Vec<_>>();
        assert_eq!(line(&[1..3, 0..4]), [Line { start: 20, count: 8, stride: 5 }]);
        assert_eq!(line(&[0..3, 2..3]), [Line { start: 10, count: 3, stride: 20 }]);
        assert_eq!(positions(&[0..2, 1..3], &[20, 5]), [5, 10, 25, 30]);
    }
}
