//! The way from a macro's expansion to an engine.

use crate::engine::cpu::RowFunction;
use crate::engine::{Grids, Loan};
use crate::error::{Error, Result};
use crate::grid::{AnyGrid, Element, Grid};
use crate::memory::Buffer;
use std::fmt::Display;
use std::ops::Range;
use std::sync::OnceLock;
use stencil_compiler::Artifact;
use stencil_compiler::call::{Call, Checks};
use stencil_compiler::emit::rust::Inputs;
use stencil_compiler::graph::Node;
use stencil_compiler::number::{Type, Value};

/// Grid statements that are optimised as a whole. It lives in a `static`.
pub struct Segment {
    bytes: &'static [u8],
    rows: &'static [RowFunction],
    decoded: OnceLock<Decoded>,
    row_inputs: OnceLock<Vec<Inputs>>,
}

struct Decoded {
    artifact: Artifact,
    checks: Checks,
    /// The position and type of each host value that is used.
    hosts: Vec<(usize, Type)>,
}

impl Segment {
    /// The segment with this encoded [`Artifact`] and its row functions.
    pub const fn new(bytes: &'static [u8], rows: &'static [RowFunction]) -> Segment {
        Segment { bytes, rows, decoded: OnceLock::new(), row_inputs: OnceLock::new() }
    }

    pub(crate) fn artifact(&self) -> &Artifact {
        &self.decoded().artifact
    }

    /// For each stage of the frozen graph, its row function and what that is given.
    pub(crate) fn row_functions(&self) -> impl Iterator<Item = (&RowFunction, &Inputs)> {
        let graph = &self.artifact().frozen;
        assert_eq!(self.rows.len(), graph.stages.len(), "the CPU needs the segment's row functions");
        let inputs =
            self.row_inputs.get_or_init(|| graph.stages.iter().map(|stage| Inputs::of(graph, stage)).collect());
        self.rows.iter().zip(inputs)
    }

    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| {
            let artifact = Artifact::from_bytes(self.bytes);
            let nodes = &artifact.written.nodes;
            let hosts = nodes.ids().filter_map(|id| match nodes[id] {
                Node::Host(position) => Some((position, nodes.ty(id))),
                _ => None,
            });
            Decoded { hosts: hosts.collect(), checks: Checks::new(&artifact.written), artifact }
        })
    }
}

impl Decoded {
    /// Kernels trust the graph about every type and rank, so memory safety rests on this.
    fn verify_signature(&self, grids: &[Binding<'_>], hosts: &[Value]) -> Result<()> {
        let graph = &self.artifact.written;
        let grids_match = grids.len() == graph.grids.len()
            && grids.iter().zip(&graph.grids).all(|(binding, info)| {
                let layout = binding.grid().layout();
                (layout.ty(), layout.shape().len(), binding.is_written()) == (info.ty, info.rank(), info.written)
            });
        let hosts_match = self.hosts.iter().all(|&(position, ty)| hosts.get(position).is_some_and(|x| x.ty() == ty));
        if grids_match && hosts_match {
            return Ok(());
        }
        let what = if grids_match { "host values" } else { "grids" };
        Err(Error::Argument(format!("in `{}`: the {what} are not of the types it was compiled for", graph.program)))
    }

    fn verify_one_device(&self, grids: &[Binding<'_>]) -> Result<()> {
        let device = |position: usize| grids[position].grid().device();
        let Some(stray) = (1..grids.len()).find(|&position| device(position) != device(0)) else { return Ok(()) };
        let graph = &self.artifact.written;
        let [here, there] = [0, stray].map(|position| device(position).name());
        let hint = if here == there { " that was opened separately; make both from one `Device`" } else { "" };
        Err(Error::MixedDevices(format!(
            "in `{}`: `{}` is on {here}, but `{}` is on another device, {there}{hint}",
            graph.program, graph.grids[0].name, graph.grids[stray].name
        )))
    }
}

/// A grid, lent to a segment.
pub struct Binding<'a>(Loan<'a, AnyGrid>);

impl<'a> Binding<'a> {
    /// A grid that the segment only reads.
    pub fn read<T: Element, const RANK: usize>(grid: &'a Grid<T, RANK>) -> Binding<'a> {
        Binding(Loan::Read(&grid.any))
    }

    /// A grid that the segment assigns to or swaps.
    pub fn write<T: Element, const RANK: usize>(grid: &'a mut Grid<T, RANK>) -> Binding<'a> {
        Binding(Loan::Write(&mut grid.any))
    }

    fn grid(&self) -> &AnyGrid {
        self.0.get()
    }

    fn is_written(&self) -> bool {
        matches!(self.0, Loan::Write(_))
    }

    fn buffer(&mut self) -> Loan<'_, Buffer> {
        match &mut self.0 {
            Loan::Read(grid) => Loan::Read(&grid.buffer),
            Loan::Write(grid) => Loan::Write(&mut grid.buffer),
        }
    }
}

/// Checks a call of `segment`, then runs it once for each of `steps`. The grids are in the graph's order.
pub fn run(segment: &'static Segment, grids: &mut [Binding<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
    let decoded = segment.decoded();
    decoded.verify_signature(grids, hosts)?;
    if steps.is_empty() || grids.is_empty() {
        return Ok(());
    }
    decoded.verify_one_device(grids)?;
    let graph = &decoded.artifact.written;
    let layouts = grids.iter().map(|binding| binding.grid().layout().clone()).collect();
    let call = Call { layouts, hosts: hosts.to_vec(), steps };
    decoded.checks.verify(graph, &call).map_err(Error::refusal)?;

    let device = grids[0].grid().device().clone();
    let mut grids = Grids::new(&device, graph, &call.layouts, grids.iter_mut().map(Binding::buffer).collect());
    let report = device.engine().run(segment, &call, &mut grids)?;
    device.set_report(report);
    Ok(())
}

/// A host integer as an index. `text` is how the user wrote it.
pub fn index(value: impl TryInto<i64> + Display + Copy, program: &str, text: &str) -> Result<i64> {
    let too_large = |_| Error::Argument(format!("in `{program}`: `{text}` is {value}, which does not fit an i64"));
    value.try_into().map_err(too_large)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use stencil_compiler::boundary::Rule;
    use stencil_compiler::graph::{Builder, Span, Subscript};

    /// `forall i in u { u = x; }`, for an `f64` grid and number.
    fn fill() -> &'static Segment {
        let mut builder = Builder::new("fill");
        let u = builder.grid("u", Type::F64, vec![[Rule::None; 2]]);
        let nodes = builder.nodes();
        let all = Span { start: nodes.constant(Value::I64(0)).node, end: nodes.extent(u, 0).node };
        let x = nodes.host(0, Type::F64);
        builder.assign(&[all], u, &[Subscript::Along { axis: 0, offset: 0 }], x);
        Box::leak(Box::new(Segment::new(Artifact::compile(builder.finish()).to_bytes().leak(), &[])))
    }

    #[test]
    fn only_the_compiled_signature_reaches_an_engine() -> Result<()> {
        let (segment, device, x) = (fill(), Device::open("reference")?, [Value::F64(2.0)]);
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
