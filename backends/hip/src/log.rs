//! What the compiler's remarks say of each kernel.

use quadrille_gpu::driver::Usage;

pub(crate) fn usage(log: &str) -> Vec<Usage> {
    let kernel = |section: &str| {
        let mut usage = Usage::named(section.split_whitespace().next()?);
        usage.registers = number_after(section, " VGPRs: ");
        usage.spilled_bytes = 4 * number_after(section, "VGPRs Spill: ");
        usage.shared_bytes = number_after(section, "LDS Size [bytes/block]: ");
        Some(usage)
    };
    log.split("Function Name: ").skip(1).filter_map(kernel).collect()
}

fn number_after(text: &str, label: &str) -> usize {
    let number = text.split_once(label).and_then(|(_, after)| after.split_whitespace().next());
    number.and_then(|number| number.parse().ok()).unwrap_or(0)
}
