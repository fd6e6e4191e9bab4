//! How the runtime shares MPI with the program: its threads, its communicators, its start and its end.

use super::job::{self, on_ranks};
use super::{assert_as_serial, heat, on_cpu, rough};
use std::thread;
use stencil_runtime::mpi::attribute::CommAttribute;
use stencil_runtime::mpi::topology::{Color, SimpleCommunicator};
use stencil_runtime::mpi::traits::{AnyCommunicator, Communicator};
use stencil_runtime::mpi::{self, Threading};
use stencil_runtime::testing::place_on_machine;
use stencil_runtime::{Device, Error, Result};

fn heated(device: &Device) -> Result<Vec<f64>> {
    let mut u = rough(device, [20, 9])?;
    heat(&mut u, 3)?;
    u.to_vec()
}

#[test]
fn communicators_on_one_machine_take_different_gpus_and_share_its_cores() {
    on_ranks(&[4], || {
        let universe = mpi::initialize().expect("nothing has started MPI");
        let rank = universe.world().rank();
        let own = universe.world().split_by_color(Color::with_value(rank / 2 + rank / 3)).expect("it has a colour");
        // The last rank opens no device, so nothing may wait for it.
        if rank < 3 {
            let device = on_cpu().communicator(&own).open()?;
            assert_eq!(place_on_machine(&device), Some([rank as usize, 4]));
        }
        Ok(())
    });
}

#[test]
fn a_thread_that_the_level_forbids_is_refused() {
    on_ranks(&[2], || {
        let _universe = mpi::initialize_with_threading(Threading::Funneled).expect("nothing has started MPI");
        let device = on_cpu().open()?;
        let outcomes = thread::scope(|scope| {
            scope.spawn(|| [heated(&device).map(drop), on_cpu().open().map(drop)]).join().unwrap()
        });
        for outcome in outcomes {
            assert!(matches!(&outcome, Err(Error::Distribution(why)) if why.contains("is `Funneled`")), "{outcome:?}");
        }
        assert_as_serial(&device, heated)
    });
}

#[test]
fn devices_on_several_threads_take_turns_where_the_level_demands_it() {
    if !job::is_rank() {
        let folder = tempfile::tempdir().unwrap();
        return drop(job::assert_passes(2, job::this_test(2).current_dir(&folder)));
    }
    let _universe = mpi::initialize_with_threading(Threading::Serialized).expect("nothing has started MPI");
    let devices = [0, 1, 2].map(|number| (on_cpu().open().unwrap(), format!("{number}.npy")));
    thread::scope(|scope| {
        for (device, name) in &devices {
            let run = move || assert_as_serial(device, heated).and_then(|()| rough(device, [20, 9])?.save_npy(name));
            scope.spawn(move || (0..20).for_each(|_| run().unwrap()));
        }
    });
}

#[test]
fn a_device_that_outlives_mpi_gives_errors() {
    on_ranks(&[2], || {
        let universe = mpi::initialize().expect("nothing has started MPI");
        let device = on_cpu().open()?;
        drop(universe);
        let outcome = heated(&device);
        assert!(matches!(&outcome, Err(Error::Distribution(why)) if why.contains("finalised")), "{outcome:?}");
        Ok(())
    });
}

#[test]
fn mpi_ends_on_a_thread_that_started_it_and_outlives_the_programs() {
    /// MPI drops it while it is being finalised.
    #[derive(Clone)]
    struct Witness;

    impl CommAttribute for Witness {}

    impl Drop for Witness {
        fn drop(&mut self) {
            // In one piece, or the ranks' lines would mix.
            let line = format!("finalised on {:?}\n", thread::current().name());
            print!("{line}");
        }
    }

    if !job::is_rank() {
        let output = job::assert_passes(2, &mut job::this_test(2));
        return assert_eq!(output.matches("finalised on Some(\"stencil-mpi\")").count(), 2, "{output}");
    }
    let device = thread::spawn(|| on_cpu().open()).join().unwrap().unwrap();
    assert!(mpi::environment::threading_support() >= Threading::Serialized);
    SimpleCommunicator::self_comm().set_attr(Witness);
    assert_as_serial(&device, heated).unwrap();
}

#[test]
fn processes_that_mpi_has_not_joined_are_refused() {
    if job::is_rank() {
        let outcome = on_cpu().open();
        return assert!(
            matches!(&outcome, Err(Error::Distribution(why)) if why.contains("8 processes")),
            "{outcome:?}"
        );
    }
    // One process, that has been told of eight by another launcher.
    let mut command = job::this_test(1);
    let variables = [("SIZE", "8"), ("LOCAL_RANK", "0"), ("LOCAL_SIZE", "8")];
    job::assert_passes(1, command.envs(variables.map(|(name, value)| (format!("MV2_COMM_WORLD_{name}"), value))));
}
