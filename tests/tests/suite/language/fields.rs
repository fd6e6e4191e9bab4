//! Structs of grids and parameters.

use super::{assert_twins, line, refusal};
use std::mem::swap;
use stencil_runtime::{Device, Grid, Points, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    struct Rod<T: Real> {
        #[boundary((constant(self.wall), constant(COLD as T)))]
        u: Grid<T, 1>,
        spare: Grid<T, 1>,
        wall: T,
        material: Material<T>,
        probes: Probes<T>,
        heat: T,
        time: T,
    }

    struct Material<T: Real> { name: String, rates: [T; 2], offset: i32 }
    struct Probes<T: Real> { at: Points<1>, seen: Grid<T, 1> }
    const COLD: f32 = 4.0;

    impl<T: Real> Rod<T> {
        fn advance(&mut self, steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall i in self.u {
                    self.spare = self.u + self.material.rates[1] * laplace::<2>(self.u);
                    self.heat += self.spare;
                }
                swap(self.u, self.spare);
                forall r in self.probes.at { self.probes.seen[r] = self.u[self.probes.at[r]]; }
            }
            Ok(())
        }

        fn flip(&mut self) { swap(&mut self.u, &mut self.spare); }
    }

    fn tick<T: Real>(rod: &mut Rod<T>) -> Result<()> {
        let mut top = T::of(0.0);
        forall i in rod.u { top = top.max(rod.u); }
        rod.time += top;
        rod.wall = rod.time;
        forall i in rod.u { rod.u = rod.u[i - 1]; }
        Ok(())
    }

    #[kernels(RUN)]
    fn run(rod: &mut Rod<f64>) -> Result<()> {
        while rod.time < 20.0 { tick(rod)?; }
        Ok(())
    }

    fn rebound(rod: &mut Rod<f64>) -> Result<()> {
        let Rod { u, spare, material, .. } = rod;
        let (mut copy, [_, rate]) = (u.zeros_like()?, material.rates);
        forall i in 0..2 { copy[i] = rate * u[i + material.offset]; }
        forall i in copy { spare = copy; }
        Ok(())
    }

    fn past_the_end(rod: &mut Rod<f64>) -> Result<()> {
        forall i in 0..3 { rod.u[i] = rod.spare[i + 1]; }
        Ok(())
    }

    /// Each step's total is the next one's wall.
    fn feed_back(rod: &mut Rod<f64>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in rod.u { rod.u = rod.u[i - 1]; }
            forall i in rod.u { rod.spare = rod.u; }
            forall i in rod.spare { rod.wall += rod.spare; }
        }
        Ok(())
    }

    struct Borrowed<'a> {
        #[boundary(periodic)]
        to: &'a mut Grid<f32, 2>,
        from: &'a Grid<f32, 2>,
        rate: f32,
    }

    #[kernels(BY_FIELDS)]
    fn by_fields(it: Borrowed) -> Result<()> {
        forall (i, j) in it.to { it.to = it.rate * laplace::<2>(it.to, [j]) + it.from; }
        Ok(())
    }

    #[kernels(BY_NAMES)]
    fn by_names(#[boundary(periodic)] to: &mut Grid<f32, 2>, from: &Grid<f32, 2>, rate: f32) -> Result<()> {
        forall (i, j) in to { to = rate * d2::<2>(to, j) + from; }
        Ok(())
    }

    /// A wall that the flow slips along, and one that it sticks to.
    fn walls(
        #[boundary(([reflect, odd_reflect(0.0)], [constant(speed), clamp]))] flow: &Grid<[f64; 2], 1>,
        out: &mut Grid<[[f64; 2]; 3], 1>,
        speed: f64,
    ) -> Result<()> {
        forall i in flow {
            #[boundary([constant(-1.0), clamp])]
            let twice = 2.0 * flow;
            out = [flow[i - 1], flow[i + 1], twice[i + 1]];
        }
        Ok(())
    }
}

fn rod<T: Real>(device: &Device, cells: [f64; 3]) -> Result<Rod<T>> {
    let (u, zero) = (line(device, &cells.map(T::of))?, T::of(0.0));
    let material = Material { name: "brass".into(), rates: [zero, T::of(0.25)], offset: 1 };
    let probes = Probes { at: Points::from_vec(device, vec![[0.5]])?, seen: Grid::zeros(device, [1])? };
    Ok(Rod { spare: u.zeros_like()?, u, wall: T::of(16.0), material, probes, heat: zero, time: zero })
}

#[test]
fn a_body_names_fields_which_carry_their_rules() {
    on_every_device(|device| {
        let mut rod = rod::<f32>(device, [0.0; 3])?;
        rod.advance(2)?;
        assert_eq!((rod.u.to_vec()?, rod.heat, rod.probes.seen.get([0])?), (vec![6.0, 1.25, 1.5], 13.75, 3.625));
        rod.flip();
        assert_eq!((rod.u.to_vec()?, rod.material.name.as_str()), (vec![4.0, 0.0, 1.0], "brass"));
        Ok(())
    });
}

#[test]
fn a_script_assigns_to_fields() {
    assert!(RUN.cuda().contains("__global__"), "`tick` is not inlined");
    on_every_device(|device| {
        let mut rod = rod(device, [1.0, 2.0, 3.0])?;
        run(&mut rod)?;
        assert_eq!((rod.u.to_vec()?, rod.time, rod.wall), (vec![24.0, 12.0, 6.0], 24.0, 24.0));
        Ok(())
    });
}

#[test]
fn a_rule_sees_a_total_of_the_step_before() {
    on_every_device(|device| {
        let mut rod = rod(device, [1.0, 2.0, 3.0])?;
        feed_back(&mut rod, 2)?;
        assert_eq!((rod.u.to_vec()?, rod.wall), (vec![35.0, 16.0, 1.0], 87.0));
        Ok(())
    });
}

#[test]
fn patterns_need_no_annotation_and_errors_name_the_field() {
    on_every_device(|device| {
        let mut rod = rod(device, [4.0, 8.0, 12.0])?;
        rebound(&mut rod)?;
        assert_eq!(rod.spare.to_vec()?, [2.0, 3.0, 0.0]);
        assert!(refusal(past_the_end(&mut rod)).contains("`rod.spare`"));
        Ok(())
    });
}

#[test]
fn fields_cost_what_names_do() {
    assert_twins(&BY_FIELDS, &BY_NAMES);
    on_every_device(|device| {
        let from = Grid::from_vec(device, [2, 3], vec![1.0, 0.0, 0.0, 0.0, 0.0, 4.0])?;
        let [mut a, mut b] = [from.try_clone()?, from.try_clone()?];
        by_fields(Borrowed { to: &mut a, from: &from, rate: 0.5 }).and(by_names(&mut b, &from, 0.5))?;
        assert_eq!([a.to_vec()?, b.to_vec()?], [[0.0, 0.5, 0.5, 2.0, 2.0, 0.0]; 2]);
        Ok(())
    });
}

#[test]
fn each_component_may_have_its_own_rule() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [2])?;
        walls(&line(device, &[[1.0, 2.0], [3.0, 4.0]])?, &mut out, 9.0)?;
        assert_eq!(out.to_vec()?, [[[1.0, -2.0], [3.0, 4.0], [6.0, 8.0]], [[1.0, 2.0], [9.0, 4.0], [-1.0, 8.0]]]);
        Ok(())
    });
}
