//! What `mpiexec` or `srun` tells each process about its job.
//!
//! MPI tells the same only to ranks that ask together, and those of another communicator may never ask.

/// The variables with the number of a job's ranks, this one's number on its machine, and how many are there. Slurm's
/// are last, since an `mpiexec` in a batch job passes on those of its own helpers.
const VARIABLES: [[&str; 3]; 5] = [
    ["MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Launch {
    pub ranks: usize,
    /// The number of this rank among those of its machine, and how many they are.
    pub on_machine: [usize; 2],
}

impl Launch {
    pub fn of_this_process() -> Option<Launch> {
        Launch::read(|name| std::env::var(name).ok())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Option<Launch> {
        let number = |name: &str| variable(name)?.parse::<usize>().ok();
        VARIABLES.into_iter().find_map(|[ranks, place, count]| {
            let count = number(count).or_else(|| count_of_machine(&variable(count)?, number("SLURM_NODEID")?))?;
            Some(Launch { ranks: number(ranks)?, on_machine: [number(place)?, count] })
        })
    }
}

/// In Slurm's `counts`, `4(x2),3` stands for 4, 4 and 3.
fn count_of_machine(counts: &str, mut machine: usize) -> Option<usize> {
    for run in counts.split(',') {
        let (count, machines) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        match machine.checked_sub(machines.parse().ok()?) {
            Some(later) => machine = later,
            None => return count.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Option<(usize, [usize; 2])> {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Launch::read(|name| value(name).map(str::to_owned)).map(|launch| (launch.ranks, launch.on_machine))
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let slurm = "SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=2 SLURM_STEP_TASKS_PER_NODE=4(x2),3";
        assert_eq!(read(&format!("{slurm} SLURM_NODEID=1")), Some((11, [2, 4])));
        assert_eq!(read(&format!("{slurm} SLURM_NODEID=2 PMI_SIZE=11")), Some((11, [2, 3])));
        assert_eq!(
            read(&format!("{slurm} SLURM_NODEID=0 PMI_SIZE=6 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2")),
            Some((6, [1, 2]))
        );
        assert_eq!(read("SLURM_LOCALID=0"), None);
    }
}
