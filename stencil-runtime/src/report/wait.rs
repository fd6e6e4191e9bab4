//! What made the host wait for a device, whose queue then runs empty.

use super::counted;
use std::fmt;
use std::time::Duration;

/// Why the host waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Copy,
    Condition,
    Rust,
    Number,
    Totals,
    Check,
    Progress,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only GPUs have plans"))]
    Plans,
    Return,
}

/// The program and the line that a wait is blamed on, as far as they are known, and why.
pub(crate) type Blame<'a> = (Option<&'a str>, Option<u32>, Cause);

/// The waits of the host for a device that have one cause. The device then waits for its next work.
#[derive(Clone, Debug)]
pub struct Wait {
    program: Option<String>,
    line: Option<u32>,
    cause: Cause,
    count: u64,
    time: Duration,
}

impl Wait {
    /// Adds one to `all`.
    pub(super) fn note(all: &mut Vec<Wait>, blame @ (program, line, cause): Blame<'_>, (count, time): (u64, Duration)) {
        match all.iter_mut().find(|known| (known.program(), known.line, known.cause) == blame) {
            Some(known) => (known.count, known.time) = (known.count + count, known.time + time),
            None => all.push(Wait { program: program.map(str::to_owned), line, cause, count, time }),
        }
    }

    /// The name of the program that waited, unless other Rust did.
    pub fn program(&self) -> Option<&str> {
        self.program.as_deref()
    }

    /// The line that needed the device's results, if one did.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// Why, in words for people.
    pub fn reason(&self) -> &str {
        match self.cause {
            Cause::Copy => "cells are copied between the host and the device",
            Cause::Condition => "the host asks whether a condition has held",
            Cause::Rust => "the host runs this Rust with a total",
            Cause::Number => "the host needs a total, to choose what to launch",
            Cause::Totals => "the totals go to the host",
            Cause::Check => "the device checks subscripts or divisors",
            Cause::Progress => "progress is watched",
            Cause::Plans => "faster plans are being sought",
            Cause::Return => "the outermost call returns",
        }
    }

    /// How often the host waited.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// For how long in all.
    pub fn time(&self) -> Duration {
        self.time
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {:.2?}", counted(self.count, "wait"), self.time)?;
        self.program.iter().try_for_each(|program| write!(f, ", in `{program}`"))?;
        self.line.iter().try_for_each(|line| write!(f, ", line {line}"))?;
        write!(f, ": {}", self.reason())
    }
}
