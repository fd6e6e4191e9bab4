//! A debug build says why it is slow.

use crate::child;
use std::io::{Read, Seek};
use stencil_runtime::{Device, Grid, Result};

#[test]
fn a_debug_build_warns_once_and_only_of_large_work() -> Result<()> {
    if !child::is_this_process() {
        child::run(&mut child::this_test());
        return Ok(());
    }
    let mut file = tempfile::tempfile().unwrap();
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(file.try_clone().unwrap()).init();
    for (side, warnings) in [(10, 0), (400, 1), (400, 1)] {
        super::total_and_least(&Grid::zeros(&Device::open("cpu")?, [side; 2])?)?;
        let mut log = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut log)).unwrap();
        assert_eq!(log.matches("`opt-level = 3`").count(), if cfg!(debug_assertions) { warnings } else { 0 }, "{log}");
    }
    Ok(())
}
