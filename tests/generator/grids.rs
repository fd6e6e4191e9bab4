//! A program's grids and their boundary rules.

use super::module::drawing;
use super::term::{Margins, plus};
use super::types::Type;
use super::{Generator, list};

#[derive(Clone)]
pub struct Grid {
    pub name: &'static str,
    pub ty: Type,
    /// The lengths of a cell's nested arrays; none if it is a number.
    pub components: Vec<i64>,
    /// The loop axis that each of its axes follows.
    pub axes: Vec<usize>,
    /// How much longer than the program's shape each axis is.
    pub excess: i64,
    pub written: bool,
    /// For each of its axes, the rules of the low and the high side.
    rules: Vec<[String; 2]>,
}

/// What happens at both ends of an axis, to all the grids that a fusable program writes.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Kept,
    Constant,
    Periodic,
}

impl Grid {
    /// Whether it has the program's shape, and so can be named bare.
    pub fn is_full(&self, rank: usize) -> bool {
        self.excess == 0 && self.axes.iter().copied().eq(0..rank)
    }

    /// Whether a read outside it may give more than any of its cells holds.
    pub fn extrapolates(&self) -> bool {
        self.rules.as_flattened().iter().any(|rule| rule.starts_with("odd"))
    }

    /// Whether both sides of one of its own axes have a rule.
    pub fn has_rules(&self, axis: usize) -> bool {
        self.rules[axis].iter().all(|rule| rule != "none")
    }

    pub fn cell_type(&self) -> String {
        self.ty.nested(&self.components)
    }

    /// What a read at no offset asks of a region.
    pub fn margins(&self) -> Margins {
        let mut margins = Margins::default();
        for (&axis, [low, high]) in self.axes.iter().zip(&self.rules) {
            margins.0[axis] = [(low == "none").then_some(0), (high == "none").then_some(-self.excess)];
        }
        margins
    }

    pub fn declaration(&self) -> String {
        let both = |[low, high]: &[String; 2]| if low == high { low.clone() } else { format!("({low}, {high})") };
        let first = &self.rules[0][0];
        let attribute = match self.rules.as_flattened().iter().all(|rule| rule == first) {
            true if first == "none" => String::new(),
            true => format!("#[boundary({first})] "),
            false => format!("#[boundary({})] ", list(self.rules.iter().map(both))),
        };
        format!("{attribute}{}: {}Grid<{}, {}>", self.name, self.borrow(), self.cell_type(), self.axes.len())
    }

    pub fn construction(&self) -> String {
        let shape = list(self.axes.iter().map(|axis| plus(&format!("shape[{axis}]"), self.excess)));
        let cells = drawing(&format!("grid([{shape}])"));
        format!("let mut {}: Grid<{}, {}> = {cells};", self.name, self.cell_type(), self.axes.len())
    }

    /// What gives the plain grid its rules.
    pub fn plain_declaration(&self) -> String {
        let name = self.name;
        let rules =
            list(self.rules.iter().map(|sides| format!("[{}]", list(sides.iter().map(|rule| plain_rule(rule))))));
        format!(
            "{name}.rules = [{rules}];{}",
            if self.written { String::new() } else { format!(" let {name} = &{name};") }
        )
    }

    pub fn argument(&self) -> String {
        format!("{}{}", self.borrow(), self.name)
    }

    fn borrow(&self) -> &str {
        if self.written { "&mut " } else { "&" }
    }
}

/// Such as `OddMirror(x)` for `odd_mirror(x)`.
pub fn plain_rule(rule: &str) -> String {
    rule.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

impl Generator {
    /// The first grid, `a`, is written and has the program's shape.
    pub(super) fn draw_grids(&mut self) {
        use Ends::*;
        let kinds: &[Ends] =
            self.pick(&[&[Kept][..], &[Kept], &[Constant], &[Periodic], &[Kept, Constant, Periodic, Periodic]]);
        let ends: Vec<Ends> = (0..self.rank).map(|_| self.pick(kinds)).collect();
        let count = self.pick(if self.simple { &[1, 1, 2][..] } else { &[1, 2, 2, 3, 3, 4, 4] });
        for name in ["a", "b", "c", "e"].into_iter().take(count) {
            let is_first = self.grids.is_empty();
            let ty = if is_first { self.types[0] } else { self.any_type() };
            let components = match self.grids.first().map(|first| first.components.clone()) {
                // Mostly like the first, so that the two can be swapped.
                Some(of_first) if self.chance(0.5) => of_first,
                _ if self.chance(0.2) => self.pick(&[&[2][..], &[2], &[3], &[2, 2]]).to_vec(),
                _ => Vec::new(),
            };
            let written = is_first || self.chance(0.5);
            let mut axes: Vec<usize> = (0..self.rank).collect();
            if !is_first && (!written || !self.fusable) && self.chance(0.4) {
                for _ in 0..self.random.usize(..self.rank).max(1).min(self.rank - 1) {
                    axes.remove(self.random.usize(..axes.len()));
                }
            }
            if !written && self.chance(0.35) {
                self.random.shuffle(&mut axes);
            }
            let excess = if !written && self.chance(0.3) { self.random.i64(1..=3) } else { 0 };
            let rules = axes.iter().map(|&axis| self.rules(ty, written, ends[axis])).collect();
            self.grids.push(Grid { name, ty, components, axes, excess, written, rules });
        }
    }

    /// The brackets that choose some number from a cell.
    pub(super) fn component(&mut self, grid: &Grid) -> String {
        grid.components.iter().map(|&length| format!("[{}]", self.random.i64(0..length))).collect()
    }

    fn rules(&mut self, ty: Type, written: bool, ends: Ends) -> [String; 2] {
        let names: &[&str] = match (self.fusable, written, ends) {
            (true, _, Ends::Periodic) => &["periodic"],
            (true, true, Ends::Kept) => &["none"],
            (true, true, Ends::Constant) => &["constant"],
            _ if self.chance(0.15) => &["periodic"],
            // The odd rules take values past 1, which the bound on rounding does not allow for.
            _ if self.is_smooth() => &["none", "clamp", "reflect", "mirror", "constant"],
            _ => &["none", "clamp", "reflect", "mirror", "constant", "odd_reflect", "odd_mirror"],
        };
        let low = self.rule(names, ty);
        let sides = [low.clone(), if self.chance(0.5) { low } else { self.rule(names, ty) }];
        // On a narrow grid an image lies past the other side, which then needs a rule too.
        let has_images = sides.iter().any(|rule| rule.contains("reflect") || rule.contains("mirror"));
        sides.map(|rule| if has_images && rule == "none" { "clamp".into() } else { rule })
    }

    fn rule(&mut self, names: &[&str], ty: Type) -> String {
        let name = self.pick(names);
        if name != "constant" && !name.starts_with("odd") {
            return name.into();
        }
        let value = match ty {
            _ if self.chance(0.25) => self.host_value(ty, &[]),
            _ if ty.is_float() => ty.on_host(self.pick(&["0.0", "0.3", "-0.25"])),
            _ => self.pick(&["0", "7", if ty.is_signed() { "-3" } else { "200" }]).into(),
        };
        format!("{name}({value})")
    }
}
