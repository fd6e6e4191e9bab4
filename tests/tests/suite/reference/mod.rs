//! Results of other programs.
//!
//! The data is not in the repository. `STENCIL_REFERENCE` names a folder with a folder of `.npy` files for each case.

mod case;
mod devito;
mod expcns;
mod himeno;
#[path = "../../../../stencil-bench/src/large/programs.rs"]
mod large_programs;
mod lbmpy;
mod polybench;
mod rodinia;
mod scipy;
mod sw4;

macro_rules! tests {
    ($($origin:ident: $($case:ident),+;)*) => {
        mod agrees_with {$($(
            #[test]
            #[ignore = "needs STENCIL_REFERENCE"]
            fn $case() {
                stencil_tests::on_every_device(super::$origin::$case);
            }
        )+)*}
    };
}

tests! {
    devito: devito_acoustic_3d;
    expcns: expcns_hypterm;
    himeno: himeno;
    lbmpy: lbmpy_d2q9_bgk;
    polybench: polybench_jacobi_1d, polybench_jacobi_2d, polybench_heat_3d, polybench_fdtd_2d;
    polybench: polybench_seidel_2d, polybench_adi;
    rodinia: rodinia_hotspot, rodinia_nw;
    scipy: scipy_correlate_constant, scipy_correlate_mirror, scipy_correlate_nearest;
    scipy: scipy_correlate_reflect, scipy_correlate_wrap;
    sw4: sw4_rhs4;
}
