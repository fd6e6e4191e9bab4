//! The tests that run programs, in one binary so that they link once.

#![deny(unsafe_code)]

mod background;
mod capabilities;
mod child;
mod costs;
mod cpu;
#[cfg(feature = "mpi")]
mod distributed;
mod edge_cases;
mod elementary;
mod errors;
mod faults;
mod files;
mod grids;
mod hoisting;
mod imports;
mod language;
mod memory;
#[cfg(feature = "opencl")]
mod oclgrind;
mod oracle;
mod plans;
mod points;
mod progress;
mod queue;
mod random;
mod reference;
mod report;
mod reserve;
mod reuse;
mod scripts;
mod snapshots;
mod specialising;
mod subnormals;
mod sums;
mod sweeps;
mod tuning;
