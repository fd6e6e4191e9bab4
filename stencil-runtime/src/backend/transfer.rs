//! Cuts a strided copy into chunks that drivers take: their pitches, heights and spans are limited.

use std::ops::Range;

use crate::error::Failure;
use crate::transfer::Rows;

const MAX_SPAN: usize = 1 << 30;
const MAX_ROWS: usize = 1 << 15;

/// One call of the driver. A chunk of one row is a linear copy, whose pitch means nothing.
pub(super) struct Chunk {
    pub rows: Rows,
    pub host: Range<usize>,
}

/// The chunks of `rows`, which are checked to lie in the buffer and to fill the host's slice.
pub(super) fn chunks(
    rows: Rows,
    buffer_bytes: usize,
    host_bytes: usize,
) -> Result<impl Iterator<Item = Chunk>, Failure> {
    let Rows { offset, width, pitch, count } = rows;
    let fits = count > 0
        && width > 0
        && (count == 1 || width <= pitch)
        && width.checked_mul(count) == Some(host_bytes)
        && (count - 1).saturating_mul(pitch).saturating_add(offset).saturating_add(width) <= buffer_bytes;
    if !fits {
        return Err(Failure::Other(format!(
            "{rows:?} does not match a buffer of {buffer_bytes} bytes and {host_bytes} bytes on the host"
        )));
    }
    let (width, pitch, count) =
        if count == 1 || width == pitch { (host_bytes, host_bytes, 1) } else { (width, pitch, count) };
    let rows_per_chunk = (MAX_SPAN / pitch).clamp(1, MAX_ROWS);
    Ok((0..count).step_by(rows_per_chunk).map(move |first| {
        let count = rows_per_chunk.min(count - first);
        let rows = Rows { offset: offset + first * pitch, width, pitch, count };
        Chunk { rows, host: first * width..(first + count) * width }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each chunk's offset, number of rows and bytes on the host.
    fn cut(rows: Rows) -> Vec<(usize, usize, Range<usize>)> {
        let chunks = chunks(rows, usize::MAX, rows.width * rows.count).unwrap();
        chunks.map(|chunk| (chunk.rows.offset, chunk.rows.count, chunk.host)).collect()
    }

    #[test]
    fn rows_without_gaps_are_one_linear_copy() {
        assert_eq!(cut(Rows { offset: 8, width: 128, pitch: 128, count: 1 << 26 }), [(8, 1, 0..1 << 33)]);
    }

    #[test]
    fn many_rows_are_cut() {
        let chunks = cut(Rows { offset: 8, width: 4, pitch: 128, count: MAX_ROWS + 3 });
        let seam = 4 * MAX_ROWS;
        assert_eq!(chunks, [(8, MAX_ROWS, 0..seam), (8 + 128 * MAX_ROWS, 3, seam..seam + 12)]);
    }

    #[test]
    fn rows_of_a_huge_pitch_go_one_by_one() {
        assert_eq!(cut(Rows { offset: 0, width: 4, pitch: 3 << 30, count: 2 }), [(0, 1, 0..4), (3 << 30, 1, 4..8)]);
    }

    #[test]
    fn rows_outside_either_side_are_refused() {
        let rows = Rows { offset: 120, width: 8, pitch: 128, count: 2 };
        assert!(chunks(rows, 256, 16).is_ok());
        assert!(chunks(rows, 255, 16).is_err());
        assert!(chunks(rows, 256, 15).is_err());
    }
}
