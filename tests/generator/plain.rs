//! The plain Rust form of a program.
//!
//! Most of an expression is the same text in both forms. Where they differ, [`either`] marks the text of each, and
//! [`source`] and [`plain`] choose one in the end. In the plain form a statement is a loop over the `points` of its
//! region, and a `let` is a closure over the grids as they were.

use super::term::{Binding, INDICES, Offset, Term, plus};
use super::{Generator, block, list};

const MARKS: [char; 3] = ['«', '¦', '»'];

/// Text that is `in_source` in `stencil!`, and `in_plain` in Rust.
pub fn either(in_source: impl AsRef<str>, in_plain: impl AsRef<str>) -> String {
    let [open, between, close] = MARKS;
    format!("{open}{}{between}{}{close}", side(in_source.as_ref(), 0), side(in_plain.as_ref(), 1))
}

fn side(text: &str, side: usize) -> String {
    // The pieces are in turn common, of the source, and plain.
    text.split(MARKS)
        .zip([2, 0, 1].into_iter().cycle())
        .filter(|&(_, own)| own != 1 - side)
        .map(|(piece, _)| piece)
        .collect()
}

pub fn source(text: &str) -> String {
    side(text, 0).lines().filter(|line| !line.trim().is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// The plain form, with Rust's own floats.
pub fn as_written(text: &str) -> String {
    side(text, 1)
}

/// Each literal of a float becomes a `Float`, with its sign, since a constant cannot negate one.
pub fn plain(text: &str) -> String {
    let (text, mut wrapped) = (side(text, 1), String::new());
    let mut rest = text.as_str();
    while let Some(next) = rest.chars().next() {
        let is_in_name = wrapped.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        let length = if is_in_name { None } else { float_length(rest) };
        let (piece, after) = rest.split_at(length.unwrap_or(next.len_utf8()));
        wrapped += &if length.is_some() { format!("Float::of({piece})") } else { piece.into() };
        rest = after;
    }
    wrapped
}

/// That of the literal of a float which `text` starts with.
fn float_length(text: &str) -> Option<usize> {
    let end = text.find(|next: char| !next.is_ascii_digit() && !"-.e".contains(next)).unwrap_or(text.len());
    let literal = &text[..end];
    (literal.contains(['.', 'e']) && !literal.starts_with('.') && literal.parse::<f64>().is_ok()).then_some(end)
}

/// The loop axes that an expression depends on.
pub fn axes_of(text: &str) -> Vec<usize> {
    let text = side(text, 1);
    let words: Vec<&str> = text.split(|next: char| !next.is_alphanumeric() && next != '_').collect();
    (0..INDICES.len()).filter(|&axis| words.contains(&INDICES[axis])).collect()
}

/// The plain form of an expression at another point.
pub fn shifted(text: &str, offset: Offset) -> String {
    let moves = axes_of(text).into_iter().filter(|&axis| offset[axis] != 0);
    let lets: String =
        moves.map(|axis| format!("let {} = {}; ", INDICES[axis], plus(INDICES[axis], offset[axis]))).collect();
    format!("closed({{ {lets}{text} }})")
}

/// A closure for the value of some statements, and its call at the current point.
pub fn closure(name: &str, statements: &str, value: &str) -> [String; 2] {
    let body = format!("{{ {statements} closed({value}) }}");
    let indices: Vec<String> = axes_of(&body).into_iter().map(|axis| INDICES[axis].into()).collect();
    let parameters = list(indices.iter().map(|index| format!("{index}: i64")));
    [format!("|{parameters}| {body}"), format!("{name}({})", list(indices))]
}

/// A cell of a grid, or a component of one.
#[derive(Clone)]
pub struct Place {
    pub grid: String,
    pub subscripts: String,
    pub component: String,
    /// Whether the source leaves the subscripts out.
    pub is_bare: bool,
}

impl Place {
    pub fn new(grid: &str, subscripts: String, component: String) -> Place {
        Place { grid: grid.into(), subscripts, component, is_bare: false }
    }

    pub fn text(&self) -> String {
        let Place { grid, subscripts, component, is_bare } = self;
        let cell = if *is_bare { grid.clone() } else { format!("{grid}[{subscripts}]") };
        either(cell, format!("{grid}.get([{subscripts}])")) + component
    }
}

impl Generator {
    /// Such as `[i, j]`, and its type.
    fn point(&self) -> [String; 2] {
        let indices: Vec<String> = self.scope.free_axes(self.rank).map(|axis| INDICES[axis].into()).collect();
        [format!("[{}]", list(indices.clone())), format!("[i64; {}]", indices.len())]
    }

    /// A tuple of the grids that may change, each followed by `suffix`.
    fn written_grids(&self, suffix: &str) -> String {
        let written = self.grids.iter().filter(|grid| grid.written);
        format!("({})", String::from_iter(written.map(|grid| format!("{}{suffix},", grid.name))))
    }

    /// `closure`, on the grids as they are now.
    fn on_present_grids(&self, closure: &str) -> String {
        format!("&{{ let {} = {}; move {closure} }}", self.written_grids(""), self.written_grids(".clone()"))
    }

    /// What the plain statements of a loop over `ranges` begin with.
    pub(super) fn region(&self, ranges: &[String]) -> String {
        let ranges = list(ranges.iter().map(|range| format!("Vec::from_iter({range})")));
        either("", format!("let (points, is_on) = (region([{ranges}]), &|_: {}| true);", self.point()[1]))
    }

    pub(super) fn assignment(&self, place: &Place, operator: &str, value: &str) -> String {
        either(format!("{} {operator} {value};", place.text()), self.writes(&[(place, operator, value)]))
    }

    /// The plain form of assignments to different grids, which all read before any writes.
    pub(super) fn writes(&self, writes: &[(&Place, &str, &str)]) -> String {
        let ([point, _], mut parts) = (self.point(), [const { String::new() }; 3]);
        for (Place { grid, subscripts, component, .. }, operator, value) in writes {
            parts[0] += &format!("let mut next_{grid} = {grid}.clone(); ");
            let change = format!("&|cell| (*cell){component} {operator} {value}");
            parts[1] += &format!("next_{grid}.update([{subscripts}], is_on({point}), {change}); ");
            parts[2] += &format!("{grid} = next_{grid}; ");
        }
        let [before, each, after] = parts;
        let grids =
            if self.scope.is_in_else { format!("let {} = &at_if; ", self.written_grids("")) } else { String::new() };
        format!("{{ {before}for &{point} in &points {{ {grids}{each}}} {after}}}")
    }

    pub(super) fn guarded(&self, condition: &str, body: Vec<String>) -> Vec<String> {
        let [point, ty] = self.point();
        let is_on = self.on_present_grids(&format!("|{point}: {ty}| {condition}"));
        let start = either("", format!("let (at_if, is_on) = ({}, {is_on});", self.written_grids(".clone()")));
        block(&either(format!("if {condition}"), ""), [vec![start], body].concat())
    }

    /// The `statements` that give a local `name` its `value`, and the local.
    pub(super) fn local(&self, name: &str, statements: &[String], value: &str, like: &Term) -> (Vec<String>, Term) {
        let [closure, call] = closure(name, &statements.join(" "), value);
        let mut lines: Vec<String> = statements.iter().map(|line| either(line, "")).collect();
        lines.push(either("", format!("let {name} = {};", self.on_present_grids(&closure))));
        (lines, Term { text: either(name, call), binding: Binding::Atom, ..*like })
    }

    /// `let name = value;`, and the local.
    pub(super) fn named(&self, name: &str, value: &Term) -> (String, Term) {
        let (lines, local) = self.local(name, &[], &value.text, value);
        (either(format!("let {name} = {value};"), &lines[0]), local)
    }
}
