//! The text of an expression, with what must be known to use it safely.

use std::{array, fmt};

use super::plain::{either, shifted};
use super::types::Type;

pub const MAX_RANK: usize = 4;
pub const INDICES: [&str; MAX_RANK] = ["i", "j", "k", "l"];

/// A step along each loop axis.
pub type Offset = [i64; MAX_RANK];

pub fn along(axis: usize, distance: i64) -> Offset {
    array::from_fn(|other| if other == axis { distance } else { 0 })
}

/// Such as `i - 2`.
pub fn plus(base: &str, distance: i64) -> String {
    match distance {
        0 => base.into(),
        1.. => format!("{base} + {distance}"),
        _ => format!("{base} - {}", -distance),
    }
}

/// For each axis, how many cells a region must leave out at its low and high ends; `None` where rules cover all reads.
#[derive(Clone, Copy, Default)]
pub struct Margins(pub [[Option<i64>; 2]; MAX_RANK]);

impl Margins {
    /// Those of an access at the point itself that no rule covers along `axes`.
    pub fn inside(axes: impl IntoIterator<Item = usize>) -> Margins {
        let mut margins = Margins::default();
        axes.into_iter().for_each(|axis| margins.0[axis] = [Some(0); 2]);
        margins
    }

    pub fn union(self, other: Margins) -> Margins {
        Margins(array::from_fn(|axis| array::from_fn(|side| self.0[axis][side].max(other.0[axis][side]))))
    }

    pub fn shifted(self, offset: Offset) -> Margins {
        Margins(array::from_fn(|axis| {
            let [low, high] = self.0[axis];
            [low.map(|low| low - offset[axis]), high.map(|high| high + offset[axis])]
        }))
    }
}

/// How tightly an expression holds together. Needless parentheses would keep the optimiser from regrouping.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Binding {
    Loose,
    Sum,
    Product,
    Atom,
}

#[derive(Clone)]
pub struct Term {
    pub text: String,
    pub binding: Binding,
    /// The greatest magnitude of a float, while grids stay between -1 and 1.
    pub bound: f64,
    pub margins: Margins,
}

impl Term {
    /// An expression made of `operands`.
    pub fn new(text: String, binding: Binding, bound: f64, operands: &[&Term]) -> Term {
        let margins = operands.iter().fold(Margins::default(), |margins, operand| margins.union(operand.margins));
        Term { text, binding, bound, margins }
    }

    /// The text, in parentheses if it binds less tightly than `binding`.
    pub fn at(&self, binding: Binding) -> String {
        if self.binding < binding { either(format!("({self})"), format!("closed({self})")) } else { self.text.clone() }
    }

    /// Such as `x.abs()`, with the same bound.
    pub fn method(&self, call: &str) -> Term {
        Term::new(format!("{}.{call}", self.at(Binding::Atom)), Binding::Atom, self.bound, &[self])
    }

    pub fn with_bound(self, bound: f64) -> Term {
        Term { bound, ..self }
    }

    /// Stands for a sum of terms like this one, with weights whose magnitudes add up to `weights`.
    pub fn summed(&self, weights: f64) -> Term {
        self.clone().with_bound(weights * self.bound)
    }

    /// `x.shift(i, distance)`.
    pub fn shift(&self, axis: usize, distance: i64) -> Term {
        let (offset, call) = (along(axis, distance), self.method(&format!("shift({}, {distance})", INDICES[axis])));
        Term { text: either(&call.text, shifted(&self.text, offset)), margins: self.margins.shifted(offset), ..call }
    }

    pub fn times(&self, factor: &Term) -> Term {
        let text = format!("{} * {}", self.at(Binding::Product), factor.at(Binding::Product));
        Term::new(text, Binding::Product, self.bound * factor.bound, &[self, factor])
    }

    /// The sum or the difference.
    pub fn join(&self, sign: char, other: &Term) -> Term {
        let right = other.at(if sign == '+' { Binding::Sum } else { Binding::Product });
        let text = format!("{} {sign} {right}", self.at(Binding::Sum));
        Term::new(text, Binding::Sum, self.bound + other.bound, &[self, other])
    }

    pub fn cast(&self, ty: Type) -> Term {
        let text = either(format!("({} as {ty})", self.at(Binding::Atom)), format!("cast::<{ty}>({self})"));
        Term::new(text, Binding::Atom, self.bound, &[self])
    }

    pub fn float(value: f64) -> Term {
        let text = format!("{:?}", format!("{value:.2e}").parse::<f64>().expect("it is a float's text"));
        Term::new(text, Binding::Product, value.abs(), &[])
    }

    /// A multiple of this float whose bound is about `bound`.
    pub fn scaled_to(&self, bound: f64) -> Term {
        // A little less, since the factor is rounded to three digits.
        Term::float(0.99 * bound / self.bound).times(self)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
