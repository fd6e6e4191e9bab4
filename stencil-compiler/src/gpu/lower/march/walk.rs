//! Which values a thread needs on one iteration, and where it keeps each.

use crate::gpu::lower::order::{Order, Value};
use crate::gpu::schedule::{Hull, March, Pipeline, Shift, Strategy, Use, hull};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use stencil_ir::Stage;

/// For each step, the places at which it is needed, relative to the thread's first cell. They are sorted.
pub(crate) type NeededOffsets = Vec<Vec<Shift>>;

/// What all kernels that march through one pipeline have in common.
pub(crate) struct Route<'a> {
    pub pipeline: &'a Pipeline,
    /// The steps that load the grid functions, in the order of [`March::buffering`].
    pub functions: Vec<usize>,
    /// For each step, the places at which one cell needs it, if it does.
    pub hulls: Vec<Option<Hull>>,
    /// For each step, the column that a queue would hold for the thread's first cell.
    columns: Vec<Shift>,
    /// For each step, whether the computed planes need it.
    feeds_planes: Vec<bool>,
}

/// A route with a thread's size and each function's strategy.
pub(crate) struct Walk<'a> {
    pub route: &'a Route<'a>,
    pub cells: i32,
    pub rows: i32,
    /// By step; [`Strategy::Loads`] for those that are no function.
    pub strategies: Vec<Strategy>,
    /// Whether a step waits in registers: a function with a queue, or what is computed from one.
    is_queued: Vec<bool>,
    /// Whether a step is loaded an iteration before it is needed.
    pub is_prefetched: Vec<bool>,
    /// What it computes, for the thread's first cell.
    ends: Vec<Use>,
    /// The steps that it finds in computed planes.
    pub computed: &'a [usize],
}

pub(super) fn one_row_on(shift: Shift) -> Shift {
    Shift { z: shift.z + 1, ..shift }
}

impl<'a> Route<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Route<'a> {
        let mut hulls: Vec<Option<Hull>> = vec![None; pipeline.steps.len()];
        pipeline.ends().for_each(|step| hulls[step] = Some([Shift::default(); 2]));
        let mut rows_by_column = vec![BTreeMap::<Shift, BTreeSet<i32>>::new(); pipeline.steps.len()];
        for (position, step) in pipeline.steps.iter().enumerate().rev() {
            let Some(own) = hulls[position] else { continue };
            for &Use { step: operand, shift } in step.interior_operands() {
                hulls[operand] = hull(hulls[operand].into_iter().flatten().chain(own.map(|end| end + shift)));
                if pipeline.steps[operand].is_load() {
                    let rows = rows_by_column[operand].entry(Shift { z: 0, ..shift }).or_default();
                    rows.extend([shift.z, shift.z + own[1].z - own[0].z]);
                }
            }
        }
        // Operations are centred on their users, but a grid may be read around any column.
        let longest = |columns: &BTreeMap<Shift, BTreeSet<i32>>| {
            let best = columns.iter().max_by_key(|(column, rows)| (rows.len(), -column.y.abs() - column.x.abs()));
            best.map_or(Shift::default(), |(column, _)| *column)
        };
        let functions = pipeline.loads().filter(|&step| hulls[step].is_some()).collect();
        let feeds_planes = pipeline.needed_by(pipeline.computed.iter().copied(), &[]);
        Route { pipeline, functions, hulls, columns: rows_by_column.iter().map(longest).collect(), feeds_planes }
    }

    /// Whether a cell needs `step` at itself alone.
    pub fn is_pointwise(&self, step: usize) -> bool {
        self.hulls[step].is_none_or(|hull| hull == [Shift::default(); 2])
    }

    /// Whether an output of `stage` may overwrite what `step` loads.
    pub fn is_replaced(&self, stage: &Stage, step: usize) -> bool {
        let version = self.pipeline.source(step).version;
        self.is_pointwise(step) && stage.updates().iter().any(|update| update.previous == version)
    }
}

impl<'a> Walk<'a> {
    pub fn new(route: &'a Route<'a>, plan: &March) -> Walk<'a> {
        let pipeline = route.pipeline;
        let mut strategies = vec![Strategy::Loads; pipeline.steps.len()];
        for (&step, &strategy) in route.functions.iter().zip(plan.buffering.iter().cycle()) {
            strategies[step] = if route.feeds_planes[step] { strategy.with_planes() } else { strategy };
        }
        let mut is_queued: Vec<bool> = Vec::new();
        for (position, step) in pipeline.steps.iter().enumerate() {
            let has_queue = strategies[position].has_queue() || pipeline.computed.contains(&position);
            is_queued.push(has_queue || step.interior_operands().iter().any(|operand| is_queued[operand.step]));
        }
        let [cells, rows] = plan.thread_size(pipeline.axes).map(|size| size as i32);
        let mut is_prefetched = vec![false; pipeline.steps.len()];
        for &step in route.functions.iter().filter(|_| plan.prefetch && pipeline.axes.z.is_some()) {
            let is_flat = route.hulls[step].is_some_and(|[low, high]| low.z == high.z);
            is_prefetched[step] = strategies[step].has_queue() || (is_flat && !strategies[step].has_planes());
        }
        let (ends, computed) = (pipeline.ends().map(Use::from).collect(), &pipeline.computed);
        Walk { route, cells, rows, strategies, is_queued, is_prefetched, ends, computed }
    }

    /// The walk that makes one row of a thread's width in plane `z` of the computed steps. It holds nothing.
    pub fn of_planes(&self, z: i32) -> Walk<'a> {
        let ends = self.computed.iter().map(|&step| Use { step, shift: Shift { z, y: 0, x: 0 } }).collect();
        let [is_queued, is_prefetched] = [(); 2].map(|()| vec![false; self.strategies.len()]);
        Walk { rows: 1, strategies: self.strategies.clone(), is_queued, is_prefetched, ends, computed: &[], ..*self }
    }

    /// What the thread computes `place` from.
    pub fn operands(&self, place: Use) -> impl Iterator<Item = Use> + use<'a> {
        let is_own = !self.computed.contains(&place.step);
        self.route.pipeline.steps[place.step].operands_at(place.shift).filter(move |_| is_own)
    }

    /// Those `places` of `step` that are not held.
    pub fn fresh(&self, places: &NeededOffsets, step: usize) -> impl Iterator<Item = Shift> + Clone {
        places[step].iter().copied().filter(move |&shift| !self.is_held(Use { step, shift }))
    }

    /// The thread's cells, row by row.
    pub fn own_cells(&self) -> impl Iterator<Item = Shift> + use<> {
        let cells = self.cells;
        (0..self.rows).flat_map(move |y| (0..cells).map(move |x| Shift { z: 0, y, x }))
    }

    /// Each output and term at each of the thread's cells.
    pub fn results(&self) -> impl Iterator<Item = Use> {
        self.ends.iter().flat_map(|&end| self.own_cells().map(move |own| Use { shift: end.shift + own, ..end }))
    }

    /// Whether `place` lies in the columns that a queue of its step would hold.
    pub fn is_in_column(&self, place: Use) -> bool {
        let Shift { y, x, .. } = place.shift - self.route.columns[place.step];
        (0..self.rows).contains(&y) && (0..self.cells).contains(&x)
    }

    /// Whether an earlier iteration left `place` in a register.
    pub fn is_held(&self, place: Use) -> bool {
        let is_prefetched = self.is_prefetched[place.step];
        let is_old = place.shift.z < i32::from(is_prefetched) - self.route.pipeline.steps[place.step].delay;
        (self.is_queued[place.step] || is_prefetched) && is_old && self.is_in_column(place)
    }

    /// All that an iteration needs: for its results, and to replace each held value.
    pub fn iteration(&self) -> NeededOffsets {
        self.closure(self.results())
    }

    pub fn held(&self, iteration: &NeededOffsets) -> Vec<Use> {
        uses(iteration).filter(|&place| self.is_held(place)).collect()
    }

    /// All that an iteration needs which only fills the queues, before the first.
    pub fn filling_iteration(&self, held: &[Use]) -> NeededOffsets {
        self.closure(held.iter().copied())
    }

    /// How many of those iterations it takes until every held value is right.
    pub fn filling_iterations(&self, filling: &NeededOffsets) -> i32 {
        let mut ages: HashMap<Use, i32> = HashMap::new();
        for (step, shifts) in filling.iter().enumerate() {
            for &shift in shifts.iter().rev() {
                let operands = self.operands(Use { step, shift });
                let age = match self.is_held(Use { step, shift }) {
                    true => 1 + ages[&Use { step, shift: one_row_on(shift) }],
                    false => operands.map(|used| ages[&used]).max().unwrap_or(0),
                };
                ages.insert(Use { step, shift }, age);
            }
        }
        ages.into_values().max().unwrap_or(0)
    }

    /// The places that an iteration computes, in order, and the most words that are live at once. Direct
    /// steps are left to their users.
    pub fn order(&self, places: &NeededOffsets, has_results: bool) -> (Vec<Use>, usize) {
        let stored: Vec<Use> = self.results().filter(|_| has_results).collect();
        let kept: Vec<Use> =
            self.held(places).into_iter().map(|at| Use { shift: one_row_on(at.shift), ..at }).collect();
        let steps = &self.route.pipeline.steps;
        let places: Vec<Use> = uses(places).filter(|place| !steps[place.step].is_direct()).collect();
        let position = |place: &Use| places.binary_search(place).ok();
        let value = |&place: &Use| {
            let (step, is_at_hand) = (&steps[place.step], self.is_held(place));
            let operands = self.operands(place).filter(|_| !is_at_hand).filter_map(|used| position(&used));
            let source = self.route.functions.binary_search(&place.step).ok();
            Value { words: step.words(), operands: operands.collect(), source, is_at_hand, is_kept: false }
        };
        let mut values: Vec<Value> = places.iter().map(value).collect();
        kept.iter().filter_map(position).for_each(|position| values[position].is_kept = true);
        let mut roots: Vec<Use> = stored.iter().chain(&kept).copied().collect();
        let ordered = |roots: &[Use]| Order::new(values.clone(), roots.iter().filter_map(position).collect());
        let mut order = ordered(&roots);
        if self.cells * self.rows > 1 && !kept.is_empty() {
            // What a cell's result shares with the values that it leaves in its queues dies soon if they come together.
            roots.sort_by_key(|root| (root.shift.x, root.shift.y));
            order = std::cmp::min_by_key(order, ordered(&roots), |order| order.peak_words);
        }
        (order.positions.into_iter().map(|position| places[position]).collect(), order.peak_words)
    }

    fn closure(&self, roots: impl Iterator<Item = Use>) -> NeededOffsets {
        let steps = &self.route.pipeline.steps;
        let mut places: NeededOffsets = vec![Vec::new(); steps.len()];
        roots.for_each(|root| places[root.step].push(root.shift));
        for step in (0..steps.len()).rev() {
            let (operands, [own, ..]) = places.split_at_mut(step) else { unreachable!("the step exists") };
            own.sort_unstable();
            own.dedup();
            let asked = own.len();
            for position in 0..asked {
                let mut shift = own[position];
                while self.is_held(Use { step, shift }) {
                    shift = one_row_on(shift);
                    own.push(shift);
                }
            }
            if own.len() > asked {
                own.sort_unstable();
                own.dedup();
            }
            for &shift in own.iter().filter(|&&shift| !self.is_held(Use { step, shift })) {
                self.operands(Use { step, shift }).for_each(|used| operands[used.step].push(used.shift));
            }
        }
        places
    }
}

/// The places one after another, operands first.
fn uses(places: &NeededOffsets) -> impl Iterator<Item = Use> {
    places.iter().enumerate().flat_map(|(step, shifts)| shifts.iter().map(move |&shift| Use { step, shift }))
}
