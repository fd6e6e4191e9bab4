//! The grid statements of a program: loops with their regions, edges, cells and swaps.

use std::array;

use super::grids::Grid;
use super::plain::{Place, either};
use super::term::{INDICES, MAX_RANK, Margins, Offset, Term, plus};
use super::types::Type;
use super::{Generator, block, list, tuple};

/// One in so many programs, fusable or not, has a snapshot or a reduction besides.
const OBSERVED_EVERY: u64 = 3;

/// The loop that is being written.
#[derive(Default)]
pub struct Scope {
    /// The axes that it has no index for, as on an edge.
    pub fixed: [bool; MAX_RANK],
    pub locals: Vec<Local>,
    /// Whether its next statement is the first of an `else`, which reads the grids as they were at the `if`.
    pub is_in_else: bool,
    margins: Margins,
}

#[derive(Clone)]
pub struct Local {
    pub term: Term,
    pub ty: Type,
}

impl Scope {
    pub fn is_full(&self) -> bool {
        !self.fixed.contains(&true)
    }

    pub fn free_axes(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).filter(|&axis| !self.fixed[axis])
    }

    pub fn require(&mut self, margins: Margins) {
        self.margins = self.margins.union(margins);
    }

    /// How many cells its region must leave out, at both ends of each axis.
    pub fn borders(&self) -> [[i64; 2]; MAX_RANK] {
        self.margins.0.map(|sides| sides.map(|margin| margin.unwrap_or(0).max(0)))
    }
}

impl Generator {
    pub(super) fn time_loop(&mut self) -> Vec<String> {
        self.in_time_loop = true;
        let mut statements = vec![self.full_loop(Some(self.grids[0].clone()))];
        for grid in self.grids.clone().into_iter().skip(1).filter(|grid| grid.written) {
            if !grid.is_full(self.rank) {
                statements.push(self.partial_loop(&grid, array::from_fn(|axis| !grid.axes.contains(&axis))));
            } else if grid.cell_type() == self.grids[0].cell_type() && self.chance(0.5) {
                statements
                    .push(vec![either(format!("swap(a, {});", grid.name), format!("a.swap(&mut {});", grid.name))]);
            } else {
                statements.push(self.full_loop(Some(grid)));
            }
        }
        if !self.simple && statements.len() < 3 && self.chance(0.35) {
            statements.push(if self.chance(0.5) { self.full_loop(None) } else { self.red_black() });
        }
        if !self.fusable {
            // The kinds take turns, so that a few dozen programs have several of each.
            let first = self.number / 2;
            statements.extend((first..first + self.random.u64(1..=3)).map(|kind| self.barrier(kind)));
        }
        self.random.shuffle(&mut statements);
        if self.number % OBSERVED_EVERY == 1 {
            let takes_snapshots = self.rank < MAX_RANK && (self.number / OBSERVED_EVERY).is_multiple_of(2);
            let observer = if takes_snapshots { self.snapshot() } else { self.reducing_loop() };
            statements.insert(self.random.usize(..=statements.len()), observer);
        }
        self.in_time_loop = false;
        block(self.pick(&["for t in 0..steps", "for t in 0..steps", "for t in 1..=steps"]), statements.concat())
    }

    pub(super) fn full_targets(&self) -> Vec<Grid> {
        self.grids.iter().filter(|grid| grid.written && grid.is_full(self.rank)).cloned().collect()
    }

    pub(super) fn any_target(&mut self) -> Grid {
        self.pick(&self.full_targets())
    }

    /// A loop over all axes.
    pub(super) fn full_loop(&mut self, target: Option<Grid>) -> Vec<String> {
        self.scope = Scope::default();
        let target = target.unwrap_or_else(|| self.any_target());
        let mut body = self.update(&target);
        if !self.simple && self.chance(0.3) {
            let next = self.any_target();
            body.extend(self.update(&next));
        }
        if !self.fusable && self.chance(0.3) {
            body.extend(self.reduction());
        }
        self.forall(&target, body)
    }

    fn red_black(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let target = self.any_target();
        let parity = INDICES[..self.rank].join(" + ");
        let body = vec![self.assign_anything(&target, 0)];
        let body = self.guarded(&format!("({parity}) % 2 == colour"), body);
        block("for colour in 0..2", self.forall(&target, body))
    }

    fn barrier(&mut self, kind: u64) -> Vec<String> {
        match kind % 6 {
            0 => self.point_loops().unwrap_or_else(|| self.scaled_loop()),
            1 => self.scaled_loop(),
            2 | 4 => self.reducing_loop(),
            3 => self.gathering_loop(),
            _ => self.edge_or_transposition(),
        }
    }

    /// A loop that starts with a reduction, and may have more, or a write to what they read.
    fn reducing_loop(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let (target, mut body) = (self.any_target(), self.reduction());
        if self.chance(0.5) {
            body.extend(self.reduction());
        }
        if self.chance(0.4) {
            body.push(self.assign_anything(&target, 0));
        }
        self.forall(&target, body)
    }

    /// A loop that assigns to another layer of a new grid in each step.
    fn snapshot(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let (target, ty, axis) = (self.any_target(), self.any_type(), self.random.usize(..self.rank));
        let value = self.expression(ty, 1);
        let value = if ty.is_float() { value.scaled_to(1.0) } else { value };
        self.scope.require(value.margins);
        let mut axes = Vec::from_iter((0..self.rank).map(|axis| (format!("shape[{axis}]"), INDICES[axis].to_owned())));
        axes.insert(axis, ("steps + 1".into(), "t".into()));
        let (shape, subscripts): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let place = Place::new(&self.output_grid("past", ty, shape), list(subscripts), String::new());
        let body = vec![self.assignment(&place, "=", &value.text)];
        self.forall(&target, body)
    }

    fn gathering_loop(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let target = self.any_target();
        let value = self.gather(target.ty).join('-', &self.gather(target.ty));
        let body = vec![self.assign(&target, &value)];
        self.forall(&target, body)
    }

    /// A single cell counts as an edge.
    fn edge_or_transposition(&mut self) -> Vec<String> {
        let target = self.any_target();
        match self.random.u32(..5) {
            0 if self.rank > 1 => {
                self.scope = Scope::default();
                let mut indices = Vec::from_iter(INDICES[..self.rank].iter().map(|&index| index.to_owned()));
                let range = |axis| if axis < 2 { "0..side".into() } else { format!("0..n{axis}") };
                let ranges: Vec<String> = (0..self.rank).map(range).collect();
                let own = Place { is_bare: true, ..Place::new(target.name, list(indices.clone()), String::new()) };
                indices.swap(0, 1);
                let body =
                    vec![self.assignment(&own, "=", &Place::new(target.name, list(indices), String::new()).text())];
                self.forall_in(&tuple(ranges.clone()), &ranges, body)
            }
            0 | 1 => self.partial_loop(&target, [true; MAX_RANK]),
            _ => {
                let edge = self.random.usize(..self.rank);
                self.partial_loop(&target, array::from_fn(|axis| axis == edge))
            }
        }
    }

    /// An assignment that has no index along the `fixed` axes.
    fn partial_loop(&mut self, target: &Grid, fixed: [bool; MAX_RANK]) -> Vec<String> {
        self.needs_cells = true;
        self.scope = Scope { fixed, ..Scope::default() };
        let value = self.expression(target.ty, 1);
        let value = if target.ty.is_float() { value.scaled_to(1.0) } else { value };
        self.scope.require(value.margins);
        let operator = if target.ty.is_float() { "=" } else { self.pick(&["=", "+="]) };
        let place = self.subscripted(target, Offset::default());
        let body = vec![self.assignment(&place, operator, &value.text)];
        match self.scope.free_axes(self.rank).count() {
            0 => [vec![self.region(&[])], body].concat(),
            _ => self.forall(target, body),
        }
    }

    /// Wraps `body` in a loop over a region that keeps its accesses legal.
    pub(super) fn forall(&mut self, target: &Grid, body: Vec<String>) -> Vec<String> {
        let axes: Vec<usize> = self.scope.free_axes(self.rank).collect();
        let margins = self.scope.borders();
        let widths: Vec<i64> = axes.iter().map(|&axis| margins[axis][0].max(margins[axis][1])).collect();
        let mut ranges: Vec<String> =
            (0..).zip(&widths).map(|(axis, width)| format!("{width}..n{axis} - {width}")).collect();
        let region = if !self.scope.is_full() || self.chance(0.35) {
            ranges = axes.iter().map(|&axis| self.range(axis, margins[axis])).collect();
            tuple(ranges.clone())
        } else if widths.iter().any(|&width| width != widths[0]) {
            format!("{}.interior({widths:?})", target.name)
        } else if widths[0] > 0 {
            format!("{}.interior({})", target.name, widths[0])
        } else {
            target.name.into()
        };
        // Shifted across a periodic seam, an index counts on.
        let extend = either(format!("#[boundary(extend)] let _ = {};", self.indices()), "");
        self.forall_in(&region, &ranges, [vec![extend], body].concat())
    }

    fn indices(&self) -> String {
        tuple(self.scope.free_axes(self.rank).map(|axis| INDICES[axis].into()).collect())
    }

    /// A loop over `region`, which has these `ranges`.
    pub(super) fn forall_in(&self, region: &str, ranges: &[String], body: Vec<String>) -> Vec<String> {
        let head = either(format!("forall {} in {region}", self.indices()), "");
        block(&head, [vec![self.region(ranges)], body].concat())
    }

    fn range(&mut self, axis: usize, margins: [i64; 2]) -> String {
        let [low, high] = margins.map(|margin| margin + self.pick(&[0, 0, 0, 1, 2]));
        let moves = !self.fusable && self.in_time_loop && self.chance(0.2);
        let start = if moves { plus("t", low) } else { low.to_string() };
        let length = format!("n{axis}");
        let range = if self.chance(0.2) {
            format!("{start}..={}", plus(&length, -high - 1))
        } else {
            format!("{start}..{}", plus(&length, -high))
        };
        match self.spelling.u32(..12) {
            step @ (2 | 3) => format!("({range}).step_by({step})"),
            _ => range,
        }
    }
}
