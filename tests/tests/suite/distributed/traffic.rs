//! What is sent, and what is held.

use super::job::on_ranks;
use super::{heat, on_cpu, rough};
use stencil_runtime::{Device, Grid, Result, stencil};

const SHAPE: [usize; 2] = [90, 48];
const ROW_BYTES: u64 = 48 * 8;

stencil! {
    fn upwind(u: &mut Grid<f64, 2>, speed: &Grid<f64, 2>, flux: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        let [n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j) in u { flux = speed * u; }
            forall (i, j) in (1..n, 0..m) { u -= 0.01 * (flux - flux[i - 1, j]); }
        }
        Ok(())
    }

    fn decay(u: &mut Grid<f64, 2>, rate: &Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u { u *= 0.01 * rate; }
        }
        Ok(())
    }
}

/// The messages and the bytes that this rank sends during `work`.
fn sent(device: &Device, work: impl FnOnce() -> Result<()>) -> Result<[u64; 2]> {
    let before = device.traffic();
    work()?;
    Ok([device.traffic().messages - before.messages, device.traffic().bytes - before.bytes])
}

#[test]
fn only_what_is_read_and_stale_is_sent_and_once_in_depth_steps() {
    on_ranks(&[3], || {
        for depth in [1, 2, 3, 6] {
            let device = on_cpu().split(&[3, 1]).depth(depth as usize).open()?;
            let (mut u, neighbours, rounds) = (rough(&device, SHAPE)?, [1, 2, 1][device.rank()], 12 / depth);
            assert_eq!(
                sent(&device, || heat(&mut u, 12))?,
                [neighbours * rounds, neighbours * rounds * depth * ROW_BYTES]
            );

            // Downwind only, never the flux, and the speed only when it is new to the neighbour.
            let (mut speed, mut flux) = (rough(&device, SHAPE)?, Grid::zeros(&device, SHAPE)?);
            let downwind =
                |halos: u64| [rounds, halos * depth * ROW_BYTES].map(|count| count * [1, 1, 0][device.rank()]);
            assert_eq!(sent(&device, || upwind(&mut u, &speed, &mut flux, 12))?, downwind(rounds + 1));
            assert_eq!(sent(&device, || upwind(&mut u, &speed, &mut flux, 12))?, downwind(rounds));
            speed.write_part([0..1, 0..1], &[2.0])?;
            assert_eq!(sent(&device, || upwind(&mut u, &speed, &mut flux, 12))?, downwind(rounds + 1));
            assert_eq!(sent(&device, || decay(&mut speed, &u, 12))?, [0, 0]);
            assert_eq!(sent(&device, || upwind(&mut u, &speed, &mut flux, 12))?, downwind(rounds + 1));
        }
        Ok(())
    });
}

#[test]
fn a_rank_holds_its_share_and_its_halos() {
    on_ranks(&[4], || {
        let (device, alone) = (on_cpu().split(&[2, 2]).depth(2).open()?, Device::open("cpu")?);
        let (mut u, mut share) = (rough(&device, [1024, 1024])?, Grid::zeros(&alone, [512, 512])?);
        assert_eq!(device.memory_in_use(), alone.memory_in_use());
        // Two faces and a corner, each with the cells of the halo that the other band needs too.
        let [messages, bytes] = sent(&device, || heat(&mut u, 4))?;
        assert!(
            messages == 2 * 3 && (2 * 2 * 512 * 2 * 8..2 * 2 * 520 * 2 * 8).contains(&bytes),
            "{messages} of {bytes} bytes"
        );
        heat(&mut share, 4)?;
        // Two bands of three halos, with their temporaries.
        let bands = 2 * (6 * 544 * 8 + 516 * 6 * 8 + 128) + bytes as usize;
        assert!(device.peak_memory() <= alone.peak_memory() + bands, "{} bytes", device.peak_memory());
        Ok(())
    });
}

#[test]
fn a_table_that_is_filled_row_by_row_sends_only_its_new_rows() {
    on_ranks(&[2], || {
        for parts in [[2, 1], [1, 2]] {
            let device = on_cpu().split(&parts).open()?;
            let mut u = rough(&device, [200, 64])?;
            let [_, bytes] = sent(&device, || crate::costs::regions::knapsack(&mut u, 3))?;
            assert!(bytes <= 200 * 64 * 8, "{bytes} bytes, split {parts:?}");
        }
        Ok(())
    });
}
