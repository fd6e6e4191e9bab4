//! Plans follow the rates of the card at hand, which may be slow at `f64`, or busy when it is measured.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_runtime::testing::cost::{Machine, Rates};
use stencil_runtime::testing::{Measurement, idle_emulator, limits};
use stencil_runtime::{Device, Grid, Result, stencil};
use tempfile::TempDir;

stencil! {
    fn heat(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u += 0.2 * laplace::<2>(u); }
        }
        Ok(())
    }
}

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

/// A machine with one card, and one cache.
struct Host {
    state: Arc<Mutex<State>>,
    cache: TempDir,
}

struct State {
    now: Duration,
    /// What the microbenchmarks would find, and how often they have run.
    finding: Measurement,
    measurements: usize,
}

impl Host {
    fn new(rates: Rates, is_sound: bool) -> Host {
        let state = State { now: 1000 * HOUR, finding: Measurement { rates, is_sound }, measurements: 0 };
        Host { state: Arc::new(Mutex::new(state)), cache: tempfile::tempdir().unwrap() }
    }

    /// The card, as a new process finds it.
    fn open(&self) -> Device {
        let [for_clock, for_measuring] = [(); 2].map(|()| self.state.clone());
        let measure = move || {
            let mut state = for_measuring.lock().unwrap();
            state.measurements += 1;
            state.finding
        };
        idle_emulator(self.cache.path(), move || for_clock.lock().unwrap().now, measure)
    }

    fn later(&self, time: Duration, rates: Rates, is_sound: bool) {
        let mut state = self.state.lock().unwrap();
        state.now += time;
        state.finding = Measurement { rates, is_sound };
    }

    fn measurements(&self) -> usize {
        self.state.lock().unwrap().measurements
    }
}

fn nominal() -> Rates {
    Machine::new(limits(&Device::open("emulator").unwrap()).unwrap().clone(), None).rates
}

/// Those of a card with a sixty-fourth as many units for `f64` as for `f32`.
fn consumer() -> Rates {
    let mut rates = nominal();
    rates.f64.per_second = rates.f32.per_second / 64.0;
    rates.f64.latency *= 6.0;
    rates
}

fn plan(device: &Device, steps: usize) -> String {
    heat(&mut Grid::zeros(device, [64, 64]).unwrap(), steps).unwrap();
    device.last_report().unwrap().plan().to_owned()
}

fn long_plan(device: &Device) -> String {
    plan(device, 2520)
}

fn plan_for(rates: Rates) -> String {
    long_plan(&Host::new(rates, true).open())
}

#[test]
fn the_first_plan_is_for_the_card_at_hand_and_a_short_job_has_nothing_measured() {
    let host = Host::new(consumer(), true);
    let device = host.open();
    assert!(plan(&device, 3).starts_with("plain"));
    assert_eq!(host.measurements(), 0);

    let first = long_plan(&device);
    assert_ne!(first, plan_for(nominal()));
    assert_eq!([long_plan(&device), long_plan(&host.open())], [&*first; 2]);
    assert_eq!(host.measurements(), 1);
}

#[test]
fn a_card_near_the_nominal_rates_gets_their_plans() {
    let mut near = nominal();
    near.memory.per_second *= 0.87;
    near.launch *= 0.6;
    let limits = limits(&Device::open("emulator").unwrap()).unwrap().clone();
    let rounded = |rates| Machine::new(limits.clone(), Some(rates)).rounded().rates;
    assert_eq!([rounded(near), rounded(consumer())], [nominal(), consumer()]);
    assert_eq!(plan_for(near), plan_for(nominal()));
}

#[test]
fn a_plan_ends_with_the_rates_of_a_busy_card() {
    let [busy, idle] = [consumer(), nominal()];
    // The other work may show, or not.
    for (seems_idle, term) in [(false, MINUTE), (true, HOUR)] {
        let host = Host::new(busy, seems_idle);
        let device = host.open();
        assert_eq!(long_plan(&device), plan_for(busy));
        host.later(term, idle, true);
        // Calls that repeat look at their plans after each second of work, or when a setting has been made.
        device.set_tuning(None);
        assert_eq!([long_plan(&device), long_plan(&host.open())], [&*plan_for(idle); 2]);
        assert_eq!(host.measurements(), 2);
    }
}

#[test]
fn sound_rates_are_kept_while_the_card_is_busy() {
    let host = Host::new(nominal(), true);
    let first = long_plan(&host.open());
    host.later(HOUR, consumer(), false);
    assert_eq!((long_plan(&host.open()), host.measurements()), (first, 2));
}

#[test]
fn rates_are_measured_ever_more_seldom_but_never_for_the_last_time() {
    for (is_sound, tick, expected) in
        [(true, 24 * HOUR, [0, 1, 2, 5, 27, 57]), (false, 2 * MINUTE, [0, 1, 2, 4, 8, 16])]
    {
        let (host, mut ticks) = (Host::new(nominal(), is_sound), Vec::new());
        for number in 0..=expected[5] {
            long_plan(&host.open());
            ticks.resize(host.measurements(), number);
            host.later(tick, nominal(), is_sound);
        }
        assert_eq!(ticks, expected);
    }
}
