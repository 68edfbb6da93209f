//! Each way in which the GPU backends can run a plan gives the same results.

#[path = "../../../conformance/src/plans/compare.rs"]
mod compare;
#[path = "../../../conformance/src/plans/generate.rs"]
mod generate;

use quadrille::Layout;
use quadrille::plugin::Access;

use crate::harness::{Outcome, open};
use compare::{check, compare, run, seeds};
use generate::case;

/// Each launch shape, in both of the stand-in's orders of threads.
#[test]
fn every_launch_shape_agrees_with_the_reference() -> Outcome {
    for seed in seeds(1000, 48) {
        let tiling = ["element", "planes", "lines", "points"][seed as usize / 3 % 4];
        let components = ["held", "spread", "split"][seed as usize % 3];
        let elements = [1, 3, 8, 32, 2][seed as usize % 5];
        let threads = 7 + seed % 7 * 20;
        let options = format!(
            "tiling={tiling},components={components},block_elements={elements},block_threads={threads}"
        );
        for vendor in ["cuda", "hip"] {
            let Some(backend) = open(&format!("/gpu/{vendor}/gen:{options}")) else { continue };
            check(&backend, seed)?;
        }
    }
    Ok(())
}

/// HIP's stand-in starts the last block first, which then has to zero all that it needs by itself.
#[test]
fn zeroing_ahead_reaches_every_entry_in_time() -> Outcome {
    for (vendor, tiling) in [("cuda", "lines"), ("cuda", "points"), ("hip", "lines")] {
        let options = format!("zero_ahead=true,tiling={tiling},block_elements=3,block_threads=32");
        let Some(backend) = open(&format!("/gpu/{vendor}/gen:{options}")) else { continue };
        for layout in [Layout::blocked, Layout::interleaved] {
            compare(&backend, &generate::strip(2100, layout))?;
        }
    }
    Ok(())
}

#[test]
fn reproducible_mode_agrees_with_the_reference() -> Outcome {
    for form in ["gen", "ref"] {
        let Some(backend) = open(&format!("/gpu/cuda/{form}:reproducible=true")) else { continue };
        for seed in seeds(2000, 10) {
            check(&backend, seed)?;
        }
    }
    Ok(())
}

/// The stand-ins for the two vendors run blocks and threads in opposite orders.
#[test]
fn reproducible_mode_does_not_depend_on_the_order_of_threads() -> Outcome {
    let [Some(cuda), Some(hip)] =
        ["cuda", "hip"].map(|vendor| open(&format!("/gpu/{vendor}/gen:reproducible=true")))
    else {
        return Ok(());
    };
    for seed in seeds(2000, 10) {
        let case = case(seed);
        let access = Access::Overwrite;
        assert_eq!(run(&cuda, &case, access)?, run(&hip, &case, access)?, "seed {seed}");
    }
    Ok(())
}
