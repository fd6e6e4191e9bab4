//! Einstein's equations in vacuum, in the form of Baumgarte, Shapiro, Shibata and Nakamura.
//!
//! Differences are of fourth order: centred, but for the advection by the shift, which is upwind. The gauge is that of
//! moving punctures: 1 + log slicing and a Gamma-driver shift, both advected.

mod equations;
mod spacetime;
#[cfg(test)]
mod tests;

pub use equations::*;
pub use spacetime::{GaugeWave, Slice, Spacetime};

/// The grid, the gauge and the dissipation.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The distance between cells, along every axis.
    pub spacing: f64,
    /// Whether the slicing is harmonic, rather than 1 + log.
    pub harmonic_slicing: bool,
    /// How fast the shift follows its driver.
    pub drive: f64,
    /// How fast the driver decays.
    pub damping: f64,
    /// The strength of the Kreiss-Oliger dissipation.
    pub dissipation: f64,
}

impl Settings {
    /// The usual values for black holes of about unit mass.
    pub fn moving_punctures(spacing: f64) -> Settings {
        Settings { spacing, harmonic_slicing: false, drive: 0.75, damping: 1.0, dissipation: 0.1 }
    }
}
