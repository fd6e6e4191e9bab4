//! From a schedule to source code: lowers its kernels, fits them to a dialect and prints them.

use super::emit;
use super::kernel::{Dialect, Module, Target};
use super::lower::{self, Lowered};
use super::schedule::{KernelArgument, Pass, Plain, TimeTile};
use serde::{Deserialize, Serialize};
#[cfg(feature = "testing")]
use stencil_ir::sweep::{Body, Schedule, Variant};
use stencil_ir::{Frozen, GridId, Layout, Sources, Type};

/// A module, and beside it what the host passes to each of its kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generated {
    /// What a back end compiles.
    pub module: Module,
    /// For each entry, in the order of its parameters.
    pub arguments: Vec<Vec<KernelArgument>>,
}

impl Generated {
    fn new(named: impl IntoIterator<Item = (&'static str, Lowered)>, target: Target) -> Generated {
        let fitted = named.into_iter().map(|(kind, lowered)| (kind, lowered.fitted(target)));
        let (kernels, arguments) =
            fitted.map(|(kind, Lowered { kernel, arguments })| ((kind, kernel), arguments)).unzip();
        Generated { module: emit::module(kernels, target.dialect), arguments }
    }

    /// The kernels of some `passes` of `graph`, for grids of these layouts. Plain kernels that are given none suit any.
    pub fn of_passes(graph: &Frozen, passes: &[Pass], layouts: &[Layout], target: Target) -> Generated {
        Generated::new(passes.iter().filter_map(|pass| lower::pass(graph, layouts, pass, target)), target)
    }

    /// The baseline kernels of `graph`, for calls that take no patches.
    pub fn plain(graph: &Frozen, target: Target) -> Generated {
        Generated::of_passes(graph, &TimeTile::plain(graph, Plain::USUAL).passes, &[], target)
    }

    /// The most parameters of any of its kernels.
    pub fn most_parameters(&self) -> usize {
        self.arguments.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The baseline kernels that `cargo build` has embedded. They are for a device with all of IEEE arithmetic, and
    /// may have too many parameters for it.
    pub fn baseline(sources: &Sources, dialect: Dialect) -> Generated {
        let both: [Generated; 2] = postcard::from_bytes(&sources.signatures).expect("the compiler is of one version");
        let language = match dialect {
            Dialect::Cuda | Dialect::CudaBeforeAmpere => 0,
            Dialect::OpenCl | Dialect::OpenClPtx => 1,
        };
        let mut baseline = both[language].clone();
        baseline.module.source.clone_from(&sources.kernels[language]);
        baseline
    }

    /// One kernel, in which each thread copies one cell of a box of fewer than 2^31.
    ///
    /// Grid 0 is the source and grid 1 the target, each with a `ScalarArgument::Stride` for four axes. The box has
    /// the `ScalarArgument::Extent`s of grid 0, and the two ends of `Area::Slab` are its starts in the buffers.
    /// One that `may_stop` takes the stop as grid 2.
    pub fn box_copy(ty: Type, may_stop: bool, dialect: Dialect) -> Generated {
        let kernel = lower::box_copy(ty).unless_stopped(may_stop.then_some(GridId(2)));
        Generated::new([("copying", kernel)], Target::unbounded(dialect))
    }

    /// The one kernel that the schedule of a sweep needs, unless that is the one that `cargo build` generates.
    #[cfg(feature = "testing")]
    pub fn of_variant(body: &Body, schedule: &Schedule, target: Target) -> Option<Generated> {
        let kernel = match schedule.variant {
            Variant::Parametric => return None,
            Variant::Constant => lower::sweep::kernel(body, Some(&schedule.sizes)),
            Variant::Diagonals => lower::sweep::diagonal_kernel(body),
        };
        Some(Generated::new([("sweeping", kernel.unless_stopped(body.graph.stop))], target))
    }
}

/// The plain kernels of `graph`, which suit every call, beside its `rust`.
pub(crate) fn sources(graph: &Frozen, rust: String) -> Sources {
    let mut both = [Dialect::Cuda, Dialect::OpenCl].map(|dialect| Generated::plain(graph, Target::unbounded(dialect)));
    let kernels = both.each_mut().map(|baseline| std::mem::take(&mut baseline.module.source));
    Sources { rust, kernels, signatures: postcard::to_stdvec(&both).expect("signatures are plain data") }
}
