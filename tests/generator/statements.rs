//! The statements of a loop's body.

use super::expression::convert;
use super::grids::Grid;
use super::loops::Local;
use super::term::{Binding::*, Margins, Offset, Term, Type};
use super::{Generator, block};

impl Generator {
    /// One or a few statements that write `target`.
    pub(super) fn update(&mut self, target: &Grid) -> Vec<String> {
        let ty = target.ty;
        match self.random.u32(..if self.simple { 4 } else { 14 }) {
            0 | 1 => {
                let sum = self.weighted_sum(ty);
                vec![self.assign(target, &sum)]
            }
            2 | 3 => {
                let name = self.fresh_name("sum");
                let (mut lines, sum) = self.looped_sum(&name, ty);
                lines.push(self.assign(target, &sum));
                self.scope.locals.push(Local { term: sum, ty });
                lines
            }
            4..7 => self.flux(target),
            7 | 8 => self.masked(target),
            9 | 10 => self.simultaneous(target),
            11 => self.through_aggregates(target),
            _ => vec![self.assign_anything(target, 2)],
        }
    }

    pub(super) fn assign_anything(&mut self, target: &Grid, depth: u32) -> String {
        let value = self.expression(target.ty, depth);
        self.assign(target, &value)
    }

    fn assign(&mut self, target: &Grid, value: &Term) -> String {
        let offset = if !self.simple && self.chance(0.15) { self.offset(2) } else { Offset::default() };
        // No rule covers a write.
        self.scope.require(Margins([[Some(0); 2]; _]).shifted(offset));
        let place = self.read(target, offset);
        self.scope.require(value.margins);
        match self.random.u32(..4) {
            0 if !target.ty.is_float() => format!("{place} {} {value};", self.pick(&["+=", "-=", "^="])),
            0 => format!("{place} += 0.5 * ({} - {place});", value.scaled_to(1.0)),
            1 if target.ty.is_float() => format!("{place} = {};", value.scaled_to(1.0)),
            _ => format!("{place} = {};", self.blend(target, value)),
        }
    }

    /// A new value for `target` that keeps a part of the old one.
    fn blend(&mut self, target: &Grid, value: &Term) -> Term {
        let old = self.read(target, Offset::default());
        let new = match target.ty {
            Type::I32 => old.join('+', value),
            _ => Term::float(0.4).times(&old).join(self.pick(&['+', '+', '-']), &value.scaled_to(0.6)),
        };
        self.scope.require(new.margins);
        new
    }

    /// A `let` that is read at a neighbour, perhaps after its grids have been overwritten.
    fn flux(&mut self, target: &Grid) -> Vec<String> {
        let ty = if self.chance(0.8) { target.ty } else { self.pick(&self.grids.clone()).ty };
        let (name, value) = (self.fresh_name("flux"), self.expression(ty, 1));
        self.scope.require(value.margins);
        let mut lines = vec![format!("let {name} = {value};")];
        let local = Local { term: Term::new(name, Atom, value.bound, &[&value]), ty };
        if self.chance(0.5) {
            lines.push(self.assign_anything(target, 0));
        }
        let offset = self.offset(self.radius.min(2));
        let sign = if offset == Offset::default() { '+' } else { self.pick(&['+', '-']) };
        let balance = local.term.join(sign, &self.read_local(&local, offset));
        lines.push(self.assign(target, &convert(balance, ty, target.ty)));
        self.scope.locals.push(local);
        lines
    }

    fn masked(&mut self, target: &Grid) -> Vec<String> {
        let condition = self.condition();
        self.scope.require(condition.margins);
        let mut then = vec![self.assign_anything(target, 1)];
        if self.chance(0.3) {
            let other = self.any_target();
            then.push(self.assign_anything(&other, 0));
        }
        let mut lines = block(&format!("if {condition}"), then);
        if self.chance(0.5) {
            lines.pop();
            let other = self.any_target();
            lines.extend(block("} else", vec![self.assign_anything(&other, 0)]));
        }
        lines
    }

    /// A tuple assignment, if there is a second grid to write.
    fn simultaneous(&mut self, target: &Grid) -> Vec<String> {
        let Some(other) = self.full_targets().into_iter().find(|grid| grid.name != target.name) else {
            return self.flux(target);
        };
        let [first, second] = [target, &other].map(|grid| {
            let value = self.expression(grid.ty, 1);
            self.blend(grid, &value)
        });
        vec![format!("({}, {}) = ({first}, {second});", target.name, other.name)]
    }

    /// Passes values through a tuple, an array and a local that changes under an `if`.
    fn through_aggregates(&mut self, target: &Grid) -> Vec<String> {
        let ty = target.ty;
        self.items
            .insert(format!("#[point] fn sort_{ty}(p: {ty}, q: {ty}) -> ({ty}, {ty}) {{ (p.min(q), p.max(q)) }}"));
        let [low, high, pair, chosen] = ["low", "high", "pair", "chosen"].map(|stem| self.fresh_name(stem));
        let (x, y, condition) = (self.expression(ty, 1), self.small_term(ty), self.condition());
        let value = Term::new(chosen.clone(), Atom, 2.0 * x.bound.max(y.bound), &[&x, &y, &condition]);
        let mut lines = vec![
            format!("let ({low}, {high}) = sort_{ty}({x}, {y});"),
            format!("let {pair} = [{low}, {high}];"),
            format!("let mut {chosen} = {pair}[1];"),
        ];
        lines.extend(block(&format!("if {condition}"), vec![format!("{chosen} += {pair}[0];")]));
        lines.push(self.assign(target, &value));
        self.scope.locals.push(Local { term: value, ty });
        lines
    }
}
