//! Turns the body of a `sweep` into what one point does: read, and then write.
//!
//! In `u = f(u[i - 1]); v = u + u[i + 1];` the second `u` is what the first statement wrote, so it is
//! replaced by `f(u[i - 1])`. After that no statement depends on an earlier one's write.

use super::Builder;
use indexmap::IndexMap;
use stencil_ir::{
    Arithmetic, Element, Gather, GridId, MAX_RANK, Node, Nodes, Op, Read, Reducer, Rule, Scratch, Span, StageKind,
    Subscript, Sweep, Swept, Target, Type, Value, Version, Write,
};

use std::collections::HashMap;
use stencil_ir::fold;

/// While a body is open, a read's version has this number, plus the body's writes to that grid so far.
const PENDING: usize = usize::MAX / 2;

/// The statements of a sweep so far, with their reads still pending.
#[derive(Clone, Debug, Default)]
pub struct OpenSweep {
    line: Option<u32>,
    writes: Vec<(GridId, Write)>,
    terms: Vec<(GridId, Vec<Target>, Reducer, Element)>,
}

impl OpenSweep {
    /// What a read of `grid` names now.
    pub(super) fn version(&self, grid: GridId) -> Version {
        Version { grid, number: PENDING + self.writes.iter().filter(|(written, _)| *written == grid).count() }
    }

    pub(super) fn write(&mut self, line: u32, grid: GridId, write: Write) {
        self.line.get_or_insert(line);
        self.writes.push((grid, write));
    }

    pub(super) fn reduce(&mut self, grid: GridId, target: &[Target], reducer: Reducer, term: Element) {
        self.terms.push((grid, target.to_vec(), reducer, term));
    }
}

impl Builder {
    /// Makes the next statements the body of a sweep.
    pub fn open_sweep(&mut self) {
        self.sweep = Some(OpenSweep::default());
    }

    /// Ends the body of a sweep, if one is open.
    pub fn close_sweep(&mut self) -> Option<OpenSweep> {
        self.sweep.take()
    }

    /// Adds a sweep whose reads and writes are as `Swept` says.
    ///
    /// The terms of a reduction are written to a grid of their own, and reduced after the sweep.
    pub fn push_sweep(&mut self, body: OpenSweep, region: &[Span], reversed: [bool; MAX_RANK]) {
        let mut settled = Settled::default();
        for (grid, _) in &body.writes {
            settled.grids.entry(*grid).or_insert_with(|| self.begin_sweeping(*grid));
        }
        for (grid, write) in &body.writes {
            let write = Write { value: settled.value(self, write.value), ..write.clone() };
            settled.grids[grid].writes.push(write);
        }
        let mut terms = body.terms;
        terms.iter_mut().for_each(|(.., term)| *term = settled.value(self, *term));
        let surest = body.writes.iter().min_by_key(|(_, write)| write.is_guarded);
        if let (Some((like, Write { subscripts, .. })), Some(line)) = (surest, body.line) {
            let mut grids: Vec<Swept> = settled.grids.into_values().collect();
            for (.., term) in &mut terms {
                let ty = self.nodes().ty(term.node);
                let grid = self.grid("the terms of a reduction", ty, vec![[Rule::None; 2]; subscripts.len()]);
                let shape = (0..subscripts.len()).map(|axis| self.nodes().extent(*like, axis).node).collect();
                self.make_scratch(Scratch { grid, shape, like: Some(*like) });
                let writes = vec![Write { subscripts: subscripts.clone(), value: *term, is_guarded: false }];
                grids.push(Swept { writes, ..self.begin_sweeping(grid) });
                *term = self.read(grid, subscripts);
            }
            self.set_line(line);
            self.push(region.to_vec(), StageKind::Sweep(Sweep { reversed, grids }));
        }
        terms.into_iter().for_each(|(grid, target, reducer, term)| self.reduce(region, grid, &target, reducer, term));
    }

    fn begin_sweeping(&mut self, grid: GridId) -> Swept {
        let (version, previous) = self.next_version(grid);
        Swept { version, previous, writes: Vec::new() }
    }
}

/// A body, restated in what the grids hold when a point begins.
#[derive(Default)]
struct Settled {
    grids: IndexMap<GridId, Swept>,
    built: HashMap<Element, Element>,
}

impl Settled {
    fn value(&mut self, builder: &mut Builder, root: Element) -> Element {
        let mut open = vec![root];
        while let Some(&element) = open.last() {
            let operands = builder.nodes().operands(element);
            let waiting = open.len();
            open.extend(operands.iter().filter(|operand| !self.built.contains_key(operand)));
            if open.len() == waiting {
                let operands: Vec<Element> = operands.iter().map(|operand| self.built[operand]).collect();
                let new = self.rebuild(builder, element, &operands);
                self.built.insert(element, new);
                open.pop();
            }
        }
        self.built[&root]
    }

    fn rebuild(&self, builder: &mut Builder, element: Element, operands: &[Element]) -> Element {
        match builder.nodes()[element.node].clone() {
            Node::Read(read) if read.version.number >= PENDING => {
                let subscripts = read.subscripts_at(element.shift);
                match self.grids.get(&read.grid) {
                    Some(swept) => as_it_stands(builder, swept, read.version.number - PENDING, &subscripts),
                    None => builder.read(read.grid, &subscripts),
                }
            }
            Node::Gather(gather, _) if gather.version.number >= PENDING => {
                let (version, ty) = (builder.version(gather.grid), builder.nodes().ty(element.node));
                builder.nodes().gather(Gather { version, ..gather }, operands, ty)
            }
            Node::Interpolate(mut interpolation, _) if interpolation.version.number >= PENDING => {
                interpolation.version = builder.version(interpolation.grid);
                let ty = builder.nodes().ty(element.node);
                builder.nodes().interpolate(interpolation, operands, ty)
            }
            _ if operands.is_empty() => element,
            _ => builder.nodes().rebuild(element.node, operands),
        }
    }
}

/// A cell of a swept grid, once the point has made this many of its writes.
fn as_it_stands(builder: &mut Builder, swept: &Swept, writes: usize, subscripts: &[Subscript]) -> Element {
    let grid = swept.version.grid;
    let ty = builder.graph().grids[grid.0].ty;
    let read = Read { version: swept.version, grid, subscripts: subscripts.to_vec() };
    let mut cell = builder.nodes().pinned_read(read, ty);
    for write in &swept.writes[..writes] {
        let written = builder.nodes().apply(Op::Group, &[write.value]);
        if write.subscripts == subscripts {
            cell = written;
        } else if let Some([is_same, seen]) = through_rules(builder, grid, subscripts, &write.subscripts, written) {
            cell = builder.nodes().apply(Op::Select, &[is_same, seen, cell]);
        }
    }
    cell
}

/// If the rules can lead a read to the cell that was `written`: whether they do, and what it then gives.
fn through_rules(
    builder: &mut Builder,
    grid: GridId,
    read: &[Subscript],
    write: &[Subscript],
    written: Element,
) -> Option<[Element; 2]> {
    let rules = builder.graph().grids[grid.0].rules.clone();
    let apart: Vec<usize> = (0..read.len()).filter(|&axis| read[axis] != write[axis]).collect();
    if !apart.iter().all(|&axis| rules[axis].into_iter().any(Rule::redirects)) {
        return None;
    }
    let mut exact = AsWritten(builder.nodes());
    let (mut is_same, mut seen) = (exact.constant(Value::Bool(true)), written);
    for &axis in apart.iter().rev() {
        let [read, write] = [read[axis], write[axis]].map(|subscript| exact.0.subscript(subscript));
        let extent = exact.0.extent(grid, axis);
        let folded = fold(&mut exact, rules[axis].map(|rule| rule.map(Element::from)), read, extent);
        let is_same_here = exact.apply(Op::Eq, &[folded.index, write]);
        (is_same, seen) = (exact.apply(Op::And, &[is_same, is_same_here]), folded.finish(&mut exact, seen));
    }
    Some([is_same, seen])
}

/// Builds operations that the reuse pass leaves as they are.
pub(super) struct AsWritten<'a>(pub &'a mut Nodes);

impl Arithmetic for AsWritten<'_> {
    type Number = Element;

    fn constant(&mut self, value: Value) -> Element {
        self.0.constant(value)
    }

    fn apply(&mut self, op: Op, operands: &[Element]) -> Element {
        let result = self.0.apply(op, operands);
        self.0.apply(Op::Group, &[result])
    }

    fn type_of(&self, number: Element) -> Type {
        self.0.ty(number.node)
    }
}
