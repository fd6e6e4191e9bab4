//! Works on the totals of a [ledger](stencil_ir::Reduction::ledger), as bytes on the host.

use super::block::{Block, Float, LANES};
use crate::execute::cpu::simd::Simd;
use stencil_ir::sum::FloatSum;

/// The functions for one type of float.
#[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
pub(crate) struct Entries {
    /// Gives each of the first totals the terms of its like among the second.
    pub merge: fn(&mut [u8], &[u8]),
    /// Adds each total to its cell. One that has no terms leaves it as it is.
    pub finish: fn(&[u8], &mut [u8]),
}

#[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
impl Entries {
    pub fn of(sum: FloatSum) -> Entries {
        match sum == FloatSum::F32 {
            true => Entries { merge: Entries::merge::<f32>, finish: Entries::finish::<f32> },
            false => Entries { merge: Entries::merge::<f64>, finish: Entries::finish::<f64> },
        }
    }

    fn load<F: Float>(bytes: &[u8]) -> (Block<F>, usize) {
        let (size, words) = (size_of::<F>(), F::SUM.words());
        let word = |lane, word| bytemuck::pod_read_unaligned(&bytes[(lane * words + word) * size..][..size]);
        (Block::of(bytes.len() / size / words, word), bytes.len() / size / words)
    }

    fn merge<F: Float>(own: &mut [u8], other: &[u8]) {
        let (size, words, simd) = (size_of::<F>(), F::SUM.words(), Simd::best());
        for (own, other) in own.chunks_mut(LANES * words * size).zip(other.chunks(LANES * words * size)) {
            let (mut block, lanes) = Entries::load::<F>(own);
            block.merge(simd, lanes, &Entries::load(other).0);
            block.for_each(lanes, |lane, word, bits| {
                own[(lane * words + word) * size..][..size].copy_from_slice(bytemuck::bytes_of(&bits));
            });
        }
    }

    fn finish<F: Float>(totals: &[u8], cells: &mut [u8]) {
        let (size, simd) = (size_of::<F>(), Simd::best());
        for (totals, cells) in totals.chunks(LANES * F::SUM.words() * size).zip(cells.chunks_mut(LANES * size)) {
            let (block, mut new) = (Entries::load::<F>(totals).0, bytemuck::pod_collect_to_vec::<u8, F>(cells));
            block.finish(simd, &mut new);
            for ((cell, new), _) in
                cells.chunks_mut(size).zip(new).zip(block.0[0]).filter(|(_, header)| *header != F::word(0))
            {
                cell.copy_from_slice(bytemuck::bytes_of(&new));
            }
        }
    }
}
