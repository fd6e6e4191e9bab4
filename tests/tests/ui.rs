//! Pins the macro's diagnostics. `TRYBUILD=overwrite` records new ones.

#[test]
fn mistakes_are_reported_together_on_the_users_tokens() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
