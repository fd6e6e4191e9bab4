//! Makes one segment of those that follow each other in a script, and lets the steps of a loop run as one call.
//!
//! ```text
//! for t in 0..n {                       for t in 0..n {
//!     let a = 2.0 * dt;                     { diffuse(u, 2.0 * dt); react(u, counter); } for the step t
//!     diffuse(u, a);            ->          let a = 2.0 * dt;
//!     react(u, t);                      }
//! }
//! ```
//!
//! Arithmetic moves out from between segments. The counter becomes the graph's own, so that the runtime finds the same
//! host values in each iteration, and hands the engine many steps at once.

use super::chain::{self, Chain, Rounded, Source};
use super::variables::{Changes, Late};
use stencil_ir::script::{Assignments, For, If, Run, Script, Statement, Variable};
use stencil_ir::{Graph, Node, NodeId, Op, Subnormals, Subscript, Type};

/// With `may_partition`, it makes no segment that ranks could refuse if they take its parts.
pub(crate) fn segments(mut script: Script<Rounded>, may_partition: bool) -> Script<Rounded> {
    let mut body = std::mem::take(&mut script.body);
    choose_values(&mut script, &mut body);
    script.body = body;
    let mut fuser = Fuser { late: Late::of(&script), script, may_partition };
    let body = std::mem::take(&mut fuser.script.body);
    fuser.script.body = fuser.block(body, &Changes::default());
    chain::drop_unused(&mut fuser.script);
    fuser.script
}

/// Turns each `if` that only assigns into assignments, which need no decision of the host.
fn choose_values(script: &mut Script<Rounded>, block: &mut [Statement]) {
    for statement in block {
        statement.blocks_mut().into_iter().for_each(|inner| choose_values(script, inner));
        let Statement::If(If { condition: Some(condition), then, otherwise, .. }) = statement else { continue };
        let changes = [then, otherwise].map(|branch| {
            branch.iter().try_fold(Changes::default(), |mut changes, statement| {
                let Statement::Assign(assignments) = statement else { return None };
                changes.then(&mut script.nodes, assignments);
                Some(changes)
            })
        });
        let [Some(then), Some(otherwise)] = changes else { continue };
        let changed = then.0.keys().chain(otherwise.0.keys().filter(|it| !then.0.contains_key(*it)));
        let chosen = changed.map(|&variable| {
            let old = script.read(variable);
            let [a, b] = [&then, &otherwise].map(|branch| *branch.0.get(&variable).unwrap_or(&old));
            (variable, script.nodes.apply(Op::Select, &[*condition, a, b].map(Into::into)).node)
        });
        *statement = Statement::Assign(chosen.collect());
    }
}

struct Fuser {
    script: Script<Rounded>,
    late: Late,
    may_partition: bool,
}

impl Fuser {
    /// `counters` has the values of those of the loops around it.
    fn block(&mut self, block: Vec<Statement>, counters: &Changes) -> Vec<Statement> {
        // What the host can compute waits here, and the statements after it take the values.
        let (mut done, mut waiting) = (Vec::new(), Changes::default());
        for mut statement in block {
            let keeps_order = self.script.keeps_order;
            if !matches!(statement, Statement::Assign(_)) && (keeps_order || !matches!(statement, Statement::Run(_))) {
                done.extend(waiting.take());
            }
            for number in statement.numbers_mut() {
                *number = counters.of(&mut self.script.nodes, *number);
                *number = waiting.of(&mut self.script.nodes, *number);
            }
            match statement {
                Statement::Assign(all) => {
                    let (late, known): (Vec<_>, Vec<_>) = all.into_iter().partition(|(to, _)| self.late.has(*to));
                    self.raise(late, &mut done);
                    waiting.0.extend(known);
                }
                Statement::Run(run) => {
                    let last = if let Some(Statement::Run(last)) = done.last() { Some(last) } else { None };
                    let both = last.and_then(|last| self.join(last, &run));
                    done.truncate(done.len() - usize::from(both.is_some()));
                    done.push(Statement::Run(both.unwrap_or(run)));
                }
                Statement::For(mut looped) => {
                    let mut counters = counters.clone();
                    counters.0.extend([looped.counter]);
                    looped.body = self.block(looped.body, &counters);
                    self.count_steps(&mut looped);
                    self.free_steps(&looped.body, Some(looped.index));
                    done.push(Statement::For(looped));
                }
                mut other => {
                    for inner in other.blocks_mut() {
                        *inner = self.block(std::mem::take(inner), counters);
                    }
                    if let Statement::Loop(body) = &other {
                        self.free_steps(body, None);
                    }
                    done.push(other);
                }
            }
        }
        done.extend(waiting.take());
        done
    }

    /// Adds assignments to late variables, before the last runs if those have no part in them. They then follow the
    /// reduction that they need, whose kernel can make them.
    fn raise(&mut self, assignments: Assignments, done: &mut Vec<Statement>) {
        let nodes = &self.script.nodes;
        let read = nodes.variables(assignments.iter().map(|&(_, value)| value));
        let is_apart = |statement: &&Statement| {
            let Statement::Run(run) = statement else { return false };
            let mut used = nodes.variables(run.numbers()).into_iter().chain(run.totals());
            !used.any(|it| assignments.iter().any(|&(to, _)| to == it)) && !run.totals().any(|it| read.contains(&it))
        };
        let passed = if self.script.keeps_order { 0 } else { done.iter().rev().take_while(is_apart).count() };
        if !assignments.is_empty() {
            done.insert(done.len() - passed, Statement::Assign(assignments));
        }
    }

    /// One run that does what these two do, if there is one.
    fn join(&mut self, first: &Run, second: &Run) -> Option<Run> {
        let script = &mut self.script;
        let (graph, needed) = (&script.segments[first.segment].graph.written, script.nodes.variables(second.numbers()));
        let is_divisible = |run: &&Run| !self.may_partition || is_aligned(&script.segments[run.segment].graph.written);
        if first.totals().any(|total| needed.contains(&total)) || ![first, second].iter().all(is_divisible) {
            return None;
        }
        let chain = Chain::like(graph).then(script, first, &|_, _| None)?.then(script, second, &|_, _| None)?;
        Some(chain.finish(script))
    }

    /// Takes the obstacle from the only run in the `body` of a loop, if nothing but its step changes between iterations.
    fn free_steps(&mut self, body: &[Statement], index: Option<Variable>) {
        let mut runs = body.iter().filter_map(|it| if let Statement::Run(run) = it { Some(run) } else { None });
        let (Some(run), None) = (runs.next(), runs.next()) else { return };
        let used = self.script.nodes.variables(run.hosts.iter().copied());
        let changes =
            |it: &&Statement| matches!(it, Statement::Assign(all) if all.iter().any(|(to, _)| used.contains(to)));
        let is_steady = !index.is_some_and(|index| used.contains(&index)) && !Statement::all(body).iter().any(changes);
        let segment = &mut self.script.segments[run.segment];
        if is_steady
            && run.totals().next().is_none()
            && segment.graph.written.flag.is_none()
            && !self.script.keeps_order
        {
            segment.obstacle = None;
        }
    }

    /// If each iteration of a loop has just one run for certain, gives that the loop's index for its step.
    fn count_steps(&mut self, For { index, counter, body, .. }: &mut For) {
        let script = &mut self.script;
        let mut runs = body.iter_mut().filter_map(|it| if let Statement::Run(run) = it { Some(run) } else { None });
        let (Some(run), None) = (runs.next(), runs.next()) else { return };
        let segment = &script.segments[run.segment];
        let graph = &segment.graph.written;
        let moves = |value: NodeId| script.nodes.variables([value]).contains(index);
        let shapes = segment.scratch.iter().flat_map(|scratch| scratch.shape.iter().copied());
        let steady = graph.nodes.variables(shapes.chain(graph.rule_numbers()));
        // The graph would compute floats in its own way.
        let is_altered = |&value: &NodeId| {
            let is_float = |node| matches!(script.nodes[node], Node::Apply(..)) && script.nodes.ty(node).is_float();
            graph.nodes.subnormals() == Subnormals::Flush && script.nodes.closure([value]).into_iter().any(is_float)
        };
        let moving = Vec::from_iter(run.hosts.iter().copied().filter(|&value| moves(value)));
        let stays = run.repeats
            || moving.is_empty()
            || graph.flag.is_some()
            || graph.nodes.ids().any(|node| graph.nodes[node] == Node::Counter)
            || run.totals().next().is_some()
            || self.late.is_in(&script.nodes, moving.iter().copied())
            || steady.iter().any(|position| moves(run.hosts[position.0]))
            || moving.iter().any(is_altered);
        if stays {
            return;
        }
        let (mut chain, source) = (Chain::like(graph), |variable| (variable == *index).then_some(Source::Counter));
        if chain.add_run(script, run, &|_, variable| source(variable)).is_ok() {
            let counted = script.nodes.apply(Op::Cast(Type::I64), &[counter.1.into()]);
            chain.set_counter(&script.nodes, counted.node, &source);
            let step = script.read(*index);
            let steps = [step, script.nodes.with_constant(Op::Add, step.into(), 1).node];
            *run = Run { steps, ..chain.finish(script) };
        }
    }
}

/// Whether `graph` only assigns, and each axis of its grids follows that axis of its loops.
fn is_aligned(graph: &Graph) -> bool {
    graph.stages.iter().all(|stage| {
        let follows =
            |(own, subscript): (usize, &Subscript)| !matches!(subscript, Subscript::Along { axis, .. } if *axis != own);
        let mut reads = graph.nodes.reads(stage.values()).map(|(read, _)| &read.subscripts);
        stage.forall().is_some_and(|forall| forall.reductions.is_empty())
            && graph.nodes.gathers(stage.values()).next().is_none()
            && reads.all(|subscripts| subscripts.len() == stage.rank() && subscripts.iter().enumerate().all(follows))
    })
}
