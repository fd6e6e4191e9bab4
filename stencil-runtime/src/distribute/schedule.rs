//! The buffers of a phase's subdomains, and the copies and messages that fill them.
//!
//! Each rank works out only what it needs itself, and tells those who hold it.

use super::link::Link;
use super::needs::Need;
use super::partition::Partition;
use super::phases::Role;
use super::subdomains::Subdomain;
use super::task::{Item, Task};
use super::window::Window;
use crate::execute::boxes::Addressing;
use std::collections::BTreeMap;
use stencil_ir::{Cells, Layout, MAX_RANK};

/// The numbers that ask for one box: its trip, its grid, and its two ends along each axis.
const WISH_LENGTH: usize = 2 + 2 * MAX_RANK;

/// Buffers are numbered: first the grids' own, then the [`Schedule::workspace`].
pub(super) struct Schedule {
    /// The steps in a time tile; `None` if no rank needs halos.
    pub depth: Option<u64>,
    /// The first works on the interior.
    pub subdomains: Vec<Placed>,
    /// The grid and the layout of each further buffer.
    pub workspace: Vec<(usize, Layout)>,
    /// By [`Trip`].
    pub routes: [Route; 3],
    /// From the bands to the first subdomain's buffers.
    pub returns: Vec<[End; 2]>,
}

/// A subdomain, with a buffer for each grid.
pub(super) struct Placed {
    pub subdomain: Subdomain,
    pub buffers: Vec<usize>,
    pub layouts: Vec<Layout>,
    windows: Vec<Vec<Window>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trip {
    /// Before the first step, to the first subdomain, for the grids that are not divided like its work.
    Out,
    /// In each time tile, to the bands.
    Halo,
    /// After the last step, back from [`Trip::Out`].
    Back,
}

const TRIPS: [Trip; 3] = [Trip::Out, Trip::Halo, Trip::Back];

/// One end of the way of a box of cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub grid: usize,
    pub buffer: usize,
    pub place: Addressing,
    /// In global indices, which both ends agree on.
    pub cells: Cells,
}

#[derive(Default)]
pub(super) struct Route {
    pub local: Vec<[End; 2]>,
    /// By the other rank, in the order of its list.
    pub sends: BTreeMap<usize, Vec<End>>,
    pub receives: BTreeMap<usize, Vec<End>>,
}

impl Placed {
    fn end(&self, grid: usize, cells: &Cells) -> End {
        End::new(grid, self.buffers[grid], &self.layouts[grid], &self.windows[grid], cells)
    }
}

impl End {
    fn new(grid: usize, buffer: usize, layout: &Layout, windows: &[Window], cells: &Cells) -> End {
        let first: Vec<usize> =
            windows.iter().zip(cells.start).map(|(window, start)| window.local(start) as usize).collect();
        let is_inside = (0..cells.rank()).all(|axis| first[axis] + cells.length(axis) <= layout.shape()[axis]);
        // The copy kernel trusts this.
        assert!(is_inside, "a box is outside its buffer");
        let place = Addressing::new(cells.start, layout.position(&first), Addressing::in_grid(layout).strides);
        End { grid, buffer, place, cells: *cells }
    }

    /// Its part that lies in `bounds`, if it has one.
    pub fn within(&self, bounds: &Cells) -> Option<End> {
        Some(End { cells: self.cells.intersection(bounds), ..*self }).filter(|end| !end.cells.is_empty())
    }
}

impl Task<'_> {
    fn home_windows(&self, grid: usize) -> Vec<Window> {
        self.summary.homes[grid].partition.0.iter().map(|cut| Window::of(&cut.of_rank(self.rank))).collect()
    }

    fn home(&self, grid: usize, cells: &Cells) -> End {
        End::new(grid, grid, &self.summary.homes[grid].local, &self.home_windows(grid), cells)
    }

    /// Whether a trip takes a grid from its own buffers, and not from those of the first subdomain.
    fn leaves_home(&self, trip: Trip, grid: usize) -> bool {
        trip == Trip::Out || self.phase.roles[grid] == Role::Read
    }

    fn place(&self, subdomain: Subdomain, main: Option<&Placed>, workspace: &mut Vec<(usize, Layout)>) -> Placed {
        let (homes, mut buffers, mut layouts) = (&self.summary.homes, Vec::new(), Vec::new());
        let windows: Vec<Vec<Window>> = (0..homes.len()).map(|grid| subdomain.windows(self, grid)).collect();
        for (grid, home) in homes.iter().enumerate() {
            let mut axes = windows[grid].iter().zip(self.home_windows(grid)).zip(home.whole.shape());
            let holds_share = axes.all(|((window, own), &whole)| window.is_like(own, whole));
            let (buffer, layout) = match (&self.phase.roles[grid], main) {
                (role, Some(main)) if role.is_merged() => (main.buffers[grid], main.layouts[grid].clone()),
                (Role::Read, _) if holds_share => (grid, home.local.clone()),
                (role, None) if *role != Role::Read && self.is_at_home(grid) => (grid, home.local.clone()),
                _ => {
                    let mut shape = subdomain.shape(self, grid);
                    shape[0] += self.ledger_layers(grid);
                    let layout = Layout::new(home.whole.ty(), &shape).expect("it is part of a grid");
                    workspace.push((grid, layout.clone()));
                    (homes.len() + workspace.len() - 1, layout)
                }
            };
            buffers.push(buffer);
            layouts.push(layout);
        }
        Placed { subdomain, buffers, layouts, windows }
    }

    /// All ranks make theirs together.
    pub fn schedule(&self, link: &Link, wanted_depth: Option<u64>) -> Schedule {
        let [least] = link.greatest([self.best_depth(wanted_depth).map_or(i64::MIN, |depth| -(depth as i64))]);
        let depth = (least > i64::MIN).then(|| least.unsigned_abs());
        let (mut subdomains, mut workspace) = (Vec::new(), Vec::new());
        for subdomain in self.subdomains(depth.unwrap_or(1)) {
            subdomains.push(self.place(subdomain, subdomains.first(), &mut workspace));
        }
        let (main, bands) = subdomains.split_first().expect("there is a subdomain on the interior");
        let source = |trip, grid, cells: &Cells| {
            if self.leaves_home(trip, grid) { self.home(grid, cells) } else { main.end(grid, cells) }
        };

        let (mut routes, mut wishes) = (<[Route; 3]>::default(), vec![Vec::new(); self.ranks]);
        let mut ask = |trip: Trip, grid: usize, cells: &Cells, to: &dyn Fn(&Cells) -> End| {
            let route = &mut routes[trip as usize];
            let home = &self.summary.homes[grid];
            let holders = if self.leaves_home(trip, grid) { home.partition.clone() } else { self.partition(grid) };
            for (holder, chunk) in holders.holders(self.rank, cells) {
                if holder == self.rank {
                    route.local.push([source(trip, grid, &chunk), to(&chunk)]);
                    continue;
                }
                route.receives.entry(holder).or_default().push(to(&chunk));
                let ends = chunk.ranges().flat_map(|range| [range.start, range.end]).chain(std::iter::repeat(0));
                wishes[holder].extend([trip as i64, grid as i64].into_iter().chain(ends).take(WISH_LENGTH));
            }
        };
        for (grid, role) in self.phase.roles.iter().enumerate() {
            let needed = |placed: &Placed| placed.subdomain.needs.grids.get(&grid).map(Need::boxes).unwrap_or_default();
            if main.buffers[grid] != grid {
                let share = |partition: &Partition| partition.share(self.rank, self.summary.shape(grid));
                let fetched = if *role == Role::Read { needed(main) } else { vec![share(&self.partition(grid))] };
                fetched.iter().for_each(|cells| ask(Trip::Out, grid, cells, &|chunk| main.end(grid, chunk)));
                if *role != Role::Read {
                    ask(Trip::Back, grid, &share(&self.summary.homes[grid].partition), &|chunk| self.home(grid, chunk));
                }
            }
            for band in bands.iter().filter(|band| band.buffers[grid] != grid && !role.is_merged()) {
                needed(band).iter().for_each(|cells| ask(Trip::Halo, grid, cells, &|chunk| band.end(grid, chunk)));
            }
        }
        for (asker, list) in link.swap_lists(&wishes).iter().enumerate() {
            for wish in list.chunks(WISH_LENGTH) {
                let (trip, grid) = (TRIPS[wish[0] as usize], wish[1] as usize);
                let cells =
                    wish[2..].chunks(2).take(self.summary.shape(grid).len()).map(|ends| ends[0]..ends[1]).collect();
                routes[trip as usize].sends.entry(asker).or_default().push(source(trip, grid, &cells));
            }
        }

        let results = bands.iter().flat_map(|band| {
            band.subdomain.target.iter().filter_map(move |(item, cells)| match *item {
                Item::Result(grid) => Some([band.end(grid, cells), main.end(grid, cells)]),
                Item::Counted(_) => None,
            })
        });
        Schedule { depth, returns: results.collect(), subdomains, workspace, routes }
    }
}
