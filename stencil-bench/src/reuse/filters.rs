//! Filters with much to share. The border keeps its values, and the weights are known only at run time.

super::twice::twice! {
    {
        /// The 25-point box, the same under a mirror of any axis.
        pub fn box2d_r2_sym_f64(u: &mut Grid<f64, 2>, w: [[f64; 3]; 3], steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j) in u.interior(2) {
                    let mut sum = 0.0;
                    for di in -2..=2 {
                        for dj in -2..=2 {
                            sum += w[di.abs()][dj.abs()] * u[i + di, j + dj];
                        }
                    }
                    u = sum;
                }
            }
            Ok(())
        }
    }
    {
        /// The 27-point box, the same under a mirror of any axis.
        pub fn box3d_r1_sym_f64(u: &mut Grid<f64, 3>, w: [[[f64; 2]; 2]; 2], steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j, k) in u.interior(1) {
                    let mut sum = 0.0;
                    for di in -1..=1 {
                        for dj in -1..=1 {
                            for dk in -1..=1 {
                                sum += w[di.abs()][dj.abs()][dk.abs()] * u[i + di, j + dj, k + dk];
                            }
                        }
                    }
                    u = sum;
                }
            }
            Ok(())
        }
    }
    {
        /// A 9 x 9 filter, whose weights are indexed by the sorted distances.
        #[kernels(F2D81PT)]
        pub fn f2d81pt(u: &mut Grid<f32, 2>, w: [[f32; 5]; 5], steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j) in u.interior(4) {
                    let mut sum = 0.0;
                    for di in -4..=4 {
                        for dj in -4..=4 {
                            let (a, b) = (di.abs(), dj.abs());
                            sum += w[a.min(b)][a.max(b)] * u[i + di, j + dj];
                        }
                    }
                    u = sum;
                }
            }
            Ok(())
        }
    }
    {
        /// A 5 x 5 x 5 filter, whose weights are indexed by the sorted distances.
        #[kernels(F3D125PT)]
        pub fn f3d125pt(u: &mut Grid<f32, 3>, w: [[[f32; 3]; 3]; 3], steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j, k) in u.interior(2) {
                    let mut sum = 0.0;
                    for di in -2..=2 {
                        for dj in -2..=2 {
                            for dk in -2..=2 {
                                let (a, b, c) = (di.abs(), dj.abs(), dk.abs());
                                let (least, most) = (a.min(b).min(c), a.max(b).max(c));
                                sum += w[least][a + b + c - least - most][most] * u[i + di, j + dj, k + dk];
                            }
                        }
                    }
                    u = sum;
                }
            }
            Ok(())
        }
    }
    {
        /// A disc of radius 8, whose weights are indexed by the square of the distance.
        #[kernels(CONTRAST)]
        pub fn contrast(u: &mut Grid<f32, 2>, w: [f32; 65], steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j) in u.interior(8) {
                    let mut sum = 0.0;
                    for di in -8..=8 {
                        for dj in -8..=8 {
                            if di * di + dj * dj <= 64 {
                                sum += w[di * di + dj * dj] * u[i + di, j + dj];
                            }
                        }
                    }
                    u = sum;
                }
            }
            Ok(())
        }
    }
    {
        /// The least of 19 x 19 cells.
        #[kernels(EROSION)]
        pub fn erosion(u: &mut Grid<f32, 2>, steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall (i, j) in u.interior(9) {
                    let mut least = u;
                    for di in -9..=9 {
                        for dj in -9..=9 {
                            if di != 0 || dj != 0 {
                                least = least.min(u[i + di, j + dj]);
                            }
                        }
                    }
                    u = least;
                }
            }
            Ok(())
        }
    }
}
