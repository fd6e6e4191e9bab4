//! Statements under a condition that the host can evaluate: they are checked only where it holds.

use super::Builder;
use stencil_ir::{Element, Face, GridId, Op, Requirement, Span, Target, Value};

impl Builder {
    /// Lets the points of the requirements from position `first` on lie anywhere while the uniform `is_skipped` holds.
    pub fn excuse_points(&mut self, first: usize, is_skipped: Element) {
        for requirement in &mut self.graph.requirements[first..] {
            if let Requirement::PointsInside { condition, .. } = requirement {
                *condition = self.graph.nodes.apply(Op::Or, &[(*condition).into(), is_skipped]).node;
            }
        }
    }

    /// Requires `grid[target]` to be inside at the points of `region` where `when` holds. Gives the part of the region
    /// from which it is inside.
    pub fn guard_write(&mut self, region: &[Span], grid: GridId, target: &[Target], when: Element) -> Vec<Span> {
        let mut inside = region.to_vec();
        for (own, &subscript) in target.iter().enumerate() {
            let extent = self.nodes().extent(grid, own);
            let Target::Along { axis, scale, offset } = subscript else {
                let position = self.index_written(subscript);
                let tests =
                    [self.nodes().with_constant(Op::Lt, position, 0), self.nodes().apply(Op::Le, &[extent, position])];
                let choice = [self.nodes().apply(Op::Or, &tests), inside[0].start.into(), inside[0].end.into()];
                inside[0].end = self.nodes().apply(Op::Select, &choice).node;
                continue;
            };
            let shift = self.graph().nodes.as_constant(offset).map(Value::as_i64).filter(|_| scale == 1);
            let may_pass = [0, 1].map(|side| {
                let cells = shift.map(|shift| if side == 0 { shift.saturating_neg() } else { shift });
                cells.is_none() || self.graph().margin(region[axis], Face { grid, axis: own, side }) < cells
            });
            let last = self.nodes().with_constant(Op::Sub, extent, 1);
            let mut space = [offset.into(), self.nodes().apply(Op::Sub, &[last, offset.into()])];
            if scale < 0 {
                space.reverse();
            }
            let [before, after] =
                space.map(|cells| self.nodes().with_constant(Op::DivEuclid, cells, scale.abs().into()));
            let (first, past) = (self.nodes().negated(before), self.nodes().with_constant(Op::Add, after, 1));
            if may_pass[0] {
                inside[axis].start = self.nodes().apply(Op::Max, &[inside[axis].start.into(), first]).node;
            }
            if may_pass[1] {
                inside[axis].end = self.nodes().apply(Op::Min, &[inside[axis].end.into(), past]).node;
            }
        }
        if inside != region {
            let subscripts = target.iter().map(|&subscript| self.index_written(subscript)).collect();
            self.require(Requirement::WrittenInside { region: region.to_vec(), grid, subscripts, when });
        }
        inside
    }
}
