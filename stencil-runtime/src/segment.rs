//! The way from a macro's expansion to an engine.

use crate::binding::{self, Binding, Totals};
use crate::device::Device;
#[cfg(feature = "mpi")]
use crate::distribute::Form;
use crate::engine::Grids;
use crate::engine::cpu::{Cpu, RowFunctions, SweepFunctions};
use crate::error::{Error, Result};
use crate::report::{Execution, SegmentReport};
use crate::temporaries;
use std::ops::Range;
#[cfg(feature = "kernels")]
use std::sync::Mutex;
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;
use stencil_compiler::Artifact;
use stencil_compiler::call::{Call, Checks, Layout};
use stencil_compiler::distribute::{Relocatable, Setting};
use stencil_compiler::emit::rust::Recipe;
use stencil_compiler::graph::Node;
#[cfg(feature = "kernels")]
use stencil_compiler::join::Joining;
use stencil_compiler::number::{Type, Value};
#[cfg(feature = "kernels")]
use stencil_compiler::storage::Footprint;

/// Runs the segments that have no grid, but only reduce into host variables.
static HOST: LazyLock<Device> = LazyLock::new(|| Device::new(Box::new(Cpu::default())));

/// Grid statements that are optimised as a whole. It lives in a `static`.
pub struct Segment {
    bytes: &'static [u8],
    rows: &'static [RowFunctions],
    pub(crate) sweeps: &'static [SweepFunctions],
    decoded: OnceLock<Decoded>,
    /// The graph of the row functions, with a segment that has it, where it is not the frozen one.
    relocated: OnceLock<Option<(Relocatable, &'static Segment)>>,
    /// The segments that compute the same on grids whose short rows are joined.
    #[cfg(feature = "kernels")]
    joined: Mutex<Vec<(Joining, Option<&'static Segment>)>>,
    #[cfg(feature = "mpi")]
    form: OnceLock<Form>,
}

struct Decoded {
    artifact: Artifact,
    checks: Checks,
    /// The position and type of each host value that is used.
    hosts: Vec<(usize, Type)>,
    #[cfg(feature = "kernels")]
    footprints: OnceLock<Vec<Footprint>>,
}

impl Segment {
    /// The segment with this encoded [`Artifact`] and the functions that the CPU runs.
    pub const fn new(
        bytes: &'static [u8],
        (rows, sweeps): (&'static [RowFunctions], &'static [SweepFunctions]),
    ) -> Segment {
        Segment {
            bytes,
            rows,
            sweeps,
            decoded: OnceLock::new(),
            relocated: OnceLock::new(),
            #[cfg(feature = "kernels")]
            joined: Mutex::new(Vec::new()),
            #[cfg(feature = "mpi")]
            form: OnceLock::new(),
        }
    }

    /// A segment with the same functions for the CPU, and another artifact that they suit. Each `static` segment
    /// makes a bounded number, so they are never freed.
    pub(crate) fn with_artifact(&self, artifact: Artifact) -> &'static Segment {
        let decoded = Decoded::new(artifact.with_recipes_of(self.artifact())).into();
        Box::leak(Box::new(Segment { decoded, ..Segment::new(self.bytes, (self.rows, self.sweeps)) }))
    }

    /// The segment and the call to run, if the row functions are those of a [`Relocatable`] graph.
    pub(crate) fn for_row_functions(&self, call: &Call) -> Option<(&'static Segment, Call)> {
        let relocate = || {
            let mut artifact = Some(self.artifact()).filter(|artifact| artifact.has_relocatable_rows)?.clone();
            let relocatable = Some(Relocatable::new(&artifact.frozen)).filter(Relocatable::has_settings)?;
            (artifact.frozen, artifact.has_relocatable_rows) = (relocatable.frozen(), false);
            Some((relocatable, self.with_artifact(artifact)))
        };
        let (relocatable, segment) = self.relocated.get_or_init(relocate).as_ref()?;
        let hosts = relocatable.hosts(&call.hosts, Setting::of_whole);
        Some((segment, Call { layouts: call.layouts.clone(), hosts, steps: call.steps.clone() }))
    }

    /// The segment and the call that kernels should run instead, if the grids have short rows that can be joined.
    #[cfg(feature = "kernels")]
    pub(crate) fn for_long_rows(&self, call: &Call) -> Option<(&'static Segment, Call)> {
        let Artifact { written, frozen, .. } = self.artifact();
        let (joining, mut known) = (Joining::of(frozen, call)?, self.joined.lock().unwrap());
        let segment =
            known.iter().find(|(other, _)| *other == joining).map(|&(_, segment)| segment).unwrap_or_else(|| {
                let graph = joining.graph(frozen);
                let segment = graph.map(|graph| self.with_artifact(Artifact::of_frozen(written.clone(), graph)));
                known.push((joining.clone(), segment));
                segment
            });
        Some((segment?, joining.call(frozen, call)))
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn form(&'static self) -> &'static Form {
        self.form.get_or_init(|| Form::of(self))
    }

    /// Whether a call on whole grids may run.
    pub(crate) fn check(&self, call: &Call) -> Result<()> {
        let Decoded { checks, artifact, .. } = self.decoded();
        checks.verify(&artifact.written, call).map_err(Error::refusal)
    }

    /// Tells it from every other in the program's source, in any run.
    #[cfg(feature = "kernels")]
    pub(crate) fn digest(&self) -> String {
        blake3::hash(self.bytes).to_string()
    }

    /// What each stage of the frozen graph reads.
    #[cfg(feature = "kernels")]
    pub(crate) fn footprints(&self) -> &[Footprint] {
        let Decoded { footprints, artifact: Artifact { frozen, .. }, .. } = self.decoded();
        footprints.get_or_init(|| frozen.stages.iter().map(|stage| Footprint::of(frozen, stage)).collect())
    }

    pub(crate) fn artifact(&self) -> &Artifact {
        &self.decoded().artifact
    }

    /// For each stage of the frozen graph but the sweeps, its row functions and how they are used.
    pub(crate) fn row_functions(&self) -> impl Iterator<Item = (&RowFunctions, &Recipe)> {
        let Artifact { frozen, recipes, .. } = self.artifact();
        assert_eq!(
            self.rows.len() + self.sweeps.len(),
            frozen.stages.len(),
            "the CPU needs the segment's row functions"
        );
        self.rows.iter().zip(recipes)
    }

    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| Decoded::new(Artifact::from_bytes(self.bytes)))
    }
}

impl Decoded {
    fn new(artifact: Artifact) -> Decoded {
        let nodes = &artifact.written.nodes;
        let hosts = nodes.ids().filter_map(|id| match nodes[id] {
            Node::Host(position) => Some((position, nodes.ty(id))),
            _ => None,
        });
        Decoded {
            hosts: hosts.collect(),
            checks: Checks::new(&artifact.written),
            artifact,
            #[cfg(feature = "kernels")]
            footprints: OnceLock::new(),
        }
    }

    /// Kernels trust the graph about every type and rank, so memory safety rests on this.
    fn verify_signature(&self, bindings: &[Binding<'_>], layouts: &[Layout], hosts: &[Value]) -> Result<()> {
        let graph = &self.artifact.written;
        let grids_match = layouts.len() == graph.grids.len()
            && binding::for_each_grid(bindings).zip(layouts).zip(&graph.grids).all(|((binding, layout), info)| {
                (layout.ty(), layout.shape().len()) == (info.ty, info.rank())
                    && (binding.is_writable() || !info.written)
            });
        let hosts_match = self.hosts.iter().all(|&(position, ty)| hosts.get(position).is_some_and(|x| x.ty() == ty));
        if grids_match && hosts_match {
            return Ok(());
        }
        let what = if grids_match { "host values" } else { "grids" };
        Err(Error::Argument(format!("in `{}`: the {what} are not of the types it was compiled for", graph.program)))
    }

    fn the_one_device(&self, bindings: &[Binding<'_>]) -> Result<Device> {
        let graph = &self.artifact.written;
        let mut placed = binding::for_each_grid(bindings)
            .zip(&graph.grids)
            .filter_map(|(binding, info)| Some((&info.name, binding.device()?)));
        let Some((first, device)) = placed.next() else { return Ok(HOST.clone()) };
        let Some((stray, other)) = placed.find(|(_, other)| *other != device) else { return Ok(device.clone()) };
        let [here, there] = [device, other].map(Device::name);
        let hint = if here == there { " that was opened separately; make both from one `Device`" } else { "" };
        Err(Error::MixedDevices(format!(
            "in `{}`: `{first}` is on {here}, but `{stray}` is on another device, {there}{hint}",
            graph.program
        )))
    }
}

/// Checks a call of `segment`, then runs it once for each of `steps`. The grids are in the graph's order.
pub fn run(segment: &'static Segment, bindings: &mut [Binding<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
    let (graph, start) = (&segment.artifact().written, Instant::now());
    temporaries::with_all_grids(graph, bindings, (hosts, &HOST), |all| {
        run_on_all_grids(segment, all, hosts, steps, start)
    })
}

fn run_on_all_grids(
    segment: &'static Segment,
    bindings: &mut [Binding<'_>],
    hosts: &[Value],
    steps: Range<i64>,
    start: Instant,
) -> Result<()> {
    let decoded = segment.decoded();
    let layouts: Vec<Layout> = bindings.iter().flat_map(Binding::layouts).collect();
    decoded.verify_signature(bindings, &layouts, hosts)?;
    if steps.is_empty() || layouts.is_empty() {
        return Ok(());
    }
    let device = decoded.the_one_device(bindings)?;
    let graph = &decoded.artifact.written;
    let call = Call { layouts, hosts: hosts.to_vec(), steps };
    let execution = execute(&device, segment, bindings, &call)?;
    SegmentReport::new(graph, &device, call.step_count(), start.elapsed(), execution).publish(&device);
    Ok(())
}

fn execute(device: &Device, segment: &'static Segment, bindings: &mut [Binding<'_>], call: &Call) -> Result<Execution> {
    #[cfg(feature = "mpi")]
    if let Some(cluster) = device.cluster() {
        return cluster.run(device, segment, bindings, call.clone());
    }
    segment.check(call)?;
    let graph = &segment.artifact().written;
    let mut totals = Totals::upload(device, graph, bindings)?;
    let mut grids = Grids::new(device, graph, &call.layouts, binding::lend(bindings, &mut totals));
    let execution = device.engine().run(segment, call, &mut grids)?;
    totals.download(bindings).map(|()| execution)
}

#[cfg(all(test, feature = "kernels"))]
mod tests {
    use super::*;
    use crate::Grid;
    use stencil_compiler::boundary::Rule;
    use stencil_compiler::graph::{Builder, Span, Target};

    /// `forall i in u { u = x; }`, for an `f64` grid and number.
    fn fill() -> Vec<u8> {
        let mut builder = Builder::new("fill");
        let u = builder.grid("u", Type::F64, vec![[Rule::None; 2]]);
        let nodes = builder.nodes();
        let all = Span { start: nodes.constant(Value::I64(0)).node, end: nodes.extent(u, 0).node };
        let x = nodes.host(0, Type::F64);
        builder.assign(&[all], u, &[Target::Along { axis: 0, scale: 1, offset: all.start }], x);
        Artifact::compile(builder.finish()).to_bytes()
    }

    fn segment(artifact: Vec<u8>) -> &'static Segment {
        Box::leak(Box::new(Segment::new(artifact.leak(), (&[], &[]))))
    }

    #[cfg(feature = "opencl")]
    #[test]
    fn a_kernel_that_does_not_compile_is_an_error_that_quotes_the_compiler() -> Result<()> {
        let mut broken = fill();
        let keyword = broken.windows(8).position(|word| word == b"__kernel").expect("there is an OpenCL kernel");
        broken[keyword..][..8].copy_from_slice(b"misspelt");
        let (mut u, x) = (Grid::from_vec(&Device::open("opencl")?, [2], vec![7.0_f64; 2])?, [Value::F64(2.0)]);
        let error = run(segment(broken), &mut [Binding::write(&mut u)], &x, 0..1).unwrap_err();
        assert!(
            matches!(&error, Error::Device(text) if text.contains("`fill`") && text.contains("misspelt")),
            "{error}"
        );
        assert_eq!(u.to_vec()?, [7.0; 2]);
        run(segment(fill()), &mut [Binding::write(&mut u)], &x, 0..1)?;
        assert_eq!(u.to_vec()?, [2.0; 2]);
        Ok(())
    }

    #[test]
    fn only_the_compiled_signature_reaches_an_engine() -> Result<()> {
        let (segment, device, x) = (segment(fill()), Device::open("reference")?, [Value::F64(2.0)]);
        let is_refused = |grids: &mut [Binding<'_>], hosts: &[Value]| {
            matches!(run(segment, grids, hosts, 0..1), Err(Error::Argument(_)))
        };
        let mut u = Grid::<f64, 1>::zeros(&device, [3])?;
        assert!(is_refused(&mut [], &x));
        assert!(is_refused(&mut [Binding::read(&u)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f32, 1>::zeros(&device, [3])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f64, 2>::zeros(&device, [3, 1])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[]));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[Value::F32(2.0)]));
        run(segment, &mut [Binding::write(&mut u)], &x, 0..1)?;
        assert_eq!(u.to_vec()?, [2.0; 3]);
        Ok(())
    }
}
