//! Finds the OpenCL devices of all platforms, and what they offer.

use std::ptr;
use std::sync::LazyLock;

use ocl::core::{self, DeviceFpConfig, DeviceId, DeviceInfo, DeviceInfoResult, DeviceType, PlatformId, PlatformInfo};
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Limits, Processor};

use super::nvidia;
use crate::error::Failure;

/// A device that could be opened.
pub(crate) struct Found {
    pub platform: PlatformId,
    pub id: DeviceId,
    pub name: String,
    /// The versions of its platform and driver, which stand for its compiler's.
    pub compiler: String,
    pub limits: Limits,
    pub memory_bytes: u64,
    pub max_buffer_bytes: u64,
    /// Whether it takes `-cl-fp32-correctly-rounded-divide-sqrt`.
    pub can_round_f32: bool,
    /// Whether it takes [`nvidia::VERBOSE`].
    pub tells_registers: bool,
}

/// Every device, GPUs first; never none.
pub(crate) fn devices() -> Result<&'static [Found], Failure> {
    // Once only: PoCL fails when several threads discover it together.
    static DEVICES: LazyLock<Result<Vec<Found>, String>> = LazyLock::new(discover);
    DEVICES.as_deref().map_err(|reason| Failure::Other(reason.clone()))
}

fn discover() -> Result<Vec<Found>, String> {
    let mut platform_count = 0;
    // SAFETY: this only counts. ocl's own call would sleep for ten seconds when there is no platform.
    let status = unsafe { ocl::ffi::clGetPlatformIDs(0, ptr::null_mut(), &mut platform_count) };
    if status != ocl::ffi::CL_SUCCESS || platform_count == 0 {
        return Err("no OpenCL platform is installed: it comes with a GPU's driver, or with PoCL".into());
    }
    let mut devices = Vec::new();
    for platform in core::get_platform_ids().map_err(|error| Failure::from(error).to_string())? {
        // A driver without its hardware answers with errors, which must not hide the other platforms.
        let ids = core::get_device_ids(platform, Some(DeviceType::ALL), None).unwrap_or_default();
        devices.extend(ids.into_iter().filter_map(|id| describe(platform, id).ok()));
    }
    if devices.is_empty() {
        return Err(format!("none of the {platform_count} OpenCL platforms has a working device"));
    }
    devices.sort_by_key(|device| !device.limits.is_gpu);
    Ok(devices)
}

fn describe(platform: PlatformId, id: DeviceId) -> Result<Found, Failure> {
    macro_rules! info {
        ($property:ident) => {
            match core::get_device_info(id, DeviceInfo::$property) {
                Ok(DeviceInfoResult::$property(value)) => Ok(value),
                _ => Err(Failure::Other(format!("the device does not tell its {}", stringify!($property)))),
            }
        };
    }
    let name = info!(Name)?.trim().to_owned();
    let kind = info!(Type)?;
    let single = info!(SingleFpConfig)?;
    let double = info!(DoubleFpConfig).unwrap_or(DeviceFpConfig::empty());
    let basics = DeviceFpConfig::INF_NAN | DeviceFpConfig::ROUND_TO_NEAREST;
    let can_round_f32 = single.contains(DeviceFpConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT);
    // Oclgrind computes with the host's IEEE arithmetic, but does not advertise it.
    let is_oclgrind = name == "Oclgrind Simulator";
    let extensions = info!(Extensions)?;
    let has = |extension: &str| extensions.split_whitespace().any(|listed| listed == extension);
    let shared_bytes = info!(LocalMemSize)? as usize;
    let capability = has("cl_nv_device_attribute_query").then(|| nvidia::capability(id)).flatten();
    let processor = capability.and_then(nvidia::processor);
    let limits = Limits {
        // Other drivers for NVIDIA's cards answer that query too, but only its own has these options and inline PTX.
        dialect: match capability >= Some(nvidia::AMPERE) && has("cl_nv_compiler_options") {
            true => Dialect::OpenClPtx,
            false => Dialect::OpenCl,
        },
        // A simulator claims to be of every kind.
        is_gpu: kind.contains(DeviceType::GPU) && !kind.contains(DeviceType::CPU),
        processors: info!(MaxComputeUnits)?,
        max_block_size: info!(MaxWorkGroupSize)? as u32,
        shared_bytes,
        parameter_bytes: info!(MaxParameterSize)?,
        processor: processor.unwrap_or(Processor::assumed(shared_bytes)),
        capabilities: Capabilities {
            has_f32: single.contains(basics),
            has_subnormals: single.contains(DeviceFpConfig::DENORM) || is_oclgrind,
            rounds_division: can_round_f32 || is_oclgrind,
            // OpenCL demands correct rounding of `double` wherever it exists.
            has_f64: double.contains(basics | DeviceFpConfig::DENORM),
        },
    };
    let compiler = format!("{} {}", core::get_platform_info(platform, PlatformInfo::Version)?, info!(DriverVersion)?);
    let (max_buffer_bytes, tells_registers) = (info!(MaxMemAllocSize)?, has("cl_nv_compiler_options"));
    let memory_bytes = info!(GlobalMemSize)?;
    Ok(Found { platform, id, name, compiler, limits, memory_bytes, max_buffer_bytes, can_round_f32, tells_registers })
}
