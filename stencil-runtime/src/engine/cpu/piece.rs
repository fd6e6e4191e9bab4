//! Follows a stage's recipe on one piece after another: makes its arrays ready, and calls its row functions.

use super::area::{ALONG, Area, Rim, Shape, rim};
use super::gather::Gather;
use super::pass::{Memory, Pass};
use super::row::{Array, Columns, Row};
use super::scratch::{Room, SCRATCH, Scratch, at_least};
use super::stores::Stores;
use super::tiling::Tiling;
use stencil_compiler::emit::rust::{Bundle, Layer, Part, Place};
use stencil_compiler::graph::MAX_RANK;

/// The carried values of a strip should stay near the first-level cache.
const CARRIED_BYTES: usize = 64 << 10;

/// With fewer cells, a call of a row function would mostly find its addresses.
const NARROWEST_STRIP: usize = 128;

/// Shorter rows would keep restarting the prefetcher.
const STREAMED_ROW: usize = 2048;

/// Takes the values that are reduced or scattered, over a piece, each in row-major order.
pub(super) type Sink<'a> = dyn FnMut(Area, &[Room]) + 'a;

impl Pass<'_> {
    /// # Safety
    /// As for [`Pass::run_tile`]; `area` is in the region, and not empty.
    pub(super) unsafe fn compute(&self, area: Area, memory: &Memory<'_>, stores: Stores, sink: &mut Sink<'_>) {
        let recipe = self.recipe;
        let needs_room = !self.term_sizes.is_empty()
            || recipe.layers.len() > 1
            || self.sources.iter().any(|source| source.is_copied(&area));
        let pieces = match stores {
            Stores::Streaming if recipe.layers.len() == 1 => Tiling::like(area, self.streamed_piece()),
            Stores::Cached if !needs_room => Tiling::whole(area),
            _ => Tiling::like(area, recipe.piece),
        };
        let gathers: Vec<Gather<'_>> = self.gathers.iter().map(|source| source.within(memory)).collect();
        SCRATCH.with_borrow_mut(|scratch| {
            for piece in pieces.tiles() {
                for (target, _) in self.targets.iter().zip(&recipe.revises).filter(|&(_, &revises)| revises) {
                    // SAFETY: the caller reserves the piece.
                    unsafe { target.keep(&piece, &Area::EMPTY, memory) };
                }
                self.make_arrays(&piece, memory, stores, scratch);
                let mut functions = self.functions;
                for layer in &recipe.layers {
                    let count = layer.parts.iter().map(|part| 1 + usize::from(part.bundle.is_some())).sum();
                    let own = functions.split_off(..count).expect("the recipe is that of the functions");
                    // SAFETY: a window on a buffer that is written is a copy, and is complete by now. The storage shares
                    // a buffer only where a cell reads itself or cells outside the region, so no other thread's copy
                    // takes in this piece. It shares none that is gathered from.
                    unsafe { self.run_layer(layer, own, &piece, &gathers, scratch) };
                }
                for (array, place) in scratch.arrays.iter().zip(&recipe.places).filter(|_| stores == Stores::Streaming)
                {
                    if let Place::Value(position) = *place
                        && let Some(target) = self.targets.get(position)
                    {
                        // SAFETY: the array has the piece's values, and the caller reserves its cells.
                        unsafe { target.stream(array, &piece, memory) };
                    }
                }
                sink(piece, &scratch.terms[..self.term_sizes.len()]);
            }
        });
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

    /// All but those of the carried values.
    fn make_arrays(
        &self,
        piece: &Area,
        memory: &Memory<'_>,
        stores: Stores,
        Scratch { arrays, places, terms, .. }: &mut Scratch,
    ) {
        let rooms = at_least(places, self.recipe.places.len());
        let (terms, mut sources) = (at_least(terms, self.term_sizes.len()), self.sources.iter());
        arrays.clear();
        arrays.extend(self.recipe.places.iter().zip(rooms).map(|(place, room)| match *place {
            Place::Window(_) => {
                let source = sources.next().expect("each window has a source");
                source.window(piece, memory[source.buffer], room)
            }
            Place::Shared { ty, layer } => {
                room.array(&piece.with_rim(self.rim_of(&self.recipe.layers[layer])), ty.size())
            }
            Place::Carried { .. } => Array::NOWHERE,
            Place::Value(position) => match position.checked_sub(self.targets.len()) {
                None if stores == Stores::Streaming => room.array(piece, self.targets[position].ty.size()),
                None => self.targets[position].array(piece, memory),
                Some(term) => {
                    let size = self.term_sizes[term];
                    let room = terms[term].holding(piece.count() * size);
                    Array::new(room, size, 0, piece, piece.dense_strides([true; MAX_RANK]))
                }
            },
        }));
    }

    /// # Safety
    /// `functions` are the layer's, the arrays are those of `piece`, and the earlier layers have run on it. No other
    /// thread writes their cells, or reads those of the stage's values.
    unsafe fn run_layer(
        &self,
        layer: &Layer,
        functions: &[unsafe fn(&Row<'_>)],
        piece: &Area,
        gathers: &[Gather<'_>],
        Scratch { arrays, rooms, .. }: &mut Scratch,
    ) {
        let area = piece.with_rim(self.rim_of(layer));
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
