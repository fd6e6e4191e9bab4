//! The statements of a loop's body.

use super::expression::convert;
use super::grids::Grid;
use super::loops::Local;
use super::plain::{Place, either};
use super::term::{Binding::*, INDICES, Margins, Offset, Term};
use super::types::Type;
use super::{Generator, block, list};

impl Generator {
    /// One or a few statements that write `target`.
    pub(super) fn update(&mut self, target: &Grid) -> Vec<String> {
        let ty = target.ty;
        if !target.components.is_empty() && self.chance(0.6) {
            return self.streaming(target);
        }
        match self.random.u32(..if self.simple { 4 } else { 17 }) {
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
            12..15 => {
                let inner = self.expression(ty, 0);
                let moved = self.moved(ty, &inner);
                vec![self.assign(target, &moved)]
            }
            _ => vec![self.assign_anything(target, 2)],
        }
    }

    pub(super) fn assign_anything(&mut self, target: &Grid, depth: u32) -> String {
        let value = self.expression(target.ty, depth);
        self.assign(target, &value)
    }

    pub(super) fn assign(&mut self, target: &Grid, value: &Term) -> String {
        let offset = if !self.simple && self.chance(0.15) { self.offset(2) } else { Offset::default() };
        // No rule covers a write.
        self.scope.require(Margins::inside(0..self.rank).shifted(offset));
        let (place, old) = self.place(target, offset);
        let scaled = if target.ty.is_float() { value.scaled_to(1.0) } else { value.clone() };
        self.scope.require(scaled.margins);
        let (operator, value) = match self.random.u32(..4) {
            0 if !target.ty.is_float() => (self.pick(&["+=", "-=", "^="]), scaled.text),
            0 => ("+=", format!("0.5 * ({scaled} - {old})")),
            1 if target.ty.is_float() => ("=", scaled.text),
            _ => ("=", self.blend(target, value).text),
        };
        self.assignment(&place, operator, &value)
    }

    /// A new value for `target` that keeps a part of the old one.
    fn blend(&mut self, target: &Grid, value: &Term) -> Term {
        let old = self.read(target, Offset::default());
        let new = match target.ty.is_float() {
            false => old.join('+', value),
            true => Term::float(0.4).times(&old).join(self.pick(&['+', '+', '-']), &value.scaled_to(0.6)),
        };
        self.scope.require(new.margins);
        new
    }

    /// A `let` that is read at a neighbour, perhaps after its grids have been overwritten.
    fn flux(&mut self, target: &Grid) -> Vec<String> {
        let ty = if self.chance(0.8) { target.ty } else { self.pick(&self.grids.clone()).ty };
        let (name, value) = (self.fresh_name("flux"), self.expression(ty, 1));
        self.scope.require(value.margins);
        let (line, term) = self.named(&name, &value);
        let (mut lines, local) = (vec![line], Local { term, ty });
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
        let mut lines = self.guarded(&condition.text, then);
        if self.chance(0.5) {
            lines.pop();
            let other = self.any_target();
            lines.push(either("} else {", "let is_on = &|point| !is_on(point);"));
            self.scope.is_in_else = true;
            lines.extend([format!("    {}", self.assign_anything(&other, 0)), "}".into()]);
            self.scope.is_in_else = false;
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
        let [own, other] = [target, &other].map(|grid| self.place(grid, Offset::default()).0);
        let plain = self.writes(&[(&own, "=", &first.text), (&other, "=", &second.text)]);
        vec![either(format!("({}, {}) = ({first}, {second});", own.text(), other.text()), plain)]
    }

    /// Pulls each component of a cell from another neighbour, as lattice Boltzmann does, and writes them all at once.
    fn streaming(&mut self, target: &Grid) -> Vec<String> {
        let (grid, ty, count) = (target.name, target.ty, target.components[0]);
        let [table, pulled] = ["STEPS", "pulled"].map(|stem| self.fresh_name(stem));
        let offsets: Vec<Offset> = (0..count).map(|_| self.offset(self.radius.min(2))).collect();
        let steps: Vec<&[i64]> = offsets.iter().map(|offset| &offset[..self.rank]).collect();
        self.items.insert(format!("const {table}: [[i64; {}]; {count}] = {steps:?};", self.rank));
        for &offset in &offsets {
            self.scope.require(target.margins().shifted(offset));
        }
        let neighbour = list((0..self.rank).map(|axis| format!("{} + {table}[q][{axis}]", INDICES[axis])));
        let point = list(INDICES[..self.rank].iter().map(|&index| index.into()));
        let own = Place { is_bare: true, ..Place::new(grid, point, String::new()) };
        let pull = format!("{pulled}[q] = {};", Place::new(grid, neighbour, "[q]".into()).text());
        let pulls =
            [vec![format!("let mut {pulled} = {};", own.text())], block(&format!("for q in 0..{count}"), vec![pull])]
                .concat();

        let bound = if target.extrapolates() { 1.5 } else { 1.0 };
        let pulled = Term { text: pulled, binding: Atom, bound, margins: target.margins() };
        let forcing = self.array_literal(ty, &target.components);
        let mixed = |pulled: &Term, forcing: &Term| match ty.is_float() {
            true => pulled.scaled_to(0.7).join('+', &forcing.scaled_to(0.3)),
            false => pulled.times(&Term::new("3".into(), Atom, 1.0, &[])).join('-', forcing),
        };
        let new = mixed(&pulled, &forcing);
        self.scope.require(new.margins);
        // Rust has no arithmetic on arrays.
        let items = each_component(&target.components, "", &|path| {
            let [pulled, forcing] = [(&pulled, pulled.text.as_str()), (&forcing, "forcing")]
                .map(|(like, name)| Term { text: format!("{name}{path}"), ..*like });
            mixed(&pulled, &forcing).text
        });
        let value = either(&new.text, format!("{{ {} let forcing = {forcing}; {items} }}", pulls.join(" ")));
        pulls.iter().map(|line| either(line, "")).chain([self.assignment(&own, "=", &value)]).collect()
    }

    fn array_literal(&mut self, ty: Type, lengths: &[i64]) -> Term {
        let [length, inner @ ..] = lengths else {
            return self.small_term(ty);
        };
        let items: Vec<Term> = (0..*length).map(|_| self.array_literal(ty, inner)).collect();
        let bound = items.iter().map(|item| item.bound).fold(0.0, f64::max);
        Term::new(format!("[{}]", list(items.iter().map(Term::to_string))), Atom, bound, &Vec::from_iter(&items))
    }

    /// Passes values through a tuple, a struct, an array and a local that changes under an `if`.
    fn through_aggregates(&mut self, target: &Grid) -> Vec<String> {
        let ty = target.ty;
        let definition = format!("(p: {ty}, q: {ty}) -> ({ty}, {ty}) {{ (p.min(q), p.max(q)) }}");
        let sort = self.point_function("sort", ty, &definition);
        let span = format!("Span{}", ty.to_string().to_uppercase());
        self.items.insert(format!("struct {span}{} {{ low: {ty}, high: {ty} }}", either(ty.generics(), "")));
        let [low, high, pair, chosen] = ["low", "high", "pair", "chosen"].map(|stem| self.fresh_name(stem));
        let (x, y, condition) = (self.expression(ty, 1), self.small_term(ty), self.condition());
        let value = Term::new(chosen.clone(), Atom, x.bound.max(y.bound), &[&x, &y, &condition]).summed(2.0);
        let mut statements = vec![
            format!("let ({low}, {high}) = {sort}({x}, {y});"),
            format!(
                "let {pair} = [{span} {{ low: {low}, high: {high} }}].map(|{span} {{ low, high }}| [low, high])[0];"
            ),
            format!("let mut {chosen} = {pair}[1];"),
        ];
        statements.extend(block(&format!("if {condition}"), vec![format!("{chosen} += {pair}[0];")]));
        let (mut lines, value) = self.local(&chosen, &statements, &format!("chosen({chosen})"), &value);
        lines.push(self.assign(target, &value));
        self.scope.locals.push(Local { term: value, ty });
        lines
    }
}

/// Nested arrays of these lengths, with what `item` gives for the brackets that lead to each.
fn each_component(lengths: &[i64], path: &str, item: &dyn Fn(&str) -> String) -> String {
    let [length, inner @ ..] = lengths else { return item(path) };
    format!("[{}]", list((0..*length).map(|position| each_component(inner, &format!("{path}[{position}]"), item))))
}
