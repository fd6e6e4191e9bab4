//! What the tests of `stencil!` share.

pub mod random;

use stencil_runtime::{Device, Result};

/// The names in the comma-separated `STENCIL_TEST_DEVICES`; by default, of the devices that need
/// nothing but Rust.
pub fn device_names() -> Vec<String> {
    let names = std::env::var("STENCIL_TEST_DEVICES").unwrap_or_else(|_| "reference,cpu,emulator".to_owned());
    names.split(',').map(|name| name.trim().to_owned()).collect()
}

/// The devices with the [`device_names`].
///
/// # Panics
/// If one of them is missing.
pub fn devices() -> Vec<Device> {
    let opened = device_names().into_iter().map(|name| open(&name).unwrap_or_else(|error| panic!("{error}")));
    // So that a test has the same plans each time.
    opened.inspect(|device| device.set_waiting_for_plans(true)).collect()
}

/// Under `mpiexec`, a name such as `distributed cpu` splits the grids among the ranks.
fn open(name: &str) -> Result<Device> {
    #[cfg(feature = "mpi")]
    if let Some(engine) = name.strip_prefix("distributed ") {
        return stencil_runtime::Distribution::new().device(engine).open();
    }
    Device::open(name)
}

/// Runs `test` on each of the [`devices`]. A failed test's output ends with the device's name.
///
/// # Panics
/// If `test` returns an error.
#[track_caller]
pub fn on_every_device(mut test: impl FnMut(&Device) -> Result<()>) {
    for device in devices() {
        println!("on {}", device.name());
        if let Err(error) = test(&device) {
            panic!("on {}: {error}", device.name());
        }
    }
}

/// The bits of a float, with all NaNs alike: their signs and payloads are the device's to choose.
pub fn float_bits(number: impl Into<f64>) -> u64 {
    let number = number.into();
    if number.is_nan() { f64::NAN } else { number }.to_bits()
}

/// `STENCIL_TEST_EFFORT`, which multiplies the number of random trials.
///
/// # Panics
/// If it is no whole number.
pub fn effort() -> usize {
    std::env::var("STENCIL_TEST_EFFORT").map_or(1, |factor| factor.parse().expect("STENCIL_TEST_EFFORT is a number"))
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct TutorialPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/language.md")]
struct LanguagePage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/structs.md")]
struct StructsPage;

/// Only a full build tells that an instance is missing, so it is no case of `tests/ui`.
///
/// ```compile_fail,E0080
/// use stencil_runtime::{Device, Grid, Result, stencil};
///
/// stencil! {
///     #[instances(RANK = [2])]
///     fn clear<const RANK: usize>(u: &mut Grid<f64, RANK>) -> Result<()> {
///         forall p in u { u = 0.0; }
///         Ok(())
///     }
/// }
///
/// clear(&mut Grid::zeros(&Device::open("cpu").unwrap(), [3]).unwrap()).unwrap();
/// ```
#[cfg(doctest)]
struct MissingInstance;

#[cfg(all(doctest, feature = "mpi"))]
#[doc = include_str!("../../docs/distributed.md")]
struct DistributedPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/runtime.md")]
struct RuntimePage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/reuse.md")]
struct ReusePage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/sweeps.md")]
struct SweepsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tuning.md")]
struct TuningPage;
