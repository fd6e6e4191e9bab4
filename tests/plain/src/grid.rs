//! A `Vec` of cells, with the boundary rules as their definitions read.

use std::rc::Rc;

use crate::Expected;
use crate::float::{IS_IN_DOUBT, hashed};
use crate::number::{Cell, Number};

#[derive(Clone, Copy)]
pub enum Rule<N> {
    None,
    Periodic,
    Clamp,
    Reflect,
    Mirror,
    Constant(N),
    OddReflect(N),
    OddMirror(N),
}

/// A clone is cheap, and keeps the cells as they were.
#[derive(Clone)]
pub struct Grid<C: Cell, const RANK: usize> {
    /// Tells its cells from those of other grids, as expressions.
    name: u64,
    shape: [i64; RANK],
    pub rules: [[Rule<C::Number>; 2]; RANK],
    /// Each with whether a rounding may have changed a decision that led to it.
    cells: Rc<Vec<(C, bool)>>,
}

/// The points of a box, in row-major order.
pub fn region<const RANK: usize>(ranges: [Vec<i64>; RANK]) -> Vec<[i64; RANK]> {
    ranges.iter().enumerate().fold(vec![[0; RANK]], |points, (axis, range)| {
        points.into_iter().flat_map(|point| range.iter().map(move |&index| with(point, axis, index))).collect()
    })
}

fn with<const RANK: usize>(mut point: [i64; RANK], axis: usize, index: i64) -> [i64; RANK] {
    point[axis] = index;
    point
}

impl<C: Cell> Grid<C, 1> {
    /// A host variable that is reduced into.
    pub fn total(start: C) -> Self {
        Grid::new(u64::MAX, [1], vec![start])
    }
}

impl<C: Cell, const RANK: usize> Grid<C, RANK> {
    pub fn new(name: u64, shape: [usize; RANK], cells: Vec<C>) -> Self {
        let cells = Rc::new(cells.into_iter().map(|cell| (cell, false)).collect());
        Grid { name, shape: shape.map(|length| length as i64), rules: [[Rule::None; 2]; RANK], cells }
    }

    pub fn shape(&self) -> [i64; RANK] {
        self.shape
    }

    pub fn swap(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.cells, &mut other.cells);
    }

    fn axis_outside(&self, point: [i64; RANK]) -> Option<usize> {
        (0..RANK).find(|&axis| point[axis] < 0 || point[axis] >= self.shape[axis])
    }

    fn position(&self, point: [i64; RANK]) -> usize {
        assert!(self.axis_outside(point).is_none(), "{point:?} is outside {:?}", self.shape);
        (0..RANK).fold(0, |position, axis| position * self.shape[axis] + point[axis]) as usize
    }

    pub fn get(&self, point: [i64; RANK]) -> C {
        let mut component = 0;
        self.by_rules(point).map(&mut |number| {
            component += 1;
            number.named(hashed(component << 8, &[self.name]))
        })
    }

    fn by_rules(&self, point: [i64; RANK]) -> C {
        let Some(axis) = self.axis_outside(point) else {
            let (cell, is_in_doubt) = self.cells[self.position(point)];
            IS_IN_DOUBT.set(IS_IN_DOUBT.get() || is_in_doubt);
            return cell;
        };
        let (index, length) = (point[axis], self.shape[axis]);
        let at = |index: i64| self.by_rules(with(point, axis, index));
        let reflected = if index < 0 { -1 - index } else { 2 * length - 1 - index };
        let mirrored = if length == 1 { reflected } else { reflected - index.signum() };
        match self.rules[axis][usize::from(index >= length)] {
            Rule::None => panic!("{point:?} is outside {:?}", self.shape),
            Rule::Periodic => at(index.rem_euclid(length)),
            Rule::Clamp => at(index.clamp(0, length - 1)),
            Rule::Reflect => at(reflected),
            Rule::Mirror => at(mirrored),
            Rule::Constant(x) => self.cells[0].0.map(&mut |_| x),
            Rule::OddReflect(x) => at(reflected).map(&mut |number| x + x - number.closed()),
            Rule::OddMirror(x) => at(mirrored).map(&mut |number| x + x - number.closed()),
        }
    }

    /// Changes a cell, if `is_on`. The doubt of all that was computed since the last update goes with it.
    pub fn update(&mut self, point: [i64; RANK], is_on: bool, change: &dyn Fn(&mut C)) {
        let (position, mut cell) = (self.position(point), self.get(point));
        if is_on {
            change(&mut cell);
        }
        Rc::make_mut(&mut self.cells)[position] = (cell, IS_IN_DOUBT.take());
    }

    pub fn expected(&self) -> Vec<Expected> {
        let mut numbers = Vec::new();
        for &(cell, is_in_doubt) in self.cells.iter() {
            cell.map(&mut |number| {
                let expected = number.expected();
                numbers.push(if is_in_doubt { Expected { error: f64::INFINITY, ..expected } } else { expected });
                number
            });
        }
        numbers
    }
}
