//! Reconstruction that stays sharp and smooth at a shock. Other blocks take it with `#[shared] use`.

stencil_runtime::stencil! {
    /// The value halfway from `c` to `d`, to fifth order where the five are smooth (Jiang and Shu, 1996).
    #[point]
    pub fn weno5([a, b, c, d, e]: [f32; 5]) -> f32 {
        let faces = [2.0 * a - 7.0 * b + 11.0 * c, 5.0 * c + 2.0 * d - b, 2.0 * c + 5.0 * d - e];
        let bends = [a - 2.0 * b + c, b - 2.0 * c + d, c - 2.0 * d + e];
        let slopes = [a - 4.0 * b + 3.0 * c, b - d, 3.0 * c - 4.0 * d + e];
        let roughness = 1e-6 + 13.0 / 12.0 * bends * bends + 0.25 * slopes * slopes;
        let weights = [0.1, 0.6, 0.3] / (roughness * roughness);
        sum(weights * faces) / (6.0 * sum(weights))
    }

    #[point]
    fn sum([a, b, c]: [f32; 3]) -> f32 { a + b + c }
}
