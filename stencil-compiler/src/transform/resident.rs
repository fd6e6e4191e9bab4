//! Keeps the late variables of a script on the device, so that the host need not wait for its totals.
//!
//! ```text
//! forall .. { next += r * r; }              {   forall .. { next[0] += r * r; }
//! if next < tolerance { break; }      ->        (stop[0], beta[0]) = (next[0] < tolerance, next[0] / rr[0]);
//! let beta = next / rr;                         forall .. { p = r + beta[0] * p; }   }
//! forall .. { p = r + beta * p; }           if the device has stopped { break; }
//! ```
//!
//! Each becomes a grid of one cell, and its arithmetic a stage beside those of a segment. A condition on one becomes a
//! *stop*. The host takes it to be false, and goes on. If it holds, the device does nothing more until the host has
//! noticed, and has gone back to that point.
//!
//! The script gets two last variables: the count of the stops so far, and that count at the first which held, or zero.

use super::chain::{self, Chain, Rounded, Source};
use super::variables::{Changes, Late};
use stencil_ir::script::{If, Place, Run, Script, Statement, Variable};
use stencil_ir::{Face, Graph, GridId, Node, NodeId, Op, Stage, Subnormals, Type, Version};

/// Whether anything in `script` would wait for one of its totals.
pub(crate) fn uses_totals<G>(script: &Script<G>) -> bool {
    let (late, all) = (Late::of(script), Statement::all(&script.body));
    let is_used = |statement: &&Statement| match statement {
        Statement::Run(_) | Statement::If(_) => late.is_in(&script.nodes, statement.numbers()),
        Statement::For(_) | Statement::Loop(_) => {
            let mut inner = statement.blocks().into_iter().flat_map(Statement::all);
            inner.any(|it| matches!(it, Statement::Run(run) if run.totals().next().is_some()))
        }
        _ => false,
    };
    all.iter().any(is_used)
}

pub(crate) fn scalars(mut script: Script<Rounded>) -> Script<Rounded> {
    let mut late = Late::of(&script);
    let is_stop = |it: &&Statement| matches!(it, Statement::If(_)) && late.is_in(&script.nodes, it.numbers());
    let has_stops = Statement::all(&script.body).iter().any(is_stop);
    let [count, stop] = [Type::I64; 2].map(|ty| script.variable(ty));
    [count, stop].into_iter().for_each(|variable| late.add(variable));
    let body = std::mem::take(&mut script.body);
    let mut mover = Mover { script, late, count, stop, has_stops, line: 0 };
    mover.script.body = mover.block(body);
    chain::drop_unused(&mut mover.script);
    mover.script
}

struct Mover {
    script: Script<Rounded>,
    late: Late,
    count: Variable,
    stop: Variable,
    has_stops: bool,
    /// That of the latest segment or condition.
    line: u32,
}

/// Consecutive statements that become one graph.
#[derive(Default)]
struct Unit {
    /// Those up to its last run.
    chain: Option<Chain>,
    /// The steps of that run, and whether it repeats.
    steps: Option<([NodeId; 2], bool)>,
    has_stop: bool,
    /// The arithmetic on the device since.
    after: Changes,
    /// Whether any stop in that holds, if there are any.
    has_stopped: Option<NodeId>,
    /// What the host makes of its own variables meanwhile.
    on_host: Changes,
    /// What it does for that, and the stops, in order. They follow the graph's run.
    trailing: Vec<Statement>,
}

impl Mover {
    fn block(&mut self, mut block: Vec<Statement>) -> Vec<Statement> {
        let (mut done, mut unit) = (Vec::new(), Unit::default());
        block.reverse();
        while let Some(statement) = block.pop() {
            match statement {
                Statement::Assign(all) => self.assign(all, &mut unit),
                Statement::Run(run) => self.run(run, &mut unit, &mut done),
                Statement::If(If { line, condition: Some(mut condition), mut then, mut otherwise })
                    if self.late.is_in(&self.script.nodes, [condition]) =>
                {
                    if Statement::jumps(&otherwise) && !Statement::jumps(&then) {
                        condition = self.script.nodes.apply(Op::Not, &[condition.into()]).node;
                        (then, otherwise) = (otherwise, then);
                    }
                    // The rest of the unit is skipped if the device stops, so no way may lead back to it.
                    let jumps = Statement::jumps(&then);
                    block.extend(otherwise.drain(..if jumps { otherwise.len() } else { 0 }).rev());
                    self.line = line;
                    self.stop_if(condition, &mut unit);
                    let [then, otherwise] = [then, otherwise].map(|branch| self.block(branch));
                    unit.trailing.push(Statement::If(If { line, condition: None, then, otherwise }));
                    if !jumps {
                        self.end(&mut unit, &mut done);
                    }
                }
                mut other => {
                    self.end(&mut unit, &mut done);
                    other.blocks_mut().into_iter().for_each(|inner| *inner = self.block(std::mem::take(inner)));
                    done.push(other);
                }
            }
        }
        self.end(&mut unit, &mut done);
        done
    }

    /// `value` at the end of `unit`, from what the host has at its start, and the device after its run.
    fn at_end(&mut self, value: NodeId, unit: &Unit) -> NodeId {
        let both = Changes(unit.on_host.0.iter().chain(&unit.after.0).map(|(&to, &value)| (to, value)).collect());
        both.of(&mut self.script.nodes, value)
    }

    fn assign(&mut self, all: Vec<(Variable, NodeId)>, unit: &mut Unit) {
        let (late, known): (Vec<_>, Vec<_>) = all.into_iter().partition(|(to, _)| self.late.has(*to));
        let values = late.into_iter().map(|(to, value)| {
            let (old, new) = (self.script.read(to), self.at_end(value, unit));
            let Some(has_stopped) = unit.has_stopped else { return (to, new) };
            let choice = [has_stopped, self.at_end(old, unit), new];
            (to, self.script.nodes.apply(Op::Select, &choice.map(Into::into)).node)
        });
        let values = Vec::from_iter(values);
        unit.after.0.extend(values);
        unit.on_host.then(&mut self.script.nodes, &known);
        unit.trailing.extend((!known.is_empty()).then_some(Statement::Assign(known)));
    }

    fn stop_if(&mut self, condition: NodeId, unit: &mut Unit) {
        let [count, zero] = [self.script.read(self.count), self.script.integer(0)];
        let nodes = &mut self.script.nodes;
        let next = nodes.with_constant(Op::Add, count.into(), 1);
        let stop = nodes.apply(Op::Select, &[condition.into(), next, zero.into()]).node;
        let holds = self.at_end(condition, unit);
        self.assign(vec![(self.count, next.node), (self.stop, stop)], unit);
        let either = |earlier: NodeId| self.script.nodes.apply(Op::Or, &[earlier.into(), holds.into()]).node;
        (unit.has_stopped, unit.has_stop) = (Some(unit.has_stopped.map_or(holds, either)), true);
    }

    fn run(&mut self, run: Run, unit: &mut Unit, done: &mut Vec<Statement>) {
        let graph = &self.script.segments[run.segment].graph.written;
        // The host looks at a flag, and a segment that fails leaves its totals as they were.
        if graph.flag.is_some() {
            self.end(unit, done);
            return done.push(Statement::Run(run));
        }
        let line = graph.stages.first().map_or(self.line, |stage| stage.line);
        let has_counter = graph.nodes.ids().any(|node| graph.nodes[node] == Node::Counter);
        let stands_alone = run.repeats || has_counter || graph.nodes.subnormals() == Subnormals::Flush;
        let known = self.known_to_host(&run);
        let source = |late: &Late, position, variable| {
            (late.has(variable) && !known.contains(&position)).then_some(Source::Device)
        };
        let on_device = |&place| if let Place::Total(variable) = place { Place::Scalar(variable) } else { place };
        let run = Run { grids: run.grids.iter().map(on_device).collect(), ..run };
        let waits = self.late.is_in(&self.script.nodes, known.iter().map(|&position| run.hosts[position]));
        let is_first = unit.chain.is_none() && !unit.has_stop;
        let longer = (!stands_alone && !waits && (is_first || !self.script.keeps_order)).then(|| {
            let hosts = run.hosts.iter().map(|&value| unit.on_host.of(&mut self.script.nodes, value)).collect();
            let so_far = self.with_arithmetic(unit, Some(&run));
            let longer =
                so_far.then(&self.script, &Run { hosts, ..run.clone() }, &|at, it| source(&self.late, at, it))?;
            (!unit.has_stop || is_harmless(so_far.written(), longer.written())).then_some(longer)
        });
        let chain = longer.flatten().unwrap_or_else(|| {
            self.end(unit, done);
            let mut chain = Chain::like(&self.script.segments[run.segment].graph.written);
            chain.add_run(&self.script, &run, &|at, it| source(&self.late, at, it)).expect("it is the only one");
            chain
        });
        (unit.chain, unit.after, unit.has_stopped, self.line) = (Some(chain), Changes::default(), None, line);
        if stands_alone {
            unit.steps = Some((run.steps, run.repeats));
            self.end(unit, done);
        }
    }

    /// All of the graph of `unit`, which the `next` run may join.
    fn with_arithmetic(&self, unit: &Unit, next: Option<&Run>) -> Chain {
        let next = next.map(|run| &self.script.segments[run.segment].graph.written);
        let new = || next.map_or_else(|| Chain::new(&self.script.program, Subnormals::Keep), Chain::like);
        let mut chain = unit.chain.clone().unwrap_or_else(new);
        let first_line = next.filter(|_| unit.chain.is_none()).and_then(|graph| graph.stages.first());
        let (line, source) =
            (first_line.map_or(self.line, |it| it.line), |it| self.late.has(it).then_some(Source::Device));
        chain.add_scalars(&self.script, line, unit.after.0.clone(), &source);
        chain
    }

    /// The positions of the host values of `run` that the device cannot supply.
    fn known_to_host(&self, run: &Run) -> Vec<usize> {
        let (segment, nodes) = (&self.script.segments[run.segment], &self.script.nodes);
        let graph = &segment.graph.written;
        let shapes = segment.scratch.iter().flat_map(|scratch| scratch.shape.iter().copied());
        let needed = graph.nodes.variables(graph.needed_by_host().into_iter().chain(shapes));
        let is_known = |&position: &usize| {
            let value = run.hosts[position];
            let is_altered = graph.nodes.subnormals() == Subnormals::Flush && !matches!(nodes[value], Node::Host(_));
            // A stage could not read the cell that it reduces to.
            let is_total = nodes.variables([value]).into_iter().any(|it| run.totals().any(|total| total == it));
            needed.contains(&Variable(position)) || is_altered || is_total
        };
        (0..run.hosts.len()).filter(is_known).collect()
    }

    /// Makes the graph of `unit`, and begins another.
    fn end(&mut self, unit: &mut Unit, done: &mut Vec<Statement>) {
        let unit = std::mem::take(unit);
        if unit.chain.is_some() || !unit.after.0.is_empty() {
            let mut chain = self.with_arithmetic(&unit, None);
            if self.has_stops {
                chain.stop_by(self.stop);
            }
            let run = chain.finish(&mut self.script);
            let (steps, repeats) = unit.steps.unwrap_or((run.steps, false));
            done.push(Statement::Run(Run { steps, repeats, ..run }));
        }
        done.extend(unit.trailing);
    }
}

/// Whether the stages that make `graph` `longer` leave no trace if they are skipped: they cannot fail a check, and each
/// grid stays in its buffer.
fn is_harmless(graph: &Graph, longer: &Graph) -> bool {
    let (stages, mut results) = (&longer.stages[graph.stages.len()..], graph.results.clone());
    results.extend((results.len()..longer.grids.len()).map(|grid| Version::initial(GridId(grid))));
    let is_plain = |stage: &Stage| {
        let is_inside = |grid| {
            let faces = (0..stage.rank()).flat_map(|axis| [0, 1].map(|side| Face { grid, axis, side }));
            faces.into_iter().all(|face| longer.margin(stage.region[face.axis], face) >= Some(0))
        };
        let is_scalar = |grid: GridId| longer.scalars.contains(&grid);
        let mut reads = longer.nodes.reads(stage.values()).filter(|(read, _)| !is_scalar(read.grid));
        let is_latest = |version: Version| results[version.grid.0] == version;
        let works_in_place = stage.forall().is_some()
            && longer.nodes.gathers(stage.values()).next().is_none()
            && reads.all(|(read, reach)| {
                is_latest(read.version) && read.is_own_cell(stage.rank(), reach) && is_inside(read.grid)
            })
            && stage.changes().all(|(new, old)| new.grid == old.grid && is_latest(old))
            && stage.updates().iter().all(|update| is_inside(update.version.grid))
            && stage.reductions().iter().all(|reduction| is_scalar(reduction.version.grid));
        stage.changes().for_each(|(version, _)| results[version.grid.0] = version);
        works_in_place
    };
    longer.requirements == graph.requirements && stages.iter().all(is_plain) && results == longer.results
}
