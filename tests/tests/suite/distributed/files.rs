//! Files that several ranks read or write.

use super::job::{self, Ended};
use super::{on_cpu, rough};
use std::io::ErrorKind;
use std::process::{self, Command};
use std::{fs, thread};
use stencil_runtime::{Device, Error, Grid, Points, Result, mpi};

/// Runs `test` on each of the `ranks`, in a new folder. Gives what they printed, and how many files they left.
fn in_a_folder(ranks: usize, variables: &[(&str, &str)], test: impl FnOnce() -> Result<()>) -> Option<(String, usize)> {
    if job::is_rank() {
        test().unwrap();
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let output = job::assert_passes(ranks, job::this_test(ranks).current_dir(&folder).envs(variables.iter().copied()));
    Some((output, fs::read_dir(&folder).unwrap().count()))
}

#[test]
fn shares_of_one_page_are_written_through_mpi_io() {
    // MPICH then takes the locks that it would on NFS, and says which driver it uses.
    let ended = in_a_folder(3, &[("ROMIO_FSTYPE_FORCE", "nfs:"), ("ROMIO_PRINT_HINTS", "1")], || {
        let (device, alone) = (on_cpu().split(&[1, 3]).open()?, Device::open("cpu")?);
        fs::create_dir_all("at 12:30").unwrap();
        // With two columns, one rank has nothing to write.
        for (name, shape) in [("u.npy", [300, 7]), ("at 12:30/u.npy", [5, 2])] {
            rough(&device, shape)?.save_npy(name)?;
            assert_eq!(Grid::<f64, 2>::load_npy(&alone, name)?.to_vec()?, rough(&alone, shape)?.to_vec()?);
        }
        Ok(())
    });
    if let Some((output, files)) = ended {
        let is_mpich = mpi::environment::library_version().unwrap().starts_with("MPICH");
        assert!(files == 2 && (!is_mpich || output.matches("value = NFS").count() == 2), "{files} files\n{output}");
    }
}

#[test]
fn a_job_that_is_cancelled_during_a_save_leaves_nothing() {
    if job::is_rank() {
        let device = on_cpu().open().unwrap();
        let u = rough(&device, [90, 40]).unwrap();
        if device.rank() == 0 {
            // The signal comes once a second draft has been seen, and most likely while there is one.
            thread::spawn(|| {
                while fs::read_dir(".").unwrap().count() < 2 {
                    thread::yield_now();
                }
                Command::new("kill").args(["-TERM", &process::id().to_string()]).status().unwrap();
            });
        }
        loop {
            u.save_npy("u.npy").unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let Ended { output, .. } = job::run(job::this_test(2).current_dir(&folder));
    let names: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(output.contains("signal 15") && names == ["u.npy"], "{names:?}\n{output}");
}

#[test]
fn an_error_from_another_rank_keeps_its_kind() {
    in_a_folder(2, &[], || {
        let device = on_cpu().open()?;
        let u = rough(&device, [4, 4])?;
        u.save_npy("u.npy")?;
        for (outcome, kind) in [
            (u.save_npy("no/u.npy"), ErrorKind::NotFound),
            (u.save_png("u.npy/u.png"), ErrorKind::NotADirectory),
            (u.save_vtk("u.nc"), ErrorKind::InvalidData),
        ] {
            assert!(matches!(&outcome, Err(Error::Write { cause, .. }) if cause.kind() == kind), "{outcome:?}");
        }
        let outcome = Grid::<f64, 2>::load_npy(&device, ["u.npy", "missing.npy"][device.rank()]);
        assert!(
            matches!(&outcome, Err(Error::Read { cause, .. }) if cause.kind() == ErrorKind::NotFound),
            "{outcome:?}"
        );
        Ok(())
    });
}

#[test]
fn the_first_number_that_does_not_fit_is_named_whichever_rank_has_it() {
    in_a_folder(2, &[], || {
        let device = on_cpu().split(&[1, 2]).open()?;
        Grid::from_vec(&device, [2, 2], vec![0_i64, 300, -1, 0])?.save_npy("u.npy")?;
        let error = Grid::<u8, 2>::load_npy(&device, "u.npy").unwrap_err().to_string();
        assert!(error.contains("on rank 1: its int64 at [0, 1] is 300"), "{error}");
        assert_eq!(Grid::<f32, 2>::load_npy(&device, "u.npy")?.to_vec()?, [0.0, 300.0, -1.0, 0.0]);
        Ok(())
    });
}

#[test]
fn ranks_must_agree_on_paths_and_on_the_cells_that_all_hold() {
    in_a_folder(2, &[], || {
        let device = on_cpu().open()?;
        let (u, everywhere, own) = (rough(&device, [4, 4])?, device.replicated(), device.rank() as f64);
        let path = |ending: &str| format!("{own}.{ending}");
        for outcome in [
            u.save_npy(path("npy")),
            u.save_png(path("png")),
            u.save_vtk(path("vti")),
            Grid::from_vec(&everywhere, [1], vec![own]).map(drop),
            Grid::from_fn(&everywhere, [1], |_| own).map(drop),
            Points::from_vec(&device, vec![[0.0], [1.0 + own], [3.0]]).map(drop),
        ] {
            assert!(matches!(&outcome, Err(Error::Distribution(why)) if why.contains("same call")), "{outcome:?}");
        }
        Ok(())
    });
}
