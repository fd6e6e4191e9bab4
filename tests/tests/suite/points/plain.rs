//! Interpolation and spreading as their definitions read.

/// A boundary rule.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Periodic,
    Clamp,
    Reflect,
    Mirror,
    Constant(f64),
    OddReflect(f64),
    OddMirror(f64),
}

/// A read of `index` gives `sign * cells[cell] + offset`.
struct Landing {
    cell: usize,
    sign: f64,
    offset: f64,
}

/// One bounce at a time.
fn land(rules: [Side; 2], n: i64, index: i64) -> Landing {
    if (0..n).contains(&index) {
        return Landing { cell: index as usize, sign: 1.0, offset: 0.0 };
    }
    let rule = rules[usize::from(index >= n)];
    let gap = i64::from(!matches!(rule, Side::Mirror | Side::OddMirror(_)) || n == 1);
    let image = if index < 0 { -gap - index } else { 2 * (n - 1) + gap - index };
    match rule {
        Side::Periodic => land(rules, n, index.rem_euclid(n)),
        Side::Clamp => land(rules, n, index.clamp(0, n - 1)),
        Side::Reflect | Side::Mirror => land(rules, n, image),
        Side::Constant(x) => Landing { cell: 0, sign: 0.0, offset: x },
        Side::OddReflect(x) | Side::OddMirror(x) => {
            let Landing { cell, sign, offset } = land(rules, n, image);
            Landing { cell, sign: -sign, offset: 2.0 * x - offset }
        }
    }
}

/// The cells of a grid, by their place in row-major order, and their rules.
#[derive(Clone, Copy)]
pub struct Space<const RANK: usize> {
    pub shape: [usize; RANK],
    pub rules: [[Side; 2]; RANK],
}

impl<const RANK: usize> Space<RANK> {
    /// The cells around `position` that have any weight, in row-major order.
    fn corners(self, position: [f64; RANK]) -> Vec<(f64, Landing)> {
        let mut corners = vec![(1.0, Landing { cell: 0, sign: 1.0, offset: 0.0 })];
        for ((x, n), rules) in position.into_iter().zip(self.shape).zip(self.rules) {
            // Every pair of rules repeats after this distance, so a far walk may skip some multiples of it.
            let cycle = (4 * n * (2 * n - 1) * (2 * n - 2).max(1)) as f64;
            let x = if x.abs() > 1e6 { x % cycle + cycle.copysign(x) } else { x };
            let (below, past) = (x.floor() as i64, x - x.floor());
            let sides = [(below, 1.0 - past), (below + 1, past)].into_iter().filter(|&(_, weight)| weight != 0.0);
            let pairs = corners.iter().flat_map(|corner| sides.clone().map(move |side| (corner, side)));
            let extended = pairs.map(|((weight, outer), (index, share))| {
                let Landing { cell, sign, offset } = land(rules, n as i64, index);
                let (sign, offset) = (outer.sign * sign, outer.offset + outer.sign * offset);
                (weight * share, Landing { cell: outer.cell * n + cell, sign, offset })
            });
            corners = extended.collect();
        }
        corners
    }

    pub fn read(self, cells: &[f64], position: [f64; RANK]) -> f64 {
        self.corners(position).iter().map(|(weight, to)| weight * (to.sign * cells[to.cell] + to.offset)).sum()
    }

    pub fn spread(self, cells: &mut [f64], position: [f64; RANK], amount: f64) {
        for (weight, to) in self.corners(position).into_iter().filter(|(_, to)| to.sign != 0.0) {
            cells[to.cell] += weight * to.sign * amount;
        }
    }
}
