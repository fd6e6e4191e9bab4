//! Runs a program on many processes, each with an ordinary engine and a share of the grids.
//!
//! | file | what it covers |
//! |---|---|
//! | `partition`, `grids` | where cells live, and their way in and out |
//! | `form`, `division`, `phases`, `summary`, `task` | how a call's work is divided, and what is refused |
//! | `window`, `needs`, `subdomains`, `schedule` | the halos, the interior and the bands, and the messages |
//! | `call`, `workspace`, `staging`, `time_tiles`, `ledger`, `merge` | running it |
//! | `environment`, `link`, `errors`, `shared_file` | MPI: its threads, its messages and its files |
//! | `launcher`, `choice` | the GPU and the cores of each rank |

mod call;
mod choice;
mod division;
mod environment;
mod errors;
mod form;
mod grids;
mod launcher;
mod ledger;
mod link;
mod merge;
mod needs;
mod partition;
mod phases;
mod schedule;
mod shared_file;
mod staging;
mod subdomains;
mod summary;
mod task;
mod time_tiles;
mod window;
mod workspace;

use crate::device::lent::Lent;
use crate::device::{AnyGrid, Device, Ranks, WriteAt};
use crate::error::{Error, Result};
use crate::execute::executable::Executable;
use crate::report::Execution;
use environment::lock;
use form::Form;
use link::Link;
use mpi::traits::Communicator;
use partition::Partition;
use rayon::ThreadPool;
use std::any::Any;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::AddAssign;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_ir::{Call, Cells, MAX_RANK, Type};
use summary::MAX_DEPTH;
use workspace::Kept;

/// The settings of a distributed device. [`Device::distributed`] takes the defaults.
///
/// ```no_run
/// use stencil_runtime::Distribution;
///
/// let device = Distribution::new().device("opencl").split(&[4, 2, 1]).depth(3).open()?;
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Distribution<'a> {
    device: Option<String>,
    splits: Vec<Vec<usize>>,
    depth: Option<u64>,
    communicator: Option<&'a dyn Communicator>,
}

impl<'a> Distribution<'a> {
    /// The defaults.
    pub fn new() -> Distribution<'a> {
        Distribution::default()
    }

    /// Has each rank open the device of this name, and not that of [`Device::auto`]. With `cuda` or `opencl`, the
    /// ranks of a machine take its GPUs in turn.
    pub fn device(self, name: &str) -> Self {
        Distribution { device: Some(name.to_owned()), ..self }
    }

    /// Cuts each grid of `parts.len()` axes into so many parts along each, whose product is the number of ranks.
    /// Other grids are cut for the least surface.
    pub fn split(mut self, parts: &[usize]) -> Self {
        self.splits.insert(0, parts.to_vec());
        self
    }

    /// Exchanges halos once in so many time steps, from 1 to 1,024, where the program allows it. By default they are
    /// as deep as keeps them thin beside a rank's share.
    pub fn depth(self, steps: usize) -> Self {
        Distribution { depth: Some(steps as u64), ..self }
    }

    /// Uses these ranks, and not all of the job's. They share each machine's GPUs and cores with the job's others.
    pub fn communicator(self, ranks: &'a impl Communicator) -> Self {
        Distribution { communicator: Some(ranks), ..self }
    }

    /// The device. All ranks call this together. Unless the program has started MPI, this does, and MPI then ends
    /// with the process. If the program has, at a thread level below `Serialized`, only that thread may use the device.
    pub fn open(self) -> Result<Device> {
        let shared = self.communicator.map_or_else(link::world, Link::among)?;
        let mut link = lock(&shared);
        let opened = link.verify_launch().and_then(|()| self.verify(link.size)).and_then(|()| {
            let cluster = Cluster {
                link: shared.clone(),
                rank: link.rank,
                ranks: link.size,
                splits: self.splits.clone(),
                depth: self.depth,
                threads: choice::threads(link.on_machine[1])?,
                partitions: Mutex::default(),
                forms: Mutex::default(),
                kept: Mutex::default(),
                traffic: Mutex::default(),
            };
            let engine = choice::engine(self.device.as_deref(), link.on_machine[0])?;
            Device::new(engine, Some(Box::new(cluster))).with_environment()
        });
        link.agree(("open", &self.splits, self.depth), opened)
    }

    fn verify(&self, ranks: usize) -> Result<()> {
        let fits = |parts: &&Vec<usize>| {
            (1..=MAX_RANK).contains(&parts.len()) && parts.iter().copied().fold(1, usize::saturating_mul) == ranks
        };
        if let Some(parts) = self.splits.iter().find(|parts| !fits(parts)) {
            let help = format!("give a count for each of 1 to 4 axes, with the product {ranks}");
            return Err(Error::Argument(format!("the split {parts:?} does not suit {ranks} ranks\nhelp: {help}")));
        }
        match self.depth {
            Some(depth) if !(1..=MAX_DEPTH).contains(&depth) => {
                Err(Error::Argument(format!("the depth of halos is {depth}, but must be from 1 to {MAX_DEPTH} steps")))
            }
            _ => Ok(()),
        }
    }
}

/// The cells that this rank has sent to others for its device's segments. Totals, and what [`Grid`](crate::Grid)'s own
/// methods move, are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// One goes to each neighbour in each exchange.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// How long it has waited for messages with nothing to compute.
    pub waited: Duration,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Traffic) {
        self.messages += other.messages;
        self.bytes += other.bytes;
        self.waited += other.waited;
    }
}

/// What makes a device distributed.
pub(crate) struct Cluster {
    link: Arc<Mutex<Link>>,
    pub rank: usize,
    pub ranks: usize,
    splits: Vec<Vec<usize>>,
    depth: Option<u64>,
    /// The engine runs here, while the caller's thread attends to MPI.
    threads: ThreadPool,
    /// Shapes of earlier grids, with how they were cut.
    partitions: Mutex<Vec<(Vec<usize>, Partition)>>,
    /// By the id of the executable.
    forms: Mutex<HashMap<u64, Arc<Form>>>,
    kept: Mutex<Kept>,
    traffic: Mutex<Traffic>,
}

impl Ranks for Cluster {
    fn own(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.ranks
    }

    fn verdict(&self, task: u64, failure: Option<&Error>) -> Result<()> {
        lock(&self.link).verdict(task, failure)
    }

    fn least(&self, number: usize) -> usize {
        lock(&self.link).greatest([-i64::try_from(number).unwrap_or(i64::MAX)])[0].unsigned_abs() as usize
    }

    fn broadcast(&self, path: Option<&Path>) -> PathBuf {
        let bytes = path.map(|path| path.as_os_str().as_bytes().to_vec()).unwrap_or_default();
        OsString::from_vec(lock(&self.link).broadcast(0, bytes)).into()
    }

    fn write_file(&self, file: (&Path, &File), write: &dyn Fn(WriteAt<'_>) -> Result<()>) -> io::Result<Result<()>> {
        lock(&self.link).write_file(file, write)
    }

    fn zeros(&self, device: &Device, cell: (Type, usize), shape: &[usize], replicates: bool) -> Result<Vec<AnyGrid>> {
        self.shares(device, cell, shape, replicates)
    }

    fn read(&self, components: &[AnyGrid], cells: &Cells, zeros: Result<&mut [u8]>) -> Result<()> {
        self.gather(components, cells, zeros)
    }

    fn write(&self, components: &mut [AnyGrid], cells: &Cells, bytes: &[u8]) -> Result<()> {
        grids::scatter(components, cells, bytes)
    }

    fn run(&self, device: &Device, segment: &Executable, lent: &mut [Lent<'_>], call: &Call) -> Result<Execution> {
        let form = lock(&self.forms).entry(segment.id).or_insert_with(|| Form::of(segment).into()).clone();
        self.call(device, (segment, &form), lent, call.clone())
    }
}

fn cluster(device: &Device) -> Option<&Cluster> {
    (device.ranks()? as &dyn Any).downcast_ref()
}

/// The number by which a rank has chosen its GPU, and among how many it has divided its machine's cores.
#[cfg(feature = "testing")]
pub fn place_on_machine(device: &Device) -> Option<[usize; 2]> {
    cluster(device).map(|cluster| lock(&cluster.link).on_machine)
}

impl Device {
    /// Like [`Device::auto`], but with each grid split among the processes that `mpiexec` started.
    ///
    /// All ranks must then use the device and its grids in the same order, with the same arguments. An error on one is
    /// an error on all. [`Distribution`] has the settings.
    pub fn distributed() -> Result<Device> {
        Distribution::new().open()
    }

    /// What this rank has sent so far; nothing, unless the device is distributed.
    pub fn traffic(&self) -> Traffic {
        cluster(self).map(|cluster| *lock(&cluster.traffic)).unwrap_or_default()
    }
}
