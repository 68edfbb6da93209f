//! What is outside the QFunction language fails to build, on the offending tokens, with advice.
//!
//! After changing a message, run with `TRYBUILD=overwrite` and review the difference.

#[test]
fn code_outside_the_language_is_refused_with_advice() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
