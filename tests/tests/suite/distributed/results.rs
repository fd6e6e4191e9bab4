//! Any number of ranks gives the bits of one device.

use super::RANK_COUNTS;
use super::job::{self, on_ranks};
use crate::sums::wide_sums;
use fastrand::Rng;
use std::{env, fs};
use stencil_runtime::{Device, Distribution, Error, Result};
use stencil_tests::random::sweeps::sweeps;
use stencil_tests::random::{Run, programs};
use stencil_tests::{device_names, effort};

/// The engines but the interpreter, each with how many random programs make one that it runs.
fn engines() -> Vec<(String, usize)> {
    let thinning = |name: &str| match name {
        "cpu" | "cuda" => 2_usize,
        "emulator" => 12,
        _ => 24,
    };
    let names = device_names().into_iter().filter(|name| name != "reference");
    names.map(|name| (name.clone(), thinning(&name).div_ceil(effort()))).collect()
}

/// A device with a random depth, and a random split of grids with so many axes.
fn draw_device(random: &mut Rng, engine: &str, axes: usize, ranks: usize) -> Result<(Device, String)> {
    let (mut parts, depth) = (vec![1; axes], random.usize(1..=4));
    [2, 3]
        .into_iter()
        .filter(|&factor| ranks.is_multiple_of(factor))
        .for_each(|factor| parts[random.usize(..axes)] *= factor);
    parts[random.usize(..axes)] *= ranks / parts.iter().product::<usize>();
    let distribution = Distribution::new().device(engine).split(&parts);
    let device = if depth == 4 { distribution } else { distribution.depth(depth) }.open()?;
    Ok((device, format!("{engine}, split {parts:?}, depth {depth} (4 is the default)")))
}

/// Runs each of `all` at a random shape. Gives how many runs agreed with one device, and how many were refused.
fn compare(all: &[(&str, usize, Run)], may_refuse: impl Fn(&str, &str) -> bool) -> Result<[usize; 2]> {
    let (alone, world) = (Device::open("cpu")?, super::on_cpu().open()?);
    let (mut random, mut counts) = (Rng::with_seed(world.rank_count() as u64), [0; 2]);
    for (engine, thinning) in engines() {
        // PoCL compiles slowly, so it gets the same programs each time.
        let first = if engine == "opencl" { thinning / 3 } else { world.rank_count() / 2 % thinning };
        for &(source, axes, run) in all.iter().skip(first).step_by(thinning).flat_map(|one| vec![one; effort()]) {
            let (device, setting) = draw_device(&mut random, &engine, axes, world.rank_count())?;
            let longest = if random.usize(..5) == 0 { 5 } else { [200, 60, 26, 11][axes - 1] };
            let shape: Vec<usize> = (0..axes).map(|_| random.usize(longest / 2 - 2..=longest)).collect();
            let (steps, seed) = (random.usize(1..=5), random.u64(..));
            let case = format!("{steps} steps of {shape:?} on {setting}\n{source}");
            match run(&device, &shape, steps, seed) {
                Err(Error::Distribution(why)) if may_refuse(source, &why) => counts[1] += 1,
                Err(error) => panic!("{error}\n{case}"),
                Ok(bits) => {
                    // Every rank has all results, so they take turns.
                    let is_mine = counts[0] % world.rank_count() == world.rank();
                    assert!(!is_mine || bits == run(&alone, &shape, steps, seed)?, "the bits differ: {case}");
                    counts[0] += 1;
                }
            }
        }
    }
    println!("{} runs agree, and {} were refused", counts[0], counts[1]);
    Ok(counts)
}

#[test]
fn random_programs_and_sweeps_give_the_serial_bits_or_are_refused_by_name() {
    on_ranks(&RANK_COUNTS, || {
        let is_alone = super::on_cpu().open()?.rank_count() == 1;
        let is_far = |source: &str, why: &str| {
            let is_computed = why.contains("computed subscript") && source.contains(" % ");
            !is_alone && (is_computed || (why.contains(" follow one ") && source.contains("0..side")))
        };
        let all: Vec<_> = programs().iter().map(|program| (program.source, program.rank, program.run)).collect();
        let [agreed, refused] = compare(&all, is_far)?;
        assert!(agreed >= 3 * refused, "only {agreed} programs ran, and {refused} were refused");

        let all: Vec<_> = sweeps().iter().map(|sweep| (sweep.source, sweep.rank, sweep.run)).collect();
        compare(&all, |source, why| is_far(source, why) || (!is_alone && why.contains("the sweep of `"))).map(drop)
    });
}

#[test]
fn ranks_that_change_plans_each_in_their_own_way_give_the_serial_bits() {
    on_ranks(&[2, 3], || {
        let ranks = super::on_cpu().open()?.rank_count();
        let device = Distribution::new().device("emulator").depth(1 + ranks).open()?;
        let [agreed, refused] = crate::plans::compare_changing(&device, 3 + ranks, ranks as u64);
        assert!(agreed > refused, "only {agreed} programs ran, and {refused} were refused");
        Ok(())
    });
}

#[test]
fn the_example_writes_the_same_bytes_on_any_ranks_and_engine() {
    let example = env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("distributed");
    assert!(example.exists(), "{} is built only when the whole workspace is tested", example.display());
    let folder = tempfile::tempdir().unwrap();
    let files = |engine: &str, ranks: usize| {
        let mut command = job::mpiexec(ranks, &example);
        command.args(["--size=29", "--steps=40", "--output=u.npy", "--traces=traces.npy"]);
        command.args((ranks % 2 == 1).then_some("--depth=2")).current_dir(&folder).env("STENCIL_DEVICE", engine);
        let ended = job::run(&mut command);
        assert!(ended.has_succeeded, "on {ranks} ranks of {engine}:\n{}", ended.output);
        ["u.npy", "traces.npy"].map(|name| {
            let bytes = fs::read(folder.path().join(name)).unwrap();
            fs::remove_file(folder.path().join(name)).map(|()| bytes).unwrap()
        })
    };
    let expected = files("reference", 1);
    for file in &expected {
        let numbers: Vec<f32> = file[128..].as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        let felt = numbers.iter().filter(|number| **number != 0.0).count();
        assert!(numbers.iter().all(|number| number.abs() < 10.0) && 4 * felt > numbers.len(), "{felt} are not zero");
    }
    for (engine, _) in engines().into_iter().filter(|(engine, _)| engine != "emulator") {
        RANK_COUNTS
            .iter()
            .for_each(|&ranks| assert!(files(&engine, ranks) == expected, "on {ranks} ranks of {engine}"));
    }
}

#[test]
fn sums_of_terms_of_all_sizes() {
    on_ranks(&RANK_COUNTS, || {
        let ranks = super::on_cpu().open()?.rank_count();
        let names = device_names().into_iter().filter(|name| name == "cpu" || name == "cuda" || ranks == 2);
        for (engine, depth) in names.zip([2, 1].into_iter().cycle()) {
            let device = Distribution::new().device(&engine).depth(depth + ranks % 2).open()?;
            super::assert_as_serial(&device, |device| wide_sums::<f32>(device, [4, 5, 18], 5))?;
            super::assert_as_serial(&device, |device| wide_sums::<f64>(device, [7, 2, 5], 4))?;
        }
        Ok(())
    });
}

#[test]
fn sums_of_more_steps_and_cells_than_the_ranks_keep_at_once() {
    on_ranks(&[2], || {
        let device = super::on_cpu().depth(3).open()?;
        super::assert_as_serial(&device, |device| wide_sums::<f32>(device, [4, 4, 4], 1030))?;
        super::assert_as_serial(&device, |device| wide_sums::<f64>(device, [9000, 1, 2], 2))
    });
}

#[test]
fn small_regions_in_a_large_grid() {
    on_ranks(&[2, 4], || {
        // A computed subscript may not cross a cut.
        let parts = [super::on_cpu().open()?.rank_count(), 1];
        let mut random = Rng::with_seed(5);
        (0..6).try_for_each(|round| {
            let device = super::on_cpu().split(&parts).depth(1 + round % 3).open()?;
            crate::costs::regions::compare_random_parts(&mut random, |_| Ok(device.clone()))
        })
    });
}

#[test]
fn short_rows_split_along_each_axis() {
    on_ranks(&[2], || {
        for (engine, _) in engines().into_iter().filter(|(name, _)| name != "opencl") {
            // The last program transposes, which cannot be split.
            for (number, parts) in [[2, 1, 1], [1, 2, 1], [1, 1, 2]].into_iter().enumerate() {
                let device = Distribution::new().device(&engine).split(&parts).open()?;
                for number in [number, (number + 1) % 3] {
                    super::assert_as_serial(&device, |device| {
                        crate::costs::rows::with_rules_and_regions(number, device, [8, 60, 10], 2)
                    })?;
                }
            }
        }
        Ok(())
    });
}

#[test]
fn random_scripts_equal_their_plain_rust() {
    on_ranks(&[2, 3], || {
        let ranks = super::on_cpu().open()?.rank_count();
        let mut random = Rng::with_seed(ranks as u64);
        for (engine, thinning) in engines() {
            for number in (0..stencil_tests::random::scripts::scripts().len()).skip(ranks % thinning).step_by(thinning)
            {
                // Their sweeps run along rows, which must be whole.
                let device = Distribution::new().device(&engine).split(&[ranks, 1]).open()?;
                crate::scripts::random::compare(number, &device, [random.usize(6..12), 5], 7, random.u64(..))?;
            }
        }
        Ok(())
    });
}
