//! What `cargo build` makes of a segment.

use crate::distribute::Relocatable;
use crate::emit::{self, rust::Recipe};
use crate::frozen::Frozen;
use crate::graph::Graph;
use crate::kernel::{Dialect, Module};
#[cfg(feature = "kernels")]
use crate::plan::{Plain, Round};
use crate::reuse;
use crate::storage::Footprint;
use serde::{Deserialize, Serialize};

/// A compiled segment. The macro embeds its bytes, and the runtime decodes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    /// The graph as written, which the checks are made on.
    pub written: Graph,
    /// The graph that every engine computes.
    pub frozen: Frozen,
    /// The source of the CPU's functions: those of [`emit::rust`] and of [`emit::rust_sweep`], as a pair.
    pub rust: String,
    /// How the row functions are called, for each stage but the sweeps.
    pub recipes: Vec<Recipe>,
    /// Whether the functions are those of the [`Relocatable`] form of the frozen graph.
    pub has_relocatable_rows: bool,
    cuda: Module,
    opencl: Module,
}

impl Artifact {
    /// Optimises `written`, and generates its baseline code.
    #[cfg(feature = "kernels")]
    pub fn compile(written: Graph) -> Artifact {
        Artifact::compile_for(written, false)
    }

    /// The same. Only `has_relocatable_rows` lets the CPU compute a part of a grid.
    #[cfg(feature = "kernels")]
    pub fn compile_for(written: Graph, has_relocatable_rows: bool) -> Artifact {
        let frozen = reuse::freeze(&written);
        let relocatable = has_relocatable_rows.then(|| Relocatable::new(&frozen).frozen());
        let graph = relocatable.as_ref().unwrap_or(&frozen);
        let (rows, recipes) = emit::rust::row_functions(graph);
        let rust = format!("({rows}, {})", emit::rust_sweep::functions(graph));
        Artifact { rust, recipes, has_relocatable_rows, ..Artifact::of_frozen(written, frozen) }
    }

    /// With the baseline kernels of `frozen`, and nothing for the CPU.
    #[cfg(feature = "kernels")]
    pub fn of_frozen(written: Graph, frozen: Frozen) -> Artifact {
        let baseline = Round::plain(&frozen, Plain::USUAL);
        let [cuda, opencl] = [Dialect::Cuda, Dialect::OpenCl].map(|dialect| baseline.generate(&[], dialect));
        Artifact {
            rust: String::new(),
            recipes: Vec::new(),
            has_relocatable_rows: false,
            written,
            frozen,
            cuda,
            opencl,
        }
    }

    /// With the recipes of `other`, whose row functions suit this graph too. The positions that it reads may differ.
    pub fn with_recipes_of(self, other: &Artifact) -> Artifact {
        let stages = self.frozen.stages.iter().filter(|stage| stage.sweep.is_none());
        let recipes = stages
            .zip(&other.recipes)
            .map(|(stage, recipe)| Recipe { footprint: Footprint::of(&self.frozen, stage), ..recipe.clone() });
        Artifact { recipes: recipes.collect(), ..self }
    }

    /// The kernels of [`Round::plain`].
    pub fn baseline(&self, dialect: Dialect) -> &Module {
        match dialect {
            Dialect::Cuda => &self.cuda,
            Dialect::OpenCl | Dialect::OpenClPtx => &self.opencl,
        }
    }

    /// The bytes to embed.
    #[cfg(feature = "kernels")]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("an artifact is plain data")
    }

    /// The artifact that [`Artifact::to_bytes`] of this same version encoded.
    pub fn from_bytes(bytes: &[u8]) -> Artifact {
        postcard::from_bytes(bytes).expect("the macro and the runtime are of one version")
    }
}
