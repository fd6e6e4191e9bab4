//! Memory that remembers who used each cell.

use super::Fault;
use crate::gpu::kernel::LANES;
use stencil_ir::{Type, Value};

/// Who makes an access, and after how many barriers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub block: u32,
    pub thread: u32,
    /// A block's barrier counts here too.
    pub warp_barriers: u32,
    pub block_barriers: u32,
}

impl Moment {
    /// Whether this access is certain to come before `later`.
    fn precedes(self, later: Moment) -> bool {
        let same_warp = self.thread / LANES == later.thread / LANES;
        self.block == later.block
            && (self.thread == later.thread
                || self.block_barriers < later.block_barriers
                || (same_warp && self.warp_barriers < later.warp_barriers))
    }
}

#[derive(Clone, Default)]
struct History {
    write: Option<Moment>,
    /// The first and the latest of the reads that no barrier has closed. Threads run in order, so
    /// these are the two that lie farthest apart.
    reads: Option<[Moment; 2]>,
    is_awaited: bool,
}

pub(super) struct Array {
    bytes: Vec<u8>,
    history: Vec<History>,
    pub accesses: u64,
}

impl Array {
    pub fn new(bytes: Vec<u8>) -> Array {
        Array { bytes, history: Vec::new(), accesses: 0 }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// `first`, if an access to `cells` cells from there is aligned and inside the array.
    pub fn check(&mut self, ty: Type, first: i64, cells: usize) -> Result<usize, Fault> {
        self.accesses += 1;
        let length = self.bytes.len() / ty.size();
        self.history.resize(length, History::default());
        let first = usize::try_from(first).ok().filter(|first| first + cells <= length).ok_or(Fault::OutOfBounds)?;
        if first.is_multiple_of(cells) { Ok(first) } else { Err(Fault::Misaligned) }
    }

    fn settled(&mut self, cell: usize, now: Moment) -> Result<&mut History, Fault> {
        match &mut self.history[cell] {
            History { is_awaited: true, .. } => Err(Fault::UnfinishedFetch),
            History { write: Some(write), .. } if !write.precedes(now) => Err(Fault::Race),
            history => Ok(history),
        }
    }

    pub fn read(&mut self, ty: Type, cell: usize, now: Moment) -> Result<Value, Fault> {
        let history = self.settled(cell, now)?;
        let is_open = |first: &Moment| first.block_barriers == now.block_barriers;
        history.reads = Some([history.reads.map(|reads| reads[0]).filter(is_open).unwrap_or(now), now]);
        Ok(Value::load(ty, &self.bytes, cell))
    }

    pub fn write(&mut self, cell: usize, value: Value, now: Moment) -> Result<(), Fault> {
        if !self.settled(cell, now)?.reads.iter().flatten().all(|read| read.precedes(now)) {
            return Err(Fault::Race);
        }
        self.land(cell, value, now);
        Ok(())
    }

    /// Starts a fetch, which may write the cell at any time until it is awaited.
    pub fn reserve(&mut self, ty: Type, cell: usize, now: Moment) -> Result<(), Fault> {
        self.write(cell, ty.of(0), now)?;
        self.history[cell].is_awaited = true;
        Ok(())
    }

    pub fn land(&mut self, cell: usize, value: Value, now: Moment) {
        self.history[cell] = History { write: Some(now), ..History::default() };
        value.store(&mut self.bytes, cell);
    }
}
