//! Follows a stage's recipe on one piece after another: makes its arrays ready, and calls its row functions.

use super::axes::{ALONG, Rim, Shape, Strides, rim};
use super::copy::copy;
use super::gather::Gather;
use super::joint::Joint;
use super::pass::{Memory, Pass};
use super::row::{Array, Columns, Row};
use super::scratch::{Room, SCRATCH, Scratch, at_least};
use super::stores::Stores;
use super::target::Target;
use super::tiling::Tiling;
use std::array::from_fn;
use stencil_ir::cells::Cells;
use stencil_ir::cpu::{Bundle, Layer, Part, Place};
use stencil_ir::graph::MAX_RANK;

/// The carried values of a strip should stay near the first-level cache.
const CARRIED_BYTES: usize = 64 << 10;

/// With fewer cells, a call of a row function would mostly find its addresses.
const NARROWEST_STRIP: usize = 128;

/// Shorter rows would keep restarting the prefetcher.
const STREAMED_ROW: usize = 2048;

/// Takes the values that are reduced or scattered, over a piece, each in row-major order.
pub(super) type Sink<'a> = dyn FnMut(Cells, &[Room]) + 'a;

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
        let (recipe, joint) = (self.recipe, self.joint(&area, tile));
        let joint = joint.as_ref();
        let streams = stores == Stores::Streaming && joint.is_none();
        let is_copied = || self.sources.iter().any(|source| source.in_grid(&area, None).is_none());
        let needs_room =
            !self.term_sizes.is_empty() || recipe.layers.len() > 1 || joint.map_or_else(is_copied, |it| it.copies);
        let pieces = match joint {
            None if streams && recipe.layers.len() == 1 => Tiling::like(area, self.streamed_piece()),
            _ if !streams && !needs_room => Tiling::whole(area),
            None => Tiling::like(area, recipe.piece),
            Some(joint) => Tiling::like(area, joint.piece(&area, recipe.piece)),
        };
        let gathers: Vec<Gather<'_>> = self.gathers.iter().map(|source| source.within(memory)).collect();
        SCRATCH.with_borrow_mut(|scratch| {
            for piece in pieces.tiles() {
                // SAFETY: the caller reserves the piece.
                unsafe { self.make_arrays(&piece, (joint, streams), memory, scratch) };
                let mut functions = self.functions;
                for layer in &recipe.layers {
                    let own =
                        functions.split_off(..layer.function_count()).expect("the recipe is that of the functions");
                    let area = piece.with_rim(self.rim_of(layer));
                    // SAFETY: a window on a buffer that is written is a copy, and is complete by now. The storage shares
                    // a buffer only where a cell reads itself or cells outside the region, so no other thread's copy
                    // takes in this piece. It shares none that is gathered from. Joined rows have the same strides in
                    // all arrays, so they end where the area does in each.
                    unsafe { self.run_layer(layer, own, joint.map_or(area, |it| it.rows(&area)), &gathers, scratch) };
                }
                for (position, array) in scratch.staged.drain(..) {
                    // SAFETY: the array has the piece's values, and the caller reserves its cells.
                    unsafe {
                        match position.checked_sub(self.targets.len()) {
                            None => self.targets[position].store(&array, &piece, streams, memory),
                            Some(term) => {
                                let size = self.term_sizes[term];
                                copy(&array, &scratch.terms[term].dense(&piece, size), &piece, size);
                            }
                        }
                    }
                }
                sink(piece, &scratch.terms[..self.term_sizes.len()]);
            }
        });
    }

    /// The strides by which joined rows can be written straight to `target`, if they can. What lands in their gaps must
    /// be padding, or a border that is copied afterwards.
    pub(super) fn in_grid(&self, target: &Target, area: &Cells, joint: &Joint) -> Option<Strides> {
        let spared = if target.keeps && !self.has_borders { &self.region } else { &target.extent };
        joint.adopt(target.strides(), area).filter(|_| joint.skips_none_of(area, spared))
    }

    /// One bundle of long rows.
    fn streamed_piece(&self) -> Shape {
        let mut piece = [1, 1, 1, STREAMED_ROW];
        if let Some(Bundle { axis, rows }) = self.recipe.layers[0].parts[0].bundle {
            piece[axis + MAX_RANK - self.stage.rank()] = rows;
        }
        piece
    }

    fn rim_of(&self, layer: &Layer) -> Rim {
        rim(layer.rim, self.stage.rank())
    }

    /// All but those of the carried values. Notes the values that go to scratch first.
    ///
    /// # Safety
    /// As for [`Pass::compute`], with a piece of its area.
    unsafe fn make_arrays(
        &self,
        piece: &Cells,
        (joint, streams): (Option<&Joint>, bool),
        memory: &Memory<'_>,
        Scratch { arrays, places, terms, staged, .. }: &mut Scratch,
    ) {
        let rooms = at_least(places, self.recipe.places.len());
        let (terms, mut sources) = (at_least(terms, self.term_sizes.len()), self.sources.iter());
        let in_room = |room: &mut Room, area: &Cells, size: usize| match joint {
            Some(joint) => joint.array(room, area, size, [true; MAX_RANK]),
            None => room.array(area, size),
        };
        let mut of_value = |position: usize, room: &mut Room| {
            let (target, size) = match position.checked_sub(self.targets.len()) {
                None => (&self.targets[position], self.targets[position].ty.size()),
                Some(term) if joint.is_none() => return terms[term].dense(piece, self.term_sizes[term]),
                Some(term) => {
                    let (size, dense) = (self.term_sizes[term], piece.dense_strides([true; MAX_RANK]));
                    if let Some(strides) = joint.and_then(|joint| joint.adopt(dense, piece)) {
                        return Array::new(terms[term].holding(piece.count() * size), size, 0, piece, strides);
                    }
                    staged.push((position, in_room(room, piece, size)));
                    return staged[staged.len() - 1].1;
                }
            };
            let strides = joint.map_or(Some(target.strides()), |joint| self.in_grid(target, piece, joint));
            let (array, is_blank) = match strides.filter(|_| !streams) {
                Some(strides) => (target.array(piece, strides, memory), target.keeps),
                None => {
                    staged.push((position, in_room(room, piece, size)));
                    (staged[staged.len() - 1].1, true)
                }
            };
            if is_blank && self.recipe.revises[position] {
                // SAFETY: the array is not in the previous version's buffer, and the caller reserves the piece.
                unsafe { target.recall(&array, piece, memory) };
            }
            array
        };
        arrays.clear();
        arrays.extend(self.recipe.places.iter().zip(rooms).map(|(place, room)| match *place {
            Place::Window(_) => {
                let source = sources.next().expect("each window has a source");
                source.window(piece, joint, memory[source.buffer], room)
            }
            Place::Shared { ty, layer } => {
                in_room(room, &piece.with_rim(self.rim_of(&self.recipe.layers[layer])), ty.size())
            }
            Place::Carried { .. } => Array::NOWHERE,
            Place::Index(axis) => {
                let (axis, size) = (axis + MAX_RANK - self.stage.rank(), size_of::<i64>());
                let (array, indices) = (in_room(room, piece, size), Vec::from_iter(piece.start[axis]..piece.end[axis]));
                let strides = from_fn(|own| if own == axis { size } else { 0 });
                let line = Array::repeating(bytemuck::cast_slice(&indices)).restrided(piece.start, strides);
                // SAFETY: there is an index for each layer of the piece, and the array is scratch.
                unsafe { copy(&line, &array, piece, size) };
                array
            }
            Place::Value(position) => of_value(position, room),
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
        Scratch { arrays, rooms, .. }: &mut Scratch,
    ) {
        let strips = match CARRIED_BYTES.checked_div(layer.rooms * size_of::<f64>()) {
            Some(cells) => Tiling::like(area, [1, 1, 1, cells.max(NARROWEST_STRIP)]),
            None => Tiling::whole(area),
        };
        for strip in strips.tiles() {
            if layer.rooms > 0 {
                let rooms = at_least(rooms, layer.rooms);
                rooms.iter_mut().for_each(|room| room.reserve(&strip));
                for (array, place) in arrays.iter_mut().zip(&self.recipe.places) {
                    if let Place::Carried { ty, room } = *place
                        && let Some(room) = rooms.get_mut(room)
                    {
                        *array = room.array(&strip, ty.size());
                    }
                }
            }
            let mut functions = functions.iter();
            for &Part { lanes, bundle } in &layer.parts {
                let width = strip.length(ALONG);
                let (runs, count) = Columns::covering(strip.start[ALONG], width, lanes);
                let (uniforms, simd) = (&self.uniforms, self.simd);
                let mut row = Row { start: strip.start, width, runs: &runs[..count], arrays, uniforms, gathers, simd };
                let (alone, mut rest) = (functions.next().expect("each part has a function"), strip);
                if let Some(Bundle { axis, rows }) = bundle {
                    let together = functions.next().expect("each bundle has a function");
                    let axis = axis + MAX_RANK - self.stage.rank();
                    // The first rows of the bundles, counted as if they were neighbours.
                    let mut firsts = strip;
                    firsts.end[axis] = strip.start[axis] + (strip.length(axis) / rows) as i64;
                    for start in firsts.rows() {
                        row.start = start;
                        row.start[axis] += (start[axis] - strip.start[axis]) * (rows as i64 - 1);
                        // SAFETY: all rows of the bundle are in the strip.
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
}
