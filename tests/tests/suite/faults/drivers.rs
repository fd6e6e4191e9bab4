//! A back end that is compiled in, on a machine whose software is missing, or does not suit.

use super::assert_runs_programs;
use crate::child;
use stencil_runtime::{Device, Error, Result};

#[cfg(all(feature = "cuda", target_os = "linux"))]
#[test]
fn without_nvrtc_there_is_no_cuda_device() -> Result<()> {
    use std::{env, fs};

    if !child::is_this_process() {
        // Empty files hide the library wherever it is installed.
        let shadows = tempfile::tempdir().unwrap();
        for version in ["", ".11", ".12", ".13"] {
            fs::write(shadows.path().join(format!("libnvrtc.so{version}")), "").unwrap();
        }
        let others = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let path = env::join_paths([shadows.path().into()].into_iter().chain(env::split_paths(&others))).unwrap();
        child::run(child::this_test().env("LD_LIBRARY_PATH", path));
        return Ok(());
    }
    let missing = stencil_runtime::testing::compile_cuda("", 90).unwrap_err();
    assert!(missing.contains("libnvrtc") && missing.contains("CUDA toolkit"), "{missing}");
    // Where the GPU is missing too, that is said first.
    let error = Device::open("cuda").unwrap_err();
    assert!(
        matches!(&error, Error::NoDevice { reason, .. } if *reason == missing || reason.contains("driver")),
        "{error}"
    );
    assert_runs_programs(&Device::auto()?)
}

#[cfg(feature = "opencl")]
#[test]
fn without_a_platform_there_is_no_opencl_device() -> Result<()> {
    if !child::is_this_process() {
        let no_vendors = tempfile::tempdir().unwrap();
        child::run(child::this_test().env("OCL_ICD_VENDORS", no_vendors.path()).env_remove("OCL_ICD_FILENAMES"));
        return Ok(());
    }
    let error = Device::open("opencl").unwrap_err();
    assert!(matches!(&error, Error::NoDevice { reason, .. } if reason.contains("no OpenCL platform")), "{error}");
    assert_runs_programs(&Device::auto()?)
}

/// Answers what is asked before a card is opened. `CARD` has its architecture, and the driver's version.
#[cfg(all(feature = "cuda", target_os = "linux"))]
const MOCK_DRIVER: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    static int told(int which) { int n[2]; sscanf(getenv("CARD"), "%d %d", n, n + 1); return n[which]; }
    int cuInit(unsigned flags) { return 0; }
    int cuDeviceGetCount(int* count) { *count = 1; return 0; }
    int cuDeviceGet(int* device, int ordinal) { *device = 0; return 0; }
    int cuDriverGetVersion(int* version) { *version = told(1); return 0; }
    int cuDeviceGetAttribute(int* value, int of, int device) { *value = of == 75 ? told(0) / 10 : told(0) % 10; return 0; }
    int cuDevicePrimaryCtxRetain(void** context, int device) { abort(); }
"#;

#[cfg(all(feature = "cuda", target_os = "linux"))]
#[test]
fn a_card_that_nothing_compiles_for_is_refused_at_opening_and_passed_over() -> Result<()> {
    use std::{env, fs, process::Command};

    if !child::is_this_process() {
        let folder = tempfile::tempdir().unwrap();
        let [source, library] = ["driver.c", "driver.so"].map(|name| folder.path().join(name));
        fs::write(&source, MOCK_DRIVER).unwrap();
        assert!(
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success()
        );
        for (card, way_out) in [("35 11040", "sm_35 is too old"), ("80 11080", "only CUDA 11.8: update it")] {
            let mut test = child::this_test();
            // NVIDIA's OpenCL would ask the same driver.
            test.env("OCL_ICD_VENDORS", folder.path()).env_remove("OCL_ICD_FILENAMES");
            child::run(test.env("LD_PRELOAD", &library).env("CARD", card).env("WAY_OUT", way_out));
        }
        return Ok(());
    }
    let (error, way_out) = (Device::open("cuda").unwrap_err(), env::var("WAY_OUT").unwrap());
    assert!(matches!(&error, Error::NoDevice { reason, .. } if reason.contains(&way_out)), "{error}");
    let device = Device::auto()?;
    assert_eq!(device.name(), "cpu");
    assert_runs_programs(&device)
}

#[cfg(feature = "opencl")]
#[test]
fn a_buffer_past_the_limit_for_one_is_told_from_a_lack_of_memory() -> Result<()> {
    if !child::is_this_process() {
        // PoCL then has 1 GiB, of which one buffer may take a quarter.
        child::run(child::this_test().env("POCL_MEMORY_LIMIT", "1").env("OCL_ICD_VENDORS", "pocl.icd"));
        return Ok(());
    }
    // Some loaders list a GPU all the same.
    let mut all = (0..).map_while(|ordinal| Device::open(&format!("opencl:{ordinal}")).ok());
    let device = all.find(|it| stencil_runtime::testing::limits(it).is_some_and(|it| !it.is_gpu)).expect("PoCL");
    let refusal = |bytes| match stencil_runtime::Grid::<u8, 1>::zeros(&device, [bytes]) {
        Err(Error::OutOfMemory(message)) => message,
        other => panic!("{other:?}"),
    };
    let [past_the_limit, past_the_memory] = [300 << 20, 2 << 30].map(refusal);
    assert!(
        past_the_limit.contains("314572800 bytes") && past_the_limit.contains("at most 268435456"),
        "{past_the_limit}"
    );
    assert!(!past_the_limit.contains("out of memory") && past_the_memory.contains("out of memory"));
    assert_runs_programs(&device)
}
