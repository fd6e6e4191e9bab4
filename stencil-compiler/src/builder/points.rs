//! Scattered points: interpolation from a grid, and spreading onto one, with multilinear weights.
//!
//! A read takes each cell around a position through the grid's boundary rules. Spreading is its transpose: a cell gets
//! the share of the amount with which it would count in that read.

use super::Builder;
use super::sweep::AsWritten;
use stencil_ir::{
    Addition, Arithmetic, Assurance, Element, Folded, Gather, GridId, GridInfo, Interpolation, Node, NodeId, Nodes, Op,
    Requirement, Rule, Scatter, Side, Site, Span, StageKind, Subscript, Type, Value,
};

/// A set of positions, as a segment sees it.
#[derive(Clone, Debug)]
pub struct PointSet {
    name: String,
    /// For each axis, a line of `f64`.
    coordinates: Vec<GridId>,
    /// Tells it from the other sets of its device.
    serial: NodeId,
    /// The least and the greatest coordinate along each axis.
    bounds: Vec<[Element; 2]>,
}

impl PointSet {
    /// For each axis, a line of `f64`.
    pub fn coordinates(&self) -> &[GridId] {
        &self.coordinates
    }
}

/// One of the cells around a position.
#[derive(Clone)]
struct Corner {
    /// Where the rules lead along each axis.
    folds: Vec<Folded<Element>>,
    weight: Element,
    /// False where the position lies on the opposite face.
    counts: Element,
}

impl Corner {
    fn cell(&self) -> Vec<Element> {
        self.folds.iter().map(|folded| folded.index).collect()
    }

    /// What the rules make of the number `found` in its cell.
    fn finish(&self, a: &mut AsWritten<'_>, found: Element) -> Element {
        self.folds.iter().rev().fold(found, |found, folded| folded.finish(a, found))
    }
}

impl Builder {
    /// Adds positions with `rank` coordinates.
    ///
    /// They take a grid for each axis's coordinates. From `first_host` on they take `2 * rank + 1` host values: each
    /// axis's least and greatest coordinate as `f64`, then their serial number as `i64`.
    pub fn points(&mut self, name: &str, rank: usize, first_host: usize) -> PointSet {
        let coordinates = Vec::from_iter((0..rank).map(|_| self.grid(name, Type::F64, vec![[Rule::None; 2]])));
        coordinates.iter().for_each(|line| self.graph.grids[line.0].holds_coordinates = true);
        let bounds =
            (0..rank).map(|axis| [0, 1].map(|end| self.nodes().host(first_host + 2 * axis + end, Type::F64))).collect();
        let serial = self.nodes().host(first_host + 2 * rank, Type::I64).node;
        PointSet { name: name.to_owned(), coordinates, serial, bounds }
    }

    /// The number of points, a uniform `i64`.
    pub fn point_count(&mut self, points: &PointSet) -> Element {
        self.nodes().extent(points.coordinates[0], 0)
    }

    /// A float `grid` at `points[which] + shift`, where `shift` has a uniform `f64` for each axis.
    pub fn interpolate(&mut self, grid: GridId, points: &PointSet, which: Subscript, shift: &[NodeId]) -> Element {
        let (site, coordinates) = self.site(grid, (points, which, shift), Element::from);
        let interpolation = Interpolation { version: self.version(grid), grid, site };
        self.graph.nodes.interpolate(interpolation, &coordinates, self.graph.grids[grid.0].ty)
    }

    /// `grid[points[s] + shift] += value` for each `s` of `span`, the loop's one axis, where `when`
    /// holds. The grid is of floats.
    pub fn spread(
        &mut self,
        span: Span,
        grid: GridId,
        (points, shift): (&PointSet, &[NodeId]),
        when: Element,
        value: Element,
    ) {
        let (which, ty) = (Subscript::Along { axis: 0, offset: 0 }, self.graph().grids[grid.0].ty);
        let [zero, one] = [0, 1].map(|number| self.nodes().constant(ty.of(number)));
        let value = self.nodes().apply(Op::Group, &[value]);
        let mut additions = Vec::new();
        let (site, coordinates) = self.site(grid, (points, which, shift), |_| zero);
        for corner in corners(&mut self.graph.nodes, (grid, &self.graph.grids[grid.0]), (&site, &coordinates), |_| zero)
        {
            let a = &mut AsWritten(self.nodes());
            let (mut when, mut weight) = (a.apply(Op::And, &[when, corner.counts]), corner.weight);
            // With zeros for their numbers, the rules make 1, -1 or 0 of a 1.
            let sign = corner.finish(a, one);
            if sign != one {
                let is_kept = a.apply(Op::Ne, &[sign, zero]);
                (when, weight) = (a.apply(Op::And, &[when, is_kept]), a.apply(Op::Mul, &[weight, sign]));
            }
            additions.push(Addition { when, cell: corner.cell(), amount: a.apply(Op::Mul, &[weight, value]) });
        }
        let extents = (0..shift.len()).map(|axis| self.nodes().extent(grid, axis).node).collect();
        let (version, previous) = self.next_version(grid);
        self.push(vec![span], StageKind::Scatter(Scatter { version, previous, site, coordinates, extents, additions }));
    }

    /// Where `points[which] + shift` is, which must be within the rules of `grid`. `number` gives each rule its number.
    fn site(
        &mut self,
        grid: GridId,
        (points, which, shift): (&PointSet, Subscript, &[NodeId]),
        number: impl Fn(NodeId) -> Element,
    ) -> (Site, Vec<Element>) {
        let mut site = Site { set: points.serial, shift: shift.to_vec(), bounds: Vec::new() };
        for (axis, &shift) in shift.iter().enumerate() {
            let rules = self.graph().grids[grid.0].rules[axis].map(|rule| rule.map(&number));
            let extent = self.nodes().extent(grid, axis);
            let a = &mut AsWritten(self.nodes());
            let [least, greatest] = points.bounds[axis].map(|bound| a.apply(Op::Add, &[bound, shift.into()]));
            let [low, high] = stencil_ir::limits(a, rules, extent);
            let tests = [a.apply(Op::Le, &[low, least]), a.apply(Op::Le, &[greatest, high])];
            let (condition, bounds) = (a.apply(Op::And, &tests).node, [least.node, greatest.node]);
            self.require(Requirement::PointsInside { condition, name: points.name.clone(), grid, axis, bounds });
            site.bounds.push(bounds);
        }
        (site, points.coordinates.iter().map(|&line| self.read(line, &[which])).collect())
    }
}

/// If `node` is an interpolation in one of `grids`: the sum of the cells around its point, each with its weight.
pub(crate) fn weighted_corners(nodes: &mut Nodes, grids: &[GridInfo], node: NodeId) -> Option<Element> {
    let Node::Interpolate(Interpolation { version, grid, site }, coordinates) = nodes[node].clone() else {
        return None;
    };
    let (gather, ty, mut sum) = (Gather { version, grid, assurance: Assurance::Corner(node) }, nodes.ty(node), None);
    for corner in corners(nodes, (grid, &grids[grid.0]), (&site, &coordinates), Element::from) {
        let found = nodes.gather(gather, &corner.cell(), ty);
        let choice = [corner.counts, corner.finish(&mut AsWritten(nodes), found), nodes.constant(ty.of(0))];
        let factors = [corner.weight, nodes.apply(Op::Select, &choice)];
        let term = nodes.apply(Op::Mul, &factors);
        sum = Some(sum.map_or(term, |sum| nodes.apply(Op::Add, &[sum, term])));
    }
    Some(nodes.apply(Op::Group, &[sum?]))
}

/// The cells of a grid around the point of a site that has these coordinates, in row-major order. `number` gives each
/// rule its number.
fn corners(
    nodes: &mut Nodes,
    (grid, info): (GridId, &GridInfo),
    (site, coordinates): (&Site, &[Element]),
    number: impl Fn(NodeId) -> Element,
) -> Vec<Corner> {
    let [one, always] = [Value::F64(1.0), Value::Bool(true)].map(|value| nodes.constant(value));
    let mut corners = vec![Corner { folds: Vec::new(), weight: one, counts: always }];
    for (axis, (&coordinate, &shift)) in coordinates.iter().zip(&site.shift).enumerate() {
        let (rules, extent) = (info.rules[axis].map(|rule| rule.map(&number)), nodes.extent(grid, axis));
        let a = &mut AsWritten(nodes);
        let shift = a.apply(Op::Group, &[shift.into()]);
        let position = a.apply(Op::Add, &[coordinate, shift]);
        let sides = stencil_ir::sides(a, rules, position, extent);
        let pairs = corners.iter().flat_map(|corner| sides.iter().map(move |side| (corner, side)));
        let extended = pairs.map(|(corner, Side { cell, weight, counts })| Corner {
            folds: corner.folds.iter().chain([cell]).cloned().collect(),
            weight: a.apply(Op::Mul, &[corner.weight, *weight]),
            counts: a.apply(Op::And, &[corner.counts, *counts]),
        });
        corners = extended.collect();
    }
    corners.iter_mut().for_each(|corner| corner.weight = nodes.apply(Op::Cast(info.ty), &[corner.weight]));
    corners
}
