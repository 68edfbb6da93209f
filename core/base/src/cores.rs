//! How the ranks on a node share its cores.

use std::num::NonZeroUsize;

use crate::launcher::{self, number};

/// The number of ranks that were launched on this node. MPI's word comes before Slurm's, because
/// `mpirun` within a job passes on the scheduler's variables unchanged.
pub(crate) fn local_ranks() -> usize {
    let of_slurm = || {
        let list = std::env::var("SLURM_STEP_TASKS_PER_NODE").ok()?;
        tasks_on_node(&list, number("SLURM_NODEID").unwrap_or(0))
    };
    launcher::local_size().or_else(of_slurm).unwrap_or(1).max(1)
}

/// One for each core that the process may use. Ranks that are unbound, or bound to one socket,
/// divide those.
#[doc(hidden)]
pub fn default_threads() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let shared = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let own = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
        let online =
            || core_count(&std::fs::read_to_string("/sys/devices/system/cpu/online").ok()?);
        // A job may have only a part of the node.
        let of_job = number("SLURM_CPUS_ON_NODE").or_else(online)?;
        Some(sharers(local_ranks(), core_count(own)?, of_job))
    };
    (allowed / shared().unwrap_or(1)).max(1)
}

/// A node's entry in Slurm's list of counts, where `2(x3),1` stands for 2, 2, 2, 1.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for run in list.split(',') {
        let (tasks, nodes) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

/// The number of cores in a list such as `0-7,16-23`.
fn core_count(list: &str) -> Option<usize> {
    let run = |run: &str| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
    };
    list.trim().split(',').map(run).sum()
}

/// How many `ranks` must have each of a job's cores, if each may use as many as this one's `own`.
fn sharers(ranks: usize, own: usize, of_job: usize) -> usize {
    (ranks.saturating_mul(own) / of_job.max(own).max(1)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_divide_only_the_cores_that_they_share() {
        for (own, expected) in [("\t0-31", 4), ("0-7,16-23", 2), ("8-15", 1), ("3\n", 1)] {
            assert_eq!(sharers(4, core_count(own).unwrap(), 32), expected, "{own}");
        }
        // Slurm may count cores where the kernel lists their hardware threads.
        assert_eq!(sharers(4, 16, 8), 4);
    }

    #[test]
    fn each_node_finds_its_own_count_in_slurms_list() {
        let counts: Vec<_> = (0..7).map(|node| tasks_on_node("4(x3),1,16(x2)", node)).collect();
        assert_eq!(counts, [Some(4), Some(4), Some(4), Some(1), Some(16), Some(16), None]);
        for bad in ["", "(x2)", "2(x)", "-1", "two"] {
            assert_eq!(tasks_on_node(bad, 0), None, "{bad}");
        }
    }
}
