//! A rank's share of a grid, and the way of cells between the shares and the host.

use super::Cluster;
use super::environment::lock;
use super::partition::{Partition, least_surface};
use crate::device::{AnyGrid, Device, Share, part};
use crate::error::{Error, Result};
use crate::execute::boxes::{Addressing, BoxCopy};
use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use stencil_ir::{Cells, Layout, Type};

const MOST_SHAPES_REMEMBERED: usize = 256;

/// The cells of a whole grid that this rank holds.
#[derive(Clone)]
pub(super) struct Held {
    pub whole: Layout,
    cells: Cells,
    pub partition: Partition,
    /// Whether several ranks hold all of the grid.
    is_replicated: bool,
    /// Tells the grid's contents from those of any other grid, and from its own at other times.
    pub stamp: u64,
}

impl Share for Held {
    fn whole(&self) -> &Layout {
        &self.whole
    }

    fn cells(&self) -> Cells {
        self.cells
    }

    fn is_split(&self) -> bool {
        self.partition.is_split()
    }

    fn digest(&self, bytes: &[u8]) -> Option<[u8; 32]> {
        self.is_replicated.then(|| blake3::hash(bytes).into())
    }

    fn renewed(&self) -> Box<dyn Share> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Box::new(Held { stamp: LAST.fetch_add(1, Relaxed), ..self.clone() })
    }
}

pub(super) fn held(grid: &AnyGrid) -> &Held {
    let share = grid.share.as_deref().and_then(|share| (share as &dyn Any).downcast_ref());
    share.expect("a grid on a distributed device has a share")
}

impl Cluster {
    pub(super) fn shares(
        &self,
        device: &Device,
        (ty, count): (Type, usize),
        shape: &[usize],
        replicates: bool,
    ) -> Result<Vec<AnyGrid>> {
        let allocate = || {
            let too_large = || Error::Shape(format!("a grid of {ty} with shape {shape:?} is too large to address"));
            let whole = Layout::new(ty, shape).ok_or_else(too_large)?;
            let partition = if replicates { Partition::replicated(shape.len()) } else { self.partition(shape) };
            let (cells, is_replicated) = (partition.share(self.rank, shape), self.ranks > 1 && !partition.is_split());
            let share = Held { whole, cells, partition, is_replicated, stamp: 0 };
            let component = |_| {
                let mut component = AnyGrid::zeros(device, ty, &cells.lengths()[..shape.len()])?;
                component.share = Some(share.renewed());
                Ok(component)
            };
            (0..count).map(component).collect::<Result<Vec<_>>>()
        };
        let task = ("zeros", ty, count, shape, replicates);
        let components = device.agree(task, allocate()).inspect_err(|_| lock(&self.kept).clear(device))?;
        let (mut known, partition) = (lock(&self.partitions), &held(&components[0]).partition);
        let is_new = known.iter().all(|(_, other)| other != partition);
        if partition.is_split() && known.len() < MOST_SHAPES_REMEMBERED && is_new {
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

    pub(super) fn gather(&self, components: &[AnyGrid], cells: &Cells, zeros: Result<&mut [u8]>) -> Result<()> {
        let (share, size) = (held(&components[0]), part::cell_bytes(components));
        let own = zeros.and_then(|all| {
            let read = |own: &Cells, bytes: &mut [u8], copy: BoxCopy| {
                part::read(components, own, bytes).map(|()| copy.on_host(bytes, all))
            };
            for_each_chunk(share.cells, cells, size, read).map(|()| all)
        });
        if !share.partition.is_split() {
            return own.map(drop);
        }
        let mut link = lock(&self.link);
        link.agree(("read", cells, share.whole.shape(), size), own).map(|all| link.xor(all))
    }
}

pub(super) fn scatter(components: &mut [AnyGrid], cells: &Cells, all: &[u8]) -> Result<()> {
    components.iter_mut().for_each(AnyGrid::mark_written);
    let outcome = for_each_chunk(components[0].cells(), cells, part::cell_bytes(components), |own, bytes, copy| {
        BoxCopy { from: copy.to, to: copy.from, ..copy }.on_host(all, bytes);
        part::write(components, own, bytes)
    });
    let first = &components[0];
    first.device().agree(("write", cells, first.shape(), first.digest(all)), outcome)
}

/// Hands `take` each chunk of `wanted` that is in `share`, in the share's own indices; with room for its cells, of
/// `size` bytes each, and the copy from there to `wanted`.
fn for_each_chunk(
    share: Cells,
    wanted: &Cells,
    size: usize,
    mut take: impl FnMut(&Cells, &mut [u8], BoxCopy) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    share.intersection(wanted).chunks(part::CHUNK_BYTES / size).try_for_each(|cells| {
        bytes.resize(cells.count() * size, 0);
        let copy = BoxCopy { size, cells, from: Addressing::packed(&cells, 0), to: Addressing::packed(wanted, 0) };
        take(&cells.with_halo([share.start.map(|first| -first); 2]), &mut bytes, copy)
    })
}
