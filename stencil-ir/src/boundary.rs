//! What a read outside a grid gives.
//!
//! The rules are stated once, over any [`Arithmetic`], so the interpreter, the CPU and the kernels
//! take the same steps and round alike.

use crate::number::{Arithmetic, Op, Type};
use serde::{Deserialize, Serialize};

/// The rule of one side of one axis. `N` is how its number is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rule<N> {
    /// A read there is an error.
    None,
    /// The other side's cells. Both sides of an axis have this rule, or neither.
    Periodic,
    /// The nearest cell.
    Clamp,
    /// The image in the last cell's face.
    Reflect,
    /// The image in the last cell's centre.
    Mirror,
    /// A number.
    Constant(N),
    /// Twice the number, less the image in the last cell's face.
    OddReflect(N),
    /// Twice the number, less the image in the last cell's centre.
    OddMirror(N),
}

impl<N> Rule<N> {
    /// The same rule, with its number held another way.
    pub fn map<M>(self, convert: impl FnOnce(N) -> M) -> Rule<M> {
        match self {
            Rule::None => Rule::None,
            Rule::Periodic => Rule::Periodic,
            Rule::Clamp => Rule::Clamp,
            Rule::Reflect => Rule::Reflect,
            Rule::Mirror => Rule::Mirror,
            Rule::Constant(x) => Rule::Constant(convert(x)),
            Rule::OddReflect(x) => Rule::OddReflect(convert(x)),
            Rule::OddMirror(x) => Rule::OddMirror(convert(x)),
        }
    }
}

impl<N: Copy> Rule<N> {
    /// Whether a read there turns back into the grid.
    pub fn bounces(self) -> bool {
        self.is_mirror() || matches!(self, Rule::Reflect | Rule::OddReflect(_))
    }

    /// Whether a read there is served by another cell of the grid.
    pub fn redirects(self) -> bool {
        !matches!(self, Rule::None | Rule::Constant(_))
    }

    /// Whether a read there gives anything but the value of a cell.
    pub fn changes_value(self) -> bool {
        match self {
            Rule::None | Rule::Periodic | Rule::Clamp | Rule::Reflect | Rule::Mirror => false,
            Rule::Constant(_) | Rule::OddReflect(_) | Rule::OddMirror(_) => true,
        }
    }

    /// Whether a read there is served by a cell on the same side.
    pub fn turns_back(self) -> bool {
        self.redirects() && !matches!(self, Rule::Periodic)
    }

    /// Whether the image leaves out the last cell.
    pub fn is_mirror(self) -> bool {
        matches!(self, Rule::Mirror | Rule::OddMirror(_))
    }

    /// The value about which it turns the sign of a cell, if it does.
    pub(crate) fn odd_about(self) -> Option<N> {
        match self {
            Rule::OddReflect(x) | Rule::OddMirror(x) => Some(x),
            _ => None,
        }
    }
}

/// A change to the cell that was read, made when a condition holds.
#[derive(Clone, Copy, Debug)]
enum Change<N> {
    Replace(N),
    SubtractFrom(N),
    Add(N),
}

/// Where an index leads along one axis, and what then happens to the cell found there.
#[derive(Clone, Debug)]
pub struct Folded<N> {
    /// An index inside the axis; zero if the axis is empty.
    pub index: N,
    /// Conditions and their changes, in the order in which they are made.
    changes: Vec<(N, Change<N>)>,
}

impl<N: Copy> Folded<N> {
    /// Whether [`Folded::finish`] gives every cell back as it is.
    pub fn is_plain(&self) -> bool {
        self.changes.is_empty()
    }

    /// What the read gives, from the cell at [`Folded::index`]. With several axes, finish the last
    /// one first: axis 0's rule is the outermost.
    pub fn finish<A: Arithmetic<Number = N>>(&self, a: &mut A, cell: N) -> N {
        self.changes.iter().fold(cell, |cell, &(condition, change)| {
            let changed = match change {
                Change::Replace(x) => x,
                Change::SubtractFrom(x) => a.apply(Op::Sub, &[x, cell]),
                Change::Add(x) => a.apply(Op::Add, &[cell, x]),
            };
            a.apply(Op::Select, &[condition, changed, cell])
        })
    }
}

/// Follows `index` along an axis of `extent` cells under the rules of its low and high side. The
/// two are of one integer type. [`Rule::None`] clamps, which keeps unused reads inside the memory.
pub fn fold<A: Arithmetic>(
    a: &mut A,
    rules: [Rule<A::Number>; 2],
    index: A::Number,
    extent: A::Number,
) -> Folded<A::Number> {
    let ty = a.type_of(index);
    let [zero, one] = [0, 1].map(|n| a.constant(ty.of(n)));
    let cells = a.apply(Op::Max, &[extent, one]);
    let last = a.apply(Op::Sub, &[cells, one]);
    let mut axis = Axis { a, ty, rules, zero, one, extent, last, changes: Vec::new() };
    let index = match rules {
        [Rule::Periodic, _] => axis.a.apply(Op::RemEuclid, &[index, cells]),
        [low, high] if low.bounces() && high.bounces() => axis.bounce_between(index),
        _ => axis.bounce_and_stop(index),
    };
    axis.changes.reverse();
    Folded { index, changes: axis.changes }
}

struct Axis<'a, A: Arithmetic> {
    a: &'a mut A,
    ty: Type,
    rules: [Rule<A::Number>; 2],
    zero: A::Number,
    one: A::Number,
    extent: A::Number,
    last: A::Number,
    /// Outermost first.
    changes: Vec<(A::Number, Change<A::Number>)>,
}

impl<A: Arithmetic> Axis<'_, A> {
    fn is_past(&mut self, side: usize, index: A::Number) -> A::Number {
        match side {
            0 => self.a.apply(Op::Lt, &[index, self.zero]),
            _ => self.a.apply(Op::Le, &[self.extent, index]),
        }
    }

    /// The sum of an index and its image in a side. A single cell mirrors as it reflects.
    fn image_sum(&mut self, side: usize) -> A::Number {
        let gap = match self.rules[side].is_mirror() {
            true => {
                let is_single = self.a.apply(Op::Eq, &[self.last, self.zero]);
                self.a.apply(Op::Cast(self.ty), &[is_single])
            }
            false => self.one,
        };
        if side == 0 {
            return self.a.apply(Op::Neg, &[gap]);
        }
        let twice = self.a.apply(Op::Add, &[self.last, self.last]);
        self.a.apply(Op::Add, &[twice, gap])
    }

    fn twice_the_number(&mut self, side: usize) -> Option<A::Number> {
        self.rules[side].odd_about().map(|x| self.a.apply(Op::Add, &[x, x]))
    }

    fn bounce(&mut self, side: usize, index: A::Number) -> A::Number {
        let outside = self.is_past(side, index);
        if let Some(twice) = self.twice_the_number(side) {
            self.changes.push((outside, Change::SubtractFrom(twice)));
        }
        let sum = self.image_sum(side);
        let image = self.a.apply(Op::Sub, &[sum, index]);
        self.a.apply(Op::Select, &[outside, image, index])
    }

    /// At most one side bounces, so the other ends the walk.
    fn bounce_and_stop(&mut self, mut index: A::Number) -> A::Number {
        if let Some(side) = self.rules.iter().position(|rule| rule.bounces()) {
            index = self.bounce(side, index);
        }
        for side in 0..2 {
            if let Rule::Constant(x) = self.rules[side] {
                let outside = self.is_past(side, index);
                self.changes.push((outside, Change::Replace(x)));
            }
        }
        self.clamp(index)
    }

    fn clamp(&mut self, index: A::Number) -> A::Number {
        let index = self.a.apply(Op::Min, &[index, self.last]);
        self.a.apply(Op::Max, &[index, self.zero])
    }

    /// Both sides bounce: whole round trips are taken at once, so any distance costs the same.
    fn bounce_between(&mut self, index: A::Number) -> A::Number {
        let index = self.bounce(0, index);
        let [low, high] = [0, 1].map(|side| self.image_sum(side));
        let period = self.a.apply(Op::Sub, &[high, low]);
        // A walk that ends on a mirror's own cell has not bounced off it.
        let first_past = self.a.apply(Op::Add, &[low, self.one]);
        let distance = self.a.apply(Op::Sub, &[index, first_past]);
        let trips = self.a.apply(Op::Div, &[distance, period]);
        match [0, 1].map(|side| self.twice_the_number(side)) {
            [None, None] => {}
            [Some(low), Some(high)] => {
                let any = self.a.apply(Op::Ne, &[trips, self.zero]);
                let trips = self.a.apply(Op::Cast(self.a.type_of(low)), &[trips]);
                let rise = self.a.apply(Op::Sub, &[high, low]);
                let rise = self.a.apply(Op::Mul, &[trips, rise]);
                self.changes.push((any, Change::Add(rise)));
            }
            [Some(twice), None] | [None, Some(twice)] => {
                let parity = self.a.apply(Op::And, &[trips, self.one]);
                let odd = self.a.apply(Op::Ne, &[parity, self.zero]);
                self.changes.push((odd, Change::SubtractFrom(twice)));
            }
        }
        let whole = self.a.apply(Op::Mul, &[trips, period]);
        let index = self.a.apply(Op::Sub, &[index, whole]);
        let index = self.bounce(1, index);
        // An empty axis needs this, and an index so far out that its image wrapped.
        self.clamp(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::{Immediate, Value};

    /// The rules as their definitions read, one bounce at a time.
    fn walk(rules: [Rule<i64>; 2], cells: &[i64], index: i64) -> i64 {
        let n = cells.len() as i64;
        if (0..n).contains(&index) {
            return cells[index as usize];
        }
        let rule = rules[usize::from(index >= n)];
        let gap = i64::from(!rule.is_mirror() || n == 1);
        let image = if index < 0 { -gap - index } else { 2 * (n - 1) + gap - index };
        match rule {
            Rule::None | Rule::Clamp => walk(rules, cells, index.clamp(0, n - 1)),
            Rule::Periodic => walk(rules, cells, index.rem_euclid(n)),
            Rule::Reflect | Rule::Mirror => walk(rules, cells, image),
            Rule::Constant(x) => x,
            Rule::OddReflect(x) | Rule::OddMirror(x) => 2 * x - walk(rules, cells, image),
        }
    }

    #[test]
    fn every_pair_of_rules_holds_at_any_distance() {
        let sides =
            |x| [Rule::Clamp, Rule::Reflect, Rule::Mirror, Rule::Constant(x), Rule::OddReflect(x), Rule::OddMirror(x)];
        let pairs = sides(1000).into_iter().flat_map(|low| sides(-70).map(|high| [low, high]));
        for rules in pairs.chain([[Rule::Periodic; 2]]) {
            for n in 1..=4 {
                let cells = &[3, 11, 29, 47][..n];
                for index in -25..25 {
                    let values = rules.map(|rule| rule.map(Value::I64));
                    let folded = fold(&mut Immediate, values, Value::I64(index), Value::I64(n as i64));
                    let read = folded.finish(&mut Immediate, Value::I64(cells[folded.index.as_i64() as usize]));
                    assert_eq!(read.as_i64(), walk(rules, cells, index), "{rules:?}, {n} cells, at {index}");
                }
            }
        }
    }
}
