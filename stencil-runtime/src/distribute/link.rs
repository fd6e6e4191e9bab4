//! The only file that talks to MPI.
//!
//! Every collective operation of the runtime begins with [`Link::agree`], and so does a rank's exit. A rank that
//! fails, does something else or leaves is therefore always met there, and nobody waits for it.

use crate::error::{Error, Result};
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::request::{self, LocalScope, Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use mpi::{Threading, environment};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// MPI counts in 32 bits.
const LONGEST_MESSAGE: usize = 1 << 30;

/// MPI and the link to all ranks, if they were started here and so must be ended here.
static WORLD: Mutex<Option<(Arc<Mutex<Link>>, Universe)>> = Mutex::new(None);

pub(super) struct Link {
    /// A duplicate, so that no message is mistaken for one of the user's.
    ranks: ManuallyDrop<SimpleCommunicator>,
    pub rank: usize,
    pub size: usize,
    /// The number of this rank among those of its machine, and how many they are.
    pub on_machine: [usize; 2],
    /// The first rank that was seen to leave. Nothing is sent after that.
    gone: Option<usize>,
}

// SAFETY: a communicator is a handle that any thread may use, one at a time, and a link is only reached through a mutex.
unsafe impl Send for Link {}

/// A panic leaves nothing half done in what these mutexes guard, or else it ends the job.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The link to all ranks of the job. It starts MPI unless the user has.
pub(super) fn world() -> Result<Arc<Mutex<Link>>> {
    let mut world = lock(&WORLD);
    if let Some((link, _)) = &*world {
        return Ok(link.clone());
    }
    if environment::is_finalized() {
        return Err(Error::Distribution("MPI has been finalised, and cannot be started again".into()));
    }
    let universe = mpi::initialize_with_threading(Threading::Serialized);
    let link = Link::among(&SimpleCommunicator::world());
    if let Some((universe, _)) = universe {
        *world = Some((link.clone(), universe));
        // SAFETY: the function takes nothing, and lives as long as the process.
        unsafe { libc::atexit(finalise) };
    }
    Ok(link)
}

extern "C" fn finalise() {
    let Some((link, universe)) = lock(&WORLD).take() else { return };
    match link.try_lock() {
        Ok(mut link) if !environment::is_finalized() => link.leave(),
        // In the middle of an operation, the launcher must take this exit for a crash and end the others.
        _ => std::mem::forget(universe),
    };
}

impl Link {
    pub fn among(ranks: &dyn Communicator) -> Arc<Mutex<Link>> {
        let place = |ranks: &SimpleCommunicator| [ranks.rank(), ranks.size()].map(|number| number as usize);
        let ranks = ranks.duplicate();
        let ([rank, size], on_machine) = (place(&ranks), place(&ranks.split_shared(0)));
        Arc::new(Mutex::new(Link { ranks: ManuallyDrop::new(ranks), rank, size, on_machine, gone: None }))
    }

    /// `outcome`, if every rank is about the same `task` and has succeeded. Otherwise an error, on all.
    pub fn agree<T>(&mut self, task: impl Hash, outcome: Result<T>) -> Result<T> {
        let mut hasher = DefaultHasher::new();
        task.hash(&mut hasher);
        let task = (hasher.finish() >> 2) as i64;
        let [highest, lowest, failed, succeeded] =
            self.vote(false, [task, -task, self.mark(outcome.is_err()), outcome.is_ok().into()])?;
        if failed > 0 && succeeded > 0 {
            let rank = self.size - failed as usize;
            let told = self.broadcast(rank, outcome.as_ref().err().map(encode).unwrap_or_default());
            return Err(decode(&told, rank));
        }
        if failed == 0 && highest != -lowest {
            return Err(Error::Distribution(
                "the ranks are not making the same call\nhelp: all must use a distributed device in the same order, \
                 with the same shapes and numbers"
                    .into(),
            ));
        }
        outcome
    }

    /// Positive if `condition` holds, and greater for a lower rank.
    fn mark(&self, condition: bool) -> i64 {
        if condition { (self.size - self.rank) as i64 } else { 0 }
    }

    /// The greatest of each number, unless a rank has left.
    fn vote(&mut self, is_leaving: bool, [a, b, c, d]: [i64; 4]) -> Result<[i64; 4]> {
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
        let mut greatest = [0; N];
        request::scope(|scope| {
            wait([self.ranks.immediate_all_reduce_into(scope, &own[..], &mut greatest[..], SystemOperation::max())]);
        });
        greatest
    }

    /// Replaces `bytes` by the exclusive or of all ranks'.
    pub fn xor(&self, bytes: &mut [u8]) {
        for piece in bytes.chunks_mut(crate::grid::part::CHUNK_BYTES) {
            let own = piece.to_vec();
            request::scope(|scope| {
                wait([self.ranks.immediate_all_reduce_into(scope, &own[..], piece, SystemOperation::bitwise_xor())]);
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
        let root = self.ranks.process_at_rank(root as i32);
        request::scope(|scope| {
            wait(bytes.chunks_mut(LONGEST_MESSAGE).map(|piece| root.immediate_broadcast_into(scope, piece)))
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
        request::scope(|scope| wait([self.ranks.immediate_all_to_all_into(scope, &lengths[..], &mut expected[..])]));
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
            let mut requests = Vec::new();
            for (rank, bytes) in receives {
                let from = self.ranks.process_at_rank(rank as i32);
                requests
                    .extend(bytes.chunks_mut(LONGEST_MESSAGE).map(|piece| from.immediate_receive_into(scope, piece)));
            }
            for (rank, bytes) in sends {
                let to = self.ranks.process_at_rank(rank as i32);
                requests.extend(bytes.chunks(LONGEST_MESSAGE).map(|piece| to.immediate_send(scope, piece)));
            }
            wait(requests);
        });
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if !environment::is_finalized() {
            self.leave();
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.ranks) };
        }
    }
}

/// Polls, since MPI's own waits spin on a core that the engine or another rank could use.
fn wait<'a: 's, 's, D: ?Sized + 'a>(requests: impl IntoIterator<Item = Request<'a, D, &'s LocalScope<'a>>>) {
    const YIELDING: Duration = Duration::from_micros(200);
    const LONGEST_SLEEP: Duration = Duration::from_micros(500);
    let (mut open, start): (Vec<_>, _) = (requests.into_iter().collect(), Instant::now());
    loop {
        open = open.into_iter().filter_map(|request| request.test().err()).collect();
        match start.elapsed() {
            _ if open.is_empty() => return,
            waited if waited < YIELDING => thread::yield_now(),
            waited => thread::sleep(LONGEST_SLEEP.min(waited / 64)),
        }
    }
}

/// The errors that are a message and nothing else.
const PLAIN_ERRORS: [fn(String) -> Error; 8] = [
    Error::Device,
    Error::Shape,
    Error::OutOfBounds,
    Error::ZeroDivisor,
    Error::Argument,
    Error::MixedDevices,
    Error::OutOfMemory,
    Error::Distribution,
];

fn encode(error: &Error) -> Vec<u8> {
    let is_alike =
        |make: &fn(String) -> Error| std::mem::discriminant(&make(String::new())) == std::mem::discriminant(error);
    let told: (usize, String, String) = match error {
        Error::Read { path, cause } => (PLAIN_ERRORS.len(), path.display().to_string(), cause.to_string()),
        Error::Write { path, cause } => (PLAIN_ERRORS.len() + 1, path.display().to_string(), cause.to_string()),
        Error::NoDevice { name, reason } => (PLAIN_ERRORS.len() + 2, name.clone(), reason.clone()),
        _ => (PLAIN_ERRORS.iter().position(is_alike).unwrap_or(0), String::new(), error.to_string()),
    };
    postcard::to_stdvec(&told).expect("it is plain data")
}

fn decode(bytes: &[u8], rank: usize) -> Error {
    let (kind, name, message): (usize, String, String) =
        postcard::from_bytes(bytes).expect("the ranks run one program");
    let message = format!("on rank {rank}: {message}");
    match kind.checked_sub(PLAIN_ERRORS.len()) {
        None => PLAIN_ERRORS[kind](message),
        Some(0) => Error::Read { path: name.into(), cause: io::Error::other(message) },
        Some(1) => Error::Write { path: name.into(), cause: io::Error::other(message) },
        Some(_) => Error::NoDevice { name, reason: message },
    }
}
