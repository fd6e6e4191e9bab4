//! Makes the two last axes of a graph one, where the last is too short to keep a GPU's lanes busy.
//!
//! Short rows have no padding, so a picture of `[h, w, 3]` cells is also a grid of `[h, 3 * w]`, in the same buffer.
//! In that, `v[i, j, c] = u[i, j + 1, c] * k[c]` becomes `v[i, x] = u[i, x + 3] * k[x % 3]`.
//!
//! A region that leaves out some `c` becomes a mask, and a boundary rule on either axis a choice between shifts. No
//! operation on a cell changes, so neither does any bit.

mod values;

use crate::gpu::schedule::tiling::{MAX_TILED_EXTENT, MAX_TILED_REACH};
use stencil_ir::{Call, Frozen, Graph, GridId, Node, NodeId, Nodes, Read, Rule, Stage, Uniforms, Value};
use values::Rewriter;

/// A smaller grid gains less than its own kernels cost.
const FEWEST_CELLS: usize = 2048;

/// No read of a tiled kernel gets from one end of an axis this long to the other, so all longer ones are alike.
const MANY_ROWS: usize = 2 * MAX_TILED_REACH as usize + 2;

/// How the grids of a call are joined. Calls that agree in this have the same joined graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Joining {
    /// The lengths of the two axes; the first counts only up to [`MANY_ROWS`].
    lengths: [usize; 2],
    /// By grid, whether it ends in those axes.
    grids: Vec<bool>,
    /// By stage.
    spans: Vec<RowSpan>,
}

/// The part of each row that a stage covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct RowSpan {
    /// Whether it may leave out any of it.
    is_masked: bool,
    /// Whether it is less than half of each row, in many of the rows.
    is_face: bool,
    /// If it is one cell: the columns that are read at host values, each with its distance from that cell.
    columns: Vec<(NodeId, i32)>,
}

impl RowSpan {
    /// That of `stage`, in a grid of so many `cells` with rows of this `width`.
    fn of(nodes: &Nodes, stage: &Stage, uniforms: &Uniforms, width: i64, cells: usize) -> RowSpan {
        let (region, last) = (uniforms.region(stage), stage.rank() - 1);
        let moves = nodes.uses_counter(stage.region[last].start) || nodes.uses_counter(stage.region[last].end);
        let is_face = 2 * region.length(last) < width as usize && region.with(last, 0..width).count() > cells / 4;
        let column = |(read, _): (&Read, _)| {
            let column = read.subscripts.last()?.position().filter(|&column| !nodes.uses_counter(column))?;
            let index = Some(uniforms.get(column).as_i64()).filter(|index| (0..width).contains(index))?;
            Some((column, (index - region.start[last]) as i32))
        };
        let reads = (is_face && !moves && region.length(last) == 1).then(|| nodes.reads(stage.values()));
        let columns = reads.into_iter().flatten().filter_map(column).collect();
        RowSpan { is_masked: moves || region.range(last) != (0..width), is_face, columns }
    }
}

impl Joining {
    /// That of the grids which end like the largest that is assigned to, if its rows are short.
    pub fn of(graph: &Frozen, call: &Call) -> Option<Joining> {
        let updated = graph.stages.iter().flat_map(|stage| stage.updates());
        let largest = updated.map(|update| &call.layouts[update.version.grid.0]).max_by_key(|it| it.cell_count())?;
        let &[.., rows, width] = largest.shape() else { return None };
        if !largest.has_short_rows() || largest.cell_count() < FEWEST_CELLS || rows * width > MAX_TILED_EXTENT {
            return None;
        }
        let grids = call.layouts.iter().map(|layout| layout.shape().ends_with(&[rows, width])).collect();
        let (uniforms, cells) = (Uniforms::new(graph, call), largest.cell_count());
        let spans = graph.stages.iter().map(|stage| RowSpan::of(&graph.nodes, stage, &uniforms, width as i64, cells));
        let joining = Joining { lengths: [rows.min(MANY_ROWS), width], grids, spans: spans.collect() };
        // A face across the rows costs as much as the whole grid, unless it can share the kernel of a stage that does.
        let joined = || graph.stages.iter().zip(&joining.spans).filter(|(stage, _)| joining.is_joined(stage));
        let has_bulk = joined().any(|(stage, span)| !span.is_face && uniforms.region(stage).count() > cells / 4);
        (has_bulk || !joined().any(|(_, span)| span.is_face)).then_some(joining)
    }

    fn is_joined(&self, stage: &Stage) -> bool {
        stage.updates().iter().any(|update| self.grids[update.version.grid.0])
    }

    /// The joined form of `frozen`, unless that has a stage which would be slower for it.
    pub fn graph(&self, frozen: &Frozen) -> Option<Frozen> {
        let mut graph = Graph::clone(frozen);
        // They are checked on the grids as they are.
        graph.requirements.clear();
        // The graph's lengths stay those of the grids as they are. The host passes them.
        let first = frozen.host_count();
        for id in graph.nodes.ids() {
            if let Node::Extent(GridId(grid), axis) = graph.nodes[id]
                && let Some(back) = (axis + 2).checked_sub(graph.grids[grid].rank()).filter(|_| self.grids[grid])
            {
                graph.nodes.replace(id, Node::Host(first + back + 2 * grid));
            }
        }
        for (stage, span) in graph.stages.iter_mut().zip(&self.spans) {
            Rewriter::rewrite(self, (&frozen.grids, &mut graph.nodes), stage, span)?;
        }
        for (grid, _) in graph.grids.iter_mut().zip(&self.grids).filter(|(_, is_joined)| **is_joined) {
            let both = grid.rules.split_off(grid.rank() - 2);
            // Only `periodic` means the same on the long rows. The constant serves the shifts that are not chosen.
            grid.rules.push(match both[0] {
                [Rule::Periodic, _] => both[0],
                _ if both.as_flattened().iter().all(|&rule| rule == Rule::None) => both[0],
                _ => [Rule::Constant(graph.nodes.constant(grid.ty.of(0)).node); 2],
            });
        }
        Some(Frozen::new(graph))
    }

    /// The call of the joined form of `frozen` that does what `call` does.
    pub fn call(&self, frozen: &Frozen, call: &Call) -> Call {
        let (mut layouts, mut hosts) = (call.layouts.clone(), call.hosts[..frozen.host_count()].to_vec());
        for (layout, &is_joined) in layouts.iter_mut().zip(&self.grids) {
            let lengths = layout.shape().last_chunk().copied().unwrap_or([0; 2]);
            hosts.extend(lengths.map(|length| Value::I64(length as i64)));
            if is_joined {
                *layout = layout.joined();
            }
        }
        Call { layouts, hosts, steps: call.steps.clone() }
    }
}
