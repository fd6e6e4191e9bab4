//! Random programs against their plain Rust loops, which share nothing with the compiler.

use crate::plans::compiles_slowly;
use stencil_plain::{Expected, Plain, Terrain};
use stencil_runtime::Device;
use stencil_tests::devices;
use stencil_tests::random::sweeps::sweeps;
use stencil_tests::random::{RandomProgram, Run, delicate_programs, programs};

const TERRAINS: [Terrain; 3] = [Terrain::Rough, Terrain::Flat, Terrain::Offset];

/// Large enough for a program's regions to have cells.
fn shape(rank: usize) -> &'static [usize] {
    [&[61][..], &[19, 23], &[11, 10, 12], &[6, 5, 6, 7]][rank - 1]
}

/// A program or a sweep, in both forms.
#[derive(Clone, Copy)]
struct Pair {
    name: &'static str,
    source: &'static str,
    rank: usize,
    run: Run,
    plain: Plain,
}

fn pairs(programs: &[RandomProgram], plain: &[Plain]) -> Vec<Pair> {
    assert_eq!(programs.len(), plain.len());
    let pair = |(&RandomProgram { name, source, rank, run, .. }, &plain)| Pair { name, source, rank, run, plain };
    programs.iter().zip(plain).map(pair).collect()
}

/// How many numbers were compared, by what was asked of them.
#[derive(Debug, Default)]
struct Tally {
    same_bits: usize,
    /// Within less than a thousandth of their size, or of one.
    near: usize,
    loose: usize,
}

impl Tally {
    fn count(&mut self, Expected { bits, error }: Expected) {
        *match error {
            0.0 => &mut self.same_bits,
            _ if error < 1e-3 * f64::from_bits(bits).abs().max(1.0) => &mut self.near,
            _ => &mut self.loose,
        } += 1;
    }
}

impl Pair {
    /// The first number that the plain loops do not allow, in words.
    fn fault(
        self,
        devices: &[&Device],
        shape: &[usize],
        (steps, seed): (usize, u64),
        tally: &mut Tally,
    ) -> Option<String> {
        let Pair { name, source, .. } = self;
        let expected = self.plain.run(shape, steps, seed);
        let is_exact = expected.iter().flatten().all(|number| number.error == 0.0);
        assert!(is_exact || !self.plain.is_exact, "{name} is strict, and has a bound");
        expected.iter().flatten().for_each(|&number| tally.count(number));
        devices.iter().find_map(|device| {
            let case = format!("{name} on {device:?} at {shape:?}, for {steps} steps from seed {seed}");
            let found =
                (self.run)(device, shape, steps, seed).unwrap_or_else(|error| panic!("{case}: {error}\n{source}"));
            assert!(found.iter().map(|numbers| numbers.bits().len()).eq(expected.iter().map(Vec::len)), "{case}");
            found.iter().zip(&expected).enumerate().find_map(|(result, (found, expected))| {
                let at = found.bits().iter().zip(expected).position(|(&bits, expected)| !expected.admits(bits))?;
                let (value, Expected { bits, error }) = (found.values().nth(at)?, expected[at]);
                let wanted = format!("{:e} (or the integer {}) within {error:e}", f64::from_bits(bits), bits as i64);
                Some(format!("{case}: number {at} of result {result} is {value:e}, and not {wanted}\n{source}"))
            })
        })
    }

    /// The same on each terrain, for one step and for several.
    fn fault_on_any_terrain(self, devices: &[&Device], tally: &mut Tally) -> Option<String> {
        let calls = [(Terrain::Rough, 1)].into_iter().chain(TERRAINS.map(|terrain| (terrain, 3)));
        calls.enumerate().find_map(|(number, (terrain, steps))| {
            self.fault(devices, shape(self.rank), (steps, terrain.seed(number % 2 == 1)), tally)
        })
    }
}

/// Bounds that were mostly loose would let anything pass.
#[track_caller]
fn assert_telling(tally: Tally, least_share_of_same_bits: f64) {
    println!("{tally:?}");
    let all = (tally.same_bits + tally.near + tally.loose) as f64;
    assert!(tally.same_bits as f64 >= least_share_of_same_bits * all && tally.loose as f64 <= 0.1 * all, "{tally:?}");
}

/// Other tests show that every device gives the interpreter's bits.
#[test]
fn programs_equal_their_plain_loops() {
    let (interpreter, mut tally) = (Device::open("reference").unwrap(), Tally::default());
    let pairs = pairs(programs(), stencil_plain::PROGRAMS);
    let faults: Vec<_> =
        pairs.iter().filter_map(|pair| pair.fault_on_any_terrain(&[&interpreter], &mut tally)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_telling(tally, 0.5);
}

#[test]
fn delicate_programs_equal_their_plain_loops_on_every_device() {
    let (devices, mut tally, mut faults) = (devices(), Tally::default(), Vec::new());
    for (number, pair) in pairs(delicate_programs(), stencil_plain::DELICATE).into_iter().enumerate() {
        let devices: Vec<&Device> = devices.iter().filter(|device| number < 3 || !compiles_slowly(device)).collect();
        faults.extend(pair.fault_on_any_terrain(&devices, &mut tally));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_telling(tally, 0.8);
}

#[test]
fn sweeps_equal_their_plain_loops() {
    let (interpreter, mut tally) = (Device::open("reference").unwrap(), Tally::default());
    assert_eq!(sweeps().len(), stencil_plain::SWEEPS.len());
    for (sweep, &plain) in sweeps().iter().zip(stencil_plain::SWEEPS) {
        let pair = Pair { name: sweep.name, source: sweep.source, rank: sweep.rank, run: sweep.run, plain };
        for (shape, terrain) in [[1; 3], [2; 3], [5, 3, 4], [9, 8, 7]].into_iter().zip(TERRAINS.into_iter().cycle()) {
            if let Some(fault) = pair.fault(&[&interpreter], &shape[..pair.rank], (3, terrain.seed(false)), &mut tally)
            {
                panic!("{fault}");
            }
        }
    }
    assert_telling(tally, 0.5);
}

/// A rounding is the least fault that there is: here, that of ignoring `#[strict]`.
#[test]
fn a_rounding_that_the_rules_do_not_allow_is_noticed() {
    let interpreter = Device::open("reference").unwrap();
    let is_noticed = |pair: &&Pair| {
        let strict = Pair { plain: pair.plain.strict(), ..**pair };
        strict.fault(&[&interpreter], shape(pair.rank), (1, 7), &mut Tally::default()).is_some()
    };
    let pairs = pairs(programs(), stencil_plain::PROGRAMS);
    let noticed = pairs.iter().filter(is_noticed).count();
    assert!(noticed >= pairs.len() / 3, "only {noticed} of {} were noticed", pairs.len());
}
