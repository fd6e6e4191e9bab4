//! Restates what a stage computes, for grids whose last two axes are one.

use super::{Joining, RowSpan};
use crate::gpu::schedule::tiling::MAX_TILED_REACH;
use std::collections::HashMap;
use stencil_ir::{
    Assurance, Element, Folded, Gather, GridId, GridInfo, Node, NodeId, Nodes, Offset, Op, Read, Rule, Span, Stage,
    Subscript, Type, Value, Version, fold,
};

pub(super) struct Rewriter<'a> {
    joining: &'a Joining,
    span: &'a RowSpan,
    /// With the axes and the rules that they had.
    grids: &'a [GridInfo],
    nodes: &'a mut Nodes,
    /// If the stage assigns to joined grids, one of them, and the first of its loop's axes that become one.
    joint: Option<(GridId, usize)>,
}

/// Where a shift along one of the two axes leads.
struct Case {
    /// The one index from which it leads there; none for all the indices that meet no rule.
    index: Option<i64>,
    shift: i32,
    rules: Option<Folded<Element>>,
}

impl<'a> Rewriter<'a> {
    /// Changes `stage`, and gives `None` if it does not suit joined grids.
    pub fn rewrite(
        joining: &'a Joining,
        (grids, nodes): (&'a [GridInfo], &'a mut Nodes),
        stage: &mut Stage,
        span: &'a RowSpan,
    ) -> Option<()> {
        let is_joined = |version: Version| joining.grids[version.grid.0];
        let joint = joining.is_joined(stage).then(|| (stage.updates()[0].version.grid, stage.rank() - 2));
        if !stage.versions_read(nodes).any(is_joined) {
            return Some(());
        }
        let keeps_a_part = |kept: [bool; 4]| joint.is_some_and(|(_, axis)| kept[axis..].contains(&true));
        let suits = stage.scatter().is_none()
            && stage.sweep().is_none()
            && stage.updates().iter().all(|update| is_joined(update.version) == joint.is_some())
            && !stage.reductions().iter().any(|it| is_joined(it.version) || keeps_a_part(it.kept_axes()));
        let mut this = suits.then_some(Rewriter { joining, span, grids, nodes, joint })?;

        let mut built: HashMap<Element, Element> = HashMap::new();
        for element in this.nodes.elements(stage.values()) {
            let new = this.element(element, &built)?;
            built.insert(element, new);
        }
        stage.values_mut().into_iter().for_each(|value| *value = built[value]);
        if let Some((_, axis)) = joint {
            let spans = stage.region.split_off(axis);
            stage.region.push(this.span(spans[0], spans[1]));
            stage.forall_mut()?.is_edge &= !span.is_face;
            if span.is_masked {
                this.mask(stage, spans[1]);
            }
        }
        Some(())
    }

    fn number(&mut self, number: i64) -> Element {
        self.nodes.constant(Value::I64(number))
    }

    fn width(&self) -> i64 {
        self.joining.lengths[1] as i64
    }

    /// From the first cell of two spans to the last.
    fn span(&mut self, rows: Span, columns: Span) -> Span {
        let last_row = self.nodes.with_constant(Op::Sub, rows.end.into(), 1);
        let tests = [rows, columns].map(|span| self.nodes.apply(Op::Lt, &[span.start.into(), span.end.into()]));
        let (has_cells, zero) = (self.nodes.apply(Op::And, &tests), self.number(0));
        let [start, end] = [(rows.start.into(), columns.start), (last_row, columns.end)].map(|(row, column)| {
            let first = self.nodes.with_constant(Op::Mul, row, self.width());
            let bound = self.nodes.apply(Op::Add, &[first, column.into()]);
            self.nodes.apply(Op::Select, &[has_cells, bound, zero]).node
        });
        Span { start, end }
    }

    /// Has the cells outside `columns` keep their values, and give no terms.
    fn mask(&mut self, stage: &mut Stage, columns: Span) {
        let column = self.narrow_index(1);
        let [start, end] = [columns.start, columns.end].map(|end| self.nodes.apply(Op::Cast(Type::U32), &[end.into()]));
        let tests = [self.nodes.apply(Op::Le, &[start, column]), self.nodes.apply(Op::Lt, &[column, end])];
        let is_inside = self.nodes.apply(Op::And, &tests);
        stage.mask_updates(self.nodes, is_inside);
        stage.mask_terms(self.nodes, is_inside);
    }

    /// The cell's index along the first or the second of the two axes, as a `u32`, which is quick to divide.
    fn narrow_index(&mut self, which: usize) -> Element {
        let joined = self.nodes.index(self.joint.expect("the stage is joined").1);
        let joined = self.nodes.apply(Op::Cast(Type::U32), &[joined]);
        self.nodes.with_constant([Op::Div, Op::Rem][which], joined, self.width())
    }

    /// The cell's index along one of the axes that the loop had, plus `shift`.
    fn index(&mut self, axis: usize, shift: i32) -> Element {
        match self.joint.and_then(|(_, first)| axis.checked_sub(first)) {
            None => Element { shift: Offset::along(axis, shift), ..self.nodes.index(axis) },
            Some(which) => {
                let narrow = self.narrow_index(which);
                let index = self.nodes.apply(Op::Cast(Type::I64), &[narrow]);
                if shift == 0 { index } else { self.nodes.with_constant(Op::Add, index, shift.into()) }
            }
        }
    }

    fn element(&mut self, element: Element, built: &HashMap<Element, Element>) -> Option<Element> {
        if self.nodes.is_uniform(element.node) {
            return Some(element);
        }
        let operands: Vec<Element> = self.nodes.operands(element).iter().map(|operand| built[operand]).collect();
        match self.nodes[element.node].clone() {
            Node::Index(axis) => Some(self.index(axis, element.shift[axis])),
            Node::Read(read) => self.read(Read { subscripts: read.subscripts_at(element.shift), ..read }),
            Node::Gather(gather, _) => Some(self.gather(gather, &operands)),
            _ => Some(self.nodes.rebuild(element.node, &operands)),
        }
    }

    fn read(&mut self, mut read: Read) -> Option<Element> {
        // On a face, another column is a shift along the row.
        if let (Some((_, first)), Some(last)) = (self.joint, read.subscripts.last_mut())
            && let Some(&(_, offset)) = self.span.columns.iter().find(|(column, _)| *last == Subscript::At(*column))
            && self.joining.grids[read.grid.0]
        {
            *last = Subscript::Along { axis: first + 1, offset };
        }
        let (info, first) = (&self.grids[read.grid.0], self.joint.map_or(usize::MAX, |(_, axis)| axis));
        let follows_joint =
            |subscript: &Subscript| matches!(*subscript, Subscript::Along { axis, .. } if axis >= first);
        let is_joined = self.joining.grids[read.grid.0];
        match read.subscripts[..] {
            _ if !is_joined && !read.subscripts.iter().any(follows_joint) => Some(self.nodes.read(read, info.ty)),
            [
                ref outer @ ..,
                Subscript::Along { axis: a, offset: rows },
                Subscript::Along { axis: b, offset: columns },
            ] if is_joined && a == first && b == a + 1 && !outer.iter().any(follows_joint) => {
                self.shifted(&read, [rows, columns])
            }
            // A gather would keep the grid from being updated in place.
            _ if is_joined && info.written && self.joint.is_some() => None,
            _ => {
                let index = |subscript: &Subscript| match *subscript {
                    Subscript::Along { axis, offset } => self.index(axis, offset),
                    Subscript::At(position) => position.into(),
                };
                let indices: Vec<Element> = read.subscripts.iter().map(index).collect();
                let gather = Gather { version: read.version, grid: read.grid, assurance: Assurance::Checked };
                Some(self.gather(gather, &indices))
            }
        }
    }

    fn follow(&mut self, rules: [Rule<NodeId>; 2], index: Element, extent: Element) -> Folded<Element> {
        fold(self.nodes, rules.map(|rule| rule.map(Element::from)), index, extent)
    }

    /// The cell at any `indices`, one for each axis that the grid had.
    fn gather(&mut self, gather: Gather, indices: &[Element]) -> Element {
        let (GridInfo { ty, rules, .. }, grid) = (&self.grids[gather.grid.0], gather.version.grid);
        if !self.joining.grids[grid.0] {
            return self.nodes.gather(gather, indices, *ty);
        }
        let (mut cell, mut folds, first) = (indices.to_vec(), Vec::new(), indices.len() - 2);
        for (axis, &rules) in rules.iter().enumerate().filter(|(_, rules)| **rules != [Rule::None; 2]) {
            let extent = if axis > first { self.number(self.width()) } else { self.nodes.extent(grid, axis) };
            let extent = if axis == first { self.nodes.with_constant(Op::Div, extent, self.width()) } else { extent };
            folds.push(self.follow(rules, cell[axis], extent));
            cell[axis] = folds[folds.len() - 1].index;
        }
        let (column, row) = (cell.remove(first + 1), self.nodes.with_constant(Op::Mul, cell[first], self.width()));
        cell[first] = self.nodes.apply(Op::Add, &[row, column]);
        let found = self.nodes.gather(Gather { assurance: Assurance::Checked, ..gather }, &cell, *ty);
        folds.iter().rev().fold(found, |found, folded| folded.finish(self.nodes, found))
    }

    /// A read that follows both axes, at these `shifts` along them.
    fn shifted(&mut self, read: &Read, shifts: [i32; 2]) -> Option<Element> {
        let (GridInfo { ty, rules, .. }, (_, axis)) = (&self.grids[read.grid.0], self.joint?);
        let (outer, width) = (&rules[..rules.len() - 2], self.width());
        if shifts[0].abs() > MAX_TILED_REACH / width as i32 {
            return None;
        }
        let [rows, columns] = [0, 1].map(|which| self.cases(rules[outer.len() + which], which, shifts[which]));
        // The rules of the outer axes should act last, and would now act first.
        let changes = |rule: &&Rule<NodeId>| rule.changes_value();
        let mut changing = rules.as_flattened().iter().filter(changes);
        let first = outer.as_flattened().iter().find(changes);
        let commute = first.is_none_or(|first| matches!(first, Rule::Constant(_)) && changing.all(|it| it == first));
        let is_changed = |case: &Case| case.rules.as_ref().is_some_and(|rules| !rules.is_plain());
        if !commute && rows.iter().chain(&columns).any(is_changed) {
            return None;
        }

        let mut value = None;
        for row in &rows {
            let mut in_row = None;
            for column in &columns {
                let offset = Some(row.shift * width as i32 + column.shift).filter(|it| it.abs() <= MAX_TILED_REACH)?;
                let subscripts = [&read.subscripts[..outer.len()], &[Subscript::Along { axis, offset }]].concat();
                let cell = self.nodes.read(Read { subscripts, ..*read }, *ty);
                in_row = self.choose(column, 1, cell, in_row);
            }
            value = self.choose(row, 0, in_row?, value);
        }
        value
    }

    /// Where `shift` leads along the first or the second of the two axes. The usual case comes first.
    fn cases(&mut self, rules: [Rule<NodeId>; 2], which: usize, shift: i32) -> Vec<Case> {
        let (length, mut cases) = (self.joining.lengths[which] as i64, vec![Case { index: None, shift, rules: None }]);
        let rule = rules[usize::from(shift > 0)];
        if rule == Rule::None || (rule == Rule::Periodic && which == 0) {
            return cases;
        }
        for index in (0..length).filter(|index| !(0..length).contains(&(index + i64::from(shift)))) {
            let [aim, extent] = [index + i64::from(shift), length].map(|number| self.number(number));
            let folded = self.follow(rules, aim, extent);
            let landing = self.nodes.as_constant(folded.index.node).expect("it is made of constants").as_i64();
            // The long axis has its cases at the far end counted from there.
            let counted = if which == 0 && 2 * index >= length { index - length } else { index };
            cases.push(Case { index: Some(counted), shift: (landing - index) as i32, rules: Some(folded) });
        }
        cases
    }

    /// What the rules of a case make of `cell` where it applies, and `other` elsewhere.
    fn choose(&mut self, case: &Case, which: usize, cell: Element, other: Option<Element>) -> Option<Element> {
        let (Some(index), Some(rules), Some(other)) = (case.index, &case.rules, other) else { return Some(cell) };
        let mut wanted = self.number(index);
        if index < 0 {
            let (grid, axis) = self.joint?;
            let cells = self.nodes.extent(grid, axis);
            let rows = self.nodes.with_constant(Op::Div, cells, self.width());
            wanted = self.nodes.apply(Op::Add, &[rows, wanted]);
        }
        let operands = [self.narrow_index(which), self.nodes.apply(Op::Cast(Type::U32), &[wanted])];
        let (applies, cell) = (self.nodes.apply(Op::Eq, &operands), rules.finish(self.nodes, cell));
        Some(self.nodes.apply(Op::Select, &[applies, cell, other]))
    }
}
