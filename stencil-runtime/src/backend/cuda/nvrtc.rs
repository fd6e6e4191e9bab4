//! CUDA C to machine code, through NVRTC. Needs no GPU.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

/// What NVRTC makes of a source.
#[derive(Clone, Debug)]
pub struct CudaBuild {
    /// Machine code for one architecture.
    pub cubin: Vec<u8>,
    /// Warnings, and each kernel's registers and spills in the words of `ptxas`.
    #[cfg_attr(not(any(test, feature = "testing")), expect(dead_code, reason = "only tests count registers"))]
    pub log: String,
}

/// Compiles `source` for an architecture such as 90 (`sm_90`). The error holds the compiler's messages.
#[cfg(any(test, feature = "testing"))]
pub fn compile_cuda(source: &str, architecture: u32) -> Result<CudaBuild, String> {
    Nvrtc::load()?.compile(source, architecture)
}

/// Proof that the library is there: without it, cudarc panics.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nvrtc {
    pub version: (i32, i32),
}

impl Nvrtc {
    pub fn load() -> Result<Nvrtc, String> {
        static LOADED: LazyLock<Result<Nvrtc, String>> = LazyLock::new(|| {
            // SAFETY: this loads NVIDIA's library, whose initialisers ask nothing of us.
            if !unsafe { sys::is_culib_present() } {
                return Err("NVRTC (libnvrtc, part of the CUDA toolkit) is not on the library path".into());
            }
            let (mut major, mut minor) = (0, 0);
            // SAFETY: both pointers are to live integers.
            unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().map_err(describe)?;
            if major < 12 {
                return Err(format!("NVRTC {major}.{minor} is too old: 12.0 or later is needed"));
            }
            Ok(Nvrtc { version: (major, minor) })
        });
        LOADED.clone()
    }

    pub fn options(self, architecture: u32) -> Vec<String> {
        let mut options =
            vec![format!("--gpu-architecture=sm_{architecture}"), "--fmad=false".into(), "--ptxas-options=-v".into()];
        if self.version >= (12, 9) {
            // A hit in the driver's cache would skip `ptxas`, and so its log.
            options.push("--no-cache".into());
        }
        options
    }

    pub fn compile(self, source: &str, architecture: u32) -> Result<CudaBuild, String> {
        let source = CString::new(source).map_err(|error| error.to_string())?;
        let program = Program(result::create_program(&source, Some(c"stencil.cu")).map_err(describe)?);
        // SAFETY: the program is live, and so is its source.
        let outcome = unsafe { result::compile_program(program.0, &self.options(architecture)) };
        let log = program.log().map_err(describe)?;
        let (major, minor) = self.version;
        outcome
            .map_err(|error| format!("NVRTC {major}.{minor} failed for sm_{architecture} ({:?}):\n{log}", error.0))?;
        Ok(CudaBuild { cubin: program.cubin().map_err(describe)?, log })
    }
}

fn describe(error: NvrtcError) -> String {
    format!("NVRTC failed: {:?}", error.0)
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn log(&self) -> Result<String, NvrtcError> {
        // SAFETY: the program is live.
        let log = unsafe { result::get_program_log(self.0) }?;
        let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
        Ok(text.to_string_lossy().into_owned())
    }

    fn cubin(&self) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is live, and the vector has the size that NVRTC asked for.
        unsafe {
            sys::nvrtcGetCUBINSize(self.0, &mut size).result()?;
            let mut cubin = vec![0_u8; size];
            sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()).result()?;
            Ok(cubin)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and never used again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel_of(value: &str) -> String {
        format!(r#"extern "C" __global__ void update(float* x) {{ x[0] = {value}; }}"#)
    }

    #[test]
    fn a_build_has_machine_code_and_counts_registers_and_spills() {
        let CudaBuild { cubin, log } = compile_cuda(&kernel_of("x[1]"), 90).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
        for expected in ["'update' for 'sm_90'", "registers", "0 bytes spill stores"] {
            assert!(log.contains(expected), "{log}");
        }
    }

    #[test]
    fn multiply_adds_are_not_contracted() {
        let cubin = |value| compile_cuda(&kernel_of(value), 90).unwrap().cubin;
        assert!(cubin("x[1] * x[2] + x[3]") != cubin("fmaf(x[1], x[2], x[3])"));
    }

    #[test]
    fn errors_quote_the_compiler() {
        let error = compile_cuda(&kernel_of("undeclared"), 90).unwrap_err();
        assert!(error.contains("\"undeclared\" is undefined"), "{error}");
        let error = compile_cuda(&kernel_of("x[1]"), 7).unwrap_err();
        assert!(error.contains("sm_7"), "{error}");
    }
}
