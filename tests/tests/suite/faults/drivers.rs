//! A back end that is compiled in, on a machine that lacks its software.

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
