//! Subscripts that are scaled, reversed or computed from data.

use super::expression::convert;
use super::loops::Scope;
use super::plain::{Place, either};
use super::term::{Binding::*, INDICES, Margins, Term, plus};
use super::types::Type;
use super::{Generator, list, tuple};

impl Generator {
    /// A read in a loop over all axes.
    pub(super) fn gather(&mut self, ty: Type) -> Term {
        if self.chance(0.2) {
            return self.restriction(ty);
        }
        let grid = self.pick(&self.grids.clone());
        let (mut margins, mut subscripts) = (Margins::default(), Vec::new());
        for (position, &axis) in grid.axes.iter().enumerate() {
            let index = INDICES[axis];
            subscripts.push(match self.random.u32(..6) {
                0 | 1 if grid.has_rules(position) && !self.is_smooth() => {
                    let source = self.pick(&self.grids.clone()).ty;
                    let data = convert(self.small_term(source), source, Type::I64);
                    margins = margins.union(data.margins);
                    // The remainder in a conversion is between these brackets too.
                    let data = either(data.at(Atom), data.at(Atom).replace(" % 64", ".rem_euclid(64)"));
                    format!("{index} + {}", floored(&data, '%', 5))
                }
                0..3 if grid.has_rules(position) => {
                    let forms = [
                        format!("2 * {index} - 1"),
                        floored(&format!("({index} - 3)"), '/', 2),
                        format!("{index} * {index} % 11"),
                    ];
                    self.pick(&forms)
                }
                _ => {
                    margins = margins.union(Margins::inside([axis]));
                    self.pick(&[index.into(), floored(index, '/', 2), format!("n{axis} - 1 - {index}")])
                }
            });
        }
        let text = Place::new(grid.name, list(subscripts), self.component(&grid)).text();
        let bound = if grid.extrapolates() { 1.5 } else { 1.0 };
        convert(Term { text, binding: Atom, bound, margins }, grid.ty, ty)
    }

    /// A read of a new grid without rules, which is twice as fine along the first and the last axis.
    fn restriction(&mut self, ty: Type) -> Term {
        let (rank, step) = (self.rank, self.random.i64(0..=2));
        let is_fine = |axis: usize| axis == 0 || axis == rank - 1;
        let length = |axis| if is_fine(axis) { format!("2 * shape[{axis}] + 1") } else { format!("shape[{axis}]") };
        let subscript = |axis| match INDICES[axis] {
            index if is_fine(axis) => plus(&format!("2 * {index}"), step),
            index => index.into(),
        };
        let fine = self.input_grid("fine", ty, (0..rank).map(length).collect());
        let text = Place::new(&fine, list((0..rank).map(subscript)), String::new()).text();
        Term { margins: Margins::inside(0..rank), ..Term::new(text, Atom, 1.0, &[]) }
    }

    /// A loop that writes every second or third cell, or in reverse.
    pub(super) fn scaled_loop(&mut self) -> Vec<String> {
        self.scope = Scope::default();
        let target = self.any_target();
        let value = self.expression(target.ty, 1);
        let value = if target.ty.is_float() { value.scaled_to(1.0) } else { value };
        self.scope.require(value.margins);
        let (mut ranges, mut subscripts) = (Vec::new(), Vec::new());
        for (axis, [low, high]) in self.scope.borders().into_iter().enumerate().take(self.rank) {
            let scale: i64 = self.pick(&[1, 1, -1, 2, 2, -2, 3]);
            let (end, offset) = (plus(&format!("n{axis}"), -high), self.random.i64(0..scale.abs()));
            let (end, scaled) = match scale.abs() {
                1 => (end, INDICES[axis].into()),
                stride => (
                    format!("{} / {stride}", if high > 0 { format!("({end})") } else { end }),
                    format!("{stride} * {}", INDICES[axis]),
                ),
            };
            ranges.push(format!("{low}..{end}"));
            subscripts.push(if scale > 0 {
                plus(&scaled, offset)
            } else {
                format!("n{axis} - {} - {scaled}", offset + 1)
            });
        }
        let place = Place::new(target.name, list(subscripts), self.component(&target));
        let operator = if target.ty.is_float() { "=" } else { self.pick(&["=", "+="]) };
        self.forall_in(&tuple(ranges.clone()), &ranges, vec![self.assignment(&place, operator, &value.text)])
    }
}

/// `/` or `%` between the brackets of a point, where they round down.
fn floored(dividend: &str, operator: char, divisor: i64) -> String {
    let method = if operator == '/' { "div_euclid" } else { "rem_euclid" };
    either(format!("{dividend} {operator} {divisor}"), format!("i64::{method}({dividend}, {divisor})"))
}
