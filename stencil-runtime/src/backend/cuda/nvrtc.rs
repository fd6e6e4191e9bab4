//! NVRTC, which turns CUDA C into machine code or PTX. It needs no GPU.
//!
//! It is loaded here and not by a crate of bindings. Those choose the version and the way of linking by cargo features,
//! which would hold for every other crate in the user's build.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{fmt, ptr};

use libloading::Library;

use crate::backend::Effort;
use crate::background;

/// The files that it may be. All releases of one major version share a name.
pub(super) const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    false => &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"],
};

/// A release of CUDA: its major and its minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub i32, pub i32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// What is compiled, for an architecture such as 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Output {
    MachineCode(u32),
    /// The driver compiles this further, for that architecture or any later one.
    Ptx(u32),
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Output::MachineCode(architecture) => write!(f, "sm_{architecture}"),
            Output::Ptx(architecture) => write!(f, "compute_{architecture}"),
        }
    }
}

/// What NVRTC makes of a source.
#[derive(Clone, Debug)]
pub struct CudaBuild {
    /// Machine code or PTX.
    pub image: Vec<u8>,
    /// Warnings, and for machine code each kernel's registers and spills in the words of `ptxas`.
    #[cfg_attr(not(any(test, feature = "testing")), expect(dead_code, reason = "only tests count registers"))]
    pub log: String,
}

/// `nvrtcProgram`.
type Program = *mut c_void;
type Strings = *const *const c_char;
/// A function that tells the size of one of a program's results, and one that copies it out.
type Getters = (unsafe extern "C" fn(Program, *mut usize) -> c_int, unsafe extern "C" fn(Program, *mut u8) -> c_int);

/// Is asked between the phases of a compile, and ends it by giving 1.
type Callback = extern "C" fn(*mut c_void, *mut c_void) -> c_int;

extern "C" fn is_cancelled(_: *mut c_void, _: *mut c_void) -> c_int {
    background::is_cancelled().into()
}

pub(super) struct Nvrtc {
    pub version: Version,
    /// Those that it compiles for, such as 90.
    pub architectures: Vec<u32>,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    /// From version 12.8 on.
    set_callback: Option<unsafe extern "C" fn(Program, Callback, *mut c_void) -> c_int>,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Getters,
    cubin: Getters,
    ptx: Getters,
    _library: Library,
}

impl Nvrtc {
    /// Those on the library path. Each is loaded when it is first reached.
    pub fn installed() -> impl Iterator<Item = &'static Nvrtc> {
        static LOADED: [OnceLock<Option<Nvrtc>>; NAMES.len()] = [const { OnceLock::new() }; NAMES.len()];
        let load = |name: &str| Nvrtc::load(name).inspect_err(|error| tracing::trace!(name, ?error, "no NVRTC")).ok();
        NAMES.iter().zip(&LOADED).filter_map(move |(name, loaded)| loaded.get_or_init(|| load(name)).as_ref())
    }

    fn load(name: &str) -> Result<Nvrtc, libloading::Error> {
        type Ask = unsafe extern "C" fn(*mut c_int) -> c_int;
        // SAFETY: this is NVIDIA's library, whose initialisers ask nothing of us. The signatures are those of `nvrtc.h`,
        // and the library is kept with its functions. The three that are called fail only on null pointers.
        unsafe {
            let library = Library::new(name)?;
            let (mut version, mut count) = (Version(0, 0), 0);
            let tell = library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?;
            tell(&mut version.0, &mut version.1);
            library.get::<Ask>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0_u32; count as usize];
            library.get::<Ask>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr().cast());
            Ok(Nvrtc {
                version,
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                set_callback: library.get("nvrtcSetFlowCallback").ok().map(|function| *function),
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                _library: library,
            })
        }
    }

    pub fn options(&self, output: Output, effort: Effort) -> Vec<String> {
        let mut options =
            vec![format!("--gpu-architecture={output}"), "--fmad=false".into(), "--ptxas-options=-v".into()];
        if self.version >= Version(12, 4) {
            // Without textures and the like. Threads take turns to parse, and this halves the least that each turn takes.
            options.push("--minimal".into());
        }
        if self.version >= Version(13, 0) && effort == Effort::Quick {
            // It takes a third less time. The next level saves no more, and keeps most values in memory.
            options.push("--Ofast-compile=mid".into());
        }
        if self.version >= Version(12, 9) {
            // A hit in the driver's cache would skip `ptxas`, and so its log.
            options.push("--no-cache".into());
        }
        options
    }

    /// The error holds the compiler's messages.
    pub fn build(&self, source: &str, output: Output, effort: Effort) -> Result<CudaBuild, String> {
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let options =
            self.options(output, effort).iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let (source, name, mut program) = (c_string(source)?, c"stencil.cu", ptr::null_mut());
        // SAFETY: the strings end in zeros and outlive the program, which is used only from its creation to its end.
        let (status, log, image) = unsafe {
            self.check((self.create)(&mut program, source.as_ptr(), name.as_ptr(), 0, ptr::null(), ptr::null()))?;
            if let Some(set_callback) = self.set_callback {
                set_callback(program, is_cancelled, ptr::null_mut());
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let log = self.result(program, self.log);
            let image = self.result(program, if let Output::Ptx(_) = output { self.ptx } else { self.cubin });
            (self.destroy)(&mut program);
            (status, log, image)
        };
        let log = CStr::from_bytes_until_nul(&log?).unwrap_or_default().to_string_lossy().into_owned();
        self.check(status).map_err(|error| format!("{error} for {output}:\n{log}"))?;
        Ok(CudaBuild { image: image?, log })
    }

    /// # Safety
    /// The program is live.
    unsafe fn result(&self, program: Program, (size, copy): Getters) -> Result<Vec<u8>, String> {
        let mut length = 0;
        // SAFETY: the vector has the size that NVRTC asked for.
        unsafe {
            self.check(size(program, &mut length))?;
            let mut bytes = vec![0; length];
            if length > 0 {
                self.check(copy(program, bytes.as_mut_ptr()))?;
            }
            Ok(bytes)
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        // SAFETY: it gives a static C string for any number.
        let words = || unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        if status == 0 { Ok(()) } else { Err(format!("NVRTC {} failed ({})", self.version, words())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(value: &str, output: Output) -> Result<CudaBuild, String> {
        build_with(value, output, Effort::Full)
    }

    fn build_with(value: &str, output: Output, effort: Effort) -> Result<CudaBuild, String> {
        let source = format!(r#"extern "C" __global__ void update(float* x) {{ x[0] = {value}; }}"#);
        Nvrtc::installed().next().expect("NVRTC is installed").build(&source, output, effort)
    }

    #[test]
    fn a_build_has_machine_code_and_counts_registers_and_spills() {
        let CudaBuild { image, log } = build("x[1]", Output::MachineCode(90)).unwrap();
        assert!(image.starts_with(b"\x7fELF"));
        for expected in ["'update' for 'sm_90'", "registers", "0 bytes spill stores"] {
            assert!(log.contains(expected), "{log}");
        }
    }

    #[test]
    fn multiply_adds_are_not_contracted() {
        for effort in [Effort::Quick, Effort::Full] {
            let image = |value| build_with(value, Output::MachineCode(90), effort).unwrap().image;
            assert!(image("x[1] * x[2] + x[3]") != image("fmaf(x[1], x[2], x[3])"));
        }
    }

    /// The driver may contract only the operations that name no rounding.
    #[test]
    fn ptx_leaves_the_driver_no_choice_of_rounding() {
        for effort in [Effort::Quick, Effort::Full] {
            let ptx = build_with("sqrtf(x[1] * x[2] + x[3]) / x[4]", Output::Ptx(80), effort).unwrap().image;
            let ptx = CStr::from_bytes_with_nul(&ptx).unwrap().to_str().unwrap();
            for expected in [".target sm_80", "mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"] {
                assert!(ptx.contains(expected), "{ptx}");
            }
        }
    }

    #[test]
    fn errors_quote_the_compiler() {
        let error = build("undeclared", Output::MachineCode(90)).unwrap_err();
        assert!(error.contains("\"undeclared\" is undefined"), "{error}");
        let error = build("x[1]", Output::MachineCode(7)).unwrap_err();
        assert!(error.contains("sm_7"), "{error}");
    }
}
