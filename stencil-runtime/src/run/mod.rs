//! The way from a macro's expansion to an engine: an interpreter of scripts, whose graphs the engines run.

mod ahead;
mod binding;
mod code;
mod cursor;
mod embedded;
mod function;
mod hoists;
mod interpreter;
mod leaf;
pub(crate) mod numbers;
mod pace;
mod scratch;
mod variables;

pub use binding::Binding;
pub use code::Exit;
pub use cursor::Cursor;
pub use embedded::Embedded;
pub use function::PointFunction;

#[cfg(all(test, feature = "kernels"))]
mod tests {
    use super::*;
    use crate::{Device, Error, Grid, Result};
    use stencil_compiler::Builder;
    use stencil_ir::script::{Place, Script, Segment, Statement};
    use stencil_ir::{Rule, Span, Target, Type, Value};

    /// `forall i in u { u = x; }`, for an `f64` grid and number.
    fn fill() -> Vec<u8> {
        let mut builder = Builder::new("fill", Default::default());
        let u = builder.grid("u", Type::F64, vec![[Rule::None; 2]]);
        let nodes = builder.nodes();
        let all = Span { start: nodes.constant(Value::I64(0)).node, end: nodes.extent(u, 0).node };
        let x = nodes.host(0, Type::F64);
        builder.assign(&[all], u, &[Target::Along { axis: 0, scale: 1, offset: all.start }], x);
        let mut script = Script::new("fill");
        let x = script.variable(Type::F64);
        let (segment, hosts) =
            (Segment { graph: builder.finish().0, scratch: Vec::new(), obstacle: None }, vec![script.read(x)]);
        let body = vec![Statement::Run(script.once(segment, vec![Place::Lent(0)], hosts))];
        stencil_compiler::compile(Script { inputs: vec![x], body, ..script }, false).to_bytes()
    }

    fn embedded(bytes: Vec<u8>) -> Embedded {
        Embedded::new(bytes.leak(), &[[&[], &[]]], &[])
    }

    fn run(script: &Embedded, bindings: &mut [Binding<'_>], inputs: &[Value]) -> Result<()> {
        Cursor::new(script).resume(bindings, inputs).map(drop)
    }

    #[cfg(feature = "opencl")]
    #[test]
    fn a_kernel_that_does_not_compile_is_an_error_that_quotes_the_compiler() -> Result<()> {
        let mut broken = fill();
        let keyword = broken.windows(8).position(|word| word == b"__kernel").expect("there is an OpenCL kernel");
        broken[keyword..][..8].copy_from_slice(b"misspelt");
        let (mut u, x) = (Grid::from_vec(&Device::open("opencl")?, [2], vec![7.0_f64; 2])?, [Value::F64(2.0)]);
        let outcome = run(&embedded(broken), &mut [Binding::write(&mut u)], &x);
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
        run(&embedded(fill()), &mut [Binding::write(&mut u)], &x)?;
        assert_eq!(u.to_vec()?, [2.0; 2]);
        Ok(())
    }

    #[test]
    fn only_the_compiled_signature_reaches_an_engine() -> Result<()> {
        let (segment, device, x) = (embedded(fill()), Device::open("reference")?, [Value::F64(2.0)]);
        let is_refused =
            |grids: &mut [Binding<'_>], hosts: &[Value]| matches!(run(&segment, grids, hosts), Err(Error::Argument(_)));
        let mut u = Grid::<f64, 1>::zeros(&device, [3])?;
        assert!(is_refused(&mut [], &x));
        assert!(is_refused(&mut [Binding::read(&u)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f32, 1>::zeros(&device, [3])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut Grid::<f64, 2>::zeros(&device, [3, 1])?)], &x));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[]));
        assert!(is_refused(&mut [Binding::write(&mut u)], &[Value::F32(2.0)]));
        run(&segment, &mut [Binding::write(&mut u)], &x)?;
        assert_eq!(u.to_vec()?, [2.0; 3]);
        Ok(())
    }
}
