//! Follows a stage's CPU schedule on one subtile after another: makes its arrays ready, and calls its row functions.

use super::axes::{ALONG, Halo, Shape, Strides, halo};
use super::copy::copy;
use super::gather::Gather;
use super::joint::Joint;
use super::pass::{Memory, Pass};
use super::row::{Array, Columns, Row};
use super::stores::Stores;
use super::target::Target;
use super::tiling::Tiling;
use super::workspace::{WORKSPACES, Workspace, Workspaces, at_least};
use std::array::from_fn;
use stencil_ir::cpu::{Layer, Location, Part, UnrollAndJam};
use stencil_ir::{Cells, MAX_RANK};

/// The carried values of a strip should stay near the first-level cache.
const CARRIED_BYTES: usize = 64 << 10;

/// With fewer cells, a call of a row function would mostly find its addresses.
const NARROWEST_STRIP: usize = 128;

/// Shorter rows would keep restarting the prefetcher.
const STREAMED_ROW: usize = 2048;

/// Takes the values that are reduced or scattered, over a subtile, each in row-major order.
pub(super) type Sink<'a> = dyn FnMut(Cells, &[Workspace]) + 'a;

impl Pass<'_> {
    /// # Safety
    /// As for [`Pass::run_tile`]; `area` is in the region and in `tile`, and not empty.
    pub(super) unsafe fn compute(
        &self,
        (area, tile): (Cells, &Cells),
        memory: &Memory<'_>,
        stores: Stores,
        sink: &mut Sink<'_>,
    ) {
        let (schedule, joint) = (self.schedule, self.joint(&area, tile));
        let joint = joint.as_ref();
        let streams = stores == Stores::Streaming && joint.is_none();
        let is_copied = || self.sources.iter().any(|source| source.in_grid(&area, None).is_none());
        let needs_workspace =
            !self.term_sizes.is_empty() || schedule.layers.len() > 1 || joint.map_or_else(is_copied, |it| it.copies);
        let subtiles = match joint {
            None if streams && schedule.layers.len() == 1 => Tiling::like(area, self.streamed_subtile()),
            _ if !streams && !needs_workspace => Tiling::whole(area),
            None => Tiling::like(area, schedule.subtile),
            Some(joint) => Tiling::like(area, joint.subtile(&area, schedule.subtile)),
        };
        let gathers: Vec<Gather<'_>> = self.gathers.iter().map(|source| source.within(memory)).collect();
        WORKSPACES.with_borrow_mut(|workspaces| {
            for subtile in subtiles.tiles() {
                // SAFETY: the caller reserves the subtile.
                unsafe { self.make_arrays(&subtile, (joint, streams), memory, workspaces) };
                let mut functions = self.functions;
                for layer in &schedule.layers {
                    let own = functions.split_off(..layer.function_count()).expect("each layer has its functions");
                    let area = subtile.with_halo(self.halo_of(layer));
                    let rows = joint.map_or(area, |it| it.rows(&area));
                    // SAFETY: a view on a buffer that is written is a copy, and is complete by now. The storage shares
                    // a buffer only where a cell reads itself or cells outside the region, so no other thread's copy
                    // takes in this subtile. It shares none that is gathered from. Joined rows have the same strides in
                    // all arrays, so they end where the area does in each.
                    unsafe { self.run_layer(layer, own, rows, &gathers, workspaces) };
                }
                for (position, array) in workspaces.staged.drain(..) {
                    // SAFETY: the array has the subtile's values, and the caller reserves its cells.
                    unsafe {
                        match position.checked_sub(self.targets.len()) {
                            None => self.targets[position].store(&array, &subtile, streams, memory),
                            Some(term) => {
                                let size = self.term_sizes[term];
                                copy(&array, &workspaces.terms[term].dense(&subtile, size), &subtile, size);
                            }
                        }
                    }
                }
                sink(subtile, &workspaces.terms[..self.term_sizes.len()]);
            }
        });
    }

    /// The strides by which joined rows can be written straight to `target`, if they can. What lands in their gaps must
    /// be padding, or a border that is copied afterwards.
    pub(super) fn in_grid(&self, target: &Target, area: &Cells, joint: &Joint) -> Option<Strides> {
        let spared = if target.keeps && !self.has_borders { &self.region } else { &target.extent };
        joint.adopt(target.strides(), area).filter(|_| joint.skips_none_of(area, spared))
    }

    /// The subtile for streaming stores: as many long rows as one call of a row function computes.
    fn streamed_subtile(&self) -> Shape {
        let mut subtile = [1, 1, 1, STREAMED_ROW];
        if let Some(UnrollAndJam { axis, rows }) = self.schedule.layers[0].parts[0].jam {
            subtile[axis + MAX_RANK - self.stage.rank()] = rows;
        }
        subtile
    }

    fn halo_of(&self, layer: &Layer) -> Halo {
        halo(layer.halo, self.stage.rank())
    }

    /// Makes the arrays of a subtile, but for those of carried values. Lists in `staged` the values that are computed
    /// in a workspace and copied afterwards.
    ///
    /// # Safety
    /// As for [`Pass::compute`], with a subtile of its area.
    unsafe fn make_arrays(
        &self,
        subtile: &Cells,
        (joint, streams): (Option<&Joint>, bool),
        memory: &Memory<'_>,
        Workspaces { arrays, places, terms, staged, .. }: &mut Workspaces,
    ) {
        let workspaces = at_least(places, self.schedule.places.len());
        let (terms, mut sources) = (at_least(terms, self.term_sizes.len()), self.sources.iter());
        let in_workspace = |workspace: &mut Workspace, area: &Cells, size: usize| match joint {
            Some(joint) => joint.array(workspace, area, size, [true; MAX_RANK]),
            None => workspace.array(area, size),
        };
        let mut of_value = |position: usize, workspace: &mut Workspace| {
            let (target, size) = match position.checked_sub(self.targets.len()) {
                None => (&self.targets[position], self.targets[position].ty.size()),
                Some(term) if joint.is_none() => return terms[term].dense(subtile, self.term_sizes[term]),
                Some(term) => {
                    let (size, dense) = (self.term_sizes[term], subtile.dense_strides([true; MAX_RANK]));
                    if let Some(strides) = joint.and_then(|joint| joint.adopt(dense, subtile)) {
                        return Array::new(terms[term].holding(subtile.count() * size), size, 0, subtile, strides);
                    }
                    staged.push((position, in_workspace(workspace, subtile, size)));
                    return staged[staged.len() - 1].1;
                }
            };
            let strides = joint.map_or(Some(target.strides()), |joint| self.in_grid(target, subtile, joint));
            let (array, is_blank) = match strides.filter(|_| !streams) {
                Some(strides) => (target.array(subtile, strides, memory), target.keeps),
                None => {
                    staged.push((position, in_workspace(workspace, subtile, size)));
                    (staged[staged.len() - 1].1, true)
                }
            };
            if is_blank && self.schedule.revises[position] {
                // SAFETY: the array is not in the previous version's buffer, and the caller reserves the subtile.
                unsafe { target.recall(&array, subtile, memory) };
            }
            array
        };
        arrays.clear();
        arrays.extend(self.schedule.places.iter().zip(workspaces).map(|(place, workspace)| match *place {
            Location::View(_) => {
                let source = sources.next().expect("each view has a source");
                source.view(subtile, joint, memory[source.buffer], workspace)
            }
            Location::Shared { ty, layer } => {
                in_workspace(workspace, &subtile.with_halo(self.halo_of(&self.schedule.layers[layer])), ty.size())
            }
            Location::Carried { .. } => Array::NOWHERE,
            Location::Index(axis) => {
                let (axis, size) = (axis + MAX_RANK - self.stage.rank(), size_of::<i64>());
                let (array, indices) =
                    (in_workspace(workspace, subtile, size), Vec::from_iter(subtile.start[axis]..subtile.end[axis]));
                let strides = from_fn(|own| if own == axis { size } else { 0 });
                let line = Array::repeating(bytemuck::cast_slice(&indices)).restrided(subtile.start, strides);
                // SAFETY: there is an index for each layer of the subtile, and the array is a workspace.
                unsafe { copy(&line, &array, subtile, size) };
                array
            }
            Location::Value(position) => of_value(position, workspace),
        }));
    }

    /// # Safety
    /// `functions` are the layer's, the arrays have the rows of `area`, and the earlier layers have run on it. No other
    /// thread writes their cells, or reads those of the stage's values.
    unsafe fn run_layer(
        &self,
        layer: &Layer,
        functions: &[unsafe fn(&Row<'_>)],
        area: Cells,
        gathers: &[Gather<'_>],
        Workspaces { arrays, carried, .. }: &mut Workspaces,
    ) {
        let strips = match CARRIED_BYTES.checked_div(layer.workspaces * size_of::<f64>()) {
            Some(cells) => Tiling::like(area, [1, 1, 1, cells.max(NARROWEST_STRIP)]),
            None => Tiling::whole(area),
        };
        for strip in strips.tiles() {
            if layer.workspaces > 0 {
                let workspaces = at_least(carried, layer.workspaces);
                workspaces.iter_mut().for_each(|workspace| workspace.reserve(&strip));
                for (array, place) in arrays.iter_mut().zip(&self.schedule.places) {
                    if let Location::Carried { ty, workspace } = *place
                        && let Some(workspace) = workspaces.get_mut(workspace)
                    {
                        *array = workspace.array(&strip, ty.size());
                    }
                }
            }
            // SAFETY: the strip is in the area. Only row functions are called, which are written for that mode.
            unsafe { self.simd.in_mode(self.subnormals, || self.run_strip(layer, functions, strip, gathers, arrays)) };
        }
    }

    /// # Safety
    /// As for [`Pass::run_layer`], with the arrays of the carried values too.
    #[inline(always)]
    unsafe fn run_strip(
        &self,
        layer: &Layer,
        functions: &[unsafe fn(&Row<'_>)],
        strip: Cells,
        gathers: &[Gather<'_>],
        arrays: &[Array],
    ) {
        let mut functions = functions.iter();
        for &Part { lanes, jam } in &layer.parts {
            let width = strip.length(ALONG);
            let (runs, count) = Columns::covering(strip.start[ALONG], width, lanes);
            let (uniforms, simd) = (&self.uniforms, self.simd);
            let mut row = Row { start: strip.start, width, runs: &runs[..count], arrays, uniforms, gathers, simd };
            let (alone, mut rest) = (functions.next().expect("each part has a function"), strip);
            if let Some(UnrollAndJam { axis, rows }) = jam {
                let together = functions.next().expect("each jam has a function");
                let axis = axis + MAX_RANK - self.stage.rank();
                // The first rows of the jams, counted as if they were neighbours.
                let mut firsts = strip;
                firsts.end[axis] = strip.start[axis] + (strip.length(axis) / rows) as i64;
                for start in firsts.rows() {
                    row.start = start;
                    row.start[axis] += (start[axis] - strip.start[axis]) * (rows as i64 - 1);
                    // SAFETY: all rows of the jam are in the strip.
                    unsafe { together(&row) };
                }
                rest.start[axis] += (firsts.length(axis) * rows) as i64;
            }
            for start in rest.rows() {
                row.start = start;
                // SAFETY: the row is in the strip.
                unsafe { alone(&row) };
            }
        }
    }
}
