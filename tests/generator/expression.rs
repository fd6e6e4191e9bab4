//! Random expressions.

use super::grids::Grid;
use super::loops::Local;
use super::plain::{Place, either, shifted};
use super::term::{Binding::*, INDICES, Offset, Term, plus};
use super::types::Type;
use super::{Arithmetic, Generator, list};

impl Generator {
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Term {
        if depth == 0 || self.chance(0.15) {
            return self.leaf(ty);
        }
        let x = self.expression(ty, depth - 1);
        match self.random.u32(..11) {
            0..3 => x.join(self.pick(&['+', '+', '-']), &self.expression(ty, depth - 1)),
            3 => {
                let y = self.leaf(ty);
                let method = self.pick(&["min", "max"]);
                let text = format!("{}.{method}({y})", x.at(Atom));
                let text = if self.spelling.bool() { either(format!("[{x}, {y}].{method}()"), text) } else { text };
                Term::new(text, Atom, x.bound.max(y.bound), &[&x, &y])
            }
            4 => {
                let (condition, y) = (self.condition(), self.leaf(ty));
                let text = match self.spelling.bool() {
                    true => format!(
                        "match ({condition}, 1) {{ (true, 0..4) => {x}, (false, n) if n > 0 => {y}, _ => {y} }}"
                    ),
                    false => format!("if {condition} {{ {x} }} else {{ {y} }}"),
                };
                Term::new(either(&text, format!("chosen({text})")), Loose, x.bound.max(y.bound), &[&condition, &x, &y])
            }
            5 | 6 if self.scope.is_full() => self.moved(ty, &x),
            _ if ty.is_float() => self.float_operation(ty, &x),
            _ => self.integer_operation(ty, &x),
        }
    }

    fn float_operation(&mut self, ty: Type, x: &Term) -> Term {
        let y = self.small_term(ty);
        if !self.is_smooth() && self.chance(0.45) {
            return self.rough_operation(ty, x, &y);
        }
        // The plain loops know a function only to within its error, and a strict program must match them exactly.
        if self.arithmetic != Arithmetic::Strict && self.chance(0.15) {
            return self.elementary(x, &y);
        }
        // Growth under an odd rule must not be squared at every step.
        let may_grow = self.grids.iter().any(Grid::extrapolates);
        let tame = |term: &Term| if may_grow { term.method("clamp(-1.0, 1.0)") } else { term.clone() };
        match self.random.u32(..9) {
            0..3 => x.times(&tame(&y)),
            3 | 4 => {
                let text = format!("{} / (1.25 + {})", x.at(Product), y.method("abs()"));
                Term::new(text, Product, x.bound, &[x, &y])
            }
            5 => x.method("abs()"),
            6 => x.method("clamp(-0.25, 0.5)").with_bound(0.5).join('+', &y),
            7 => Term::new(format!("{}.mul_add(0.7, {y})", x.at(Atom)), Atom, 0.7 * x.bound + y.bound, &[x, &y]),
            _ => {
                let (power, base) = (tame(&y).method(self.pick(&["powi(2)", "powi(3)"])), y.bound.max(1.0));
                power.with_bound(base.powi(3)).join('-', x)
            }
        }
    }

    /// One that jumps, or is infinitely steep.
    fn rough_operation(&mut self, ty: Type, x: &Term, y: &Term) -> Term {
        match self.random.u32(..5) {
            0 => x.method("abs().sqrt()").with_bound(x.bound.sqrt()),
            1 => {
                let rounded = x.scaled_to(8.0).method(self.pick(&["floor()", "ceil()", "round()", "trunc()"]));
                rounded.with_bound(9.0).scaled_to(0.5).join('+', y)
            }
            2 => x.method("signum()").with_bound(1.0).times(y),
            3 if self.chance(0.5) => x.method("rem_euclid(0.375)").with_bound(0.375),
            3 => Term::new(format!("-{} % 0.375", x.at(Atom)), Loose, 0.375, &[x]),
            _ => {
                let definition = format!(
                    "(p: {ty}, q: {ty}) -> {ty} {{ \
                     if p * q <= 0.0 {{ return 0.5 * (p + q); }} if p.abs() < q.abs() {{ p }} else {{ q }} }}"
                );
                let minmod = self.point_function("minmod", ty, &definition);
                let call = format!("{minmod}({x}, {y})");
                Term::new(either(&call, format!("chosen({call})")), Atom, x.bound.max(y.bound), &[x, y])
            }
        }
    }

    fn integer_operation(&mut self, ty: Type, x: &Term) -> Term {
        let y = self.small_term(ty);
        // What needs a sign comes last in each list.
        let usable = if ty.is_signed() { 3 } else { 1 };
        let (left, right) = (x.at(Atom), y.at(Atom));
        let text = match self.random.u32(..8) {
            0 | 1 => format!("{left} {} {right}", self.pick(&["^", "&", "|", "*"])),
            2 => format!("{left} {} {right}", self.pick(&["<<", ">>"])),
            3 => format!("({left} >> 3) + {right}"),
            4 => {
                format!("{left} {} {} - {right}", self.pick(&["/", "%"]), self.pick(&["3", "8", "-5"][..usable.max(2)]))
            }
            5 => format!("{left} / {} + {right}", self.host_value(ty, &[])),
            6 => format!("{left}.{} + {right}", self.pick(&["rem_euclid(7)", "abs()", "signum()"][..usable])),
            _ => format!("{}{left}", self.pick(&["!", "-", "-"][..usable])),
        };
        Term::new(text, Loose, 1.0, &[x, &y])
    }

    pub(super) fn condition(&mut self) -> Term {
        if self.is_smooth() {
            return Term::new(format!("{} % 3 != 1", self.position().at(Atom)), Loose, 1.0, &[]);
        }
        let ty = self.pick(&self.grids.clone()).ty;
        let (x, y) = (self.small_term(ty), self.small_term(ty));
        let comparison = format!("{} {} {}", x.at(Sum), self.pick(&["<", "<=", ">", ">="]), y.at(Sum));
        let text = match self.random.u32(..8) {
            0 => format!("{} % 2 == 0", self.position().at(Atom)),
            1 => format!("{comparison} && {} % 3 != 1", self.position().at(Atom)),
            2 => format!("!({comparison}) || {} == n0 - 1", self.position()),
            3 => format!("({comparison}) == {}", self.parameter("flag", "bool".into(), "inputs.flag()")),
            _ => comparison,
        };
        Term::new(text, Loose, 1.0, &[&x, &y])
    }

    /// An `i64` made of indices and perhaps the counter.
    fn position(&mut self) -> Term {
        let mut parts: Vec<String> = self.scope.free_axes(self.rank).map(|axis| INDICES[axis].into()).collect();
        self.random.shuffle(&mut parts);
        parts.truncate(2);
        if self.in_time_loop && (parts.is_empty() || self.chance(0.4)) {
            parts.push("t".into());
        }
        Term::new(parts.join(self.pick(&[" + ", " - ", " + 3 * "])), Sum, 1.0, &[])
    }

    fn leaf(&mut self, ty: Type) -> Term {
        match self.random.u32(..13) {
            0..4 if self.scope.is_full() => self.weighted_sum(ty),
            4 => self.small_term(ty).times(&Term::new(self.host_value(ty, &[]), Atom, 1.0, &[])),
            5 => {
                let pattern = Term::new(format!("{} % 7", self.position().at(Atom)), Product, 6.0, &[]).cast(ty);
                let pattern = if ty.is_float() { pattern.scaled_to(0.3) } else { pattern };
                self.small_term(ty).join('+', &pattern)
            }
            6 if self.in_time_loop && self.chance(0.5) => {
                let series = self.input_grid("series", ty, vec!["steps + 1".into()]);
                let cell = Place::new(&series, "t".into(), String::new());
                self.small_term(ty).join('-', &Term::new(cell.text(), Atom, 1.0, &[]))
            }
            7 | 8 if !self.fusable && self.scope.is_full() => self.gather(ty),
            _ => self.small_term(ty),
        }
    }

    /// One read of a grid or a local.
    pub(super) fn small_term(&mut self, ty: Type) -> Term {
        if !self.scope.locals.is_empty() && self.chance(0.4) {
            let local = self.pick(&self.scope.locals.clone());
            let offset = self.offset(1);
            return convert(self.read_local(&local, offset), local.ty, ty);
        }
        let grid = self.pick(&self.grids.clone());
        let offset = if self.chance(0.3) { Offset::default() } else { self.offset(self.radius) };
        convert(self.read(&grid, offset), grid.ty, ty)
    }

    /// A step along one or two of the loop's axes.
    pub(super) fn offset(&mut self, radius: i64) -> Offset {
        let mut offset = Offset::default();
        let axes: Vec<usize> = self.scope.free_axes(self.rank).collect();
        for _ in 0..axes.len().min(2) {
            offset[self.pick(&axes)] = self.random.i64(-radius..=radius);
        }
        offset
    }

    pub(super) fn read(&mut self, grid: &Grid, offset: Offset) -> Term {
        self.place(grid, offset).1
    }

    /// A cell, and its value.
    pub(super) fn place(&mut self, grid: &Grid, offset: Offset) -> (Place, Term) {
        let bare = self.scope.is_full() && grid.is_full(self.rank) && offset == Offset::default();
        let place = Place { is_bare: bare && grid.components.is_empty(), ..self.subscripted(grid, offset) };
        let bound = if grid.extrapolates() && !bare { 1.5 } else { 1.0 };
        let value = Term { text: place.text(), binding: Atom, bound, margins: grid.margins().shifted(offset) };
        (place, value)
    }

    /// Along a fixed axis of the loop, the subscript is any position that a grid with cells has.
    pub(super) fn subscripted(&mut self, grid: &Grid, offset: Offset) -> Place {
        let subscripts = grid.axes.iter().map(|&axis| match self.scope.fixed[axis] {
            true => self.pick(&["0".into(), format!("n{axis} - 1"), format!("middle{axis}")]),
            false => plus(INDICES[axis], offset[axis]),
        });
        Place::new(grid.name, list(subscripts), self.component(grid))
    }

    pub(super) fn read_local(&self, local: &Local, offset: Offset) -> Term {
        if offset == Offset::default() || !self.scope.is_full() {
            return local.term.clone();
        }
        let text = format!("{}[{}]", local.term, list((0..self.rank).map(|axis| plus(INDICES[axis], offset[axis]))));
        let text = either(text, shifted(&local.term.text, offset));
        Term { text, margins: local.term.margins.shifted(offset), ..local.term }
    }
}

/// Casts, keeping something of the value.
pub(super) fn convert(term: Term, from: Type, to: Type) -> Term {
    match (from.is_float(), to.is_float()) {
        _ if from == to => term,
        (true, true) | (false, false) => term.cast(to),
        (true, false) => Term::float(if to == Type::U8 { 300.0 } else { 1000.0 }).times(&term).cast(to),
        (false, true) => Term::new(format!("{} % 64", term.at(Atom)), Product, 64.0, &[&term]).cast(to).scaled_to(1.0),
    }
}
