//! A device that lacks a part of IEEE arithmetic gives the right bits, or says what it lacks.
//!
//! The emulator stands in for such devices by doing the worst that OpenCL allows them. An OpenCL device does so with
//! less than it has, and may lack more by itself.

use crate::language::line;
use crate::plans::{Trial, compiles_slowly, tiled_plans};
use fastrand::Rng;
use stencil_runtime::testing::kernel::{Capabilities, Dialect, Target};
use stencil_runtime::testing::{emulator_of, force_plan, limits};
use stencil_runtime::{Device, Error, Grid, Points, Result, stencil};
use stencil_tests::float_bits;
use stencil_tests::random::programs;

const INEXACT: Capabilities = Capabilities { rounds_division: false, ..Capabilities::ALL };
const NO_SUBNORMALS: Capabilities = Capabilities { has_subnormals: false, ..Capabilities::ALL };
const NO_F64: Capabilities = Capabilities { has_f64: false, ..Capabilities::ALL };
const BARE: Capabilities = Capabilities { rounds_division: false, has_subnormals: false, ..NO_F64 };

fn emulator(capabilities: Capabilities) -> Device {
    emulator_of(Target { dialect: Dialect::OpenCl, parameter_bytes: 1024, capabilities }, move |module| {
        assert!(capabilities.has_f64 || !module.source.contains("double"), "{}", module.source);
    })
}

fn stand_ins(capabilities: Capabilities) -> Vec<Device> {
    vec![
        emulator(capabilities),
        #[cfg(feature = "opencl")]
        stencil_runtime::testing::opencl_with_only(capabilities).unwrap(),
    ]
}

/// Devices that run only the programs that flush.
pub fn without_subnormals() -> Vec<Device> {
    [vec![emulator(NO_SUBNORMALS)], stand_ins(BARE)].concat()
}

pub fn of(device: &Device) -> Capabilities {
    limits(device).map_or(Capabilities::ALL, |limits| limits.capabilities)
}

/// Defines programs twice: as they are, and in a module `flushing` with that attribute.
macro_rules! in_both_modes {
    ($($program:tt)*) => {
        stencil! { $($program)* }
        mod flushing {
            use super::*;
            stencil! { #[subnormals(flush)] $($program)* }
        }
    };
}

mod division {
    use super::*;

    in_both_modes! {
        pub fn divide(out: &mut Grid<[f32; 6], 2>, x: &Grid<[f32; 2], 2>, by: f32) -> Result<()> {
            forall (i, j) in out { out = [x[0] / x[1], x[0].sqrt(), x[0] / by, x[0] / 3.0, x[0] / 8.0, x[0] / 1.7014118e38]; }
            Ok(())
        }
    }

    /// Of any size, with runs of equal bits. Half of the quotients and roots are all but halfway between two floats.
    fn operands(random: &mut Rng) -> [f32; 2] {
        let [x, y] = [0; 2].map(|_| {
            let exponent = [0, 0, 1, 254, 255, random.u32(100..150), random.u32(..256)][random.usize(..7)];
            let fraction = [0, 1, u32::MAX, random.u32(..), random.u32(..)][random.usize(..5)] & 0x807f_ffff;
            f32::from_bits(exponent << 23 | fraction)
        });
        let halfway = f64::from(x).midpoint(x.next_up().into());
        [[x, x, (halfway * f64::from(y)) as f32, (halfway * halfway) as f32][random.usize(..4)], y]
    }

    #[test]
    fn quotients_and_roots_are_rounded_correctly_in_every_kind_of_kernel() -> Result<()> {
        let mut random = Rng::with_seed(1);
        let cells = Vec::from_iter((0..60 * 64).map(|_| operands(&mut random)));
        for device in [stand_ins(INEXACT), stand_ins(BARE)].concat() {
            let program = if of(&device).has_subnormals { divide } else { flushing::divide };
            let run = |device: &Device, by: f32| -> Result<Vec<u64>> {
                let mut out = Grid::zeros(device, [60, 64])?;
                program(&mut out, &Grid::from_vec(device, [60, 64], cells.clone())?, by)?;
                Ok(out.to_vec()?.into_flattened().into_iter().map(float_bits).collect())
            };
            for plan in [None].into_iter().chain(tiled_plans().map(Some)) {
                force_plan(&device, plan.clone());
                for by in [0.7, -1e-39, 3e38] {
                    let pairs = run(&device, by)?.into_iter().zip(run(&Device::open("cpu")?, by)?);
                    for (at, (got, wanted)) in pairs.enumerate() {
                        let case = (of(&device), &plan, cells[at / 6], by, at % 6);
                        assert!(got == wanted, "{:e} on {device:?} for {case:?}", f64::from_bits(got));
                    }
                }
            }
        }
        Ok(())
    }
}

mod points {
    use super::*;

    in_both_modes! {
        pub fn shoot(
            #[boundary(periodic, (odd_mirror(0.5), reflect))] u: &mut Grid<f32, 2>,
            at: &Points<2>,
            trace: &mut Grid<f32, 2>,
            drift: f64,
        ) -> Result<()> {
            for t in 0..2 {
                forall s in at { u[at[s] + [drift * t as f64, 0.1]] += 1.0; }
                forall s in at { trace[t, s] = u[at[s]]; }
            }
            Ok(())
        }
    }

    #[test]
    fn scattered_points_need_no_f64() -> Result<()> {
        let mut random = Rng::with_seed(1);
        let special = [0.0, 0.9, 6.0, -1e-320, 1e-50, 3.0 - 1e-15, 1e7 + 0.3, -3e15 - 0.5, 2e19, -1e300, f64::MAX];
        let mut coordinate = || *special.get(random.usize(..30)).unwrap_or(&(30.0 * random.f64() - 10.0));
        let positions = Vec::from_iter((0..100).map(|_| [coordinate(), coordinate()]));
        for device in [stand_ins(NO_F64), vec![emulator(BARE)]].concat() {
            let program = if of(&device).has_subnormals { shoot } else { flushing::shoot };
            let run = |device: &Device| -> Result<Vec<u64>> {
                let mut u = Grid::from_fn(device, [7, 5], |[i, j]| (i * i + 3 * j) as f32 / 7.0)?;
                let mut trace = Grid::zeros(device, [2, positions.len()])?;
                program(&mut u, &Points::from_vec(device, positions.clone())?, &mut trace, -0.37)?;
                Ok([u.to_vec()?, trace.to_vec()?].concat().into_iter().map(float_bits).collect())
            };
            assert!(run(&device)? == run(&Device::open("cpu")?)?, "{device:?}");
        }
        Ok(())
    }
}

stencil! {
    fn halve(u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u *= 0.5; }
        Ok(())
    }

    #[subnormals(flush)]
    fn through_f64(u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u = (u as f64 + 0.1) as f32; }
        Ok(())
    }

    #[subnormals(flush)]
    fn scale_and_sum(u: &mut Grid<f32, 1>, by: f64) -> Result<f32> {
        let mut total: f32 = 0.0;
        forall i in u {
            u *= (1.0 / by) as f32;
            total += u;
        }
        Ok(total)
    }
}

#[test]
fn a_refusal_names_the_program_and_a_way_out_and_changes_nothing() -> Result<()> {
    type Program = fn(&mut Grid<f32, 1>) -> Result<()>;
    let cases: [(Capabilities, Program, [&str; 2]); 3] = [
        (NO_SUBNORMALS, halve, ["`halve`", "put `#[subnormals(flush)]` on the program"]),
        (NO_F64, through_f64, ["`through_f64`", "has no `f64`; compute in `f32`"]),
        (Capabilities { has_f32: false, ..Capabilities::ALL }, halve, ["`halve`", "not that of IEEE 754"]),
    ];
    for (capabilities, program, words) in cases {
        for device in stand_ins(capabilities) {
            let mut u = line(&device, &[3.0])?;
            let error = program(&mut u).unwrap_err();
            assert!(matches!(&error, Error::Device(text) if words.iter().all(|it| text.contains(it))), "{error}");
            assert_eq!(u.to_vec()?, [3.0]);
        }
    }
    Ok(())
}

#[test]
fn sums_and_what_the_host_computes_need_no_f64() -> Result<()> {
    for device in stand_ins(BARE) {
        assert_eq!(scale_and_sum(&mut line(&device, &[1e30, 3.0, -1e30, 5.0])?, 4.0)?, 2.0);
    }
    Ok(())
}

#[test]
fn random_programs_give_the_right_bits_or_a_refusal() {
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(1));
    for device in [vec![emulator(INEXACT), emulator(NO_SUBNORMALS), emulator(NO_F64)], stand_ins(BARE)].concat() {
        let (capabilities, mut with_floats) = (of(&device), 0);
        for program in programs() {
            let Trial { plan, shape, steps, seed } = Trial::draw(&mut random, program.rank, true);
            let run = |device: &Device| (program.run)(device, &shape, steps, seed);
            let has = |words: &[&str]| words.iter().any(|word| program.source.contains(word));
            let may_lack_f64 = !capabilities.has_f64 && has(&["f64", "Real"]);
            let may_lack_subnormals = !capabilities.has_subnormals && has(&["f32", "Real"]) && !has(&["(flush)"]);
            force_plan(&device, Some(plan).filter(|_| !compiles_slowly(&device)));
            let outcome = run(&device).or_else(|error| {
                force_plan(&device, None);
                if error.to_string().contains("does not fit") { run(&device) } else { Err(error) }
            });
            match outcome.map_err(|error| error.to_string()) {
                Ok(bits) => {
                    assert!(
                        bits == run(&interpreter).unwrap(),
                        "{} with {capabilities:?}\n{}",
                        program.name,
                        program.source
                    );
                    with_floats += usize::from(has(&["f32"]));
                }
                Err(text) if may_lack_f64 && text.contains("has no `f64`") => {}
                Err(text) if may_lack_subnormals && text.contains("`#[subnormals(flush)]`") => {}
                Err(text) => panic!("{} with {capabilities:?}: {text}\n{}", program.name, program.source),
            }
        }
        println!("{with_floats} programs with `f32` ran on {device:?} with {capabilities:?}");
        assert!(with_floats > 0 || programs().len() < 20);
    }
}

#[cfg(feature = "opencl")]
#[test]
fn the_default_device_is_one_that_runs_every_program_and_the_log_tells_of_the_others() {
    use std::io::{Read, Seek};

    let [single, flushing, inexact] = [NO_F64, NO_SUBNORMALS, INEXACT].map(|it| limits(&emulator(it)).unwrap().clone());
    let all = [("A", &single), ("B", &flushing), ("C", &inexact), ("C", &inexact)];
    let (mut file, mut log) = (tempfile::tempfile().unwrap(), String::new());
    let subscriber = tracing_subscriber::fmt().with_writer(file.try_clone().unwrap()).finish();
    let choose = |devices| stencil_runtime::testing::chosen_among(devices);
    assert_eq!(tracing::subscriber::with_default(subscriber, || choose(&all[..])), ["opencl:2", "opencl:3"]);
    assert!(choose(&all[..2]).is_empty());
    file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
    let [first, second] = Vec::from_iter(log.lines())[..] else { panic!("{log}") };
    assert!(first.contains("opencl:0 (A)") && first.contains("no `f64`"), "{log}");
    assert!(second.contains("opencl:1 (B)") && second.contains("no subnormal"), "{log}");
}
