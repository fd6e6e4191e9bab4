//! The language keeps its meaning on a split grid, or a program is refused by name.

use super::job::{self, on_ranks};
use super::{RANK_COUNTS, assert_as_serial, heat, on_cpu, rough};
use std::env;
use stencil_runtime::mpi::topology::Color;
use stencil_runtime::mpi::traits::Communicator;
use stencil_runtime::{Device, Error, Grid, Points, Result, mpi, stencil};

#[test]
fn the_edge_cases_about_ranks_hold_on_any() {
    let cases =
        ["periodic_reads_wrap", "an_intermediate_grid_has", "the_interior_may_be_one", "points_may_lie_on_the_ends"];
    let engines = stencil_tests::device_names().into_iter().filter(|name| name != "reference");
    let devices = engines.map(|name| format!("distributed {name}")).collect::<Vec<_>>().join(",");
    for ranks in RANK_COUNTS {
        let output = job::assert_passes(ranks, job::tests(ranks, &cases).env("STENCIL_TEST_DEVICES", &devices));
        assert!(output.contains(" 4 passed"), "{output}");
    }
}

#[test]
fn points_obey_the_rules_and_keep_their_order() {
    for (ranks, engine) in [(3, "emulator"), (4, "cpu")] {
        let mut command = job::tests(ranks, &["points::rules::", "points::crowds::sums_round"]);
        job::assert_passes(ranks, command.env("STENCIL_TEST_DEVICES", format!("distributed {engine}")));
    }
}

#[test]
fn ranks_flush_subnormal_numbers_as_one_device_does() {
    // Those that are skipped reach along their only axis.
    let mut command = job::tests(2, &["subnormals::language::", "--skip=a_sweep", "--skip=boundary_rules"]);
    job::assert_passes(2, command.env("STENCIL_TEST_DEVICES", "distributed cpu"));
}

#[test]
fn the_tests_of_the_language_pass_on_four_ranks() {
    let modules =
        ["boundaries", "cells", "differences", "reductions", "regions", "scattered", "subscripts", "time_loops"];
    // These read a split grid at computed subscripts, or use a total before it is complete.
    let refused = ["division_rounds_down", "subscripts_from_grid_data", "reductions_to_one_target"];
    let mut command = job::tests(
        4,
        &["edge_cases::reach::", "edge_cases::points::", "edge_cases::order::", "edge_cases::reductions::"],
    );
    command
        .args(modules.map(|module| format!("language::{module}::")))
        .args(refused.map(|name| format!("--skip={name}")));
    job::assert_passes(4, command.env("STENCIL_TEST_DEVICES", "distributed cpu"));
}

stencil! {
    /// Each statement needs the ranks' totals of the one before.
    fn centre(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>, mean: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall j in mean { mean = 0.0; }
            swap(u, v);
            forall (i, j) in u { mean[j] += u; }
            forall (i, j) in u.interior(1) { v = (u[i + 1, j] + mean[j - 1]) % 7.0; }
        }
        Ok(())
    }

    fn wrap_by_hand(u: &mut Grid<f64, 2>, probe: &mut Grid<f64, 1>, steps: usize) -> Result<f64> {
        let [n, m] = u.shape();
        let mut total: f64 = 0.0;
        for t in 0..steps {
            forall j in 0..m { (u[0, j], u[n - 1, j]) = (u[n - 2, j], u[1, j]); }
            forall (i, j) in u.interior(1) {
                total += u;
                u = (u[i - 1, j + 1] + u[i + 1, j] + (i * j) as f64) % 11.0;
            }
            forall (i, j) in u.interior(1) { u += u[i, j - 1] - u[i + 1, j]; }
            u[n / 2, m / 3] += probe[t];
            probe[t + 1] = u[n - 2, 2];
        }
        Ok(total)
    }

    fn two_levels(fine: &mut Grid<f64, 2>, coarse: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in coarse.interior(1) { coarse = (fine[2 * i - 1, 2 * j] + fine[2 * i, 2 * j + 1]) % 5.0; }
            forall (i, j) in fine.interior(1) { fine = (fine[i + 1, j] + coarse[i / 2, j / 2]) % 9.0; }
        }
        Ok(())
    }

    fn staggered(#[boundary(periodic)] p: &mut Grid<f64, 1>, flux: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in flux {
                #[boundary(extend)]
                let x = i as f64;
                flux = (p[i] - p[i - 1] + x[i + 3]) % 13.0;
            }
            forall i in p { p += flux[i + 1] - flux[i]; }
        }
        Ok(())
    }

    fn adjoint(u: &Grid<f64, 2>, v: &mut Grid<f64, 2>, at: &Points<2>, residual: &mut Grid<f64, 1>) -> Result<f64> {
        let mut worst: f64 = 0.0;
        forall r in at {
            residual[r] -= u[at[r]];
            worst = worst.max(u[at[r] + [0.5, 1.0]]);
        }
        forall r in at { v[at[r]] += residual[r]; }
        Ok(worst)
    }

    fn sums(u: &Grid<f32, 2>, v: &Grid<f64, 2>, profile: &mut Grid<f64, 1>) -> Result<(f32, f64, f64)> {
        let (mut single, mut double, mut zero): (f32, f64, f64) = (0.25, 0.25, -0.0);
        forall (i, j) in u {
            single += u;
            double += v;
            zero += -0.0 * v.abs();
            profile[j] += v;
        }
        Ok((single, double, zero))
    }

    fn columns(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u { u += 1.0; }
        sweep (i, j) in u.interior([0, 1]) { u = (u + u[i, j - 1]) % 7.0; }
        Ok(())
    }

    fn look_up(u: &mut Grid<f64, 2>, #[boundary(clamp)] table: &Grid<f64, 1>) -> Result<()> {
        forall (i, j) in u { u = table[u as i64]; }
        Ok(())
    }

    fn transpose(u: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u { u = u[j, i]; }
        Ok(())
    }
}

#[test]
fn totals_edges_levels_and_points_keep_their_meaning() {
    on_ranks(&[3, 4], || {
        for depth in [1, 3] {
            let device = on_cpu().depth(depth).open()?;
            assert_as_serial(&device, |device| {
                let (mut u, mut v, mut mean) =
                    (rough(device, [22, 19])?, rough(device, [22, 19])?, rough(device, [19])?);
                centre(&mut u, &mut v, &mut mean, 3)?;
                Ok([u.to_vec()?, v.to_vec()?, mean.to_vec()?])
            })?;
            assert_as_serial(&device, |device| {
                let (mut u, mut probe) = (rough(device, [61, 50])?, rough(device, [6])?);
                Ok((wrap_by_hand(&mut u, &mut probe, 5)?, u.to_vec()?, probe.to_vec()?))
            })?;
            assert_as_serial(&device, |device| {
                let (mut fine, mut coarse) = (rough(device, [81, 65])?, rough(device, [41, 33])?);
                two_levels(&mut fine, &mut coarse, 4)?;
                Ok([fine.to_vec()?, coarse.to_vec()?])
            })?;
            assert_as_serial(&device, |device| {
                let (mut p, mut flux) = (rough(device, [120])?, rough(device, [121])?);
                staggered(&mut p, &mut flux, 7)?;
                assert_eq!(p.share()[0].start, flux.share()[0].start);
                Ok([p.to_vec()?, flux.to_vec()?])
            })?;
            assert_as_serial(&device, |device| {
                let at = Points::from_vec(
                    device,
                    (0..40).map(|n| [f64::from(n) * 0.5, f64::from(n * 7 % 33) * 0.5]).collect(),
                )?;
                let (u, mut v, mut residual) =
                    (rough(device, [22, 19])?, rough(device, [22, 19])?, rough(device, [40])?);
                Ok((adjoint(&u, &mut v, &at, &mut residual)?, v.to_vec()?, residual.to_vec()?))
            })?;
        }
        Ok(())
    });
}

#[test]
fn parts_of_a_sum_that_cancel_lose_nothing() {
    on_ranks(&[3], || {
        for engine in stencil_tests::device_names() {
            let device = on_cpu().device(&engine).split(&[3, 1]).open()?;
            // Each rank has a large cell of each column, beside which its type cannot hold a 1.
            let cell = |large: f64, [i, _]: [usize; 2]| [large, 1.0, 1.0, large, -2.0 * large, 1.0][i];
            let u = Grid::from_fn(&device, [6, 4], |at| cell(1e9, at) as f32)?;
            let mut v = Grid::from_fn(&device, [6, 4], |at| cell(1e18, at))?;
            let mut profile = Grid::from_vec(&device, [4], vec![0.5; 4])?;
            let (single, double, zero) = sums(&u, &v, &mut profile)?;
            assert_eq!((single, double, profile.to_vec()?), (12.25, 12.25, vec![3.5; 4]), "on {engine}");
            assert!(zero == 0.0 && zero.is_sign_negative(), "on {engine}");
            v.write_part([5..6, 0..1], &[f64::INFINITY])?;
            assert_eq!(sums(&u, &v, &mut profile)?.1, f64::INFINITY, "on {engine}");
        }
        Ok(())
    });
}

#[test]
fn what_reaches_along_a_split_axis_is_refused_by_name_and_runs_along_another() {
    on_ranks(&[2], || {
        let [by_rows, by_columns] = [[2, 1], [1, 2]].map(|parts| on_cpu().split(&parts).open().unwrap());
        let (mut u, table) = (rough(&by_columns, [8, 8])?, rough(&by_columns, [17])?);
        let before = u.to_vec()?;
        for (outcome, program, problem) in [
            (columns(&mut u), "columns", "the sweep of `u` reaches along axis 1"),
            (look_up(&mut u, &table), "look_up", "`table` is read at a computed subscript along axis 0"),
            (transpose(&mut u), "transpose", "axes 0 and 1 of `u`"),
        ] {
            let Err(Error::Distribution(why)) = outcome else { panic!("`{program}` gave {outcome:?}") };
            assert!(
                why.starts_with(&format!("in `{program}`, line ")) && why.contains(problem) && why.contains("\nhelp: "),
                "{why}"
            );
        }
        assert_eq!(u.to_vec()?, before);
        assert_as_serial(&by_rows, |device| {
            let (mut u, mut whole) = (rough(device, [8, 8])?, rough(&device.replicated(), [5, 5])?);
            columns(&mut u)?;
            look_up(&mut u, &rough(&device.replicated(), [17])?)?;
            transpose(&mut whole)?;
            Ok([u.to_vec()?, whole.to_vec()?])
        })?;
        assert!(
            matches!(on_cpu().split(&[3, 1]).open(), Err(Error::Argument(why)) if why.contains("[3, 1] does not suit 2"))
        );
        assert!(matches!(on_cpu().depth(0).open(), Err(Error::Argument(_))));
        Ok(())
    });
}

#[test]
fn cells_and_files_are_those_of_the_whole_grid() {
    if !job::is_rank() {
        let folder = tempfile::tempdir().unwrap();
        job::assert_passes(6, job::this_test(6).current_dir(&folder));
        return assert_eq!(folder.path().read_dir().unwrap().count(), 4 + 6 * 3);
    }
    let test = || {
        let (device, alone) = (on_cpu().open()?, Device::open("cpu")?);
        let (cell, mut asked) = (|[i, j]: [usize; 2]| [i as u8, j as u8, 9], 0);
        let mut u = Grid::from_fn(&device, [11, 7], |index| (asked += 1, cell(index)).1)?;
        assert_eq!(asked, u.share().map(|range| range.len()).iter().product::<usize>());
        assert!((9..=16).contains(&asked), "{asked} cells are no sixth");
        let mut whole = Grid::from_fn(&alone, [11, 7], cell)?;
        for grid in [&mut u, &mut whole] {
            grid.write_part([2..9, 3..5], &std::array::from_fn::<_, 14, _>(|n| [n as u8; 3]))?;
        }
        assert_eq!((u.shape(), u.get([10, 6])?), ([11, 7], [10, 6, 9]));
        assert_eq!(u.try_clone()?.read_part([1..10, 2..7])?, whole.read_part([1..10, 2..7])?);

        type Save = fn(&Grid<[u8; 3], 2>, String) -> Result<()>;
        let formats: [(&str, Save); 3] =
            [("npy", |u, to| u.save_npy(to)), ("png", |u, to| u.save_png(to)), ("vti", |u, to| u.save_vtk(to))];
        for (format, save) in formats {
            let [shared, own] = [format!("all.{format}"), format!("{}.{format}", device.rank())];
            save(&u, shared.clone()).and(save(&whole, own.clone()))?;
            assert_eq!(std::fs::read(shared).unwrap().len(), std::fs::read(own).unwrap().len());
        }
        assert_eq!(std::fs::read("all.npy").unwrap(), std::fs::read(format!("{}.npy", device.rank())).unwrap());
        Grid::<[u8; 3], 2>::load_png(&device.replicated(), "all.png")?.save_npy("again.npy")?;
        assert_eq!(Grid::<[u8; 3], 2>::load_npy(&device, "again.npy")?.to_vec()?, whole.to_vec()?);
        assert!(matches!(u.save_npy(env::current_dir().unwrap().join("no/folder")), Err(Error::Write { .. })));
        Result::<()>::Ok(())
    };
    test().unwrap();
}

#[test]
fn each_of_the_users_communicators_runs_a_job_of_its_own() {
    on_ranks(&[3], || {
        let universe = mpi::initialize().expect("nothing has started MPI");
        let team = universe.world().rank() / 2;
        let own = universe.world().split_by_color(Color::with_value(team)).expect("it has a colour");
        let device = on_cpu().communicator(&own).open()?;
        assert_eq!((device.rank(), device.rank_count()), (own.rank() as usize, [2, 1][team as usize]));
        assert_as_serial(&device, |device| {
            let mut u = rough(device, [20, 9])?;
            heat(&mut u, 3 + team as usize)?;
            u.to_vec()
        })
    });
}
