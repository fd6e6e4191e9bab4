//! Ranks pause and stop at the same steps.

use super::job::on_ranks;
use super::on_cpu;
use crate::progress::{after, state, until, wave};
use std::time::Duration;
use stencil_runtime::{Error, Progress};

#[test]
fn all_stop_at_the_step_that_one_asks_for() {
    on_ranks(&[3], || {
        for (engine, interval) in
            [("cpu", Duration::ZERO), ("cpu", Duration::from_millis(20)), ("emulator", Duration::ZERO)]
        {
            let device = on_cpu().device(engine).depth(2).open()?;
            let [mut u, mut old] = state(&device)?;
            // Their clocks and their wishes differ.
            let (interval, wish) =
                (interval * (1 + device.rank() as u32), if device.rank() == 1 { 5 } else { u64::MAX });
            let outcome = Progress::watch(interval, until(wish), || wave(&mut u, &mut old, 0, 1 << 50));
            let Err(Error::Stopped { steps, .. }) = outcome else { panic!("{outcome:?}") };
            assert!(steps == 5 || (steps > 5 && !interval.is_zero()), "{steps}");
            assert_eq!([u.to_vec()?, old.to_vec()?], after(0, steps as usize)?);
        }
        Ok(())
    });
}

#[test]
fn ranks_that_do_not_all_watch_get_an_error() {
    on_ranks(&[2], || {
        let device = on_cpu().open()?;
        let [mut u, mut old] = state(&device)?;
        let mut call = || wave(&mut u, &mut old, 0, 9);
        let outcome = if device.rank() == 0 { Progress::watch(Duration::ZERO, until(5), call) } else { call() };
        assert!(matches!(outcome, Err(Error::Distribution(_))), "{outcome:?}");
        Ok(())
    });
}
