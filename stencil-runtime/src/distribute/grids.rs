//! A rank's share of a grid, and the way of cells between the shares and the host.

use super::Cluster;
use super::environment::lock;
use super::partition::{Partition, least_surface};
use crate::device::Device;
use crate::engine::{BoxCopy, Place};
use crate::error::{Error, Result};
use crate::grid::AnyGrid;
use crate::grid::part::{self, Part};
use bytemuck::Pod;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use stencil_compiler::call::Layout;
use stencil_compiler::number::Type;

const MOST_SHAPES_REMEMBERED: usize = 256;

/// Which cells of a whole grid an [`AnyGrid`] holds.
pub(crate) struct Share {
    pub whole: Layout,
    pub cells: Vec<Range<usize>>,
    pub(super) partition: Partition,
    /// Whether several ranks hold all of the grid.
    pub is_replicated: bool,
    stamp: u64,
}

fn new_stamp() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed)
}

impl Share {
    /// Tells the grid's contents from those of any other grid, and from its own at other times.
    pub(super) fn stamp(&self) -> u64 {
        self.stamp
    }

    /// Every rank says so, whether or not its own cells change.
    pub fn mark_written(&mut self) {
        self.stamp = new_stamp();
    }

    /// The cells of `part` that it holds: as a box of its own, and as one of `part`.
    fn overlap(&self, part: &Part) -> [Vec<Range<usize>>; 2] {
        [&self.cells[..], part].map(|frame| {
            let common = self.cells.iter().zip(part).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
            let moved = |(range, frame): (Range<usize>, &Range<usize>)| match range.is_empty() {
                true => 0..0,
                false => range.start - frame.start..range.end - frame.start,
            };
            common.zip(frame).map(moved).collect()
        })
    }
}

impl Clone for Share {
    fn clone(&self) -> Share {
        Share {
            whole: self.whole.clone(),
            cells: self.cells.clone(),
            partition: self.partition.clone(),
            is_replicated: self.is_replicated,
            stamp: new_stamp(),
        }
    }
}

pub(super) fn share_of(components: &[AnyGrid]) -> &Share {
    components[0].share.as_ref().expect("a grid on a distributed device has a share")
}

impl Cluster {
    /// The components of a new grid.
    pub fn zeros(&self, device: &Device, (ty, count): (Type, usize), shape: &[usize]) -> Result<Vec<AnyGrid>> {
        let allocate = || {
            let too_large = || Error::Shape(format!("a grid of {ty} with shape {shape:?} is too large to address"));
            let whole = Layout::new(ty, shape).ok_or_else(too_large)?;
            let partition =
                if device.replicates() { Partition::replicated(shape.len()) } else { self.partition(shape) };
            let cells: Vec<_> = partition
                .share(self.rank, shape)
                .iter()
                .map(|range| range.start as usize..range.end as usize)
                .collect();
            let lengths: Vec<usize> = cells.iter().map(Range::len).collect();
            let is_replicated = self.ranks > 1 && !partition.is_split();
            let share = Share { whole, cells, partition, is_replicated, stamp: 0 };
            let component = |_| {
                let mut component = AnyGrid::zeros(device, ty, &lengths)?;
                component.share = Some(share.clone());
                Ok(component)
            };
            (0..count).map(component).collect::<Result<Vec<_>>>()
        };
        let task = ("zeros", ty, count, shape, device.replicates());
        let components = self.agree(task, allocate()).inspect_err(|_| lock(&self.kept).clear(device))?;

        let (mut known, partition) = (lock(&self.partitions), &share_of(&components).partition);
        if partition.is_split()
            && known.len() < MOST_SHAPES_REMEMBERED
            && known.iter().all(|(_, other)| other != partition)
        {
            known.push((shape.to_vec(), partition.clone()));
        }
        Ok(components)
    }

    /// A grid that is a few cells longer or shorter than an earlier one, as staggered grids are, is cut where that is.
    /// Otherwise each call would have to move it.
    fn partition(&self, shape: &[usize]) -> Partition {
        let is_alike = |(other, partition): &&(Vec<usize>, Partition)| {
            let is_near = |(&a, &b): (&usize, &usize)| a.abs_diff(b) <= (a / 16).min(8);
            other.len() == shape.len()
                && other.iter().zip(shape).all(is_near)
                && !partition.share(self.ranks - 1, shape).is_empty()
        };
        if let Some((_, partition)) = lock(&self.partitions).iter().find(is_alike) {
            return partition.clone();
        }
        let chosen = self.splits.iter().find(|parts| parts.len() == shape.len());
        Partition::new(shape, &chosen.cloned().unwrap_or_else(|| least_surface(shape, self.ranks)))
    }

    /// Like [`part::read`], for a box of the whole grid. Every rank gets it, in the place of its `zeros`.
    pub fn read<T: Pod>(&self, components: &[AnyGrid], part: &Part, zeros: Result<Vec<T>>) -> Result<Vec<T>> {
        let share = share_of(components);
        let own = zeros.and_then(|mut cells| {
            let outcome = for_each_piece(share, part, size_of::<T>(), |own, bytes, copy| {
                part::read(components, own, bytes).map(|()| copy.on_host(bytes, bytemuck::cast_slice_mut(&mut cells)))
            });
            outcome.map(|()| cells)
        });
        if !share.partition.is_split() {
            return own;
        }
        let mut link = lock(&self.link);
        let mut cells = link.agree(("read", part, share.whole.shape(), size_of::<T>()), own)?;
        link.xor(bytemuck::cast_slice_mut(&mut cells));
        Ok(cells)
    }

    /// Like [`part::write`], for a box of the whole grid. Each rank keeps the cells of its share.
    pub fn write(&self, components: &mut [AnyGrid], part: &Part, cells: &[u8]) -> Result<()> {
        components.iter_mut().flat_map(|component| &mut component.share).for_each(Share::mark_written);
        let share = share_of(components).clone();
        let outcome = for_each_piece(&share, part, part::cell_bytes(components), |own, bytes, copy| {
            BoxCopy { from: copy.to, to: copy.from, ..*copy }.on_host(cells, bytes);
            part::write(components, own, bytes)
        });
        self.agree(("write", part, share.whole.shape(), components[0].digest(cells)), outcome)
    }
}

/// Hands `take` each piece of `part` that `share` holds, with room for its cells and the copy from there to `part`.
fn for_each_piece(
    share: &Share,
    part: &Part,
    cell_bytes: usize,
    mut take: impl FnMut(&Part, &mut [u8], &BoxCopy<'_>) -> Result<()>,
) -> Result<()> {
    // A cell's bytes are one more axis.
    let lengths = |part: &Part| -> Vec<usize> { part.iter().map(Range::len).chain([cell_bytes]).collect() };
    let (pieces, mut bytes) =
        (share.overlap(part).map(|cells| part::chunks(&cells, part::CHUNK_BYTES / cell_bytes)), Vec::new());
    let [own, wanted] = pieces;
    own.zip(wanted).try_for_each(|(own, wanted)| {
        let (mut own_lengths, mut strides) = (lengths(&own), part::packed_strides(&lengths(part)));
        let first = wanted.iter().zip(&strides).map(|(range, stride)| range.start * stride).sum();
        // The cells of a row follow each other, so its bytes do too.
        own_lengths.pop();
        own_lengths[own.len() - 1] *= cell_bytes;
        strides.remove(own.len() - 1);
        let [from, to] = [Place { first: 0, strides: part::packed_strides(&own_lengths) }, Place { first, strides }];
        bytes.resize(part::cell_count(&own) * cell_bytes, 0);
        take(&own, &mut bytes, &BoxCopy { ty: Type::U8, lengths: &own_lengths, from: &from, to: &to })
    })
}
