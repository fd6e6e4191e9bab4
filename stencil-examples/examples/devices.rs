//! Lists the devices that were found, and says why a back end has none.

use clap::Parser;
use stencil_runtime::{Device, Error, Result};

/// Lists the devices that programs can run on, under the names that STENCIL_DEVICE takes.
#[derive(Parser)]
struct Options {}

fn main() -> Result<()> {
    Options::parse();
    for backend in ["cuda", "opencl"] {
        for ordinal in 0.. {
            let name = format!("{backend}:{ordinal}");
            match Device::open(&name) {
                Ok(device) => println!("{name:10}{}", device.name()),
                Err(Error::NoDevice { reason, .. }) => {
                    if ordinal == 0 {
                        println!("{backend:10}missing: {reason}");
                    }
                    break;
                }
                Err(other) => return Err(other),
            }
        }
    }
    println!("{:10}{} logical cores", "cpu", std::thread::available_parallelism().map_or(1, usize::from));
    println!("\n`Device::auto()` takes {}", Device::auto()?.name());
    Ok(())
}
