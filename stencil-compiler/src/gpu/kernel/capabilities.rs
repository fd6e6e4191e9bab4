//! The parts of IEEE arithmetic that OpenCL lets a device leave out.

use stencil_ir::Type;
use stencil_ir::flush::Underflow;

/// Which of them a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Whether `f32`s round to the nearest, and have infinities and NaNs. Only embedded devices may lack that.
    pub has_f32: bool,
    /// Whether they have subnormal numbers.
    pub has_subnormals: bool,
    /// Whether their quotients and square roots are correctly rounded, and not only within a few ulps.
    pub rounds_division: bool,
    /// Whether there are `f64`s. Those have all of the above.
    pub has_f64: bool,
}

impl Capabilities {
    /// Those of every CPU, and of NVIDIA's cards.
    pub const ALL: Capabilities =
        Capabilities { has_f32: true, has_subnormals: true, rounds_division: true, has_f64: true };

    pub(crate) fn underflow(self, ty: Type) -> Underflow {
        if ty == Type::F32 && !self.has_subnormals { Underflow::Unreliable } else { Underflow::Gradual }
    }
}

impl Default for Capabilities {
    fn default() -> Capabilities {
        Capabilities::ALL
    }
}
