//! Copies a box of cells between two arrays of any strides, at a few instructions for each row however short it is.

use super::area::Area;
use super::row::Array;
use std::ptr::copy_nonoverlapping;
use stencil_compiler::graph::MAX_RANK;

/// A loop with fewer turns mostly costs its start, so a longer axis is taken first.
const SHORT_LOOP: usize = 16;

/// Equally spaced items in both arrays. Strides are in bytes.
#[derive(Clone, Copy)]
struct Line {
    count: usize,
    from: usize,
    to: usize,
}

const ONCE: Line = Line { count: 1, from: 0, to: 0 };

/// Copies the cells of `area`, which have `size` bytes each. A stride of zero in `from` repeats a cell.
///
/// # Safety
/// Both arrays have those cells, and share none. Nothing else uses them in `to`, or writes them in `from`.
pub(super) unsafe fn copy(from: &Array, to: &Array, area: &Area, size: usize) {
    // The fastest axis first. One that carries on where the last ends is the same line.
    let (mut lines, mut last) = ([ONCE; MAX_RANK + 1], 0);
    lines[0] = Line { count: size, from: 1, to: 1 };
    for axis in (0..MAX_RANK).rev().filter(|&axis| area.length(axis) != 1) {
        let (next, inner) =
            (Line { count: area.length(axis), from: from.stride(axis), to: to.stride(axis) }, lines[last]);
        if (next.from, next.to) == (inner.count * inner.from, inner.count * inner.to) {
            lines[last].count *= next.count;
        } else {
            last += 1;
            lines[last] = next;
        }
    }
    let [Line { count: bytes, .. }, mut first, mut second, third, fourth] = lines;
    if first.count < SHORT_LOOP.min(second.count) {
        (first, second) = (second, first);
    }
    let copy_line = for_items_of(bytes, first);
    let (from, to) = (from.address(area.start), to.address(area.start));
    for a in 0..fourth.count {
        for b in 0..third.count {
            for c in 0..second.count {
                let source = from.wrapping_add(a * fourth.from + b * third.from + c * second.from);
                let target = to.wrapping_add(a * fourth.to + b * third.to + c * second.to);
                // SAFETY: the items of the line are cells of the area.
                unsafe { copy_line(source, target, first, bytes) };
            }
        }
    }
}

/// Copies the items of a line, given their bytes. Its caller makes the promises of [`copy`].
type CopyLine = unsafe fn(*const u8, *mut u8, Line, usize);

/// A call of `memcpy` would be most of the time of a short item, so those are moved in chunks of a constant size.
fn for_items_of(bytes: usize, line: Line) -> CopyLine {
    let is_repeated = line.from == 0 && line.to == bytes;
    match bytes {
        1 if is_repeated => repeat::<1>,
        2 if is_repeated => repeat::<2>,
        4 if is_repeated => repeat::<4>,
        8 if is_repeated => repeat::<8>,
        1 => in_chunks::<1, 1>,
        2 => in_chunks::<2, 1>,
        3 => in_chunks::<2, 2>,
        4 => in_chunks::<4, 1>,
        5..8 => in_chunks::<4, 2>,
        8 => in_chunks::<8, 1>,
        9..=16 => in_chunks::<8, 2>,
        17..=32 => in_chunks::<16, 2>,
        33..=48 => in_chunks::<16, 3>,
        49..=64 => in_chunks::<16, 4>,
        65..=80 => in_chunks::<16, 5>,
        81..=96 => in_chunks::<16, 6>,
        97..=128 => in_chunks::<32, 4>,
        _ => whole,
    }
}

/// For items that take `COUNT` chunks, of which the last may overlap the one before.
unsafe fn in_chunks<const CHUNK: usize, const COUNT: usize>(from: *const u8, to: *mut u8, line: Line, bytes: usize) {
    let last = if COUNT == 1 { 0 } else { bytes - CHUNK };
    for item in 0..line.count {
        for chunk in 0..COUNT {
            let start = if chunk + 1 < COUNT { chunk * CHUNK } else { last };
            // SAFETY: the chunk is within the item.
            unsafe { copy_nonoverlapping(from.add(item * line.from + start), to.add(item * line.to + start), CHUNK) };
        }
    }
}

unsafe fn whole(from: *const u8, to: *mut u8, line: Line, bytes: usize) {
    for item in 0..line.count {
        // SAFETY: these are the bytes of an item.
        unsafe { copy_nonoverlapping(from.add(item * line.from), to.add(item * line.to), bytes) };
    }
}

unsafe fn repeat<const SIZE: usize>(from: *const u8, to: *mut u8, line: Line, _: usize) {
    // SAFETY: the one item is read, and the others lie side by side.
    unsafe { std::slice::from_raw_parts_mut(to.cast(), line.count).fill(from.cast::<[u8; SIZE]>().read()) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::cpu::area::position;
    use crate::engine::cpu::memory::HostMemory;

    #[test]
    fn rows_of_any_length_arrive_whole_and_alone() {
        let mut from = HostMemory::zeros(1 << 14).unwrap();
        from.bytes_mut().iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
        for (width, step, gap) in
            (1..140).flat_map(|width| [(width, 1, 0), (width, 1, 3), (width, 0, 1), (width, 2, 0)])
        {
            let (area, pitch) = (Area::new(&[0..2, 0..20, 0..width as i64]), width + gap);
            let (taken, given) = ([0, 20 * width * step, width * step, step], [0, 21 * pitch, pitch, 1]);
            let (to, mut expected) = (HostMemory::zeros(1 << 13).unwrap(), vec![0; 1 << 13]);
            // SAFETY: the arrays are checked, and in different buffers.
            unsafe { copy(&Array::new(&from, 1, 0, &area, taken), &Array::new(&to, 1, 5, &area, given), &area, 1) };
            for point in area.rows().flat_map(|[a, b, c, _]| (0..width as i64).map(move |d| [a, b, c, d])) {
                expected[5 + position(point, given)] = from.bytes()[position(point, taken)];
            }
            assert!(to.bytes() == expected, "{width} cells, {step} apart, with a gap of {gap}");
        }
    }
}
