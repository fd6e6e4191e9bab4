//! Copies a time step without its boundary rules. The copy can be fused; its results are wrong only near the border,
//! which is recomputed.

use super::roles::{Role, Roles, column_read};
use std::collections::BTreeMap;
use stencil_ir::{
    Element, Graph, GridId, GridInfo, Immediate, Node, Offset, Op, Reach, Read, Rule, SAME_AXES, Span, Stage,
    StageKind, Update, Value, Version,
};

pub(super) struct Interior<'a> {
    /// It has the interior stages, and the nodes of both those and the ones as written.
    pub graph: Graph,
    /// What stands for each version that is made as written.
    pub twins: BTreeMap<Version, Version>,
    roles: &'a Roles,
    /// For each name that is written, one without the rules that lead back into the grid.
    bare_names: BTreeMap<GridId, GridId>,
    last_number: usize,
}

impl<'a> Interior<'a> {
    pub fn new(written: &Graph, roles: &'a Roles) -> Interior<'a> {
        let mut graph = Graph { stages: Vec::new(), ..written.clone() };
        let mut bare_names = BTreeMap::new();
        for (name, grid) in written.grids.iter().enumerate().filter(|(_, grid)| grid.written) {
            let rules =
                grid.rules.iter().map(|sides| sides.map(|rule| if rule.turns_back() { Rule::None } else { rule }));
            bare_names.insert(GridId(name), GridId(graph.grids.len()));
            graph.grids.push(GridInfo { rules: rules.collect(), ..grid.clone() });
        }
        let mut interior =
            Interior { graph, twins: BTreeMap::new(), roles, bare_names, last_number: written.last_version() };
        written.stages.iter().zip(&roles.stages).for_each(|(stage, role)| interior.add(stage, role));
        interior
    }

    fn twin(&self, version: Version) -> Version {
        self.twins.get(&version).copied().unwrap_or(version)
    }

    fn fresh(&mut self, like: Version) -> Version {
        self.last_number += 1;
        Version { number: self.last_number, ..like }
    }

    fn add(&mut self, stage: &Stage, role: &Role) {
        if *role == Role::BoundaryRegion {
            let unchanged: Vec<_> = stage.changes().map(|(version, previous)| (version, self.twin(previous))).collect();
            return self.twins.extend(unchanged);
        }
        let mut replacements = BTreeMap::new();
        for (node, reach) in self.graph.nodes.footprint(stage.values()) {
            if let Node::Read(read) = self.graph.nodes[node].clone()
                && self.bare_names.contains_key(&read.grid)
            {
                replacements.insert(node, self.read(read, reach, (stage.line, role)));
            }
        }
        let values: Vec<Element> = stage.values().collect();
        let values = self.graph.nodes.substitute(&values, SAME_AXES, |_, leaf| replacements.get(&leaf).copied());
        let mut updates = Vec::new();
        for (update, value) in stage.updates().iter().zip(values) {
            let version = self.fresh(update.version);
            // In this order, since an intermediate replaces itself.
            self.twins.insert(update.version, version);
            updates.push(Update { version, previous: self.twin(update.previous), value, ..*update });
        }
        if let Role::Column(index, _) = *role {
            return self.add_column(index, stage.line, updates);
        }
        self.graph.stages.push(Stage { kind: StageKind::assigning(updates, stage.is_edge()), ..stage.clone() });
    }

    /// What the interior takes for `read`, which is needed within `reach` of a cell.
    fn read(&mut self, read: Read, reach: Reach, (line, role): (u32, &Role)) -> Element {
        let (x, name) = (self.roles.stagger.hull.rank() - 1, read.grid);
        let bare = Read { version: self.twin(read.version), grid: self.bare_names[&name], ..read };
        if let (Role::Column(index, values), Some((position, aligned))) = (role, column_read(&bare, x)) {
            let (_, value) = values.iter().find(|(node, _)| *node == position).expect("its role has each position");
            return self.beside(aligned, value - index);
        }
        let (length, mut version) = (self.roles.like[&name].end[x], bare.version);
        let outside = [i64::from(reach.low[x])..0, length..self.roles.stagger.hull.end[x] + i64::from(reach.high[x])];
        let rules = self.graph.grids[name.0].rules[x];
        let sides = rules.into_iter().zip(outside);
        for (rule, indices) in sides.filter(|(rule, _)| self.roles.has_columns && rule.turns_back()) {
            for index in indices {
                let numbers = rules.map(|rule| rule.map(|_| Value::I64(0)));
                let image = stencil_ir::fold(&mut Immediate, numbers, Value::I64(index), Value::I64(length)).index;
                let mut value = self.beside(bare.clone(), image.as_i64() - index);
                match rule {
                    Rule::OddReflect(number) | Rule::OddMirror(number) => {
                        let twice = self.graph.nodes.apply(Op::Add, &[number.into(); 2]);
                        value = self.graph.nodes.apply(Op::Sub, &[twice, value]);
                    }
                    // No wildcard: a new rule that changes the value must say here how.
                    Rule::Clamp | Rule::Reflect | Rule::Mirror | Rule::None | Rule::Periodic | Rule::Constant(_) => {}
                }
                let update = Update::new(self.fresh(version), version, value);
                self.add_column(index, line, vec![update]);
                version = update.version;
            }
        }
        self.beside(Read { version, ..bare }, 0)
    }

    /// `read`, so many cells further along the last axis.
    fn beside(&mut self, read: Read, distance: i64) -> Element {
        let ty = self.graph.grids[read.grid.0].ty;
        let element = self.graph.nodes.read(read, ty);
        self.graph.nodes.shifted(element, Offset::along(self.roles.stagger.hull.rank() - 1, distance as i32))
    }

    /// Adds an edge that assigns to all cells with this `index` along the last axis, which may lie outside the grid.
    fn add_column(&mut self, index: i64, line: u32, updates: Vec<Update>) {
        let (whole, nodes) = (&self.roles.stagger.hull, &mut self.graph.nodes);
        let ranges = whole.with(whole.rank() - 1, index..index + 1).ranges();
        let mut constant = |index: i64| nodes.constant(Value::I64(index)).node;
        let region = ranges.map(|range| Span { start: constant(range.start), end: constant(range.end) }).collect();
        self.graph.stages.push(Stage { line, region, kind: StageKind::assigning(updates, true) });
    }
}
