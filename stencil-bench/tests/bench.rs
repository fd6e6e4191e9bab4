//! The benchmark's command line, on tiny grids.

use std::collections::BTreeMap;
use std::process::{Command, Output};

use serde_json::Value;

fn bench(device: &str, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bench")).args(arguments.split(' ')).env("STENCIL_DEVICE", device).output().unwrap()
}

fn measurements(arguments: &str) -> Vec<Value> {
    measurements_on("cpu", arguments)
}

fn measurements_on(device: &str, arguments: &str) -> Vec<Value> {
    let output = bench(device, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn every_case_passes_its_checks_and_is_reported() {
    for (suite, count) in [("steps", 12), ("single", 5), ("cpu", 5), ("apps", 5), ("large", 3)] {
        let lines = measurements(&format!("{suite} --json --size 11"));
        assert_eq!(lines.len(), count);
        for line in lines {
            assert!(["case", "device", "plan"].iter().all(|key| line[key].is_string()), "{line}");
            assert!(["gcells", "copy_gcells", "compile_seconds"].iter().all(|key| line[key].is_f64()), "{line}");
            assert_eq!(line["steps"] == 1, ["single", "large"].contains(&suite) || line["case"] == "dot", "{line}");
            assert_eq!(line["fraction"].is_f64(), ["apps", "large"].contains(&suite), "{line}");
            assert_eq!(line["seconds"].is_f64(), suite == "large", "{line}");
        }
    }
}

#[test]
fn real_programs_are_set_against_the_kept_border_or_the_baseline() {
    let lines = measurements("real --json --size 7");
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line["fraction"].is_f64())),
        [&[true; 13][..], &[false; 4]].concat()
    );
    let line = &measurements_on("emulator", "real --json --size 4 --case heat-small")[0];
    let [gain, own, baseline] = ["gain", "gcells", "baseline_gcells"].map(|key| line[key].as_f64().unwrap());
    assert!((gain * baseline / own - 1.0).abs() < 1e-9, "{line}");
}

#[test]
fn reuse_is_checked_and_compared_with_none() {
    for (size, cases) in [(5, &["f3d125pt", "sw4-rhs4", "weno5"][..]), (19, &["f2d81pt", "contrast", "erosion"])] {
        let lines = measurements(&format!("reuse --json --size {size} --case {}", cases.join(" --case ")));
        assert_eq!(lines.len(), cases.len());
        for line in lines {
            let [gain, on, off] = ["gain", "gcells", "off_gcells"].map(|key| line[key].as_f64().unwrap());
            assert!((gain * off / on - 1.0).abs() < 1e-9 && line["off_plan"].is_string(), "{line}");
        }
    }
}

#[test]
fn elementary_functions_are_compared_with_the_library() {
    let lines = measurements("math --json --size 9");
    assert_eq!(lines.len(), 6);
    for line in lines {
        let [gain, own, library] = ["gain", "gcells", "library_gcells"].map(|key| line[key].as_f64().unwrap());
        assert!((gain * library / own - 1.0).abs() < 1e-9, "{line}");
    }
}

#[test]
fn programs_as_users_write_them_reach_the_published_counts() {
    let written = [9, 65, 17, 161, 13, 49, 53, 249, 393, 1249, 360, 359, 21, 8, 24, 120, 255];
    let most = [4, 33, 9, 57, 6, 25, 16, 48, 131, 361, 12, 13, 12, 4, 6, 10, 8];
    let lines = measurements("counts --json");
    assert_eq!(lines.len(), written.len());
    for ((line, written), most) in lines.iter().zip(written).zip(most) {
        assert!(line["written"] == written && line["operations"].as_u64().unwrap() <= most, "{line}");
    }
}

#[test]
fn sweeps_are_compared_with_other_kernels_or_with_a_copy() {
    let lines = measurements("sweeps --json --size 11");
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line["fraction"].is_f64())), [false, false, true, true, true]);

    let line = &measurements_on("emulator", "sweeps --json --size 11 --case nw")[0];
    assert!(line["gain"].is_f64() && line["cost_of_parameters"].is_f64(), "{line}");
}

#[test]
fn plans_are_timed_beside_their_predictions() {
    let on_emulator = |arguments: &str| measurements_on("emulator", arguments);
    let mut lines = on_emulator("model --json --size 6 --budget 0 --case sobel --case helmholtz");
    let summary = lines.pop().unwrap();
    assert!(summary["plans"] == lines.len() && lines.len() >= 20 && summary["programs"] == 2, "{summary}");
    assert!(lines.iter().all(|line| line["predicted"].is_f64() && line["measured"].is_f64()));
    assert_eq!(lines.iter().filter(|line| line["is_default"] == true).count(), 2);

    let gains = &on_emulator("space --json --size 6 --case sobel")[0];
    assert!(
        ["threads", "vectors", "registers", "spread"].iter().all(|key| gains[key].as_f64() >= Some(1.0)),
        "{gains}"
    );
}

#[test]
fn the_model_is_fitted_to_timings_that_are_collected_or_kept() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("timings.jsonl.gz").display().to_string();
    let lines = measurements_on(
        "emulator",
        &format!("fit --json --size 6 --budget 0 --case heat-small --case sobel --collect {file}"),
    );
    let error = |which: &str| lines[0][which]["mean_absolute_error"].as_f64().unwrap();
    assert!(error("fitted") < error("present") && lines[1]["fitted"]["plans"].as_u64() > Some(0), "{lines:?}");
    assert!(lines[2]["launch"].is_f64());
    assert_eq!(measurements(&format!("fit --json {file}"))[0]["present"]["plans"], lines[0]["present"]["plans"]);
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/timings/h100.jsonl.gz");
    let mut timings = stencil_bench::fit::Timings::default();
    timings.load(kept.as_ref()).unwrap();
    let accuracy = timings.accuracy(&stencil_runtime::testing::cost::Calibration::FITTED, true);
    assert!(accuracy.plans > 300 && accuracy.mean_absolute_error < 0.12, "{accuracy:?}");
}

#[test]
fn a_large_calculation_is_compared_with_plain_kernels() {
    let large = &measurements_on("emulator", "large --json --size 9 --case expcns-hypterm")[0];
    assert!(["gain", "one_kernel_seconds", "per_output_seconds"].iter().all(|key| large[key].is_f64()), "{large}");
}

#[test]
fn a_small_grid_is_compared_with_plain_loops() {
    let line = &measurements("small --json --size 3")[0];
    assert!(line["stencil_seconds"].is_f64() && line["loops_seconds"].is_f64(), "{line}");
}

#[test]
fn cases_are_chosen_by_name() {
    let lines = measurements("steps --json --size 9 --case box2d-r1-f64 --case star2d-r1-f64");
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["case"])), ["star2d-r1-f64", "box2d-r1-f64"]);
}

#[test]
fn mistakes_are_explained() {
    for (arguments, explanation) in [
        ("single --case box2d-r1-f64", "no case `box2d-r1-f64`; its cases are wave3d-r4-f32, star2d-r1-f64"),
        ("single --case wave3d-r4-f32 --size 8", "size 8 has no interior"),
    ] {
        let output = bench("cpu", arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(explanation), "{message}");
    }
}

#[test]
fn whole_applications_agree_with_their_twins_in_jax() {
    // What `twin.py CASE tiny` prints.
    let twins: BTreeMap<String, f64> = serde_json::from_str(include_str!("../baselines/jax/tiny.json")).unwrap();
    for device in ["cpu", "emulator"] {
        let lines = measurements_on(device, "wide --json --scale tiny");
        assert_eq!(lines.len(), twins.len());
        for line in lines {
            let wanted = twins[line["case"].as_str().unwrap()];
            assert!((line["probe"].as_f64().unwrap() / wanted - 1.0).abs() < 1e-4, "{line} on {device}, for {wanted}");
            assert!(["seconds", "first_seconds"].iter().all(|key| line[key].is_f64()), "{line}");
        }
    }
}
