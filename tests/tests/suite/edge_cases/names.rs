//! Names that could be confused.

use std::{env, fs};

use super::assert_maps;
use crate::child;
use crate::language::{refusal, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::{device_names, on_every_device};

#[test]
fn users_names_stay_out_of_generated_code() {
    stencil! {
        #[allow(non_snake_case)]
        fn sum(int: &mut Grid<i32, 1>, terms: [&Grid<i32, 1>; 7]) -> Result<()> {
            let [kernel, double, global, idx, threadIdx, r#type, größe] = terms;
            forall i in int { int = kernel + double + global + idx + threadIdx + r#type + größe; }
            Ok(())
        }
    }
    assert_maps(|v, u| sum(v, [u; 7]), &[1, 2], &[7, 14]);
}

stencil! {
    mod narrow {
        use stencil_runtime::{Grid, Result};

        pub fn copy(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>) -> Result<()> {
            forall i in v { v = u as f32 as f64; }
            Ok(())
        }
    }

    fn copy(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>) -> Result<()> {
        forall i in v { v = u; }
        Ok(())
    }
}

fn run_copy(which: &str) {
    match which {
        "narrow" => assert_maps(narrow::copy, &[16_777_217.0], &[16_777_216.0]),
        _ => assert_maps(copy, &[16_777_217.0], &[16_777_217.0]),
    }
}

#[test]
fn two_programs_of_one_name_have_kernels_of_their_own() {
    run_copy("narrow");
    run_copy("wide");
}

/// Starts itself again for each program, so that kernels can come from nowhere but the folder.
#[test]
fn two_programs_of_one_name_share_a_cache_folder() {
    const PROGRAM: &str = "STENCIL_TEST_CACHED_PROGRAM";
    if let Ok(which) = env::var(PROGRAM) {
        return run_copy(&which);
    }
    let folder = tempfile::tempdir().unwrap();
    let files = ["narrow", "wide", "narrow", "wide"].map(|which| {
        child::run(child::this_test().env(PROGRAM, which).env("STENCIL_CACHE_DIR", folder.path()));
        // The cache's own records are hidden files.
        let names = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).count()
    });
    let compiles = device_names().iter().any(|name| name.starts_with("cuda") || name.starts_with("opencl"));
    assert_eq!(files[0] > 0, compiles, "only a device that compiles fills the cache");
    assert_eq!(files, [1, 2, 2, 2].map(|programs| programs * files[0]));
}

#[test]
fn mismatched_shapes_are_named() {
    stencil! {
        fn scale(v: &mut Grid<i32, 2>, c: &Grid<i32, 2>, u: &Grid<i32, 2>) -> Result<()> {
            forall (i, j) in v { v = c * u; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut v, u) = (spelled(device, [8, 8])?, spelled(device, [8, 8])?);
        let message = refusal(scale(&mut v, &spelled(device, [3, 3])?, &u));
        assert!(["`scale`", "`c`", "[3, 3]", "[8, 8]"].iter().all(|part| message.contains(part)), "{message}");
        assert_eq!(v.to_vec()?, u.to_vec()?);
        Ok(())
    });
}
