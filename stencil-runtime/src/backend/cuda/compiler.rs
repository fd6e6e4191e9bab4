//! Chooses the NVRTC for a card and its driver, and what it is to compile for.

use super::nvrtc::{CudaBuild, NAMES, Nvrtc, Output, Version};
use crate::backend::Effort;
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Target};

/// Of NVRTC, and of the driver.
pub(super) const OLDEST_CUDA: Version = Version(12, 0);
/// The oldest architecture that it knows.
const MAXWELL: u32 = 50;
const VOLTA: u32 = 70;
const AMPERE: u32 = 80;

/// A GPU, and its driver.
#[derive(Clone, Copy, Debug)]
pub(super) struct Card {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The newest CUDA that the driver supports.
    pub driver: Version,
}

/// An NVRTC whose output runs on a card.
#[derive(Clone, Copy)]
pub(super) struct Compiler {
    pub nvrtc: &'static Nvrtc,
    pub output: Output,
    pub card: Card,
}

impl Compiler {
    /// The first that makes machine code for `card`, or else PTX. The error says what to install.
    pub fn choose(card: Card) -> Result<Compiler, String> {
        let (mut through_ptx, mut reasons) = (None, Vec::new());
        for nvrtc in Nvrtc::installed() {
            match card.output(nvrtc.version, &nvrtc.architectures) {
                Ok(output @ Output::MachineCode(_)) => return Ok(Compiler { nvrtc, output, card }),
                Ok(output) => through_ptx = through_ptx.or(Some(Compiler { nvrtc, output, card })),
                Err(reason) if reasons.contains(&reason) => {}
                Err(reason) => reasons.push(reason),
            }
        }
        through_ptx.ok_or_else(|| match reasons.is_empty() {
            true => format!("NVRTC ({}, part of the CUDA toolkit) is not on the library path", NAMES.join(" or ")),
            false => reasons.join("; "),
        })
    }

    pub fn target(&self) -> Target {
        self.card.target(self.nvrtc.version, self.output)
    }

    pub fn build(&self, source: &str, effort: Effort) -> Result<CudaBuild, String> {
        self.nvrtc.build(source, self.output, effort)
    }
}

impl Card {
    /// What an NVRTC of this version, which has these `architectures`, can make for it.
    fn output(self, nvrtc: Version, architectures: &[u32]) -> Result<Output, String> {
        let Card { architecture, driver } = self;
        if architecture < MAXWELL {
            return Err(format!("sm_{architecture} is too old for NVRTC {OLDEST_CUDA} or later: use OpenCL"));
        }
        if driver < OLDEST_CUDA {
            return Err(format!("the driver supports only CUDA {driver}: update it to one for {OLDEST_CUDA} or later"));
        }
        if nvrtc < OLDEST_CUDA {
            return Err(format!("NVRTC {nvrtc} is too old: install {OLDEST_CUDA} or later"));
        }
        // The first of a generation, since others may be of another line of products, as sm_101 is to sm_103.
        let earlier = architectures.iter().filter(|&&known| known < architecture && known.is_multiple_of(10)).max();
        // A driver loads the machine code of its whole major version, but no PTX that is newer than itself.
        let (output, least_driver) = match earlier {
            _ if architectures.contains(&architecture) => (Output::MachineCode(architecture), Version(nvrtc.0, 0)),
            Some(&earlier) => (Output::Ptx(earlier), nvrtc),
            None => {
                let major = OLDEST_CUDA.0;
                return Err(format!("NVRTC {nvrtc} no longer compiles for sm_{architecture}: install NVRTC {major}"));
            }
        };
        if driver < least_driver {
            return Err(format!(
                "the driver supports only CUDA {driver}, and cannot load code from NVRTC {nvrtc}: \
                 update the driver, or install NVRTC {driver}"
            ));
        }
        Ok(output)
    }

    /// What kernels may use if an NVRTC of this version makes this `output` of them.
    fn target(self, nvrtc: Version, output: Output) -> Target {
        let (Output::MachineCode(architecture) | Output::Ptx(architecture)) = output;
        let has_large_parameters = architecture >= VOLTA && nvrtc.min(self.driver) >= Version(12, 1);
        Target {
            capabilities: Capabilities::ALL,
            dialect: if architecture >= AMPERE { Dialect::Cuda } else { Dialect::CudaBeforeAmpere },
            parameter_bytes: if has_large_parameters { 32_764 } else { 4096 },
        }
    }
}

/// The compiler for a card of this architecture with the newest of drivers.
#[cfg(any(test, feature = "testing"))]
fn imagined(architecture: u32) -> Result<Compiler, String> {
    Compiler::choose(Card { architecture, driver: Version(i32::MAX, 0) })
}

/// Compiles `source` for an architecture such as 90 (`sm_90`). The error holds the compiler's messages.
#[cfg(any(test, feature = "testing"))]
pub fn compile_cuda(source: &str, architecture: u32) -> Result<CudaBuild, String> {
    imagined(architecture)?.build(source, Effort::Full)
}

/// What [`compile_cuda`] takes for an architecture.
#[cfg(feature = "testing")]
pub fn cuda_target(architecture: u32) -> Result<Target, String> {
    Ok(imagined(architecture)?.target())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `nvrtcGetSupportedArchs` lists them.
    const NVRTC_12_4: (Version, &[u32]) = (Version(12, 4), &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90]);
    const NVRTC_12_8: (Version, &[u32]) =
        (Version(12, 8), &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120]);
    const NVRTC_13_0: (Version, &[u32]) = (Version(13, 0), &[75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]);

    fn output(architecture: u32, driver: Version, (nvrtc, known): (Version, &[u32])) -> Result<Output, String> {
        Card { architecture, driver }.output(nvrtc, known)
    }

    #[test]
    fn a_card_that_is_newer_than_nvrtc_gets_ptx() {
        for (architecture, nvrtc, expected) in [
            (90, NVRTC_12_4, Output::MachineCode(90)),
            (100, NVRTC_12_4, Output::Ptx(90)),
            (120, NVRTC_12_4, Output::Ptx(90)),
            (103, NVRTC_12_8, Output::Ptx(100)),
            (121, NVRTC_12_8, Output::Ptx(120)),
            (121, NVRTC_13_0, Output::MachineCode(121)),
        ] {
            assert_eq!(output(architecture, Version(13, 0), nvrtc), Ok(expected));
        }
    }

    #[test]
    fn a_driver_takes_newer_machine_code_of_its_major_version_but_no_newer_ptx() {
        assert_eq!(output(90, Version(12, 0), NVRTC_12_8), Ok(Output::MachineCode(90)));
        assert!(output(103, Version(12, 7), NVRTC_12_8).unwrap_err().contains("update the driver"));
    }

    #[test]
    fn each_refusal_has_a_way_out() {
        for (architecture, driver, nvrtc, way_out) in [
            (61, Version(13, 0), NVRTC_13_0, "sm_61: install NVRTC 12"),
            (70, Version(13, 0), NVRTC_13_0, "sm_70: install NVRTC 12"),
            (37, Version(11, 4), NVRTC_12_4, "use OpenCL"),
            (90, Version(12, 4), NVRTC_13_0, "update the driver, or install NVRTC 12.4"),
            (80, Version(11, 8), NVRTC_12_4, "CUDA 11.8: update it"),
            (80, Version(12, 4), (Version(11, 8), &[80]), "NVRTC 11.8 is too old"),
        ] {
            let refusal = output(architecture, driver, nvrtc).unwrap_err();
            assert!(refusal.contains(way_out), "{refusal}");
        }
    }

    #[test]
    fn kernels_use_only_what_the_card_nvrtc_and_the_driver_all_have() {
        let [old, new] = [Version(12, 0), Version(12, 1)];
        for (output, nvrtc, driver, dialect, parameter_bytes) in [
            (Output::MachineCode(61), new, new, Dialect::CudaBeforeAmpere, 4096),
            (Output::MachineCode(75), new, new, Dialect::CudaBeforeAmpere, 32_764),
            (Output::MachineCode(80), old, new, Dialect::Cuda, 4096),
            (Output::MachineCode(80), new, old, Dialect::Cuda, 4096),
            (Output::Ptx(90), new, new, Dialect::Cuda, 32_764),
        ] {
            assert_eq!(
                Card { architecture: 120, driver }.target(nvrtc, output),
                Target { dialect, parameter_bytes, capabilities: Capabilities::ALL }
            );
        }
    }
}
