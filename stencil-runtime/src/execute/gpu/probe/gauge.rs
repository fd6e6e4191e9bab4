//! Keeps a device's rates, in memory and on disk, and has them measured when they are missing or too old.
//!
//! Other work on the device may have slowed a measurement without showing. So none is kept for good: it lasts longer
//! each time that another confirms it, and is replaced by one that does not.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use stencil_compiler::gpu::cost::{Machine, Rates};

use super::{Measurement, Turns, source};
use crate::backend::Backend;
use crate::backend::cache::{Cache, Key};
use crate::background::without_drivers;
use crate::error::Failure;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const MONTH: Duration = Duration::from_hours(30 * 24);

type Measure<B> = Box<dyn Fn(&B, &Turns) -> Result<Measurement, Failure> + Send + Sync>;

pub(crate) struct Gauge<B> {
    measure: Measure<B>,
    /// The time since 1970.
    clock: Box<dyn Fn() -> Duration + Send + Sync>,
    cache: Cache,
    /// None until the first call.
    current: Mutex<Option<Reading>>,
    pub turns: Turns,
}

#[derive(Clone)]
struct Reading {
    machine: Arc<Machine>,
    term: Term,
    is_measured: bool,
}

impl Reading {
    fn of(backend: &impl Backend, record: Option<Record>) -> Reading {
        let machine = Arc::new(Machine::new(backend.limits().clone(), record.map(|Record(kept, _)| kept.rates)));
        Reading { machine, term: record.map(|Record(_, term)| term).unwrap_or_default(), is_measured: record.is_some() }
    }
}

/// The time for which rates are trusted.
#[derive(Clone, Copy, Default)]
struct Term {
    start: Duration,
    length: Duration,
}

impl Term {
    /// A clock that has been set back ends it too.
    fn covers(self, now: Duration) -> bool {
        now.abs_diff(self.start) < self.length
    }
}

/// What is kept of a device.
#[derive(Clone, Copy)]
struct Record(Measurement, Term);

impl Record {
    /// What takes the place of `old` after a `new` measurement.
    fn after(old: Option<Record>, new: Measurement, now: Duration) -> Record {
        let (kept, length) = match old {
            // The old numbers stay, and with them the plans whose kernels are compiled.
            Some(Record(old, term)) if old.is_sound && new.is_sound && old.rates.agree(new.rates) => {
                (old, (8 * term.length).min(MONTH))
            }
            _ if new.is_sound => (new, HOUR),
            Some(Record(old, _)) if old.is_sound => (old, HOUR),
            // A device that is always busy is not measured every minute.
            Some(Record(_, term)) => (new, (2 * term.length).min(HOUR)),
            None => (new, MINUTE),
        };
        Record(kept, Term { start: now, length })
    }

    fn to_bytes(self) -> Vec<u8> {
        let Record(Measurement { rates, is_sound }, Term { start, length }) = self;
        postcard::to_stdvec(&(rates, is_sound, start, length)).expect("rates are plain data")
    }

    fn from_bytes(bytes: &[u8]) -> Option<Record> {
        let (rates, is_sound, start, length): (Rates, _, _, _) = postcard::from_bytes(bytes).ok()?;
        Some(Record(Measurement { rates, is_sound }, Term { start, length }))
    }
}

impl<B: Backend> Default for Gauge<B> {
    fn default() -> Self {
        Gauge::new(Cache::of_user(), || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), super::measure)
    }
}

impl<B: Backend> Gauge<B> {
    pub fn new(
        cache: Cache,
        clock: impl Fn() -> Duration + Send + Sync + 'static,
        measure: impl Fn(&B, &Turns) -> Result<Measurement, Failure> + Send + Sync + 'static,
    ) -> Self {
        Gauge {
            measure: Box::new(measure),
            clock: Box::new(clock),
            cache,
            current: Mutex::default(),
            turns: Turns::default(),
        }
    }

    /// The device with the rates at hand, however old they are; with nominal ones if it has never been measured.
    pub fn known(&self, backend: &B) -> Arc<Machine> {
        self.reading(backend).machine
    }

    fn reading(&self, backend: &B) -> Reading {
        self.current.lock().unwrap().get_or_insert_with(|| Reading::of(backend, self.load(backend))).clone()
    }

    /// Whether the [`Gauge::known`] rates are the device's own.
    pub fn is_measured(&self) -> bool {
        self.current.lock().unwrap().as_ref().is_some_and(|reading| reading.is_measured)
    }

    pub fn is_stale(&self) -> bool {
        !self.current.lock().unwrap().as_ref().is_some_and(|reading| reading.term.covers((self.clock)()))
    }

    /// Brings its rates up to date, or waits for the thread that does. Tells whether that took any time.
    pub fn refresh(&self, backend: &B) -> bool {
        /// Two `Device`s may be one card, and would disturb each other.
        static MEASURING: Mutex<()> = Mutex::new(());

        if !self.is_stale() {
            return false;
        }
        let _turn = without_drivers(|| MEASURING.lock().unwrap_or_else(PoisonError::into_inner));
        if !self.is_stale() {
            return true;
        }
        let (stored, now) = (self.load(backend), (self.clock)());
        let fresh = stored.filter(|Record(_, term)| term.covers(now));
        let reading = match fresh.map_or_else(|| self.renew(backend, stored, now), Ok) {
            Ok(record) => Reading::of(backend, Some(record)),
            Err(failure) => {
                tracing::debug!(%failure, "no rates were measured");
                Reading { term: Term { start: now, length: MINUTE }, ..self.reading(backend) }
            }
        };
        *self.current.lock().unwrap() = Some(reading);
        true
    }

    fn renew(&self, backend: &B, old: Option<Record>, now: Duration) -> Result<Record, Failure> {
        let new @ Measurement { rates, is_sound } = (self.measure)(backend, &self.turns)?;
        tracing::debug!(?rates, is_sound, "measured the device");
        let record = Record::after(old, new, now);
        self.cache.put(key(backend), &record.to_bytes());
        Ok(record)
    }

    fn load(&self, backend: &B) -> Option<Record> {
        Record::from_bytes(&self.cache.get(key(backend))?)
    }
}

fn key(backend: &impl Backend) -> Key {
    Key::new(&["rates", env!("CARGO_PKG_VERSION"), &source::module(backend.limits()).source, &backend.identity()])
}
