//! The elementary functions as programs, arguments that are hard for them, and their errors by MPFR.

#[cfg(feature = "mpfr")]
mod error;
mod functions;
mod samples;

#[cfg(feature = "mpfr")]
pub use error::Worst;
pub use functions::Function;
pub use samples::{Float, arguments};
