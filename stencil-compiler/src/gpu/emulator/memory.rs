//! Memory that remembers who used each cell.

use super::Fault;
use crate::gpu::kernel::LANES;
use std::collections::HashMap;
use stencil_ir::{Op, Type, Value};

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
    /// Whether this access is certain to come before a `later` one of the same block.
    fn precedes(self, later: Moment) -> bool {
        let same_warp = self.thread / LANES == later.thread / LANES;
        self.block == later.block
            && ((self.thread == later.thread && self.block_barriers <= later.block_barriers)
                || self.block_barriers < later.block_barriers
                || (same_warp && self.warp_barriers < later.warp_barriers))
    }
}

/// A buffer, and a cell of it.
type Counter = (usize, usize);

/// What orders the accesses of different blocks.
#[derive(Default)]
pub(super) struct Arrivals {
    /// For each counter, the arrivals that one there comes after: the latest of each block.
    behind: HashMap<Counter, HashMap<u32, Moment>>,
    /// Those of the block that is running.
    own: Vec<(Moment, Counter)>,
}

impl Arrivals {
    pub fn add(&mut self, counter: Counter, now: Moment) {
        self.own.retain(|(earlier, _)| earlier.block == now.block);
        let seen = self.own.iter().filter(|(earlier, _)| earlier.precedes(now)).flat_map(|(_, at)| &self.behind[at]);
        let seen = Vec::from_iter(seen.map(|(_, &moment)| moment));
        let behind = self.behind.entry(counter).or_default();
        for moment in seen.into_iter().chain([now]) {
            let known = behind.entry(moment.block).or_insert(moment);
            if known.precedes(moment) {
                *known = moment;
            }
        }
        self.own.push((now, counter));
    }

    /// Whether an `earlier` access is certain to come before one that is made `now`.
    fn orders(&self, earlier: Moment, now: Moment) -> bool {
        let is_behind = |counter| self.behind[counter].get(&earlier.block).is_some_and(|&its| earlier.precedes(its));
        earlier.precedes(now)
            || earlier.block != now.block && self.own.iter().any(|(own, at)| own.precedes(now) && is_behind(at))
    }
}

/// An access, with what it comes after.
pub(super) type Turn<'a> = (Moment, &'a Arrivals);

#[derive(Clone, Default)]
struct History {
    write: Option<Moment>,
    /// The first and the latest of the reads that no barrier has closed, or of such atomic changes. Threads run in
    /// order, so these are the two that lie farthest apart.
    uses: Option<[Moment; 2]>,
    are_atomic: bool,
    is_awaited: bool,
}

impl History {
    fn end_uses(&mut self, (now, arrivals): Turn<'_>) -> Result<(), Fault> {
        let are_over = self.uses.take().into_iter().flatten().all(|used| arrivals.orders(used, now));
        if are_over { Ok(()) } else { Err(Fault::Race) }
    }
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

    fn settled(&mut self, cell: usize, (now, arrivals): Turn<'_>) -> Result<&mut History, Fault> {
        match &mut self.history[cell] {
            History { is_awaited: true, .. } => Err(Fault::UnfinishedFetch),
            History { write: Some(write), .. } if !arrivals.orders(*write, now) => Err(Fault::Race),
            history => Ok(history),
        }
    }

    /// Records a use that races only with writes, and with the other kind of use.
    fn share(&mut self, cell: usize, is_atomic: bool, turn @ (now, _): Turn<'_>) -> Result<(), Fault> {
        let history = self.settled(cell, turn)?;
        if std::mem::replace(&mut history.are_atomic, is_atomic) != is_atomic {
            history.write = history.uses.filter(|_| !is_atomic).map(|[_, latest]| latest).or(history.write);
            history.end_uses(turn)?;
        }
        let is_open = |first: &Moment| first.block != now.block || first.block_barriers == now.block_barriers;
        history.uses = Some([history.uses.map(|uses| uses[0]).filter(is_open).unwrap_or(now), now]);
        Ok(())
    }

    pub fn read(&mut self, ty: Type, cell: usize, turn: Turn<'_>) -> Result<Value, Fault> {
        self.share(cell, false, turn)?;
        Ok(Value::load(ty, &self.bytes, cell))
    }

    /// Gives what the cell held.
    pub fn combine(&mut self, op: Op, cell: usize, value: Value, turn: Turn<'_>) -> Result<Value, Fault> {
        self.share(cell, true, turn)?;
        let old = Value::load(value.ty(), &self.bytes, cell);
        op.evaluate(&[old, value]).store(&mut self.bytes, cell);
        Ok(old)
    }

    pub fn write(&mut self, cell: usize, value: Value, turn: Turn<'_>) -> Result<(), Fault> {
        self.settled(cell, turn)?.end_uses(turn)?;
        self.land(cell, value, turn.0);
        Ok(())
    }

    /// Starts a fetch, which may write the cell at any time until it is awaited.
    pub fn reserve(&mut self, ty: Type, cell: usize, turn: Turn<'_>) -> Result<(), Fault> {
        self.write(cell, ty.of(0), turn)?;
        self.history[cell].is_awaited = true;
        Ok(())
    }

    pub fn land(&mut self, cell: usize, value: Value, now: Moment) {
        self.history[cell] = History { write: Some(now), ..History::default() };
        value.store(&mut self.bytes, cell);
    }
}
