//! The way from a macro's expansion to an engine: an interpreter of segments, whose graphs the engines run.

mod binding;
pub(crate) mod integers;
mod interpreter;
mod leaf;
mod pace;
mod scratch;

pub use binding::Binding;

use crate::device::lent::Lent;
use crate::device::outermost::ProgramCall;
use crate::error::Result;
use crate::execute::cpu::Functions;
use interpreter::Interpreter;
use leaf::Leaf;
use std::ops::Range;
use std::sync::OnceLock;
use stencil_ir::{Artifact, Embedded, GridId, Program, Value};

/// Grid statements that host code starts as a whole.
pub struct Segment {
    bytes: &'static [u8],
    code: &'static [[&'static [Functions]; 2]],
    /// With the grids that the host does not lend, in order.
    decoded: OnceLock<(Program<Leaf>, Vec<GridId>)>,
}

impl Segment {
    /// The segment with these bytes of an [`Embedded`], and the generated functions of each of its graphs.
    pub const fn new(bytes: &'static [u8], code: &'static [[&'static [Functions]; 2]]) -> Segment {
        Segment { bytes, code, decoded: OnceLock::new() }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.decoded().0.graphs().into_iter().map(Leaf::artifact)
    }

    fn decoded(&self) -> &(Program<Leaf>, Vec<GridId>) {
        self.decoded.get_or_init(|| {
            let (Embedded { program, host_loop }, mut code) = (Embedded::from_bytes(self.bytes), self.code.iter());
            let mut own = scratch::grids(&program);
            own.extend(program.graphs()[0].written.flag);
            own.sort();
            let mut leaf = |artifact| Leaf::new(artifact, code.next().expect("each graph has code"), host_loop.clone());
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
    // An `async` program, or a closure that outlives its program, has no call around it.
    ProgramCall::enter().leave(Interpreter { steps }.run(program, &mut lent, hosts, false))
}

#[cfg(all(test, feature = "kernels"))]
mod tests {
    use super::*;
    use crate::{Device, Error, Grid};
    use stencil_compiler::Builder;
    use stencil_ir::{Rule, Span, Target, Type};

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
        let outcome = run(&segment(broken), &mut [Binding::write(&mut u)], &x, 0..1);
        let capabilities = crate::backend::opencl::discover::devices().unwrap()[0].limits.capabilities;
        if capabilities != stencil_compiler::gpu::kernel::Capabilities::ALL {
            // The embedded source needs all of IEEE arithmetic, so this device must get one of its own.
            assert_eq!(outcome.and_then(|()| u.to_vec())?, [2.0; 2]);
            return Ok(());
        }
        let error = outcome.unwrap_err();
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
