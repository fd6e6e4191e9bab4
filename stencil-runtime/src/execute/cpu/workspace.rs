//! Each thread's memory for what lives only as long as a subtile.

use super::axes::ALONG;
use super::row::Array;
use crate::execute::host::memory::{CACHE_LINE, HostMemory};
use std::cell::RefCell;
use stencil_ir::{Cells, MAX_RANK};

thread_local! {
    pub(super) static WORKSPACES: RefCell<Workspaces> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Workspaces {
    /// What the row functions are given, one for each of the schedule's locations.
    pub arrays: Vec<Array>,
    /// For each of those that is a copy of a view or a shared value.
    pub places: Vec<Workspace>,
    /// For the carried values.
    pub carried: Vec<Workspace>,
    /// For the values that are reduced or scattered.
    pub terms: Vec<Workspace>,
    /// The stage's values that are computed in a workspace and then copied to their places, each with its position.
    pub staged: Vec<(usize, Array)>,
}

/// Makes sure that there are `count` workspaces.
pub(super) fn at_least(workspaces: &mut Vec<Workspace>, count: usize) -> &mut [Workspace] {
    if workspaces.len() < count {
        workspaces.resize_with(count, || Workspace(zeros(CACHE_LINE)));
    }
    &mut workspaces[..count]
}

/// A buffer that grows to what is asked of it.
pub(super) struct Workspace(pub HostMemory);

impl Workspace {
    /// What it held may be lost.
    pub fn holding(&mut self, bytes: usize) -> &mut HostMemory {
        if self.0.size() < bytes {
            self.0 = zeros(bytes.next_power_of_two());
        }
        &mut self.0
    }

    /// Grows so that no [`Workspace::array`] over `area` will move it, whatever the size of its cells.
    pub fn reserve(&mut self, area: &Cells) {
        self.holding(area.count() / area.length(ALONG) * (area.length(ALONG) * size_of::<u64>() + 3 * CACHE_LINE));
    }

    /// An array over `area` with no padding.
    pub fn dense(&mut self, area: &Cells, cell_size: usize) -> Array {
        Array::new(self.holding(area.count() * cell_size), cell_size, 0, area, area.dense_strides([true; MAX_RANK]))
    }

    /// An array over `area`, in which a cell starts a cache line if it would in a grid.
    pub fn array(&mut self, area: &Cells, cell_size: usize) -> Array {
        let lanes = CACHE_LINE / cell_size;
        let first = area.start[ALONG].rem_euclid(lanes as i64) as usize;
        let mut padded = *area;
        // With an odd number of lines, neighbouring rows fall into different sets of the cache.
        padded.end[ALONG] = area.start[ALONG] + (((first + area.length(ALONG)).div_ceil(lanes) | 1) * lanes) as i64;
        let memory = self.holding(padded.count() * cell_size);
        Array::new(memory, cell_size, first, area, padded.dense_strides([true; MAX_RANK]))
    }
}

fn zeros(bytes: usize) -> HostMemory {
    HostMemory::zeros(bytes).expect("the host has room for a subtile")
}
