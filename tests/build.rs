//! Writes the random programs and sweeps that `src/random` includes.

mod generator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    generator::write(|drawn| drawn.source)
}
