//! A `let` with `#[boundary]` is read as a grid of the region's shape would be.

use super::{refusal, spelled};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    type Complex = [f64; 2];

    #[point]
    fn rate(psi: Field<Complex>) -> Complex {
        let h = -0.5 * laplace::<2>(psi);
        [h[1], -h[0]]
    }

    fn in_lets(#[boundary(constant(0.0))] p: &mut Grid<Complex, 1>, dt: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in p {
                #[boundary(constant(0.0))]
                let k1 = rate(p);
                #[boundary(constant(0.0))]
                let k2 = rate(p + 0.5 * dt * k1);
                #[boundary(constant([0.0, 0.0]))]
                let k3: Complex = rate(p + 0.5 * dt * k2);
                let k4 = rate(p + dt * k3);
                p += dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
            }
        }
        Ok(())
    }

    fn in_grids(#[boundary(constant(0.0))] p: &mut Grid<Complex, 1>, dt: f64, steps: usize) -> Result<()> {
        #[boundary(constant(0.0))]
        let mut k1 = p.try_clone()?;
        #[boundary(constant(0.0))]
        let mut k2 = p.try_clone()?;
        #[boundary(constant(0.0))]
        let mut k3 = p.try_clone()?;
        for _ in 0..steps {
            forall i in p {
                k1 = rate(p);
                k2 = rate(p + 0.5 * dt * k1);
                k3 = rate(p + 0.5 * dt * k2);
                let k4 = rate(p + dt * k3);
                p += dt / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
            }
        }
        Ok(())
    }

    #[point]
    fn hash(i: i64) -> i64 { (i + 3) * (i + 3) }

    fn conserved(#[boundary(periodic)] c: &mut Grid<i64, 1>) -> Result<()> {
        forall i in c {
            #[boundary(periodic)]
            let flux = hash(i);
            c += flux - flux[i - 1];
        }
        Ok(())
    }

    fn counted_on(#[boundary(periodic)] c: &mut Grid<i64, 1>) -> Result<()> {
        forall i in c {
            #[boundary(extend)]
            let x = hash(i);
            let flux = x + c;
            c = flux[i - 1];
        }
        Ok(())
    }

    fn in_a_range(#[boundary(periodic)] c: &mut Grid<i64, 1>, start: usize) -> Result<()> {
        forall i in start..3 {
            let flux = hash(i);
            c += flux[i - 1];
        }
        Ok(())
    }

    fn within(v: &mut Grid<i32, 2>, u: &Grid<i32, 2>, first: usize, wall: i32) -> Result<()> {
        forall (i, j) in (1..3, first..4) {
            #[boundary((odd_reflect(wall), clamp), mirror)]
            let twice = 2 * u;
            v = twice[i - 1, j] + 1000 * twice[i + 1, j - 1];
        }
        Ok(())
    }
}

#[test]
fn stages_with_rules_give_the_bits_of_the_same_stages_in_grids() {
    let wave = |[i]: [usize; 1]| [((i + 1) as f64 * std::f64::consts::PI / 9.0).sin() / 4.5_f64.sqrt(), 0.0];
    on_every_device(|device| {
        let (mut p, mut q) = (Grid::from_fn(device, [8], wave)?, Grid::from_fn(device, [8], wave)?);
        in_lets(&mut p, 0.5, 1000)?;
        in_grids(&mut q, 0.5, 1000)?;
        let norm: f64 = p.to_vec()?.as_flattened().iter().map(|x| x * x).sum();
        assert!((0.999_999..=1.0).contains(&norm), "{norm}");
        assert_eq!(p.to_vec()?, q.to_vec()?);
        Ok(())
    });
}

#[test]
fn a_let_that_uses_an_index_says_what_it_is_across_a_seam() {
    on_every_device(|device| {
        let mut c = Grid::zeros(device, [3])?;
        conserved(&mut c)?;
        assert_eq!(c.to_vec()?, [9 - 25, 16 - 9, 25 - 16]);
        counted_on(&mut c)?;
        assert_eq!(c.to_vec()?, [4 + 9, 9 - 16, 16 + 7]);
        in_a_range(&mut c, 2)?;
        assert!(refusal(in_a_range(&mut c, 0)).contains("is read across the periodic seam of `c`"));
        assert_eq!(c.to_vec()?, [13, -7, 39]);
        Ok(())
    });
}

#[test]
fn the_rules_hold_at_the_edges_of_the_region() {
    on_every_device(|device| {
        let (mut v, u) = (Grid::zeros(device, [4, 4])?, spelled(device, [4, 4])?);
        within(&mut v, &u, 2, 50)?;
        assert_eq!(v.to_vec()?[4..12], [0, 0, 46_076, 44_074, 0, 0, 46_024, 44_026]);
        within(&mut v, &u, 9, 50)
    });
}
