//! The static that holds a compiled script.

use super::code::Code;
use super::leaf::Leaf;
use crate::device::Device;
use crate::execute::cpu::Functions;
use std::sync::{Once, OnceLock};
use stencil_ir::Artifact;
use stencil_ir::script::{Script, Segment};

type Generated = [&'static [Functions]; 2];

/// Statements that host code starts as a whole.
pub struct Embedded {
    bytes: &'static [u8],
    generated: &'static [Generated],
    /// The scripts of its function.
    siblings: &'static [&'static Embedded],
    prepared: Once,
    /// The host holds all its variables.
    plain: OnceLock<Code>,
    /// The device holds those that follow from totals, if the script uses any.
    #[cfg(feature = "gpu")]
    resident: OnceLock<Option<Code>>,
}

fn code(script: Script<Artifact>, mut generated: impl Iterator<Item = &'static Generated>) -> Code {
    Code::new(script.map(|Segment { graph, scratch, obstacle }| {
        let graph = Leaf::new(graph, generated.next().expect("each graph has functions"), obstacle);
        Segment { graph, scratch, obstacle: None }
    }))
}

impl Embedded {
    /// The script with these bytes, and the generated functions of each of its graphs.
    pub const fn new(
        bytes: &'static [u8],
        generated: &'static [Generated],
        siblings: &'static [&'static Embedded],
    ) -> Embedded {
        Embedded {
            bytes,
            generated,
            siblings,
            prepared: Once::new(),
            plain: OnceLock::new(),
            #[cfg(feature = "gpu")]
            resident: OnceLock::new(),
        }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.plain().script.own_segments().iter().map(|segment| segment.graph.artifact())
    }

    pub(super) fn plain(&self) -> &Code {
        self.plain.get_or_init(|| code(Script::from_bytes(self.bytes), self.generated.iter()))
    }

    /// Has `device` compile the kernels of the whole function at once, and not each when its turn comes.
    pub(super) fn prepare(&self, device: &Device) {
        if self.prepared.is_completed() || !device.engine().queues() {
            return;
        }
        self.prepared.call_once(|| {
            let scripts = [self].into_iter().chain(self.siblings.iter().copied());
            let codes = scripts.map(|script| script.resident(device).unwrap_or_else(|| script.plain()));
            let graphs = codes.flat_map(|code| &code.script.segments).map(|segment| segment.graph.executable());
            device.engine().prepare(&Vec::from_iter(graphs));
        });
    }

    /// The form that keeps totals on `device`, if there is one.
    #[cfg(feature = "gpu")]
    pub(super) fn resident(&self, device: &Device) -> Option<&Code> {
        static NO_FUNCTIONS: Generated = [&[], &[]];
        // Ranks exchange their totals through the host.
        (device.engine().keeps_scalars() && device.ranks().is_none()).then_some(())?;
        let derive = || stencil_compiler::on_device(Script::from_bytes(self.bytes));
        self.resident.get_or_init(|| derive().map(|script| code(script, std::iter::repeat(&NO_FUNCTIONS)))).as_ref()
    }

    #[cfg(not(feature = "gpu"))]
    pub(super) fn resident(&self, _: &Device) -> Option<&Code> {
        None
    }
}
