//! Prints the code that `cargo build` generated for a program.

use clap::{Parser, ValueEnum};
use stencil_runtime::{Grid, Result, stencil};

stencil! {
    /// Replaces each cell by the mean of itself and its four neighbours, `steps` times.
    #[kernels(SMOOTH)]
    pub fn smooth(#[boundary(periodic)] u: &mut Grid<f32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                u = 0.2 * (u + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]);
            }
        }
        Ok(())
    }
}

/// Prints the code that was generated for a five-point stencil.
#[derive(Parser)]
struct Options {
    #[arg(default_value = "cuda")]
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Cuda,
    Opencl,
    Rust,
}

fn main() {
    let code = match Options::parse().language {
        Language::Cuda => SMOOTH.cuda(),
        Language::Opencl => SMOOTH.opencl(),
        Language::Rust => SMOOTH.rust(),
    };
    print!("{code}");
}
