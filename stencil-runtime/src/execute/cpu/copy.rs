//! Copies a box of cells between two arrays of any strides, at a few instructions for each row however short it is.

use super::row::Array;
use super::simd::Simd;
use std::ptr::copy_nonoverlapping;
use stencil_ir::{Cells, MAX_RANK};

/// A loop with fewer iterations mostly costs its start, so a longer axis is taken first.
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
pub(super) unsafe fn copy(from: &Array, to: &Array, area: &Cells, size: usize) {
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
    let spread =
        Some(first).filter(|first| first.from == 0 && first.to == bytes).and_then(|it| spreading(bytes, it.count));
    if spread.is_some() {
        (first, second) = (second, ONCE);
    } else if first.count < SHORT_LOOP.min(second.count) {
        (first, second) = (second, first);
    }
    let copy_line = spread.unwrap_or_else(|| for_items_of(bytes, first));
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
    let is_picked = |step: usize| (line.from, line.to) == (step * bytes, bytes) && line.count >= SHORT_LOOP;
    match bytes {
        _ if line.from == 0 && line.to == bytes && line.count >= SHORT_LOOP => repeat,
        1 if is_picked(2) => pick::<1, 2>,
        1 if is_picked(3) => pick::<1, 3>,
        1 if is_picked(4) => pick::<1, 4>,
        4 if is_picked(2) => pick::<4, 2>,
        4 if is_picked(3) => pick::<4, 3>,
        4 if is_picked(4) => pick::<4, 4>,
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

/// The way to write each item a few times side by side, if there is one for so many.
fn spreading(bytes: usize, times: usize) -> Option<CopyLine> {
    Some(match (bytes, times) {
        (1, 2) => spread::<u8, 2>,
        (1, 3) => spread::<u8, 3>,
        (1, 4) => spread::<u8, 4>,
        (4, 2) => spread::<u32, 2>,
        (4, 3) => spread::<u32, 3>,
        (4, 4) => spread::<u32, 4>,
        (8, 2) => spread::<u64, 2>,
        (8, 3) => spread::<u64, 3>,
        (8, 4) => spread::<u64, 4>,
        _ => return None,
    })
}

unsafe fn spread<T: Copy, const TIMES: usize>(from: *const u8, to: *mut u8, line: Line, _: usize) {
    for item in 0..line.count {
        // SAFETY: these are an item and its copies.
        unsafe {
            let value = from.add(item * line.from).cast::<T>().read_unaligned();
            to.add(item * line.to).cast::<[T; TIMES]>().write_unaligned([value; TIMES]);
        }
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

/// Lays one item side by side, doubling what is done.
unsafe fn repeat(from: *const u8, to: *mut u8, line: Line, bytes: usize) {
    let (mut done, all) = (bytes, line.count * bytes);
    // SAFETY: all that is written is within the line, and each copy is of what comes before it.
    unsafe {
        copy_nonoverlapping(from, to, bytes);
        while done < all {
            copy_nonoverlapping(to, to.add(done), done.min(all - done));
            done *= 2;
        }
    }
}

/// Packs every few items, such as one colour of a picture. With a constant step, that is done by shuffles.
unsafe fn pick<const SIZE: usize, const STEP: usize>(from: *const u8, to: *mut u8, line: Line, _: usize) {
    Simd::best().run(
        #[inline(always)]
        move || {
            for item in 0..line.count {
                // SAFETY: these are the bytes of an item.
                unsafe { copy_nonoverlapping(from.add(item * STEP * SIZE), to.add(item * SIZE), SIZE) };
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execute::cpu::axes::position;
    use crate::execute::host::memory::HostMemory;

    #[test]
    fn rows_of_any_length_arrive_whole_and_alone() {
        let mut from = HostMemory::zeros(1 << 15).unwrap();
        from.bytes_mut().iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
        for (width, step, gap) in (1..140)
            .flat_map(|width| [(1, 0), (1, 3), (0, 0), (0, 1), (2, 0), (3, 1)].map(|(step, gap)| (width, step, gap)))
        {
            let (area, pitch) = (Cells::from_iter([0..2, 0..20, 0..width as i64]).padded(), width + gap);
            let (taken, given) = ([0, 20 * width * step, (width * step).max(gap), step], [0, 21 * pitch, pitch, 1]);
            let (to, mut expected) = (HostMemory::zeros(1 << 13).unwrap(), vec![0; 1 << 13]);
            // SAFETY: the arrays are checked, and in different buffers.
            unsafe { copy(&Array::new(&from, 1, 0, &area, taken), &Array::new(&to, 1, 5, &area, given), &area, 1) };
            for point in area.points() {
                expected[5 + position(point, given)] = from.bytes()[position(point, taken)];
            }
            assert!(to.bytes() == expected, "{width} cells, {step} apart, with a gap of {gap}");
        }
    }
}
