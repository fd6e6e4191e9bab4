//! Harris corners of an RGB u8 picture: grey, Sobel, products, 5 x 5 binomial window, response, 3 x 3 maxima, threshold.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

const THRESHOLD: f32 = 1e-5;

stencil! {
    #[point]
    fn blur(f: Field<f32>, x: Axis) -> f32 { 0.25 * (f.shift(x, -1) + 2.0 * f + f.shift(x, 1)) }

    #[point]
    fn window(f: Field<f32>, y: Axis, x: Axis) -> f32 { blur(blur(blur(blur(f, x), x), y), y) }

    fn corners(#[boundary(clamp)] picture: &Grid<[u8; 3], 2>, threshold: f32) -> Result<Grid<u8, 2>> {
        let mut marks: Grid<u8, 2> = Grid::zeros(picture.device(), picture.shape())?;
        forall (y, x) in picture {
            let [r, g, b] = picture;
            let grey = (0.299 * r as f32 + 0.587 * g as f32 + 0.114 * b as f32) * (1.0 / 255.0);
            let (gx, gy) = (d1::<2>(blur(grey, y), x), d1::<2>(blur(grey, x), y));
            let (xx, xy, yy) = (window(gx * gx, y, x), window(gx * gy, y, x), window(gy * gy, y, x));
            let response = xx * yy - xy * xy - 0.04 * (xx + yy).powi(2);
            let mut peak = threshold;
            for a in -1..=1 { for b in -1..=1 { peak = peak.max(response[y + a, x + b]); } }
            marks = if response >= peak { 255 } else { 0 };
        }
        Ok(marks)
    }
}

/// A chequerboard of 16 pixels, with noise from a hash.
fn picture([y, x]: [usize; 2]) -> [f32; 3] {
    [0, 1, 2].map(|c| {
        let hash = ((y * 4096 + x) as u32 * 3 + c).wrapping_mul(2654435761);
        let hash = (hash ^ hash >> 15).wrapping_mul(2246822519);
        0.2 + 0.4 * ((y / 16 + x / 16) % 2) as f32 + 0.05 * c as f32 + 0.2 * ((hash >> 8) as f32 / 16777216.0 - 0.5)
    })
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (h, w, calls) = scale.pick([(36, 40, 1), (1080, 1920, 100), (2160, 3840, 100)]);
    let picture = Grid::from_fn(device, [h, w], |at| picture(at).map(|c| (255.0 * c) as u8))?;
    Ok(Box::new(move || {
        let mut marks = corners(&picture, THRESHOLD)?;
        for _ in 1..calls {
            marks = corners(&picture, THRESHOLD)?;
        }
        Ok(marks.read_part([0..h.min(64), 0..w.min(64)])?.iter().filter(|&&mark| mark > 0).count() as f64)
    }))
}
