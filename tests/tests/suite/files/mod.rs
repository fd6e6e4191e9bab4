//! Grids in files. `tests/samples/make.py` wrote the samples, or has checked them, with other programs.

#[cfg(target_os = "linux")]
mod interrupted;
mod npy;
mod png;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use stencil_runtime::{Device, Error, Grid, Result};
use stencil_tests::devices;

type Save = fn(&Grid<u8, 2>, PathBuf) -> Result<()>;

/// Each format's ending, and how it is saved.
const SAVERS: [(&str, Save); 3] = [("npy", Grid::save_npy), ("png", Grid::save_png), ("vti", Grid::save_vtk)];

fn sample(name: &str) -> PathBuf {
    Path::new("samples").join(name)
}

#[track_caller]
fn assert_unreadable<T: Debug>(outcome: Result<T>, causes: &[&str]) {
    let error = outcome.unwrap_err();
    let is_named = causes.iter().all(|cause| error.to_string().contains(cause));
    assert!(matches!(error, Error::Read { .. }) && is_named, "{error}");
}

#[test]
fn vtk_files_are_those_that_vtk_has_read_back() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for device in devices() {
        let grid = Grid::from_fn(&device, [2, 3, 4], |[i, j, k]| [(12 * i + 4 * j + k) as f32, -0.5])?;
        for name in ["image.vti", "image.vtk"] {
            grid.save_vtk(folder.path().join(name))?;
            assert!(fs::read(folder.path().join(name)).unwrap() == fs::read(sample(name)).unwrap(), "{name}");
        }
    }
    let error = Grid::<u8, 4>::zeros(&Device::open("cpu")?, [1; 4])?.save_vtk(folder.path().join("4.vti")).unwrap_err();
    assert!(error.to_string().contains("up to 3 axes"), "{error}");
    Ok(())
}

#[cfg(unix)]
#[test]
fn saving_keeps_links_and_permissions_and_spares_what_is_protected() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (device, folder) = (Device::open("cpu")?, tempfile::tempdir().unwrap());
    let [file, link] = ["file.npy", "link.npy"].map(|name| folder.path().join(name));
    let save = |value: u8, path: &Path| Grid::from_vec(&device, [1], vec![value])?.save_npy(path);
    let set_mode = |mode| fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
    save(1, &file)?;
    set_mode(0o640);
    symlink(&file, &link).unwrap();
    save(2, &link)?;
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);

    set_mode(0o440);
    assert!(save(3, &file).unwrap_err().to_string().contains("read-only"));
    assert!(save(4, folder.path()).unwrap_err().to_string().contains("not a regular file"));
    assert_eq!(Grid::<u8, 1>::load_npy(&device, &file)?.to_vec()?, [2]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_link_to_a_file_that_does_not_exist_yet_is_followed() -> Result<()> {
    use std::os::unix::fs::symlink;

    let (grid, folder) = (Grid::<u8, 2>::zeros(&Device::open("cpu")?, [1, 1])?, tempfile::tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("store")).unwrap();
    for (ending, save) in SAVERS {
        // Each link is relative to its own folder.
        let [first, second, target] = ["first", "store/second", "store/target"].map(|name| format!("{name}.{ending}"));
        symlink(&second, at(&first)).and(symlink(format!("target.{ending}"), at(&second))).unwrap();
        save(&grid, at(&first))?;
        assert!(at(&first).is_symlink() && at(&second).is_symlink() && at(&target).is_file(), "{ending}");
    }
    for (link, target) in [("circle", "circle"), ("lost", "nowhere/target")] {
        symlink(target, at(link)).unwrap();
        assert!(grid.save_npy(at(link)).is_err() && at(link).is_symlink(), "{link}");
    }
    Ok(())
}

#[test]
fn nothing_is_saved_under_the_ending_of_another_format() -> Result<()> {
    let (grid, folder) = (Grid::<u8, 2>::zeros(&Device::open("cpu")?, [1, 1])?, tempfile::tempdir().unwrap());
    for (own, save) in SAVERS {
        for other in ["nc", "npz", "JPG", "csv", "vtu", "npy", "png", "vti"].into_iter().filter(|&other| other != own) {
            let error = save(&grid, folder.path().join(format!("q.{other}"))).unwrap_err();
            assert!(
                matches!(error, Error::Write { .. }) && error.to_string().contains(&format!("`.{own}`")),
                "{error}"
            );
        }
    }
    let error = grid.save_vtk(folder.path().join("q")).unwrap_err().to_string();
    assert!(error.contains("`.vti`") && error.contains("`.vtk`"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    grid.save_vtk(folder.path().join("Q.VTI"))?;
    grid.save_npy(folder.path().join("state.0001"))
}
