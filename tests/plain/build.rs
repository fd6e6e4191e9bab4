//! Writes the random programs and sweeps as plain Rust.

#[path = "../generator/mod.rs"]
mod generator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    generator::write(|drawn| drawn.plain)
}
