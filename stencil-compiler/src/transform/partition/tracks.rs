//! A *track* is a set of axes, of grids and of loops, that must be split together.
//!
//! `forall (i, j) in u { u += v[j]; }` has two: `i` with axis 0 of `u`, and `j` with axis 1 of `u` and axis 0 of `v`.

use stencil_ir::{Graph, GridId, Subscript, Sweep};

/// Numbers that have been joined into sets.
struct Sets(Vec<usize>);

impl Sets {
    fn new(count: usize) -> Sets {
        Sets((0..count).collect())
    }

    fn first(&self, mut member: usize) -> usize {
        while self.0[member] != member {
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [a, b].map(|member| self.first(member));
        self.0[a.max(b)] = a.min(b);
    }

    /// The set of each number, counting the sets from zero.
    fn numbered(&self) -> Vec<usize> {
        let firsts: Vec<usize> = (0..self.0.len()).filter(|&member| self.0[member] == member).collect();
        (0..self.0.len()).map(|member| firsts.partition_point(|&first| first < self.first(member))).collect()
    }
}

/// A *track* is a set of axes that are tied by plain subscripts. In `v[i, j] = u[i - 1, j] * w[j]`, one track has
/// `i` and axis 0 of `u` and `v`, and the other has `j`, their axis 1 and the axis of `w`.
#[derive(Clone, Debug)]
pub struct Tracks {
    /// The track of each axis of each grid.
    pub of_grid: Vec<Vec<usize>>,
    /// The track of each axis of each stage.
    pub of_stage: Vec<Vec<usize>>,
    /// For each track, a number that it shares with those that it meets in a grid or a stage, however indirectly.
    pub family: Vec<usize>,
    /// For each grid, a number that it shares with those that it is swapped with.
    pub group: Vec<usize>,
}

impl Tracks {
    pub(super) fn of(graph: &Graph) -> Tracks {
        let mut count = 0;
        let mut number_axes = |rank: usize| -> Vec<usize> {
            count += rank;
            (count - rank..count).collect()
        };
        let mut of_grid: Vec<_> = graph.grids.iter().map(|grid| number_axes(grid.rank())).collect();
        let mut of_stage: Vec<_> = graph.stages.iter().map(|stage| number_axes(stage.rank())).collect();

        let (mut tracks, mut groups) = (Sets::new(count), Sets::new(of_grid.len()));
        graph.results.iter().enumerate().for_each(|(grid, result)| groups.join(grid, result.grid.0));
        for (stage, own) in graph.stages.iter().zip(&of_stage) {
            let mut follow = |grid: GridId, subscripts: &[Subscript]| {
                for (subscript, &followed) in subscripts.iter().zip(&of_grid[grid.0]) {
                    if let Subscript::Along { axis, .. } = *subscript {
                        tracks.join(own[axis], followed);
                    }
                }
            };
            let aligned: Vec<_> = Subscript::aligned(stage.rank()).collect();
            stage.updates().iter().for_each(|update| follow(update.version.grid, &aligned));
            let writes = stage.sweep().into_iter().flat_map(Sweep::writes);
            writes.for_each(|(made, write)| follow(made.grid, &write.subscripts));
            for (read, _) in graph.nodes.reads(stage.values()) {
                follow(read.grid, &read.subscripts);
                groups.join(read.grid.0, read.version.grid.0);
            }
            for (gather, _) in graph.nodes.gathers(stage.values()) {
                groups.join(gather.grid.0, gather.version.grid.0);
            }
            stage.changes().for_each(|(version, previous)| groups.join(version.grid.0, previous.grid.0));
        }
        for (grid, axes) in of_grid.iter().enumerate() {
            axes.iter().zip(&of_grid[groups.first(grid)]).for_each(|(&axis, &other)| tracks.join(axis, other));
        }

        let numbers = tracks.numbered();
        let mut families = Sets::new(numbers.iter().max().map_or(0, |last| last + 1));
        for axes in of_grid.iter_mut().chain(&mut of_stage) {
            axes.iter_mut().for_each(|axis| *axis = numbers[*axis]);
            axes.windows(2).for_each(|pair| families.join(pair[0], pair[1]));
        }
        Tracks { of_grid, of_stage, family: families.numbered(), group: groups.numbered() }
    }

    /// How many tracks there are.
    pub fn count(&self) -> usize {
        self.family.len()
    }
}
