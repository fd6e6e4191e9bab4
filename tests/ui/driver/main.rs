//! Pins the macro's diagnostics. `TRYBUILD=overwrite` records new ones.

#[test]
fn mistakes_are_reported_together_on_the_users_tokens() {
    trybuild::TestCases::new().compile_fail("*.rs");
}

#[test]
fn every_mistake_has_a_way_out() -> std::io::Result<()> {
    for entry in std::fs::read_dir(".")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "stderr") {
            for error in format!("\n{}", std::fs::read_to_string(&path)?).split("\nerror").skip(1) {
                assert!(error.contains("help:"), "{}: error{error}", path.display());
            }
        }
    }
    Ok(())
}
