//! What ptxas says of each kernel.

use quadrille_gpu::driver::Usage;

pub(crate) fn usage(log: &str) -> Vec<Usage> {
    let kernel = |section: &str| {
        let (name, rest) = section.split_once('\'')?;
        let mut usage = Usage::named(name);
        usage.registers = number_before(rest, " registers");
        usage.spilled_bytes = number_before(rest, " bytes spill stores");
        usage.shared_bytes = number_before(rest, " bytes smem");
        Some(usage)
    };
    log.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}

fn number_before(text: &str, unit: &str) -> usize {
    let number = text.split_once(unit).and_then(|(before, _)| before.rsplit(' ').next());
    number.and_then(|number| number.parse().ok()).unwrap_or(0)
}
