//! Every picture has the same bits, and each of `poisson`'s solvers the same iterations, on every engine and on ranks.

#[cfg(feature = "mpi")]
#[allow(dead_code, reason = "the other tests of ranks use the rest")]
#[path = "../../../tests/tests/suite/distributed/job.rs"]
mod job;

use crate::{Example, poisson};
use anyhow::{Result, ensure};
use clap::Parser;
use std::path::Path;
use std::{env, fs};
use stencil_runtime::{Device, Grid};

/// The name of each output, with the command that makes it in a moment. A `.npy` file has all the bits.
const COMMANDS: [(&str, &str); 12] = [
    ("heat.npy", "heat input.npy --steps=9"),
    ("seismic.npy", "seismic input.npy --seconds=0.006"),
    ("seismic.png", "seismic input.npy --seconds=0.006"),
    ("cylinder.npy", "cylinder --diameter=4 --reynolds=20 --time=1"),
    ("cavity.npy", "cavity --size=24 --time=0.03"),
    ("gray-scott.npy", "gray-scott --size=30 --steps=9"),
    ("poisson.npy", "poisson --size=4"),
    ("shallow-water.npy", "shallow-water --size=24 --steps=2"),
    ("euler.npy", "euler --size=24 --time=0.005"),
    ("schrodinger.npy", "schrodinger --size=24 --steps=2"),
    ("edges.npy", "edges input.png"),
    ("life.npy", "life --size=24 --generations=9"),
];

/// Writes all outputs in `folder`, which has the inputs.
fn draw(device: &Device, folder: &Path) -> Result<()> {
    for (output, command) in COMMANDS {
        let words = ["gallery"].into_iter().chain(command.split(' ')).chain(["--output", output]);
        let is_file = |word: &str| word.ends_with(".npy") || word.ends_with(".png");
        Example::try_parse_from(words.map(|word| if is_file(word) { folder.join(word) } else { word.into() }))?
            .run(device)?;
    }
    ensure!(
        poisson::solved(device)? == poisson::solved(&Device::open("cpu")?)?,
        "`poisson` differs on {}",
        device.name()
    );
    Ok(())
}

/// Checks that what `draws` writes in a folder at each of the `places` is what the CPU does.
fn compare<T: std::fmt::Debug>(places: &[T], draws: impl Fn(&T, &Path) -> Result<()>) -> Result<()> {
    let (folder, cpu) = (tempfile::tempdir()?, Device::open("cpu")?);
    let input = Grid::from_fn(&cpu, [20, 27], |[i, j]| 1500.0 + ((i * 37 + j * j * 11) % 900) as f32)?;
    input.save_npy(folder.path().join("input.npy"))?;
    input.save_png(folder.path().join("input.png"))?;
    let take = |output: &str| {
        let path = folder.path().join(output);
        fs::read(&path).and_then(|bytes| fs::remove_file(path).map(|()| bytes))
    };
    draw(&cpu, folder.path())?;
    let wanted = COMMANDS.map(|(output, _)| take(output));
    for place in places {
        draws(place, folder.path())?;
        for ((output, _), wanted) in COMMANDS.iter().zip(&wanted) {
            ensure!(Some(&take(output)?) == wanted.as_ref().ok(), "{output} differs on {place:?}");
        }
    }
    Ok(())
}

#[test]
fn on_every_engine() -> Result<()> {
    let names = env::var("STENCIL_TEST_DEVICES").unwrap_or("reference".into());
    compare(&Vec::from_iter(names.split(',')), |name, folder| draw(&Device::open(name)?, folder))
}

#[cfg(feature = "mpi")]
#[test]
fn on_one_to_six_ranks() -> Result<()> {
    const FOLDER: &str = "STENCIL_TEST_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        return draw(&stencil_runtime::Distribution::new().device("cpu").open()?, folder.as_ref());
    }
    compare(&[1, 2, 3, 4, 5, 6], |&ranks, folder| {
        job::assert_passes(ranks, job::this_test(ranks).env(FOLDER, folder));
        Ok(())
    })
}
