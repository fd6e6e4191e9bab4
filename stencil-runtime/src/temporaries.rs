//! The grids that a segment needs for one call, and that its program has no name for.

use crate::binding::Binding;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::grid::AnyGrid;
use stencil_compiler::call::{self, Call, Layout, Uniforms};
use stencil_compiler::graph::{Graph, GridId, NO_FAULT, Temporary};
use stencil_compiler::number::Value;

/// Calls `run` with the bindings of all of a graph's grids: those that are `lent`, its temporaries and its flag. Then fails
/// if the flag is raised. Where no grid is lent, temporaries are made on the `host`.
pub(crate) fn with_all_grids(
    graph: &Graph,
    lent: &mut [Binding<'_>],
    (hosts, host): (&[Value], &Device),
    run: impl FnOnce(&mut [Binding<'_>]) -> Result<()>,
) -> Result<()> {
    if graph.temporaries.is_empty() && graph.flag.is_none() {
        return run(lent);
    }
    let is_lent = |grid| graph.flag != Some(grid) && graph.temporaries.iter().all(|temporary| temporary.grid != grid);
    let mut in_turn = lent.iter().flat_map(Binding::grids_or_total);
    let grids: Vec<Option<&AnyGrid>> =
        (0..graph.grids.len()).map(|grid| is_lent(GridId(grid)).then(|| in_turn.next()?).flatten()).collect();
    let shapes = grids.iter().zip(&graph.grids).map(|(grid, info)| grid.map_or(vec![1; info.rank()], AnyGrid::shape));
    let shapes: Vec<Vec<usize>> = shapes.collect();
    let (mut temporaries, mut flag) = (make(graph, &grids, &shapes, hosts, host)?, NO_FAULT);
    drop(in_turn);

    let mut own: Vec<(GridId, Binding<'_>)> = graph.flag.zip(Some(Binding::total(&mut flag))).into_iter().collect();
    own.extend(graph.temporaries.iter().map(|it| it.grid).zip(temporaries.iter_mut().map(Binding::temporary)));
    own.sort_by_key(|(grid, _)| *grid);
    let mut all: Vec<Binding<'_>> = lent.iter_mut().map(Binding::reborrow).collect();
    for (grid, binding) in own {
        let firsts = all.iter().scan(0, |count, it| Some(std::mem::replace(count, *count + it.grid_count())));
        all.insert(firsts.take_while(|&first| first < grid.0).count(), binding);
    }
    run(&mut all)?;
    call::verdict(graph, flag, &shapes).map_err(Error::refusal)
}

/// Each is on the device of the grid that it is like, or else of the largest. That decides how ranks divide it.
fn make(
    graph: &Graph,
    grids: &[Option<&AnyGrid>],
    shapes: &[Vec<usize>],
    hosts: &[Value],
    host: &Device,
) -> Result<Vec<AnyGrid>> {
    let layouts = graph.grids.iter().zip(shapes).map(|(info, shape)| Layout::new(info.ty, shape).expect("it exists"));
    let call = Call { layouts: layouts.collect(), hosts: hosts.to_vec(), steps: 0..1 };
    let uniforms = Uniforms::new(graph, &call);
    let largest = grids.iter().zip(&call.layouts).filter_map(|(grid, layout)| Some(((*grid)?, layout.cell_count())));
    let largest = largest.max_by_key(|&(_, cells)| cells).map(|(grid, _)| grid);
    let made = graph.temporaries.iter().map(|Temporary { grid, shape, like }| {
        let shape: Vec<usize> = shape.iter().map(|&length| uniforms.get(length).as_i64().max(0) as usize).collect();
        let device = like.and_then(|like| grids[like.0]).or(largest).map_or(host, AnyGrid::device);
        Ok(AnyGrid::components(device, (graph.grids[grid.0].ty, 1), &shape)?.remove(0))
    });
    made.collect()
}
