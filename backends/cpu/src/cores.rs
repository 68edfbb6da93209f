//! How many threads a process should start.

use std::num::NonZeroUsize;

/// Where launchers put the number of ranks on a process's node.
const LOCAL_SIZE_VARIABLES: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "PMI_LOCAL_SIZE",
];

/// One for each core that it may use. Ranks that are unbound, or bound to one socket, divide those.
pub(crate) fn default_threads() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let shared = || {
        let ranks =
            LOCAL_SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())?;
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let own = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
        sharers(ranks, own, &std::fs::read_to_string("/sys/devices/system/cpu/online").ok()?)
    };
    (allowed / shared().unwrap_or(1)).max(1)
}

/// How many of a node's `ranks` must have each core, if all have as many as this one's list.
fn sharers(ranks: usize, own: &str, online: &str) -> Option<usize> {
    let count = |list: &str| -> Option<usize> {
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
        };
        list.trim().split(',').map(run).sum()
    };
    Some(ranks.saturating_mul(count(own)?).checked_div(count(online)?)?.max(1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranks_divide_only_the_cores_that_they_share() {
        for (own, sharers) in [("\t0-31", 4), ("0-7,16-23", 2), ("8-15", 1), ("3", 1)] {
            assert_eq!(super::sharers(4, own, "0-31\n"), Some(sharers), "{own}");
        }
    }
}
