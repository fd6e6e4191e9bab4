//! What a long call tells while it runs, and who listens.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

thread_local! {
    /// That of the innermost [`Progress::watch`] that this thread is inside, unless it is [`Taken`].
    static WATCHER: Cell<Option<NonNull<Watcher<'static>>>> = const { Cell::new(None) };
}

/// How far a time loop has got. Its device has finished those steps, and has begun no other.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub(crate) program: &'a str,
    pub(crate) done: u64,
    pub(crate) total: Option<u64>,
}

impl<'a> Progress<'a> {
    /// Runs `work`, and has the time loops that it runs on this thread call `callback` between two steps, about once in
    /// each `interval`. If that gives `Break`, the loop stops there, and its program gives
    /// [`Error::Stopped`](crate::Error::Stopped).
    ///
    /// No result changes. Steps are not fused across a call of `callback`, so an `interval` should hold some dozens of
    /// them; with zero it is called after every step. Of nested loops, only the outermost calls it. All ranks of a
    /// distributed device must watch, and they stop at the same step if any one asks to.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    /// use stencil_runtime::{Device, Error, Grid, Progress, Result, stencil};
    ///
    /// stencil! {
    ///     fn count(u: &mut Grid<i32, 1>, steps: usize) -> Result<()> {
    ///         for _ in 0..steps {
    ///             forall i in u { u += 1; }
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut u = Grid::zeros(&Device::open("cpu")?, [100])?;
    /// let until_seven = |at: Progress| if at.steps_done() < 7 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    /// let outcome = Progress::watch(Duration::ZERO, until_seven, || count(&mut u, 1000));
    /// assert!(matches!(outcome, Err(Error::Stopped { steps: 7, .. })));
    /// assert_eq!(u.get([0])?, 7);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn watch<R>(
        interval: Duration,
        mut callback: impl FnMut(Progress<'_>) -> ControlFlow<()>,
        work: impl FnOnce() -> R,
    ) -> R {
        let mut watcher =
            Watcher { interval, callback: &mut callback, called: Instant::now(), strides: HashMap::new() };
        let _outer = Taken(WATCHER.replace(Some(NonNull::from(&mut watcher).cast())));
        work()
    }

    /// The name of the program that the loop is in.
    pub fn program(&self) -> &'a str {
        self.program
    }

    /// The steps that this run of the loop has made.
    pub fn steps_done(&self) -> u64 {
        self.done
    }

    /// Those that it has in all, unless it is a `while` or a `loop`. A `break` may end it sooner.
    pub fn steps(&self) -> Option<u64> {
        self.total
    }
}

pub(crate) struct Watcher<'a> {
    pub interval: Duration,
    pub callback: &'a mut dyn FnMut(Progress<'_>) -> ControlFlow<()>,
    /// When that last returned.
    pub called: Instant,
    /// The steps that fill an interval, for each loop and shape that has run.
    pub strides: HashMap<u64, u64>,
}

/// This thread's watcher, which nothing else finds until this is dropped. It stays in the function that took it.
pub(crate) struct Taken(Option<NonNull<Watcher<'static>>>);

impl Taken {
    #[inline]
    pub fn new() -> Taken {
        Taken(WATCHER.take())
    }

    pub fn with<R>(&mut self, work: impl FnOnce(&mut Watcher<'_>) -> R) -> Option<R> {
        // SAFETY: the `watch` that owns it is further up this thread's stack, and only this has the pointer. `work` cannot
        // keep anything of it, since it is not told the lifetime.
        self.0.map(|mut watcher| work(unsafe { watcher.as_mut() }))
    }
}

impl Drop for Taken {
    #[inline]
    fn drop(&mut self) {
        WATCHER.set(self.0);
    }
}
