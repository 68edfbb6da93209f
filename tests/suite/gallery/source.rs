//! The generated source of each entry. After a change to it, run these tests with
//! `INSTA_UPDATE=always` and review the difference as code.

use quadrille::gallery::{entries, find};
use quadrille::gpu::Language;

use crate::harness::Outcome;

fn assert_snapshot(name: String, text: String) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn each_entry_has_its_cuda_source() -> Outcome {
    for entry in entries() {
        assert_snapshot(
            format!("{}.cuda", entry.name()),
            Language::Cuda.source(&entry.qfunction()?)?,
        );
    }
    Ok(())
}

/// One with a math function, and one with a branch, a loop and a failure.
#[test]
fn jacobians_have_their_source_in_each_language() -> Outcome {
    for name in ["nonlinear_diffusion", "j2_plasticity"] {
        let jacobian = find(name)?.jacobian()?;
        assert_snapshot(format!("{name}_jacobian.cuda"), Language::Cuda.source(&jacobian)?);
    }
    let jacobian = find("nonlinear_diffusion")?.jacobian()?;
    assert_snapshot("nonlinear_diffusion_jacobian.hip".into(), Language::Hip.source(&jacobian)?);
    assert_snapshot(
        "nonlinear_diffusion_jacobian.ir".into(),
        jacobian.ir().ok_or("no IR")?.to_string(),
    );
    Ok(())
}
