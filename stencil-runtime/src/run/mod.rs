//! The way from a macro's expansion to an engine: an interpreter of segments, whose graphs the engines run.

mod binding;
pub(crate) mod integers;
mod scratch;

pub use binding::Binding;

use crate::device::Device;
use crate::device::lent::{Lent, Totals};
use crate::error::{Error, Result};
use crate::execute::cpu::{Cpu, Functions};
use crate::execute::executable::Executable;
use crate::execute::grids::Grids;
use crate::report::{Execution, Origin, SegmentReport};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;
use stencil_ir::{Artifact, Call, Embedded, Graph, GridId, NO_FAULT, Program, Type, Value, verdict};

/// Runs the segments that have no grid, but only reduce into host variables.
static HOST: LazyLock<Device> = LazyLock::new(|| Device::new(Box::new(Cpu::default()), None));

/// Grid statements that host code starts as a whole.
pub struct Segment {
    bytes: &'static [u8],
    code: &'static [[&'static [Functions]; 2]],
    /// With the grids that the host does not lend, in order.
    decoded: OnceLock<(Program<Leaf>, Vec<GridId>)>,
}

struct Leaf {
    executable: Executable,
    origin: Arc<Origin>,
    hosts: Vec<(usize, Type)>,
}

impl Segment {
    /// The segment with these bytes of an [`Embedded`], and the generated functions of each of its graphs.
    pub const fn new(bytes: &'static [u8], code: &'static [[&'static [Functions]; 2]]) -> Segment {
        Segment { bytes, code, decoded: OnceLock::new() }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.decoded().0.graphs().into_iter().map(|leaf| &leaf.executable.artifact)
    }

    fn decoded(&self) -> &(Program<Leaf>, Vec<GridId>) {
        self.decoded.get_or_init(|| {
            let (Embedded { program, host_loop }, mut code) = (Embedded::from_bytes(self.bytes), self.code.iter());
            let mut own = scratch::grids(&program);
            own.extend(program.graphs()[0].written.flag);
            own.sort();
            let mut leaf = |artifact: Artifact| {
                let (graph, [whole, part]) = (&artifact.written, code.next().expect("each graph has code"));
                let line = graph.stages.first().map(|stage| stage.line);
                let origin = Arc::new(Origin { program: graph.program.clone(), line, host_loop: host_loop.clone() });
                Leaf { origin, hosts: graph.hosts().collect(), executable: Executable::new(artifact, [whole, part]) }
            };
            (program.map(&mut leaf), own)
        })
    }
}

/// Runs `segment`, whose time loop takes these `steps`. The grids are in the order of its graphs.
pub fn run(segment: &Segment, bindings: &mut [Binding<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
    let ((program, own), mut lent) = (segment.decoded(), Vec::new());
    bindings.iter_mut().for_each(|binding| binding.lend(&mut lent));
    own.iter().for_each(|grid| lent.insert(grid.0.min(lent.len()), Lent::Absent));
    if steps.is_empty() {
        return Ok(());
    }
    Interpreter { steps, since: Instant::now() }.run(program, &mut lent, hosts, false)
}

struct Interpreter {
    steps: Range<i64>,
    /// The start of the time that no report has yet.
    since: Instant,
}

impl Interpreter {
    fn run(&mut self, program: &Program<Leaf>, lent: &mut [Lent<'_>], hosts: &[Value], is_in_loop: bool) -> Result<()> {
        match program {
            Program::Stages(leaf) => {
                let (graph, first) = (&leaf.executable.artifact.written, self.steps.start);
                let steps = if is_in_loop { self.steps.clone() } else { first..first + 1 };
                let Some(grid) = graph.flag else { return self.run_graph(leaf, lent, hosts, steps) };
                let (mut flag, mut all) = (NO_FAULT, Vec::from_iter(lent.iter_mut().map(Lent::reborrow)));
                all[grid.0] = Lent::Total(Type::I64, bytemuck::bytes_of_mut(&mut flag));
                self.run_graph(leaf, &mut all, hosts, steps)?;
                verdict(graph, flag, |grid| lent[grid.0].grid().map_or(&[1], |grid| grid.shape()))
                    .map_err(Error::refusal)
            }
            Program::Sequence(parts) => parts.iter().try_for_each(|part| self.run(part, lent, hosts, is_in_loop)),
            Program::For { body, first_step: None } => self.run(body, lent, hosts, true),
            Program::For { body, first_step: Some(position) } => {
                self.run(body, lent, &[&hosts[..*position], &[Value::I64(self.steps.start)]].concat(), true)
            }
            Program::Scratch(wanted, body) => {
                let mut made =
                    scratch::make(&body.graphs()[0].executable.artifact.written, wanted, lent, hosts, &HOST)?;
                let mut all = Vec::from_iter(lent.iter_mut().map(Lent::reborrow));
                wanted.iter().zip(&mut made).for_each(|(scratch, grid)| all[scratch.grid.0] = Lent::Write(grid));
                self.run(body, &mut all, hosts, is_in_loop)
            }
            Program::Host { .. } => unreachable!("a segment has no host code"),
        }
    }

    fn run_graph(&mut self, leaf: &Leaf, lent: &mut [Lent<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
        let call = Call { layouts: lent.iter().map_while(Lent::layout).collect(), hosts: hosts.to_vec(), steps };
        leaf.verify_signature(lent, &call)?;
        if !lent.is_empty() {
            let device = the_one_device(&leaf.executable.artifact.written, lent)?;
            let execution = execute(&device, &leaf.executable, lent, &call)?;
            let elapsed = std::mem::replace(&mut self.since, Instant::now()).elapsed();
            let report = SegmentReport::new(leaf.origin.clone(), device.name(), call.step_count(), elapsed, execution);
            report.publish();
            device.set_report(report);
        }
        Ok(())
    }
}

impl Leaf {
    /// Kernels trust the graph about every type and rank, so memory safety rests on this.
    fn verify_signature(&self, lent: &[Lent<'_>], Call { layouts, hosts, .. }: &Call) -> Result<()> {
        let graph = &self.executable.artifact.written;
        let grids_match = [lent.len(), layouts.len()] == [graph.grids.len(); 2]
            && lent.iter().zip(layouts).zip(&graph.grids).all(|((lent, layout), info)| {
                (layout.ty(), layout.shape().len()) == (info.ty, info.rank())
                    && !(info.written && matches!(lent, Lent::Read(_)))
            });
        if grids_match && self.hosts.iter().all(|&(position, ty)| hosts.get(position).is_some_and(|x| x.ty() == ty)) {
            return Ok(());
        }
        let what = if grids_match { "host values" } else { "grids" };
        Err(Error::Argument(format!("in `{}`: the {what} are not of the types it was compiled for", graph.program)))
    }
}

fn the_one_device(graph: &Graph, lent: &[Lent<'_>]) -> Result<Device> {
    let mut placed = lent.iter().zip(&graph.grids).filter_map(|(lent, info)| Some((&info.name, lent.grid()?.device())));
    let Some((first, device)) = placed.next() else { return Ok(HOST.clone()) };
    let Some((stray, other)) = placed.find(|(_, other)| *other != device) else { return Ok(device.clone()) };
    let [here, there] = [device, other].map(Device::name);
    let hint = if here == there { " that was opened separately; make both from one `Device`" } else { "" };
    let program = &graph.program;
    Err(Error::MixedDevices(format!(
        "in `{program}`: `{first}` is on {here}, but `{stray}` is on another device, {there}{hint}"
    )))
}

fn execute(device: &Device, segment: &Executable, lent: &mut [Lent<'_>], call: &Call) -> Result<Execution> {
    if let Some(ranks) = device.ranks() {
        return ranks.run(device, segment, lent, call);
    }
    segment.check(call)?;
    let (executor, graph) = (device.executor(), &segment.artifact.written);
    let mut totals = Totals::upload(executor, graph, lent)?;
    let execution =
        executor.engine.run(segment, call, &mut Grids::new(executor, graph, &call.layouts, totals.loans(lent)))?;
    totals.download(lent).map(|()| execution)
}

#[cfg(all(test, feature = "kernels"))]
mod tests {
    use super::*;
    use crate::Grid;
    use stencil_compiler::Builder;
    use stencil_ir::{Rule, Span, Target};

    /// `forall i in u { u = x; }`, for an `f64` grid and number.
    fn fill() -> Vec<u8> {
        let mut builder = Builder::new("fill", Default::default());
        let u = builder.grid("u", Type::F64, vec![[Rule::None; 2]]);
        let nodes = builder.nodes();
        let all = Span { start: nodes.constant(Value::I64(0)).node, end: nodes.extent(u, 0).node };
        let x = nodes.host(0, Type::F64);
        builder.assign(&[all], u, &[Target::Along { axis: 0, scale: 1, offset: all.start }], x);
        Embedded { program: stencil_compiler::compile(Program::Stages(builder.finish().0), false), host_loop: None }
            .to_bytes()
    }

    fn segment(bytes: Vec<u8>) -> Segment {
        Segment::new(bytes.leak(), &[[&[], &[]]])
    }

    #[cfg(feature = "opencl")]
    #[test]
    fn a_kernel_that_does_not_compile_is_an_error_that_quotes_the_compiler() -> Result<()> {
        let mut broken = fill();
        let keyword = broken.windows(8).position(|word| word == b"__kernel").expect("there is an OpenCL kernel");
        broken[keyword..][..8].copy_from_slice(b"misspelt");
        let (mut u, x) = (Grid::from_vec(&Device::open("opencl")?, [2], vec![7.0_f64; 2])?, [Value::F64(2.0)]);
        let error = run(&segment(broken), &mut [Binding::write(&mut u)], &x, 0..1).unwrap_err();
        assert!(
            matches!(&error, Error::Device(text) if text.contains("`fill`") && text.contains("misspelt")),
            "{error}"
        );
        assert_eq!(u.to_vec()?, [7.0; 2]);
        run(&segment(fill()), &mut [Binding::write(&mut u)], &x, 0..1)?;
        assert_eq!(u.to_vec()?, [2.0; 2]);
        Ok(())
    }

    #[test]
    fn only_the_compiled_signature_reaches_an_engine() -> Result<()> {
        let (segment, device, x) = (segment(fill()), Device::open("reference")?, [Value::F64(2.0)]);
        let is_refused = |grids: &mut [Binding<'_>], hosts: &[Value]| {
            matches!(run(&segment, grids, hosts, 0..1), Err(Error::Argument(_)))
        };
        let mut u = Grid::<f64, 1>::zeros(&device, [3])?;
        assert!(is_refused(&mut [], &x));
        assert!(is_refused(&mut [Binding::read(&u)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f32, 1>::zeros(&device, [3])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f64, 2>::zeros(&device, [3, 1])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[]));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[Value::F32(2.0)]));
        run(&segment, &mut [Binding::write(&mut u)], &x, 0..1)?;
        assert_eq!(u.to_vec()?, [2.0; 3]);
        Ok(())
    }
}
