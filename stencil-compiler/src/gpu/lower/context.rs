//! What every kind of kernel needs: the host's numbers, addresses, and values computed from scratch.

use super::builder::Builder;
use super::order::Order;
use crate::gpu::kernel::{Address, Block, Coordinate, Memory, Operand};
use crate::gpu::schedule::{Area, ArgumentKind, Pass, Pipeline, Ranges, ScalarArgument, Source};
use std::collections::HashMap;
use stencil_ir::{
    Arithmetic, Element, Folded, Frozen, Gather, GridId, Layer, Layout, Node, NodeId, Offset, Op, Read, Rule,
    Subscript, Type, Value, Version,
};

/// Whether the cells that a value reads are known to be inside their grids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reads {
    Inside,
    /// From a cell of the region, which lies in this grid.
    Around(GridId),
    Anywhere,
}

pub(super) struct Context<'a> {
    pub code: Builder,
    pub graph: &'a Frozen,
    /// The grids' layouts, which become constants; none in a kernel that is made for any.
    pub layouts: &'a [Layout],
    /// The type of an index along one axis. A plan with tiles is made only for grids that `i32` fits.
    index_type: Type,
    /// The versions that an output may overwrite.
    pub overwritable: Vec<Version>,
    /// The outputs whose region goes to a patch.
    pub patched: &'a [Version],
    /// What the scalars that have been loaded hold now.
    pub scalars: HashMap<GridId, Operand>,
    /// Those of the stage, in a kernel for one.
    pub ranges: Option<Ranges<'a>>,
}

impl<'a> Context<'a> {
    pub fn new(graph: &'a Frozen, layouts: &'a [Layout], block: Option<Block>) -> Context<'a> {
        let index_type = if block.is_some() { Type::I32 } else { Type::I64 };
        let code = Builder::new(block, graph.nodes.subnormals());
        Context {
            code,
            graph,
            layouts,
            index_type,
            overwritable: Vec::new(),
            patched: &[],
            scalars: HashMap::new(),
            ranges: None,
        }
    }

    /// For a kernel of one stage, whose outputs may be in place.
    pub fn untiled(graph: &'a Frozen, layouts: &'a [Layout], pass: &'a Pass) -> Context<'a> {
        let overwritable = graph.stages[pass.stages.start].changes().map(|(_, previous)| previous).collect();
        let mut context = Context { overwritable, patched: &pass.patched, ..Context::new(graph, layouts, None) };
        context.ranges = Ranges::of(graph, layouts, &graph.stages[pass.stages.start]);
        context.start_scalars(&graph.stages[pass.stages.clone()]);
        context
    }

    /// Whether a stage's region is all of a grid of this kernel, whatever the host's numbers are.
    pub fn is_whole(&self, stage: usize, grid: GridId) -> bool {
        let (nodes, shape) = (&self.graph.nodes, |grid: GridId| self.layouts[grid.0].shape());
        self.graph.stages[stage].region.iter().zip(shape(grid)).all(|(span, &extent)| {
            nodes.as_constant(span.start) == Some(Value::I64(0))
                && matches!(nodes[span.end], Node::Extent(other, axis) if shape(other)[axis] == extent)
        })
    }

    pub fn extent(&mut self, grid: GridId, axis: usize) -> Operand {
        match self.layouts.get(grid.0) {
            Some(layout) => Operand::Constant(self.index_type.of(layout.shape()[axis] as i64)),
            None => self.code.number(ScalarArgument::Extent(grid, axis), self.index_type),
        }
    }

    fn stride(&mut self, grid: GridId, axis: usize) -> Operand {
        match self.layouts.get(grid.0) {
            Some(layout) => Operand::Constant(Value::I64(layout.stride(axis) as i64)),
            None => self.code.number(ScalarArgument::Stride(grid, axis), Type::I64),
        }
    }

    pub fn bounds(&mut self, area: Area, axis: usize) -> [Operand; 2] {
        let area = match area {
            Area::Region(stage) => {
                let stages = &self.graph.stages;
                Area::Region(stages.iter().position(|other| other.region == stages[stage].region).unwrap_or(stage))
            }
            other => other,
        };
        [0, 1].map(|end| self.code.number(ScalarArgument::Bound(area, axis, end), self.index_type))
    }

    pub fn in_area(&mut self, area: Area, axis: usize, index: Operand) -> Operand {
        let bounds = self.bounds(area, axis);
        self.code.within(index, bounds)
    }

    /// The tests under which `cell` lies in `area`.
    pub fn tests_of_area(&mut self, area: Area, cell: &[Operand]) -> Vec<Operand> {
        cell.iter().enumerate().map(|(axis, &index)| self.in_area(area, axis, index)).collect()
    }

    pub fn in_grid(&mut self, grid: GridId, axis: usize, index: Operand) -> Operand {
        let extent = self.extent(grid, axis);
        self.code.within(index, [0.into(), extent])
    }

    /// The block's tile along each axis; the last axis counts fastest.
    pub fn tile(&mut self, pipeline: &Pipeline) -> Vec<Operand> {
        let (block, code) = (self.code.coordinate(Coordinate::Block, 0), &mut self.code);
        let count = |code: &mut Builder, axis| code.number(ScalarArgument::Tiles(axis), Type::I32);
        let mut tile = code.unravelled(block, pipeline.axes.rank(), count);
        for (axis, place) in tile.iter_mut().enumerate().filter(|_| pipeline.is_partial) {
            let skipped = code.number(ScalarArgument::SkippedTiles(axis), Type::I32);
            *place = code.add(*place, skipped);
        }
        tile
    }

    /// The same, but the first blocks take the tiles at both ends of the last axis. Those are slower, so they should
    /// start early, and not gather on a few multiprocessors.
    pub fn tile_with_borders_first(&mut self, rank: usize) -> Vec<Operand> {
        let (block, code) = (self.code.coordinate(Coordinate::Block, 0), &mut self.code);
        let counts = Vec::from_iter((0..rank).map(|axis| code.number(ScalarArgument::Tiles(axis), Type::I32)));
        let rows = counts[..rank - 1].iter().fold(1.into(), |all: Operand, &count| code.index(Op::Mul, all, count));
        let ([side, row], [last, inner]) = (code.divided(block, rows), [-1, -2].map(|n| code.add(counts[rank - 1], n)));
        let (later, inner) = (code.mul_add(rows, -2, block), code.compare(Op::Max, inner, 1));
        let [inner_row, inner_column] = code.divided(later, inner);
        let (at_border, inner_column) = (code.index(Op::Mul, side, last), code.add(inner_column, 1));
        let is_border = code.compare(Op::Lt, later, 0);
        let [row, column] = [(row, inner_row), (at_border, inner_column)].map(|(a, b)| code.select(is_border, a, b));
        let mut tile = code.unravelled(row, rank - 1, |_, axis| counts[axis]);
        tile.push(column);
        tile
    }

    /// The rows that a tile produces, along a walked axis of this `extent`.
    pub fn chunk(&mut self, extent: Operand, tile: Operand) -> [Operand; 2] {
        let length = self.code.number(ScalarArgument::Chunk, Type::I32);
        let front = self.code.index(Op::Mul, tile, length);
        let back = self.code.add(front, length);
        [front, self.code.compare(Op::Min, back, extent)]
    }

    pub fn uniform(&mut self, node: NodeId) -> Operand {
        match self.graph.nodes.as_constant(node) {
            Some(value) => Operand::Constant(value),
            None => self.code.number(ScalarArgument::Uniform(node), self.graph.nodes.ty(node)),
        }
    }

    pub fn input(&mut self, version: Version) -> Memory {
        let kind = if self.overwritable.contains(&version) { ArgumentKind::Overwritable } else { ArgumentKind::Input };
        self.code.buffer(kind(version), self.graph.grids[version.grid.0].ty)
    }

    pub fn output(&mut self, version: Version) -> Memory {
        self.code.buffer(ArgumentKind::Output(version), self.graph.grids[version.grid.0].ty)
    }

    /// The layer that `version` goes to, if any, with the position of its stage.
    fn layer(&self, version: Version) -> Option<(usize, Layer)> {
        self.graph.stages.iter().enumerate().find_map(|(position, stage)| {
            Some((position, stage.updates().iter().find(|update| update.version == version)?.layer?))
        })
    }

    /// The indices of the cell at `offset` from `cell`.
    pub fn moved(&mut self, cell: &[Operand], offset: Offset) -> Vec<Operand> {
        cell.iter().zip(offset.0).map(|(&index, distance)| self.code.add(index, distance)).collect()
    }

    /// The cell of an output at `offset` from `cell`.
    pub fn in_output(&mut self, version: Version, cell: &[Operand], offset: Offset) -> Address {
        let Some((_, Layer { grid, axis, index })) = self.layer(version) else {
            let memory = self.output(version);
            return self.address(memory, version.grid, cell, offset);
        };
        // All layers take one parameter, so that a pack has one copy of their grid.
        let (memory, mut cell, mut offset) = (self.output(Version::initial(grid)), cell.to_vec(), offset);
        cell.insert(axis, self.uniform(index));
        offset.0[axis..].rotate_right(1);
        self.address(memory, grid, &cell, offset)
    }

    /// Stores neighbouring `values` of `version`, of which the first is at `offset` from `cell` and goes `to` that address.
    /// A layer keeps those of its cells that are outside the region.
    pub fn store_access(
        &mut self,
        version: Version,
        (cell, offset): (&[Operand], Offset),
        to: Address,
        values: &[Operand],
    ) {
        let Some((stage, _)) = self.layer(version).filter(|&(stage, _)| !self.is_whole(stage, version.grid)) else {
            return self.code.store(to, values);
        };
        let in_region = Vec::from_iter((0..values.len() as i32).map(|skipped| {
            let cell = self.moved(cell, offset + Offset::along(cell.len() - 1, skipped));
            let tests = self.tests_of_area(Area::Region(stage), &cell);
            self.code.all(tests)
        }));
        let is_inside = self.code.all([in_region[0], in_region[values.len() - 1]]);
        self.code.open_if(is_inside);
        self.code.store(to, values);
        self.code.open_else();
        for ((offset, &value), when) in (to.offset..).zip(values).zip(in_region).filter(|_| values.len() > 1) {
            self.code.open_if(when);
            self.code.store(Address { offset, ..to }, &[value]);
            self.code.close();
        }
        self.code.close();
    }

    /// Where the new value of a `cell` in the region of `stage` goes.
    pub fn destination(&mut self, version: Version, stage: usize, cell: &[Operand]) -> Address {
        if !self.patched.contains(&version) {
            return self.in_output(version, cell, Offset::ZERO);
        }
        let mut index = Operand::Constant(Value::I64(0));
        for (axis, &own) in cell.iter().enumerate() {
            let [start, end] = self.bounds(Area::Region(stage), axis);
            let [length, distance] = [end, own].map(|to| self.code.index(Op::Sub, to, start));
            index = self.code.mul_add(index, length, distance);
        }
        let memory = self.code.buffer(ArgumentKind::Patch(version), self.graph.grids[version.grid.0].ty);
        Address { memory, index, offset: 0 }
    }

    /// The cell at `offset` from `cell`. Cells at different offsets share all but one addition.
    pub fn address(&mut self, memory: Memory, grid: GridId, cell: &[Operand], offset: Offset) -> Address {
        let last = cell.len() - 1;
        let mut index = self.code.cast(Type::I64, cell[last]);
        let mut distance = 0.into();
        for axis in (0..last).rev() {
            let stride = self.stride(grid, axis);
            index = self.code.mul_add(cell[axis], stride, index);
            distance = self.code.mul_add(offset[axis], stride, distance);
        }
        let constant = match distance {
            Operand::Constant(cells) => i32::try_from(cells.as_i64() + i64::from(offset[last])).ok(),
            _ => None,
        };
        match constant {
            Some(offset) => Address { memory, index, offset },
            None => Address { memory, index: self.code.add(index, distance), offset: offset[last] },
        }
    }

    /// The same for a `source`, from a `cell` of the loop.
    pub fn address_in(&mut self, memory: Memory, source: Source, cell: &[Operand], offset: Offset) -> Address {
        let (mut own_cell, mut own_offset) = (Vec::new(), Offset::ZERO);
        for (own, subscript) in source.subscripts().enumerate() {
            own_cell.push(match subscript {
                Subscript::Along { axis, .. } => {
                    own_offset[own] = offset[axis];
                    cell[axis]
                }
                Subscript::At(position) => {
                    let index = self.uniform(position);
                    self.fold(source.version.grid, source.name, own, index).index
                }
            });
        }
        self.address(memory, source.version.grid, &own_cell, own_offset)
    }

    /// Whether `source` has this `index` along an axis of the loop.
    pub fn in_source(&mut self, source: Source, axis: usize, index: Operand) -> Operand {
        source.own_axis(axis).map_or(true.into(), |own| self.in_grid(source.version.grid, own, index))
    }

    /// Follows `index` along an axis of the loop that `source` has.
    pub fn fold_in(&mut self, source: Source, axis: usize, index: Operand) -> Folded<Operand> {
        self.fold(source.version.grid, source.name, source.own_axis(axis).expect("it has that axis"), index)
    }

    pub fn has_rule(&self, name: GridId, axis: usize) -> bool {
        self.graph.grids[name.0].rules[axis] != [Rule::None; 2]
    }

    /// Follows `index` along an axis of `grid`, under the rules of `name`.
    pub fn fold(&mut self, grid: GridId, name: GridId, axis: usize, index: Operand) -> Folded<Operand> {
        self.fold_by(self.graph.grids[name.0].rules[axis], grid, axis, index)
    }

    fn fold_by(&mut self, rules: [Rule<NodeId>; 2], grid: GridId, axis: usize, index: Operand) -> Folded<Operand> {
        let rules = rules.map(|rule| rule.map(|number| self.uniform(number)));
        let extent = self.extent(grid, axis);
        let extent = self.code.cast(self.code.type_of(index), extent);
        stencil_ir::fold(&mut self.code, rules, index, extent)
    }

    /// Applies what the rules do to a cell that was found along `folds`.
    pub fn finish(&mut self, folds: &[Folded<Operand>], cell: Operand) -> Operand {
        folds.iter().rev().fold(cell, |cell, folded| folded.finish(&mut self.code, cell))
    }

    /// The cell of the grid that `read` names from `cell`, less the constants; and the constants.
    pub fn subscripts(&mut self, read: &Read, cell: &[Operand], shift: Offset) -> (Vec<Operand>, Offset) {
        let mut offsets = Offset::ZERO;
        let indices = read.subscripts.iter().enumerate().map(|(position, subscript)| match *subscript {
            Subscript::Along { axis, offset } => {
                offsets[position] = shift[axis] + offset;
                cell[axis]
            }
            Subscript::At(index) => self.uniform(index),
        });
        (indices.collect(), offsets)
    }

    fn read(&mut self, read: &Read, cell: &[Operand], shift: Offset, reads: Reads) -> Operand {
        if self.graph.scalars.contains(&read.version.grid) {
            return self.scalars[&read.version.grid];
        }
        let (indices, offsets) = self.subscripts(read, cell, shift);
        if reads != Reads::Inside {
            let mut folds = Vec::new();
            for (axis, (index, distance)) in indices.into_iter().zip(offsets.0).enumerate() {
                let (index, rules) = (self.code.add(index, distance), self.rules_met(read, reads, axis, distance));
                folds.push(self.fold_by(rules, read.version.grid, axis, index));
            }
            return self.load_folded(read.version, &folds);
        }
        let memory = self.input(read.version);
        let address = self.address(memory, read.version.grid, &indices, offsets);
        self.code.load_cell(address)
    }

    /// The rules that `read` may meet at this `distance` along `axis`. One side alone takes no division.
    fn rules_met(&self, read: &Read, reads: Reads, axis: usize, distance: i32) -> [Rule<NodeId>; 2] {
        let rules @ [low, high] = self.graph.grids[read.grid.0].rules[axis];
        let shape = |grid: GridId| self.layouts.get(grid.0).map(Layout::shape);
        let is_near = |own: &&[usize]| {
            matches!(reads, Reads::Around(grid) if shape(grid) == Some(own))
                && read.is_aligned(own.len())
                && (distance.unsigned_abs() as usize) < own[axis]
        };
        match (shape(read.version.grid).filter(is_near), distance) {
            (Some(_), 0) => [Rule::None; 2],
            (Some(_), ..0) if low != Rule::Periodic => [low, Rule::None],
            (Some(_), 1..) if low != Rule::Periodic => [Rule::None, high],
            _ => rules,
        }
    }

    /// The cell at any indices at all.
    pub fn gather(&mut self, Gather { version, grid: name, .. }: Gather, indices: &[Operand]) -> Operand {
        let folds: Vec<_> =
            indices.iter().enumerate().map(|(axis, &index)| self.fold(version.grid, name, axis, index)).collect();
        self.load_folded(version, &folds)
    }

    fn load_folded(&mut self, version: Version, folds: &[Folded<Operand>]) -> Operand {
        let (memory, cell): (_, Vec<Operand>) =
            (self.input(version), folds.iter().map(|folded| folded.index).collect());
        let address = self.address(memory, version.grid, &cell, Offset::ZERO);
        let found = self.code.load_cell(address);
        self.finish(folds, found)
    }

    /// Computes `roots` at `cell`, from memory and nothing else.
    pub fn evaluate(&mut self, roots: &[Element], cell: &[Operand], reads: Reads) -> Vec<Operand> {
        let mut values: HashMap<Element, Operand> = HashMap::new();
        for element in Order::of_elements(&self.graph.nodes, roots).0 {
            values.insert(element, self.value(element, &values, cell, reads));
        }
        roots.iter().map(|root| values[root]).collect()
    }

    /// Computes `of` at `cell`, when its operands are `known`.
    pub fn value(&mut self, of: Element, known: &HashMap<Element, Operand>, cell: &[Operand], reads: Reads) -> Operand {
        let nodes = &self.graph.nodes;
        let operands = || nodes.operands(of).iter().map(|operand| known[operand]).collect::<Vec<Operand>>();
        match &nodes[of.node] {
            Node::Index(axis) => {
                let index = self.code.add(cell[*axis], of.shift[*axis]);
                self.code.cast(Type::I64, index)
            }
            Node::Read(read) => self.read(read, cell, of.shift, reads),
            Node::Gather(gather, _) if reads != Reads::Anywhere && self.ranges.is_some_and(|it| it.is_inside(of)) => {
                let memory = self.input(gather.version);
                let address = self.address(memory, gather.version.grid, &operands(), Offset::ZERO);
                self.code.load_cell(address)
            }
            Node::Gather(gather, _) => self.gather(*gather, &operands()),
            Node::Apply(op, _) if !nodes.is_uniform(of.node) => self.code.apply(*op, &operands()),
            _ => self.uniform(of.node),
        }
    }
}
