//! The grids that programs make come from a reserve, and are cleared only if their zeros can be seen.

use crate::costs::devices_that_plan_storage;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Stream, Timing};
use stencil_runtime::testing::{allocations, counting_emulator, force_plan, waits};
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::on_every_device;

type Line = Grid<f64, 1>;

const CELLS: usize = 32;
const BYTES: usize = CELLS * size_of::<f64>();

stencil! {
    /// Leaves buffers of sevens in the reserve.
    fn soil(u: &Grid<f64, 1>, cells: usize) -> Result<()> {
        let mut a: Grid<f64, 1> = Grid::zeros(u.device(), [cells])?;
        let mut b: Grid<f64, 1> = Grid::zeros(u.device(), [cells])?;
        forall i in a { a = 7.0; b = 7.0; }
        drop((b, a));
        Ok(())
    }

    /// Makes a grid within a call, and leaves it untouched.
    fn blank(u: &mut Grid<f64, 1>) -> Result<Line> {
        soil(u, CELLS)?;
        forall i in u { u *= 1.0; }
        Grid::zeros(u.device(), [CELLS])
    }

    fn relax(u: &mut Grid<f64, 1>) -> Result<()> {
        #[boundary(periodic)]
        let mut wide: Grid<f64, 1> = Grid::zeros(u.device(), [3 * CELLS])?;
        let old: Grid<f64, 1> = u.try_clone()?;
        forall i in wide { wide = wide[i + 1] + 1.0; }
        forall i in u {
            #[boundary(clamp)]
            let twice = 2.0 * old;
            u = twice[i - 1] + wide[i];
        }
        Ok(())
    }

    fn through_a_let(u: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u {
            #[boundary(constant(0.0))]
            let twice = 2.0 * u;
            u = twice[i - 1] + twice[i + 1];
        }
        Ok(())
    }

    fn through_a_grid(u: &mut Grid<f64, 1>, #[boundary(constant(0.0))] twice: &mut Grid<f64, 1>) -> Result<()> {
        forall i in u { twice = 2.0 * u; }
        forall i in u { u = twice[i - 1] + twice[i + 1]; }
        Ok(())
    }

    fn through_its_own_grid(u: &mut Grid<f64, 1>) -> Result<()> {
        #[boundary(constant(0.0))]
        let mut twice: Grid<f64, 1> = Grid::zeros(u.device(), u.shape())?;
        forall i in u { twice = 2.0 * u; }
        forall i in u { u = twice[i - 1] + twice[i + 1]; }
        Ok(())
    }

    fn fill(v: &mut Grid<f64, 1>, end: usize) -> Result<()> {
        forall i in 0..end { v = 1.0; }
        Ok(())
    }

    fn fill_even(v: &mut Grid<f64, 1>) -> Result<()> {
        forall i in v { if i % 2 == 0 { v = 1.0; } }
        Ok(())
    }

    fn take_and_fill(u: &mut Grid<f64, 1>, v: &mut Grid<f64, 1>) -> Result<()> {
        forall i in v { u = v; }
        forall i in v { v = 1.0; }
        Ok(())
    }

    fn swap_and_fill(u: &mut Grid<f64, 1>, v: &mut Grid<f64, 1>) -> Result<()> {
        swap(u, v);
        forall i in v { v = 1.0; }
        Ok(())
    }

    fn fill_and_shift(#[boundary(periodic)] u: &mut Grid<f64, 1>, v: &mut Grid<f64, 1>) -> Result<()> {
        forall i in v { v = 1.0; }
        forall i in u { u = u[i - 1]; }
        Ok(())
    }
}

#[test]
fn a_second_call_allocates_nothing_and_waits_once() -> Result<()> {
    for device in devices_that_plan_storage() {
        let mut u = Line::zeros(&device, [CELLS])?;
        relax(&mut u)?;
        let before = (allocations(&device), device.memory_in_use(), device.memory_in_reserve(), waits(&device));
        relax(&mut u)?;
        let waited = waits(&device) - u64::from(before.3 > 0);
        assert_eq!((allocations(&device), device.memory_in_use(), device.memory_in_reserve(), waited), before);
        assert_eq!(u.to_vec()?, [3.0; CELLS], "{device:?}");
        drop(u);
        assert_eq!([device.memory_in_use(), device.memory_in_reserve()], [0, 0], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_grid_from_the_reserve_is_zeros_however_it_is_used() {
    on_every_device(|device| {
        let mut u = Line::zeros(device, [CELLS])?;
        let ones = |count: usize| Vec::from_iter((0..CELLS).map(|i| f64::from(u8::from(i < count))));
        assert_eq!(blank(&mut u)?.to_vec()?, ones(0));
        assert_eq!(blank(&mut u)?.try_clone()?.to_vec()?, ones(0));
        let mut v = blank(&mut u)?;
        v.write_part([0..1; 1], &[1.0])?;
        assert_eq!(v.to_vec()?, ones(1));
        for end in [CELLS, CELLS - 1, 0] {
            let mut v = blank(&mut u)?;
            fill(&mut v, end)?;
            assert_eq!(v.to_vec()?, ones(end));
        }
        let mut v = blank(&mut u)?;
        fill_even(&mut v)?;
        assert_eq!(v.to_vec()?, [1.0, 0.0].repeat(CELLS / 2));
        for program in [take_and_fill, swap_and_fill] {
            let mut v = blank(&mut u)?;
            program(&mut u, &mut v)?;
            assert_eq!([u.to_vec()?, v.to_vec()?], [ones(0), ones(CELLS)]);
        }
        Ok(())
    });
}

#[test]
fn threads_that_share_a_new_grid_all_read_zeros() {
    on_every_device(|device| {
        let v = blank(&mut Line::zeros(device, [CELLS])?)?;
        std::thread::scope(|scope| {
            for _ in 0..if device.rank_count() == 1 { 4 } else { 1 } {
                scope.spawn(|| assert_eq!(v.to_vec().unwrap(), [0.0; CELLS]));
            }
        });
        Ok(())
    });
}

#[test]
fn a_call_that_fails_leaves_a_new_grid_zeros() -> Result<()> {
    for device in devices_that_plan_storage() {
        let mut u = Line::zeros(&device, [CELLS])?;
        let mut v = blank(&mut u)?;
        device.set_memory_limit(2 * BYTES);
        assert!(matches!(fill_and_shift(&mut u, &mut v), Err(Error::OutOfMemory(_))));
        assert_eq!((v.to_vec()?, device.memory_in_use()), (vec![0.0; CELLS], 2 * BYTES), "{device:?}");
    }
    Ok(())
}

#[test]
fn grids_that_the_host_makes_again_and_again_come_from_the_reserve() -> Result<()> {
    for device in devices_that_plan_storage() {
        let kept: Line = Grid::zeros(&device, [1])?;
        let sevens = || Grid::from_vec(&device, [CELLS], vec![7.0; CELLS]);
        drop(sevens()?);
        assert_eq!(device.memory_in_reserve(), 0, "a grid that is made once is freed");
        drop(sevens()?.try_clone()?);

        let (before, again) = (allocations(&device), sevens()?);
        assert_eq!(again.try_clone()?.to_vec()?, [7.0; CELLS]);
        assert_eq!(Line::zeros(&device, [CELLS])?.to_vec()?, [0.0; CELLS]);
        assert_eq!(allocations(&device), before, "{device:?}");
        drop((kept, again));
        assert_eq!(device.memory_in_reserve(), 0);
    }
    Ok(())
}

#[test]
fn the_reserve_gives_way_to_the_limit() -> Result<()> {
    for device in devices_that_plan_storage() {
        device.set_memory_limit(4 * BYTES);
        let u = Line::zeros(&device, [CELLS])?;
        soil(&u, CELLS)?;
        assert_eq!([device.memory_in_use(), device.memory_in_reserve()], [BYTES, 2 * BYTES]);
        let _v = Line::zeros(&device, [2 * CELLS])?;
        assert_eq!([device.memory_in_use(), device.memory_in_reserve()], [3 * BYTES, BYTES]);
    }
    Ok(())
}

#[test]
fn grids_of_ever_new_sizes_leave_a_bounded_reserve() -> Result<()> {
    let device = Device::open("cpu")?;
    let u = Line::zeros(&device, [CELLS])?;
    for size in 1..=400 {
        soil(&u, 16 * size)?;
    }
    assert!(device.memory_in_reserve() <= 256 * 400 * 128 && device.memory_in_reserve() > 0);
    assert!(device.memory_in_reserve() < (1..=400).map(|size| 2 * 128 * size).sum::<usize>());
    Ok(())
}

fn streaming(depth: u32) -> Plan {
    let (timing, homes) = (Timing::Prompt, Homes { queue: 0, shuffle: 0, shared: 12, ring: 0 });
    let stream = Stream {
        walk: Some(0),
        cells: 1,
        rows: 1,
        warps: 1,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 1,
        timing,
        homes,
    };
    Plan::uniform(depth, Mapping::Stream(stream))
}

#[test]
fn a_fused_let_with_a_rule_or_grid_of_the_program_is_not_stored() -> Result<()> {
    let accesses = Arc::new(AtomicU64::new(0));
    let counted = accesses.clone();
    let device = counting_emulator(move |count| _ = counted.fetch_add(count, Relaxed));
    force_plan(&device, Some(streaming(1)));
    let ramp = || Line::from_fn(&device, [CELLS], |[i]| i as f64);
    let (mut u, mut v) = (ramp()?, ramp()?);
    through_a_let(&mut u)?;
    let (unstored, bytes) = (accesses.swap(0, Relaxed), device.last_report().unwrap().bytes());
    through_a_grid(&mut v, &mut ramp()?)?;
    assert_eq!((u.to_vec()?, unstored + CELLS as u64, bytes), (v.to_vec()?, accesses.load(Relaxed), 2 * BYTES as u64));
    let mut w = ramp()?;
    accesses.store(0, Relaxed);
    through_its_own_grid(&mut w)?;
    assert_eq!((w.to_vec()?, accesses.load(Relaxed)), (v.to_vec()?, unstored));
    Ok(())
}

#[test]
fn a_grid_of_the_program_is_stored_just_if_something_may_read_it() -> Result<()> {
    stencil! {
        fn unread(u: &mut Grid<f64, 1>) -> Result<()> {
            let mut flux: Grid<f64, 1> = Grid::zeros(u.device(), u.shape())?;
            for _ in 0..3 {
                forall i in u { flux = 0.5 * u; }
                forall i in u { u -= flux; }
            }
            Ok(())
        }

        /// Each of its grids is last seen in another way.
        fn seen(u: &mut Grid<f64, 1>, rounds: usize) -> Result<[f64; 3]> {
            let (device, mut found) = (u.device().clone(), [0.0; 3]);
            let mut returned: Grid<f64, 1> = Grid::zeros(&device, u.shape())?;
            forall i in u { returned = u; }
            found[0] = returned.get([1])?;

            let mut looked_at: Grid<f64, 1> = Grid::zeros(&device, u.shape())?;
            for round in 0..rounds {
                if round == 1 { found[1] = looked_at.get([1])?; }
                forall i in u { looked_at = 2.0 * u; }
            }

            let mut by_rust: Grid<f64, 1> = Grid::zeros(&device, u.shape())?;
            for round in 0..rounds {
                found[2] += by_rust.get([round])?;
                forall i in u { by_rust = 3.0 * u; }
            }

            #[boundary(constant(0.0))]
            let mut shrinking: Grid<f64, 1> = Grid::zeros(&device, u.shape())?;
            let mut end = CELLS;
            while end > CELLS - 2 {
                forall i in 0..end { shrinking = u; }
                forall i in u { u += shrinking[i + 1]; }
                end -= 1;
            }

            let mut swapped: Grid<f64, 1> = Grid::zeros(&device, u.shape())?;
            for _ in 0..rounds {
                forall i in u { swapped = u + 1.0; }
                swap(u, &mut swapped);
            }
            Ok(found)
        }
    }
    let run = |device: &Device| -> Result<()> {
        let mut u = Line::from_fn(device, [CELLS], |_| 8.0)?;
        unread(&mut u)?;
        assert_eq!(seen(&mut u, 2)?, [1.0, 2.0, 3.0]);
        assert_eq!(u.to_vec()?[CELLS - 4..], [6.0, 6.0, 5.0, 3.0]);
        Ok(())
    };
    on_every_device(run);
    let device = counting_emulator(|_| {});
    unread(&mut Line::zeros(&device, [CELLS])?)?;
    assert_eq!(device.last_report().unwrap().bytes(), 3 * 2 * BYTES as u64);
    for depth in [1, 2] {
        force_plan(&device, Some(streaming(depth)));
        run(&device)?;
    }
    Ok(())
}
