//! Follows the instructions of a script, up to its end or to some of the user's Rust.

use super::ahead::Ahead;
use super::code::{Action, Code, Merging};
use super::hoists::Hoists;
use super::leaf::{HOST, Leaf};
use super::pace::{Bookmark, Pace};
use super::scratch;
use super::variables::Variables;
use crate::device::lent::Lent;
use crate::device::{AnyGrid, Device};
use crate::error::{Error, Result};
use crate::report::{self, Cause};
use std::ops::Range;
use stencil_ir::script::{Host, Place, Run, Segment, Variable};
use stencil_ir::{NodeId, Value};

/// No more steps are merged into a run that has so many. An endless loop would otherwise never start.
const MOST_MERGED_STEPS: u64 = 1 << 16;

pub(super) struct Interpreter<'a, 'g> {
    code: &'a Code,
    variables: &'a mut Variables,
    lent: Vec<Lent<'g>>,
    /// The device that holds variables, if one does.
    resident: Option<(Device, Ahead)>,
    /// That of its outermost loop.
    pace: Option<Pace<'a>>,
    position: usize,
    /// A run that has not started, since the next ones may be further steps of it.
    waiting: Option<(&'a Run, Range<i64>)>,
    /// Its host values.
    hosts: Vec<Value>,
    /// The steps that the latest statement added to it.
    added: u64,
    hoists: Hoists,
}

/// Why the interpreter cannot go on by itself.
enum Pause<'a> {
    /// It has to know whether the device has stopped.
    Unsure,
    Host(&'a Host),
    End,
}

impl<'a, 'g> Interpreter<'a, 'g> {
    pub fn new(code: &'a Code, variables: &'a mut Variables, lent: Vec<Lent<'g>>, device: Option<Device>) -> Self {
        let resident = device.map(|device| (device.clone(), Ahead::new(&device, code, variables)));
        let pace = code.has_loop.then(|| Pace::of_loop(&code.script.program, None));
        Interpreter {
            code,
            variables,
            lent,
            resident,
            pace,
            position: 0,
            waiting: None,
            hosts: Vec::new(),
            added: 0,
            hoists: Hoists::default(),
        }
    }

    /// Runs from the instruction at `position`. The host then has the variables that Rust takes.
    pub fn run(mut self, position: usize, bookmark: &mut Option<Bookmark>) -> Result<Option<&'a Host>> {
        self.position = position;
        self.pace.iter_mut().zip(*bookmark).for_each(|(pace, bookmark)| pace.resume(bookmark));
        let outcome = self.follow();
        *bookmark = self.pace.as_ref().map(Pace::bookmark);
        let host = outcome.iter().flatten().next();
        let (line, cause) = host.map_or((None, Cause::Totals), |host| (Some(host.line), Cause::Rust));
        let fetched =
            self.fetch(self.code.script.results.iter().chain(host.iter().flat_map(|host| &host.uses)), line, cause);
        outcome.and_then(|host| fetched.map(|()| host))
    }

    /// Brings `variables` to the host, for the sake of this `line`.
    fn fetch<'v>(
        &mut self,
        variables: impl IntoIterator<Item = &'v Variable>,
        line: Option<u32>,
        cause: Cause,
    ) -> Result<()> {
        for &variable in variables {
            if !self.variables.is_on_host(variable) {
                report::blaming((Some(&self.code.script.program), line, cause), || self.variables.fetch(variable))?;
            }
        }
        Ok(())
    }

    fn follow(&mut self) -> Result<Option<&'a Host>> {
        loop {
            let pause = self.advance();
            let pause = self.start_waiting().and(pause);
            // If the device has stopped, even an error was met on a way that the program does not take.
            if let Some((_, ahead)) = self.resident.as_mut().filter(|(_, ahead)| ahead.is_unsure())
                && let Some(label) = ahead.settle(self.code, self.variables, &mut self.lent)?
            {
                self.position = self.code.position(label);
                // It may have been stored from cells that the device never made.
                self.hoists.forget();
                continue;
            }
            match pause? {
                Pause::Unsure => {}
                Pause::Host(host) => return Ok(Some(host)),
                Pause::End => {
                    self.resident.iter().for_each(|(_, ahead)| ahead.end(self.code));
                    return Ok(None);
                }
            }
        }
    }

    fn advance(&mut self) -> Result<Pause<'a>> {
        let code = self.code;
        loop {
            let instruction = &code.instructions[self.position];
            if let Some((_, ahead)) = &self.resident {
                let waits = match &instruction.action {
                    Action::Run(run, _) => {
                        ahead.is_due(code) || self.segment(run).graph.artifact().written.stop.is_none()
                    }
                    Action::Lap(_) => {
                        self.pace.as_ref().is_some_and(|pace| self.variables.known.laps + 1 >= pace.due())
                    }
                    _ => false,
                };
                if ahead.is_unsure() && (waits || !instruction.reads.iter().all(|&it| self.variables.is_on_host(it))) {
                    return Ok(Pause::Unsure);
                }
                self.fetch(&instruction.reads, instruction.line, Cause::Number)?;
            }
            self.variables.compute(&code.script.nodes, instruction);
            self.position += 1;
            match &instruction.action {
                Action::Run(run, merging) => self.merge(run, *merging)?,
                Action::Assign(all) => {
                    all.iter().for_each(|&(to, value)| self.variables.set(to, self.variables.computed(value)))
                }
                Action::Unless(condition, _) if self.variables.computed(*condition).is_true() => {}
                Action::Unless(_, label) | Action::Jump(label) => self.position = code.position(*label),
                Action::Stop(label) => {
                    let (_, ahead) = self.resident.as_mut().expect("only a device stops");
                    ahead.pass((*label, instruction.line), self.variables, &mut self.lent);
                }
                &Action::Skip { index, left, is_outermost } => self.skip(index, left, is_outermost),
                Action::Lap(left) => self.lap(*left)?,
                Action::Host(host) => return Ok(Pause::Host(host)),
                Action::Fail(violation) => return Err(Error::refusal(violation.clone())),
                Action::End => return Ok(Pause::End),
            }
        }
    }

    /// Adds the steps of the next iterations to the run that waits, but for the last one, or the last before a pause.
    fn skip(&mut self, index: Variable, left: NodeId, is_outermost: bool) {
        let Some((_, steps)) = self.waiting.as_mut().filter(|_| self.added > 0) else { return };
        let (left, laps) = (self.variables.computed(left).as_i64().cast_unsigned(), self.variables.known.laps);
        let due = self.pace.as_ref().filter(|_| is_outermost).map_or(u64::MAX, Pace::due);
        let room = MOST_MERGED_STEPS.saturating_sub(steps.end.abs_diff(steps.start)) / self.added;
        let skipped = left.min(due.saturating_sub(laps)).saturating_sub(2).min(room);
        if let Some(later) = steps.end.checked_add_unsigned(skipped * self.added) {
            steps.end = later;
            self.variables.set(index, Value::I64(self.variables.get(index).as_i64().wrapping_add_unsigned(skipped)));
            self.variables.known.laps += if is_outermost { skipped } else { 0 };
        }
    }

    fn lap(&mut self, left: Option<NodeId>) -> Result<()> {
        self.variables.known.laps += 1;
        let done = self.variables.known.laps;
        if self.pace.as_ref().is_none_or(|pace| done < pace.due()) {
            return Ok(());
        }
        self.start_waiting()?;
        let total = left.map(|left| done.saturating_add(self.variables.computed(left).as_i64().cast_unsigned()));
        let device = self.lent.iter().find_map(Lent::grid).map_or(&*HOST, AnyGrid::device);
        self.pace.as_mut().map_or(Ok(()), |pace| {
            pace.set_total(total);
            pace.between(device, done)
        })
    }

    fn segment(&self, run: &Run) -> &'a Segment<Leaf> {
        &self.code.script.segments[run.segment]
    }

    /// Adds the steps of `run` to those that wait, if they can be one run.
    fn merge(&mut self, run: &'a Run, merging: Merging) -> Result<()> {
        let [start, end] = run.steps.map(|step| self.variables.computed(step).as_i64());
        self.added = if start < end { end.abs_diff(start) } else { 0 };
        if self.added == 0 {
            return Ok(());
        }
        if let Some((earlier, steps)) = &mut self.waiting
            && std::ptr::eq(*earlier, run)
            && steps.end.abs_diff(steps.start) < MOST_MERGED_STEPS
            && (merging == Merging::Any || steps.end == start)
            && run.hosts.iter().zip(&self.hosts).all(|(&node, &value)| self.variables.computed(node) == value)
            && let Some(later) = steps.end.checked_add_unsigned(self.added)
        {
            steps.end = later;
            return Ok(());
        }
        self.start_waiting()?;
        self.hosts.clear();
        self.hosts.extend(run.hosts.iter().map(|&node| self.variables.computed(node)));
        self.waiting = Some((run, start..end));
        if merging == Merging::None { self.start_waiting() } else { Ok(()) }
    }

    fn start_waiting(&mut self) -> Result<()> {
        let Some((run, steps)) = self.waiting.take() else { return Ok(()) };
        let Segment { graph: leaf, scratch: wanted, .. } = self.segment(run);
        let (graph, mut totals) = (&leaf.artifact().written, Vec::new());
        for (&place, grid) in run.grids.iter().zip(&graph.grids) {
            match (place, &self.resident) {
                (Place::Scalar(variable), Some((device, _))) => self.variables.send(variable, device, grid.written)?,
                (Place::Total(variable), _) => {
                    self.fetch([&variable], leaf.line(), Cause::Totals)?;
                    totals.push((grid.ty, [0; size_of::<u64>()]));
                    totals.last_mut().into_iter().for_each(|(_, bytes)| self.variables.get(variable).store(bytes, 0));
                }
                _ => {}
            }
        }
        let (count, mut cells) = (self.lent.len(), totals.iter_mut());
        let scalars = self.variables.cells.iter_mut().map(|cell| cell.as_mut().map_or(Lent::Absent, Lent::Write));
        let mut all = Vec::from_iter(self.lent.iter_mut().map(Lent::reborrow).chain(scalars));
        let lent = run.grids.iter().zip(&graph.grids).map(|(&place, grid)| match place {
            Place::Lent(position) => {
                all[..count].get_mut(position).map_or(Lent::Absent, |lent| lent.pass_on(grid.written))
            }
            Place::Scalar(variable) => all[count + variable.0].pass_on(grid.written),
            Place::Total(_) => {
                cells.next().map_or(Lent::Absent, |(ty, bytes)| Lent::Total(*ty, &mut bytes[..ty.size()]))
            }
            Place::Own => Lent::Absent,
        });
        let mut lent = Vec::from_iter(lent);
        let mut made = if wanted.is_empty() { Vec::new() } else { scratch::make(graph, wanted, &lent, &self.hosts)? };
        wanted.iter().zip(&mut made).for_each(|(scratch, grid)| lent[scratch.grid.0] = Lent::Write(grid));
        let held = self.resident.as_mut().map(|(_, ahead)| &mut ahead.held);
        self.hoists.run((&self.code.script, run), (&mut lent, &self.hosts), steps, held)?;
        run.totals()
            .zip(totals)
            .for_each(|(variable, (ty, bytes))| self.variables.set(variable, Value::load(ty, &bytes, 0)));
        Ok(())
    }
}
