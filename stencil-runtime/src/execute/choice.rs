//! The devices to choose from, by their names, when the user has named none or only a kind.

#[cfg(feature = "opencl")]
use {crate::backend::opencl::discover, stencil_compiler::gpu::kernel::Limits};

/// The one of `names` for the process with this number on its machine.
pub(crate) fn in_turn(mut names: Vec<String>, turn: usize) -> Option<String> {
    Some(names.swap_remove(turn.checked_rem(names.len())?))
}

/// Tells the log of a device that is not taken.
pub(super) fn pass_over(device: &str, reason: &str) {
    tracing::info!(device, reason, "passed over a device");
}

/// At least the first, so that opening it tells what is missing. None if the back end is not compiled in.
pub(crate) fn cuda_gpus() -> Vec<String> {
    #[cfg(feature = "cuda")]
    let count =
        cust::init(cust::CudaFlags::empty()).and_then(|()| cust::device::Device::num_devices()).unwrap_or(0).max(1);
    #[cfg(not(feature = "cuda"))]
    let count = 0;
    (0..count).map(|ordinal| format!("cuda:{ordinal}")).collect()
}

/// Those of the same product as the first; or as the first without a [`drawback`], if it `is_choosy`.
#[cfg(feature = "opencl")]
pub(crate) fn opencl_devices(is_choosy: bool) -> Vec<String> {
    let all = discover::devices().inspect_err(|failure| pass_over("opencl", &failure.to_string())).unwrap_or_default();
    alike(&Vec::from_iter(all.iter().map(|device| (device.name.as_str(), &device.limits))), is_choosy)
}

#[cfg(not(feature = "opencl"))]
pub(crate) fn opencl_devices(_is_choosy: bool) -> Vec<String> {
    Vec::new()
}

#[cfg(feature = "opencl")]
pub(crate) fn alike(all: &[(&str, &Limits)], is_choosy: bool) -> Vec<String> {
    let named =
        || all.iter().enumerate().map(|(ordinal, &(product, limits))| (format!("opencl:{ordinal}"), product, limits));
    let first = named().find(|(name, product, limits)| {
        let reason = drawback(limits).filter(|_| is_choosy);
        reason.inspect(|reason| pass_over(&format!("{name} ({product})"), reason)).is_none()
    });
    let Some((_, chosen, own)) = first else { return Vec::new() };
    named().filter(|&(_, product, limits)| product == chosen && limits == own).map(|(name, ..)| name).collect()
}

/// Why the CPU's own engine is a better default.
#[cfg(feature = "opencl")]
fn drawback(&Limits { is_gpu, capabilities, .. }: &Limits) -> Option<&'static str> {
    let drawbacks = [
        (is_gpu, "it is no GPU"),
        (capabilities.has_f64, "it has no `f64`"),
        (capabilities.has_f32, "its `f32` is not that of IEEE 754"),
        (capabilities.has_subnormals, "its `f32` has no subnormal numbers"),
    ];
    drawbacks.into_iter().find_map(|(holds, otherwise)| (!holds).then_some(otherwise))
}
