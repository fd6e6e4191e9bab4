//! Computes a stage's values along a row of points, one operation after another.

use stencil_ir::{
    Call, Element, Graph, GridId, Node, Numbers, Point, Rule, Stage, Subnormals, Subscript, Type, Uniforms, Value,
    Version, fold,
};

/// Consecutive points along the last axis of a loop.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub first: Point,
    pub axis: usize,
    pub length: usize,
}

impl Row {
    pub fn point(mut self, place: usize) -> Point {
        self.first[self.axis] += place as i64;
        self.first
    }
}

/// What a formula is evaluated in.
pub(super) struct World<'a> {
    pub graph: &'a Graph,
    pub call: &'a Call,
    pub uniforms: &'a Uniforms<'a>,
    pub cells: &'a (dyn Fn(Version) -> &'a [u8] + Sync),
}

/// The elements that one point of a stage needs, operands first.
pub(super) struct Formula {
    /// Each with the positions of its operands.
    terms: Vec<(Element, Vec<usize>)>,
    /// The position of each of [`Stage::values`].
    results: Vec<usize>,
}

impl Formula {
    pub fn new(graph: &Graph, stage: &Stage) -> Formula {
        let elements: Vec<Element> = graph.nodes.elements(stage.values()).into_iter().collect();
        let position = |element: Element| elements.binary_search(&element).expect("operands are listed");
        let operands = |element: Element| match graph.nodes.is_uniform(element.node) {
            true => Vec::new(),
            false => graph.nodes.operands(element).into_iter().map(position).collect(),
        };
        Formula {
            terms: elements.iter().map(|&element| (element, operands(element))).collect(),
            results: stage.values().map(position).collect(),
        }
    }

    /// Each of [`Stage::values`] at each point of `row`.
    pub fn evaluate(&self, world: &World<'_>, row: Row) -> Vec<Numbers> {
        let mut values: Vec<Numbers> = Vec::with_capacity(self.terms.len());
        for (element, operands) in &self.terms {
            let operands: Vec<&Numbers> = operands.iter().map(|&operand| &values[operand]).collect();
            values.push(world.compute(*element, &operands, row));
        }
        self.results.iter().map(|&result| values[result].clone()).collect()
    }
}

impl World<'_> {
    fn compute(&self, Element { node, shift }: Element, operands: &[&Numbers], row: Row) -> Numbers {
        let at = |place: usize, axis: usize| row.point(place)[axis].wrapping_add(shift[axis].into());
        match &self.graph.nodes[node] {
            &Node::Index(axis) if axis == row.axis => Numbers::counting(at(0, axis), row.length),
            &Node::Index(axis) => Numbers::filled(Value::I64(at(0, axis)), row.length),
            Node::Read(read) => {
                let index = |place: usize, own: usize| match read.subscripts[own] {
                    Subscript::Along { axis, offset } => at(place, axis).wrapping_add(offset.into()),
                    Subscript::At(node) => self.uniforms.get(node).as_i64(),
                };
                let source = self.source(read.version, read.grid);
                // Subscripts are linear, so if the cells at the ends are those of a run, all are.
                match [0, row.length - 1].map(|place| source.position(|own| index(place, own))) {
                    [Some(first), Some(last)] if last.wrapping_sub(first) == row.length - 1 => {
                        Numbers::load(source.ty, source.cells, first, row.length)
                    }
                    _ => source.read_each(row.length, index),
                }
            }
            Node::Gather(gather, _) => self
                .source(gather.version, gather.grid)
                .read_each(row.length, |place, own| operands[own].get(place).as_i64()),
            Node::Apply(op, _) if !operands.is_empty() => Numbers::apply(self.uniforms.subnormals(), *op, operands),
            _ => Numbers::filled(self.uniforms.get(node), row.length),
        }
    }

    fn source(&self, version: Version, name: GridId) -> Source<'_> {
        let layout = &self.call.layouts[name.0];
        let axis = |(axis, &extent): (usize, &usize)| Axis {
            extent: extent as i64,
            stride: layout.stride(axis),
            rules: self.uniforms.rules(name, axis),
        };
        let axes = layout.shape().iter().enumerate().map(axis).collect();
        Source { ty: layout.ty(), subnormals: self.uniforms.subnormals(), cells: (self.cells)(version), axes }
    }
}

/// A version, under the rules of the name that it is read by.
struct Source<'a> {
    ty: Type,
    subnormals: Subnormals,
    cells: &'a [u8],
    axes: Vec<Axis>,
}

struct Axis {
    extent: i64,
    stride: usize,
    rules: [Rule<Value>; 2],
}

impl Source<'_> {
    /// The position of the cell with this index along each axis, if it is inside the grid.
    fn position(&self, index: impl Fn(usize) -> i64) -> Option<usize> {
        let along = |(own, axis): (usize, &Axis)| {
            (0..axis.extent).contains(&index(own)).then(|| index(own) as usize * axis.stride)
        };
        self.axes.iter().enumerate().map(along).sum()
    }

    /// `count` cells, from the index of each along each axis.
    fn read_each(&self, count: usize, index: impl Fn(usize, usize) -> i64) -> Numbers {
        Numbers::of(self.ty, (0..count).map(|place| self.read(&|own| index(place, own), 0, 0)))
    }

    /// Follows `index` under the rules from `axis` on, starting at `position` in the cells.
    fn read(&self, index: &impl Fn(usize) -> i64, axis: usize, position: usize) -> Value {
        let Some(Axis { extent, stride, rules }) = self.axes.get(axis) else {
            return Value::load(self.ty, self.cells, position);
        };
        let (own, cell_at) = (index(axis), |own: i64| self.read(index, axis + 1, position + own as usize * stride));
        if (0..*extent).contains(&own) {
            return cell_at(own);
        }
        let mut arithmetic = self.subnormals;
        let folded = fold(&mut arithmetic, *rules, Value::I64(own), Value::I64(*extent));
        folded.finish(&mut arithmetic, cell_at(folded.index.as_i64()))
    }
}
