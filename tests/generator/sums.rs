//! Weighted sums of neighbours: stars, boxes and lopsided shapes, with every kind of weight.

use std::collections::BTreeMap;

use super::expression::convert;
use super::grids::Grid;
use super::plain::{Place, either};
use super::term::{Binding::*, INDICES, Offset, Term, along};
use super::types::Type;
use super::{Generator, block, list};

/// Which neighbours share a weight.
#[derive(Clone, Copy)]
enum Symmetry {
    None,
    Mirror,
    Total,
}

impl Generator {
    /// A sum that is written out.
    pub(super) fn weighted_sum(&mut self, ty: Type) -> Term {
        let grid = self.source_grid();
        let offsets = self.footprint(&grid);
        let symmetry =
            self.pick(&[Symmetry::None, Symmetry::None, Symmetry::Mirror, Symmetry::Mirror, Symmetry::Total]);
        let class = |offset: Offset| match symmetry {
            Symmetry::None => offset,
            Symmetry::Mirror => offset.map(i64::abs),
            Symmetry::Total => Offset::default(),
        };
        let mut weights: BTreeMap<Offset, Term> = offsets.iter().map(|&at| (class(at), self.weight(ty))).collect();
        if self.chance(0.5) {
            let table = self.host_value(ty, &[weights.len() as i64]);
            for (position, weight) in weights.values_mut().enumerate() {
                *weight = Term::new(format!("{table}[{position}]"), Atom, 1.0, &[]);
            }
        } else if weights.len() > 3 && self.chance(0.3) {
            weights.insert(class(self.pick(&offsets)), Term::new(ty.literal(0), Atom, 0.0, &[]));
        }
        let terms = offsets.iter().map(|&at| weights[&class(at)].times(&convert(self.read(&grid, at), grid.ty, ty)));
        terms.reduce(|sum, term| sum.join('+', &term)).expect("a footprint is never empty")
    }

    /// Statements that sum a box into `name` with unrolled loops, and the sum.
    pub(super) fn looped_sum(&mut self, name: &str, ty: Type) -> (Vec<String>, Term) {
        let grid = self.source_grid();
        let (axes, radius) = self.box_of(&grid);
        let mirrored = self.chance(0.5);
        let lengths = vec![if mirrored { radius + 1 } else { 2 * radius + 1 }; axes.len()];
        let from_host = ty == Type::Real || self.chance(0.6);
        let table = if from_host { self.host_value(ty, &lengths) } else { self.constant_table(ty, &lengths) };
        let position = |&axis: &usize| match mirrored {
            true => format!("d{}.abs()", INDICES[axis]),
            false => format!("d{} + {radius}", INDICES[axis]),
        };
        let position =
            |axis: &usize| either(format!("[{}]", position(axis)), format!("[({}) as usize]", position(axis)));
        let weight = Term::new(table + &String::from_iter(axes.iter().map(position)), Atom, 1.0, &[]);
        let subscript = |axis: &usize| match INDICES[*axis] {
            index if axes.contains(axis) => format!("{index} + d{index}"),
            index => index.into(),
        };
        let offsets = box_offsets(&axes, radius);
        let corners = [self.read(&grid, offsets[0]), self.read(&grid, offsets[offsets.len() - 1])];
        let text = Place::new(grid.name, list(grid.axes.iter().map(subscript)), self.component(&grid)).text();
        let read = Term { text, margins: corners[0].margins.union(corners[1].margins), ..corners[0] };
        let term = weight.times(&convert(read, grid.ty, ty));

        let loops = axes.iter().rev().fold(vec![format!("{name} += {term};")], |body, &axis| {
            block(&format!("for d{0} in -{radius}{1}..={radius}", INDICES[axis], either("", "_i64")), body)
        });
        let start = format!("let mut {name}: {ty} = {};", ty.literal(0));
        self.local(name, &[vec![start], loops].concat(), name, &term.summed(offsets.len() as f64))
    }

    /// Mostly a grid that changes, so that steps depend on each other's neighbours.
    fn source_grid(&mut self) -> Grid {
        let any = self.chance(0.25);
        let grids: Vec<Grid> = self.grids.iter().filter(|grid| any || grid.written).cloned().collect();
        self.pick(&grids)
    }

    fn footprint(&mut self, grid: &Grid) -> Vec<Offset> {
        let radius = self.radius;
        let mut offsets = match self.random.u32(..5) {
            0 | 1 => grid.axes.iter().flat_map(|&axis| (-radius..=radius).map(move |step| along(axis, step))).collect(),
            2 => {
                let (axes, radius) = self.box_of(grid);
                box_offsets(&axes, radius)
            }
            _ => Vec::from_iter((0..self.random.u32(2..=6)).map(|_| self.offset(radius))),
        };
        offsets.sort_unstable();
        offsets.dedup();
        if self.chance(0.5) {
            self.random.shuffle(&mut offsets);
        }
        offsets
    }

    /// The axes and the radius of a box of at most 27 cells.
    fn box_of(&mut self, grid: &Grid) -> (Vec<usize>, i64) {
        let mut axes = grid.axes.clone();
        self.random.shuffle(&mut axes);
        axes.truncate(self.pick(&[1, 2, 3, 3, 3]));
        let radius = self.radius.min([5, 2, 1][axes.len() - 1]);
        (axes, radius)
    }

    /// A literal that is not zero; a float is at most 1.
    fn weight(&mut self, ty: Type) -> Term {
        let sign = if ty.is_signed() && self.chance(0.15) { -1 } else { 1 };
        match ty.is_float() {
            false => Term::new((sign * self.random.i32(1..=9)).to_string(), Product, 1.0, &[]),
            true => Term::float(f64::from(sign * self.random.i32(20..=100)) / 100.0),
        }
    }

    fn constant_table(&mut self, ty: Type, lengths: &[i64]) -> String {
        let (name, values) = (self.fresh_name("TABLE"), self.table_literal(ty, lengths));
        self.items.insert(format!("const {name}: {} = {values};", ty.nested(lengths)));
        name
    }

    fn table_literal(&mut self, ty: Type, lengths: &[i64]) -> String {
        match lengths {
            [] => self.weight(ty).text,
            [length, inner @ ..] => format!("[{}]", list((0..*length).map(|_| self.table_literal(ty, inner)))),
        }
    }
}

/// From the lowest corner to the highest.
fn box_offsets(axes: &[usize], radius: i64) -> Vec<Offset> {
    axes.iter().fold(vec![Offset::default()], |offsets, &axis| {
        let widen = |mut offset: Offset| {
            (-radius..=radius).map(move |step| {
                offset[axis] = step;
                offset
            })
        };
        offsets.into_iter().flat_map(widen).collect()
    })
}
