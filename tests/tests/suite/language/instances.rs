//! Programs that are generic over ranks and other constants, and points as arrays.

use super::{assert_twins, line, spelled};
use stencil_runtime::{Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    /// The sum of the neighbours ahead along each axis.
    fn ahead<const RANK: usize>(#[boundary(constant(0))] u: &Grid<i32, RANK>) -> Result<Grid<i32, RANK>> {
        let mut sum = u.zeros_like()?;
        forall p in u {
            for axis in 0..RANK {
                let mut q = p;
                q[axis] += 1;
                sum += u[q];
            }
        }
        let shape = u.shape();
        forall _ in sum { sum *= 2; }
        assert_eq!(Grid::<u8, RANK>::zeros(u.device(), shape)?.shape(), shape);
        Ok(sum)
    }

    /// It has no instance of one axis.
    fn second_index<const RANK: usize>(u: &mut Grid<i32, RANK>) -> Result<()> {
        forall p in u { u = p[1] as i32; }
        Ok(())
    }

    #[instances(RANK = [1, 2])]
    fn dot<T: Real, const RANK: usize>(a: &Grid<T, RANK>, b: &Grid<T, RANK>) -> Result<T> {
        let mut sum = T::of(0.0);
        forall p in a { sum += a * b; }
        Ok(sum)
    }

    #[kernels(CALLING)]
    fn normalise(u: &mut Grid<f32, 2>, v: &Grid<f32, 2>) -> Result<()> {
        let sum = dot(u, v)?;
        let norm = sum.sqrt();
        forall p in u { u /= norm; }
        Ok(())
    }

    #[kernels(PASTED)]
    fn normalise_pasted(u: &mut Grid<f32, 2>, v: &Grid<f32, 2>) -> Result<()> {
        let mut sum: f32 = 0.0;
        forall (i, j) in u { sum += u * v; }
        let norm = sum.sqrt();
        forall (i, j) in u { u /= norm; }
        Ok(())
    }

    #[instances(ORDER = [2, 4], TRACERS = [1, 3])]
    fn slopes<const ORDER: usize, const TRACERS: usize>(
        #[boundary(constant(outside))] q: &mut Grid<[f64; TRACERS], 1>,
        outside: [f64; TRACERS],
        weights: [f64; TRACERS],
    ) -> Result<()> {
        forall i in q { q = weights * d1::<ORDER>(q, i); }
        Ok(())
    }

    fn coarsen(coarse: &mut Grid<[i32; 2], 2>, fine: &Grid<i32, 2>) -> Result<()> {
        forall p in coarse { coarse[p][1] = fine[2 * p + [0, 1]]; }
        Ok(())
    }
}

#[test]
fn one_program_serves_every_rank() {
    on_every_device(|device| {
        assert_eq!(ahead(&spelled(device, [3])?)?.to_vec()?, [2, 4, 0]);
        assert_eq!(ahead(&spelled(device, [2, 2])?)?.to_vec()?, [22, 22, 22, 0]);
        assert_eq!(ahead(&spelled(device, [2; 3])?)?.get([0; 3])?, 222);
        assert_eq!(ahead(&spelled(device, [2; 4])?)?.get([0; 4])?, 2222);
        let mut u = spelled(device, [1, 2, 2])?;
        second_index(&mut u)?;
        assert_eq!(u.to_vec()?, [0, 0, 1, 1]);
        Ok(())
    });
}

#[test]
fn a_call_of_one_is_inlined() {
    assert_twins(&CALLING, &PASTED);
    on_every_device(|device| {
        for program in [normalise, normalise_pasted] {
            let mut u = Grid::from_vec(device, [1, 2], vec![3.0, 4.0])?;
            let v = u.try_clone()?;
            program(&mut u, &v)?;
            assert_eq!(u.to_vec()?, [0.6, 0.8]);
        }
        let u = line(device, &[3.0_f64, 4.0])?;
        assert_eq!(dot(&u, &u)?, 25.0);
        Ok(())
    });
}

#[test]
fn an_order_and_a_number_of_components_may_be_parameters() {
    on_every_device(|device| {
        let (mut one, mut three) = (line(device, &[[0.0], [12.0]])?, line(device, &[[0.0; 3], [2.0, 4.0, 6.0]])?);
        slopes::<4, 1>(&mut one, [0.0], [1.0]).and(slopes::<2, 3>(&mut three, [0.0, 0.0, 2.0], [1.0, 2.0, 3.0]))?;
        assert_eq!((one.to_vec()?, three.to_vec()?), (vec![[8.0], [0.0]], vec![[1.0, 4.0, 6.0], [0.0, 0.0, 3.0]]));
        Ok(())
    });
}

#[test]
fn arithmetic_on_a_point_gives_subscripts() {
    on_every_device(|device| {
        let mut coarse = Grid::zeros(device, [2, 1])?;
        coarsen(&mut coarse, &spelled(device, [4, 2])?)?;
        assert_eq!(coarse.to_vec()?, [[0, 1], [0, 21]]);
        Ok(())
    });
}
