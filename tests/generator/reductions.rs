//! Reductions: extremes and sums.

use super::plain::{Place, either};
use super::term::INDICES;
use super::types::Type;
use super::{Generator, list};

/// A host variable that a program reduces into, and returns.
pub struct Total {
    pub name: String,
    pub ty: Type,
    pub start: String,
}

impl Total {
    pub fn declaration(&self) -> String {
        let Total { name, ty, start } = self;
        either(format!("let mut {name}: {ty} = {start};"), format!("let mut {name} = Grid::<{ty}, 1>::total({start});"))
    }
}

impl Generator {
    /// Statements for a loop over all axes.
    pub(super) fn reduction(&mut self) -> Vec<String> {
        let ty = self.any_type();
        let method =
            self.pick(if self.is_smooth() { &["min", "max"][..] } else { &["min", "max", "sum", "sum", "sum"] });
        let value = self.expression(ty, 1);
        let value = match (ty.is_float(), method) {
            (false, _) => value,
            // A high power spreads the terms over many sizes.
            (true, "sum") if self.chance(0.4) => value.scaled_to(1.0).method("powi(11)"),
            (true, _) => value.scaled_to(1.0),
        };
        self.scope.require(value.margins);
        let target = if self.chance(0.5) { self.total(ty, method) } else { self.marginal(ty) };
        let statement = vec![match method {
            "sum" if ty.is_float() => {
                self.sums_floats = true;
                self.assignment(&target, &either("+=", "="), &either(&value.text, format!("summed(*cell, {value})")))
            }
            "sum" => self.assignment(&target, "+=", &either(&value.text, format!("closed({value})"))),
            _ => self.assignment(&target, "=", &format!("{}.{method}({value})", either(target.text(), "(*cell)"))),
        }];
        if self.chance(0.7) {
            return statement;
        }
        let condition = self.condition();
        self.scope.require(condition.margins);
        self.guarded(&condition.text, statement)
    }

    fn total(&mut self, ty: Type, method: &str) -> Place {
        let start = match method {
            "min" => ty.literal(200),
            "max" if ty.is_signed() => format!("-{}", ty.literal(200)),
            _ => ty.literal(1),
        };
        let name = self.fresh_name("total");
        self.totals.push(Total { name: name.clone(), ty, start: ty.on_host(&start) });
        Place { is_bare: true, ..Place::new(&name, "0".into(), String::new()) }
    }

    /// A cell of a new grid, whose subscripts leave out some of the loop's indices.
    fn marginal(&mut self, ty: Type) -> Place {
        let mut kept: Vec<usize> = (0..self.rank).collect();
        self.random.shuffle(&mut kept);
        kept.truncate(self.random.usize(..self.rank).max(self.random.usize(..self.rank)));
        let mut axes = Vec::new();
        if kept.is_empty() || self.chance(0.4) {
            axes.push(("steps + 1".to_owned(), self.step().to_owned()));
        }
        for axis in kept {
            let (length, index) = (format!("shape[{axis}]"), INDICES[axis]);
            axes.push(match self.random.u32(..6) {
                0 => (length, format!("n{axis} - 1 - {index}")),
                1 => (format!("2 * {length}"), format!("2 * {index} + 1")),
                _ => (length, index.into()),
            });
        }
        let (shape, subscripts): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        Place::new(&self.output_grid("marginal", ty, shape), list(subscripts), String::new())
    }
}
