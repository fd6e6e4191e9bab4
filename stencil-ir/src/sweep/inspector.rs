//! Gives an engine the schedule of a sweep at each step of a call.
//!
//! In a sweep of `u = u[i - 1, j] + u[i, j - 1]`, a tile waits for the one above it and the one to its left.
//! So 2 x 2 tiles run as three wavefronts: `(0, 0)`, then `(0, 1)` with `(1, 0)`, then `(1, 1)`.

use super::schedule::Analysis;
use super::tiling::MAX_STEPS;
use super::{BlockLimits, Body, Kind, Schedule, Steering, SweepPlan, Variant};
use crate::call::{Call, Layout, Uniforms};
use crate::cells::Cells;
use crate::graph::Obstacle;
use std::ops::Range;
use std::sync::Arc;

/// A schedule spans at most this many tiles along time, so a long run needs no longer lists than a short one.
const TILES_IN_TIME: u64 = 32;

/// Works out the schedules of one sweep, and keeps the latest for the steps that repeat them.
pub struct Inspector<'a> {
    /// The sweep.
    pub body: Body<'a>,
    call: &'a Call,
    steps: Range<i64>,
    depth: usize,
    steering: Steering,
    limits: Option<BlockLimits>,
    /// The steps that one schedule spans.
    band: u64,
    obstacle: Option<String>,
    known: Vec<Arc<Schedule>>,
}

/// The schedules that an [`Inspector`] has worked out, and what they hold for.
pub struct Findings {
    premises: (Vec<Layout>, u64, Steering),
    schedules: Vec<Arc<Schedule>>,
}

impl<'a> Inspector<'a> {
    /// For these of the call's `steps`, of which the graph holds `depth` at a time. `limits` is `None` on the CPU.
    pub fn new(
        body: Body<'a>,
        call: &'a Call,
        (steps, depth): (Range<i64>, usize),
        steering: Steering,
        limits: Option<BlockLimits>,
    ) -> Inspector<'a> {
        let region = Uniforms::new(body.graph, call).region(body.stage);
        let mut inspector =
            Inspector { body, call, steps, depth, steering, limits, band: 1, obstacle: None, known: Vec::new() };
        if !region.is_empty() && call.step_count() > 1 {
            match inspector.band(&region) {
                Ok(band) => inspector.band = band,
                Err(reason) => inspector.obstacle = Some(reason),
            }
        }
        inspector
    }

    /// The steps that a schedule can span, or why it is only one.
    fn band(&self, region: &Cells) -> Result<u64, String> {
        let body = &self.body;
        if !body.spans_time {
            let reason = if body.kind == Kind::Columns && body.rank() > 1 {
                "a sweep of independent columns runs step by step"
            } else {
                "a sweep spans steps only if it is all that the loop does, with no reduction and no use of the counter"
            };
            return Err(reason.to_owned());
        }
        let (analysis, plan) = (Analysis::new(body, self.call, region), self.plan(region));
        match analysis.wrapped.map(|grid| &body.graph.grids[grid.0].name) {
            Some(name) => {
                Err(format!("`{name}` is swept across a periodic edge, so a step waits for all of the one before"))
            }
            None if !analysis.suits_time() => Err("a sweep reaches too far for tiles that span steps".to_owned()),
            None if self.steering.variant == Variant::Diagonals => Ok(1),
            None => Ok(TILES_IN_TIME * u64::from(plan.steps.clamp(1, MAX_STEPS))),
        }
    }

    fn plan(&self, region: &Cells) -> SweepPlan {
        let plan =
            self.steering.plan.unwrap_or_else(|| SweepPlan::usual(&self.body, self.call, region, self.limits.as_ref()));
        self.limits.as_ref().map_or(plan, |limits| plan.within(limits))
    }

    /// What is to run at the step with this `counter`, whose numbers are `uniforms`. That is nothing
    /// if the region is empty, or if the schedule of an earlier step has spanned this one.
    pub fn at(&mut self, counter: i64, uniforms: &Uniforms<'_>) -> Option<Arc<Schedule>> {
        if !counter.abs_diff(self.steps.start).is_multiple_of(self.band) {
            return None;
        }
        let (region, steps) = (uniforms.region(self.body.stage), self.steps.end.abs_diff(counter).min(self.band));
        if region.is_empty() {
            return None;
        }
        if let Some(known) = self.known.iter().find(|known| known.region == region && known.steps == steps) {
            return Some(known.clone());
        }
        let plan = self.plan(&region);
        self.known.truncate(1);
        let schedule = Arc::new(Schedule::new(&self.body, self.call, region, steps, plan, self.steering.variant));
        self.known.insert(0, schedule.clone());
        Some(schedule)
    }

    /// Every schedule that [`Inspector::at`] will give, some perhaps twice.
    pub fn schedules(&mut self) -> impl Iterator<Item = Arc<Schedule>> {
        let (graph, steps) = (self.body.graph, self.steps.clone());
        let moves = self.body.stage.region_moves(&graph.nodes);
        let last = steps.end - 1 - ((steps.end - 1).abs_diff(steps.start) % self.band) as i64;
        let mut uniforms = Uniforms::new(graph, self.call);
        let counters = steps.step_by(self.depth).take(if moves { usize::MAX } else { 1 });
        counters.chain((self.band > 1).then_some(last)).filter_map(move |counter| {
            uniforms.go_to(counter);
            self.at(counter, &uniforms)
        })
    }

    fn premises(&self) -> (Vec<Layout>, u64, Steering) {
        (self.call.layouts.clone(), self.call.step_count(), self.steering)
    }

    /// What a later call of the same sweep on the same device need not work out again.
    pub fn findings(&self) -> Findings {
        Findings { premises: self.premises(), schedules: self.known.clone() }
    }

    /// Takes over the `findings` of such an earlier call, and says so, if they hold for this one.
    pub fn recall(&mut self, findings: &Findings) -> bool {
        let hold = findings.premises == self.premises();
        if hold {
            self.known.clone_from(&findings.schedules);
        }
        hold
    }

    /// The first schedule, in words for people.
    pub fn describe(&mut self) -> String {
        let schedule = self.schedules().next();
        format!("sweep in {}", schedule.as_ref().map_or("an empty region", |schedule| &schedule.description))
    }

    /// What keeps its tiles from spanning the steps of the call.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle.clone().map(|reason| Obstacle { line: self.body.stage.line, reason })
    }
}
