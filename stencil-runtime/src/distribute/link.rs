//! Messages between the ranks.
//!
//! Every collective operation of the runtime begins with [`Link::agree`], and so does a rank's exit. A rank that
//! fails, does something else or leaves is therefore always met there, and nobody waits for it.

use super::environment::{self, Environment, in_turn, lock};
use super::errors::{decode, encode};
use super::launcher::Launch;
use super::shared_file::SharedFile;
use crate::device::{WriteAt, digest};
use crate::error::{Error, Result};
use mpi::collective::SystemOperation;
use mpi::request::{self, LocalScope, Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use std::fs::File;
use std::hash::Hash;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

/// MPI counts in 32 bits.
const LONGEST_MESSAGE: usize = 1 << 30;

/// MPI and the link to all ranks, if they were started here and so must be ended here.
static WORLD: Mutex<Option<(Arc<Mutex<Link>>, Environment)>> = Mutex::new(None);

pub(super) struct Link {
    /// A duplicate, so that no message is mistaken for one of the user's.
    ranks: ManuallyDrop<SimpleCommunicator>,
    pub rank: usize,
    pub size: usize,
    /// The number of this rank among the job's on its machine, and how many they are.
    pub on_machine: [usize; 2],
    /// The first rank that was seen to leave. Nothing is sent after that.
    gone: Option<usize>,
}

// SAFETY: a communicator is a handle that any thread may hold, and `environment` checks which may use it.
unsafe impl Send for Link {}

/// The link to all ranks of the job. It starts MPI unless the user has.
pub(super) fn world() -> Result<Arc<Mutex<Link>>> {
    let mut world = lock(&WORLD);
    if let Some((link, _)) = &*world {
        return Ok(link.clone());
    }
    let environment = Environment::start()?;
    let link = Link::among(&SimpleCommunicator::world())?;
    if let Some(environment) = environment {
        *world = Some((link.clone(), environment));
        // SAFETY: the function takes nothing, and lives as long as the process.
        unsafe { libc::atexit(leave_the_job) };
    }
    Ok(link)
}

extern "C" fn leave_the_job() {
    let Some((link, environment)) = lock(&WORLD).take() else { return };
    // In the middle of an operation, the launcher must take this exit for a crash and end the others.
    if let Ok(mut link) = link.try_lock()
        && !mpi::environment::is_finalized()
    {
        link.leave();
        environment.end();
    }
}

/// The number of this rank among the job's on its machine, and how many they are. `ranks` may be only some of them.
fn place_on_machine(ranks: &SimpleCommunicator) -> [usize; 2] {
    let (near, job) = (ranks.split_shared(0), SimpleCommunicator::world());
    let [place, count] = [near.rank(), near.size()].map(|number| number as usize);
    match Launch::of_this_process() {
        _ if ranks.size() == job.size() => [place, count],
        Some(launch) if launch.ranks == job.size() as usize => launch.on_machine,
        // Launchers give the ranks of a machine consecutive numbers by default.
        _ => [job.rank() as usize, count],
    }
}

impl Link {
    pub fn among(ranks: &dyn Communicator) -> Result<Arc<Mutex<Link>>> {
        environment::verify()?;
        let link = together(ranks, || {
            let ranks = ranks.duplicate();
            let ([rank, size], on_machine) =
                ([ranks.rank(), ranks.size()].map(|n| n as usize), place_on_machine(&ranks));
            Link { ranks: ManuallyDrop::new(ranks), rank, size, on_machine, gone: None }
        });
        Ok(Arc::new(Mutex::new(link)))
    }

    /// Refuses a job whose processes have not found each other. Each would do all the work, and overwrite the files.
    pub fn verify_launch(&self) -> Result<()> {
        match Launch::of_this_process() {
            Some(Launch { ranks: ranks @ 2.., .. }) if in_turn(|| SimpleCommunicator::world().size()) == 1 => {
                Err(Error::Distribution(format!(
                    "{ranks} processes were launched, but MPI sees only this one\nhelp: use the `mpiexec` of the MPI \
                     that the program was built with, or give `srun` its `--mpi=pmix` or `--mpi=pmi2`"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Has `write` put this rank's bytes into the file at a path, which all ranks have opened.
    pub fn write_file<R>(&self, file: (&Path, &File), write: impl FnOnce(WriteAt<'_>) -> R) -> io::Result<R> {
        together(&*self.ranks, || {
            SharedFile::write(&self.ranks, file, |file| write(&|position, bytes| file.write_at(position, bytes)))
        })
    }

    /// `outcome`, if every rank is about the same `task` and has succeeded. Otherwise an error, on all.
    pub fn agree<T>(&mut self, task: impl Hash, outcome: Result<T>) -> Result<T> {
        self.verdict(digest(task), outcome.as_ref().err()).and(outcome)
    }

    /// An error if the ranks are about different tasks, or if only some have a `failure`.
    pub fn verdict(&mut self, task: u64, failure: Option<&Error>) -> Result<()> {
        let task = (task >> 2) as i64;
        let [highest, lowest, failed, succeeded] =
            self.vote(false, [task, -task, self.mark(failure.is_some()), failure.is_none().into()])?;
        if failed > 0 && succeeded > 0 {
            let rank = self.size - failed as usize;
            return Err(decode(&self.broadcast(rank, failure.map(encode).unwrap_or_default()), rank));
        }
        if failed == 0 && highest != -lowest {
            return Err(Error::Distribution(
                "the ranks are not making the same call\nhelp: all must use a distributed device in the same order, \
                 with the same shapes, numbers and paths, and the same cells for a replicated grid"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Positive if `condition` holds, and greater for a lower rank.
    fn mark(&self, condition: bool) -> i64 {
        if condition { (self.size - self.rank) as i64 } else { 0 }
    }

    /// The greatest of each number, unless a rank has left.
    fn vote(&mut self, is_leaving: bool, [a, b, c, d]: [i64; 4]) -> Result<[i64; 4]> {
        environment::verify()?;
        let mut greatest = [0; 5];
        if self.gone.is_none() {
            greatest = self.greatest([a, b, c, d, self.mark(is_leaving)]);
            self.gone = (greatest[4] > 0).then(|| self.size - greatest[4] as usize);
        }
        match (self.gone, greatest) {
            (Some(rank), _) => Err(Error::Distribution(format!("rank {rank} has stopped before this call"))),
            (None, [a, b, c, d, _]) => Ok([a, b, c, d]),
        }
    }

    fn leave(&mut self) {
        let _ = self.vote(true, [0; 4]);
    }

    /// Ends all ranks at once, for when this one cannot go on with what they are waiting for.
    pub fn abort(&self) -> ! {
        self.ranks.abort(101)
    }

    pub fn greatest<const N: usize>(&self, own: [i64; N]) -> [i64; N] {
        greatest(&*self.ranks, own)
    }

    /// Replaces `bytes` by the exclusive or of all ranks'.
    pub fn xor(&self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(crate::device::part::CHUNK_BYTES) {
            let own = chunk.to_vec();
            request::scope(|scope| {
                complete(|| {
                    [self.ranks.immediate_all_reduce_into(scope, &own[..], chunk, SystemOperation::bitwise_xor())]
                });
            });
        }
    }

    /// The `bytes` of `root`.
    pub fn broadcast(&self, root: usize, mut bytes: Vec<u8>) -> Vec<u8> {
        let [length] = self.greatest([if self.rank == root { bytes.len() as i64 } else { 0 }]);
        bytes.resize(length as usize, 0);
        self.broadcast_into(root, &mut bytes);
        bytes
    }

    fn broadcast_into(&self, root: usize, bytes: &mut [u8]) {
        let root = in_turn(|| self.ranks.process_at_rank(root as i32));
        request::scope(|scope| {
            complete(|| bytes.chunks_mut(LONGEST_MESSAGE).map(|chunk| root.immediate_broadcast_into(scope, chunk)))
        });
    }

    /// Replaces `bytes` by all ranks', combined in a fixed order. `combine` takes in those of higher ranks.
    pub fn reduce(&self, bytes: &mut [u8], combine: impl Fn(&mut [u8], &[u8])) {
        let mut other = vec![0; bytes.len()];
        for distance in (0..).map(|level| 1 << level).take_while(|&distance| distance < self.size) {
            if self.rank & distance != 0 {
                self.exchange(vec![(self.rank - distance, bytes)], Vec::new());
                break;
            }
            if self.rank + distance < self.size {
                self.exchange(Vec::new(), vec![(self.rank + distance, &mut other)]);
                combine(bytes, &other);
            }
        }
        self.broadcast_into(0, bytes);
    }

    /// Hands each rank its list, and gives the list that each had for this one.
    pub fn swap_lists(&self, lists: &[Vec<i64>]) -> Vec<Vec<i64>> {
        let (lengths, mut expected): (Vec<i64>, _) =
            (lists.iter().map(|list| list.len() as i64).collect(), vec![0_i64; self.size]);
        request::scope(|scope| {
            let into = &mut expected[..];
            complete(|| [self.ranks.immediate_all_to_all_into(scope, &lengths[..], into)]);
        });
        let mut received: Vec<Vec<i64>> = expected.iter().map(|&length| vec![0; length as usize]).collect();
        self.exchange(
            lists.iter().map(|list| bytemuck::cast_slice(list)).enumerate().collect(),
            received.iter_mut().map(|list| bytemuck::cast_slice_mut(list)).enumerate().collect(),
        );
        received
    }

    /// Sends and receives bytes, each with the other rank. Empty ones make no message.
    pub fn exchange(&self, sends: Vec<(usize, &[u8])>, receives: Vec<(usize, &mut [u8])>) {
        request::scope(|scope| {
            complete(|| {
                let mut requests = Vec::new();
                for (rank, bytes) in receives {
                    let from = self.ranks.process_at_rank(rank as i32);
                    let chunks = bytes.chunks_mut(LONGEST_MESSAGE);
                    requests.extend(chunks.map(|chunk| from.immediate_receive_into(scope, chunk)));
                }
                for (rank, bytes) in sends {
                    let to = self.ranks.process_at_rank(rank as i32);
                    requests.extend(bytes.chunks(LONGEST_MESSAGE).map(|chunk| to.immediate_send(scope, chunk)));
                }
                requests
            });
        });
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if environment::verify().is_ok() {
            self.leave();
            // SAFETY: it is not used again.
            in_turn(|| unsafe { ManuallyDrop::drop(&mut self.ranks) });
        }
    }
}

/// The greatest of each number over `ranks`.
fn greatest<const N: usize>(ranks: &dyn Communicator, own: [i64; N]) -> [i64; N] {
    let mut greatest = [0; N];
    request::scope(|scope| {
        let into = &mut greatest[..];
        complete(|| [ranks.immediate_all_reduce_into(scope, &own[..], into, SystemOperation::max())]);
    });
    greatest
}

/// Makes `calls` to MPI that wait for all of `ranks`.
fn together<R>(ranks: &dyn Communicator, calls: impl FnOnce() -> R) -> R {
    environment::together(|is_true| greatest(ranks, [(!is_true).into()]) == [0], calls)
}

/// Waits for the requests that `start` makes. It polls, since MPI's own waits spin on a core that the engine or another
/// rank could use, and would keep other threads from their turn.
fn complete<'a: 's, 's, D: ?Sized + 'a, I>(start: impl FnOnce() -> I)
where
    I: IntoIterator<Item = Request<'a, D, &'s LocalScope<'a>>>,
{
    const YIELDING: Duration = Duration::from_micros(200);
    const LONGEST_SLEEP: Duration = Duration::from_micros(500);
    let (mut open, since): (Vec<_>, _) = (in_turn(|| start().into_iter().collect()), Instant::now());
    loop {
        open = in_turn(|| open.into_iter().filter_map(|request| request.test().err()).collect());
        match since.elapsed() {
            _ if open.is_empty() => return,
            waited if waited < YIELDING => thread::yield_now(),
            waited => thread::sleep(LONGEST_SLEEP.min(waited / 64)),
        }
    }
}
