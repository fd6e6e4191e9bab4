//! Random numbers.

use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn bits(out: &mut Grid<[u32; 4], 1>, cases: &Grid<[u32; 6], 1>) -> Result<()> {
        forall i in out {
            let [a, b, c, d, seed, step] = cases;
            out = random_bits(seed, step, [a, b, c, d]);
        }
        Ok(())
    }

    /// The walks of particles, and their last uniform numbers.
    fn walk<T: Real>(u: &mut Grid<[T; 2], 2>, seed: u32, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u {
                u[0] += random_normal(seed, t, [i, j]);
                u[1] = random_uniform::<T>(seed + 1, t, [i, j]);
            }
        }
        Ok(())
    }

    fn far_apart(out: &mut Grid<f64, 1>) -> Result<()> {
        forall i in out { out = random_uniform(0, 0, [i << 32]); }
        Ok(())
    }
}

/// These are the known answers of Random123 for philox4x32 with 10 rounds: the counter, and then the key.
#[test]
fn the_generator_matches_its_published_vectors() {
    let cases = [[0; 6], [u32::MAX; 6], [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344, 0xa409_3822, 0x299f_31d0]];
    let answers = [
        [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8],
        [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd],
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    ];
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [3])?;
        bits(&mut out, &super::line(device, &cases)?)?;
        assert_eq!(out.to_vec()?, answers);
        Ok(())
    });
}

fn walked<T: Real>(device: &Device, shape: [usize; 2]) -> Result<Vec<[f64; 2]>> {
    let mut u = Grid::zeros(device, shape)?;
    walk::<T>(&mut u, 7, 4)?;
    Ok(u.to_vec()?.into_iter().map(|cell| cell.map(Into::into)).collect())
}

#[test]
fn every_device_draws_the_same_numbers() -> Result<()> {
    let both = |device: &Device| Ok([walked::<f32>(device, [5, 9])?, walked::<f64>(device, [5, 9])?]);
    let expected: Result<_> = both(&Device::open("reference")?);
    let expected = expected?;
    on_every_device(|device| both(device).map(|found| assert_eq!(found, expected)));
    Ok(())
}

#[test]
fn their_moments_are_within_four_standard_errors() -> Result<()> {
    let device = Device::open("cpu")?;
    for cells in [walked::<f32>(&device, [100, 200])?, walked::<f64>(&device, [100, 200])?] {
        let is_near = |term: &dyn Fn(f64, f64) -> f64, mean: f64, variance: f64| {
            let sum: f64 = cells.iter().map(|&[walked, uniform]| term(walked / 2.0, uniform)).sum();
            (sum / 2e4 - mean).abs() < 4.0 * (variance / 2e4).sqrt()
        };
        assert!(
            is_near(&|x, _| x, 0.0, 1.0) && is_near(&|x, _| x * x, 1.0, 2.0) && is_near(&|x, _| x.powi(4), 3.0, 96.0)
        );
        assert!(is_near(&|_, u| u, 0.5, 1.0 / 12.0) && is_near(&|_, u| u * u, 1.0 / 3.0, 4.0 / 45.0));
        assert!(is_near(&|x, u| x * u, 0.0, 1.0 / 3.0) && cells.iter().all(|[_, u]| (0.0..1.0).contains(u)));
    }
    Ok(())
}

#[test]
fn a_uniform_number_has_the_first_bits_and_a_long_line_does_not_repeat() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [2])?;
        far_apart(&mut out)?;
        assert_eq!(out.get([0])?, (0x6627_e8d5_e169_c58d_u64 >> 11) as f64 / 2f64.powi(53));
        assert_ne!(out.get([0])?, out.get([1])?);
        Ok(())
    });
}
