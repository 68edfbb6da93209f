//! What Linux says of memory, in the files under a `root` directory. Other systems have none of them.

use std::fs::read_to_string;
use std::path::Path;

/// The files in which one version of control groups gives a group's memory.
struct Controller {
    /// Its name in `/proc/self/cgroup`.
    name: &'static str,
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The entries of `memory.stat` that count cached files, which the kernel drops before it kills.
    cache: [&'static str; 2],
}

const CONTROLLERS: [Controller; 2] = [
    Controller {
        name: "",
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        cache: ["active_file ", "inactive_file "],
    },
    Controller {
        name: "memory",
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: ["total_active_file ", "total_inactive_file "],
    },
];

/// Version 1 writes a number near 2⁶³ for no limit.
const NO_LIMIT: u128 = 1 << 62;

/// The least that is free in the machine, in the process's control group, and in each group above it.
/// A scheduler limits a job's group, and runs its tasks some levels below.
pub(super) fn free_memory(root: &Path) -> Option<u128> {
    let machine = read_to_string(root.join("proc/meminfo")).ok()?;
    let mut free = kilobytes(&machine, "MemAvailable:")?;
    let groups = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    for controller in &CONTROLLERS {
        for group in controller.own_group(&groups).into_iter().flat_map(Path::ancestors) {
            let left = controller.free_in(&root.join(controller.mount).join(group));
            free = left.map_or(free, |left| free.min(left));
        }
    }
    Some(free)
}

/// What `ulimit -v`, `ulimit -d` and a kernel that does not overcommit leave, if any of them applies.
#[doc(hidden)]
pub fn address_space_left(root: &Path) -> Option<u128> {
    let read = |file| read_to_string(root.join(file)).ok();
    let limits = read("proc/self/limits")?;
    let under = |limit, usage| {
        let limit = entry(&limits, limit)?;
        Some(limit.saturating_sub(kilobytes(&read("proc/self/status")?, usage)?))
    };
    let uncommitted = || {
        const NEVER_OVERCOMMIT: &str = "2";
        read("proc/sys/vm/overcommit_memory").filter(|mode| mode.trim() == NEVER_OVERCOMMIT)?;
        let machine = read("proc/meminfo")?;
        let limit = kilobytes(&machine, "CommitLimit:")?;
        Some(limit.saturating_sub(kilobytes(&machine, "Committed_AS:")?))
    };
    [under("Max address space", "VmSize:"), under("Max data size", "VmData:"), uncommitted()]
        .into_iter()
        .flatten()
        .min()
}

impl Controller {
    /// The process's group, from lines such as `4:memory:/slurm/job_7`.
    fn own_group<'a>(&self, groups: &'a str) -> Option<&'a Path> {
        groups.lines().find_map(|line| {
            let (names, path) = line.split_once(':')?.1.split_once(":/")?;
            names.split(',').any(|name| name == self.name).then_some(Path::new(path))
        })
    }

    /// What a group has left, if it has a limit.
    fn free_in(&self, group: &Path) -> Option<u128> {
        let number = |file| read_to_string(group.join(file)).ok()?.trim().parse::<u128>().ok();
        let limit = number(self.limit).filter(|&limit| limit < NO_LIMIT)?;
        let statistics = read_to_string(group.join("memory.stat")).unwrap_or_default();
        let cached: u128 = self.cache.iter().filter_map(|key| entry(&statistics, key)).sum();
        Some(limit.saturating_sub(number(self.usage).unwrap_or(0).saturating_sub(cached)))
    }
}

/// The number that follows `key` at the start of a line.
fn entry(text: &str, key: &str) -> Option<u128> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

/// In bytes, an [`entry`] that is written in kilobytes.
fn kilobytes(text: &str, key: &str) -> Option<u128> {
    Some(entry(text, key)? * 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A machine with 1,024,000 bytes free, and these files.
    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let memory = "MemAvailable:  1000 kB\nCommitLimit: 900 kB\nCommitted_AS: 897 kB\n";
        for (name, text) in [("proc/meminfo", memory)].iter().chain(files) {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn a_jobs_limit_counts_from_above_its_task_and_cached_files_are_free() {
        let version_2 = machine(&[
            ("proc/self/cgroup", "0::/slurm/job/step/task\n"),
            ("sys/fs/cgroup/slurm/job/step/task/memory.max", "max\n"),
            ("sys/fs/cgroup/slurm/job/step/memory.max", "9000\n"),
            ("sys/fs/cgroup/slurm/job/step/memory.current", "100\n"),
            ("sys/fs/cgroup/slurm/job/memory.max", "9000\n"),
            ("sys/fs/cgroup/slurm/job/memory.current", "7000\n"),
            ("sys/fs/cgroup/slurm/job/memory.stat", "anon 1\ninactive_file 300\nactive_file 20\n"),
        ]);
        assert_eq!(free_memory(version_2.path()), Some(2320));
        let version_1 = machine(&[
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/job/task\n0::/\n"),
            ("sys/fs/cgroup/memory/job/task/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n"),
            ("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "7000\n"),
            ("sys/fs/cgroup/memory/job/memory.stat", "active_file 5\ntotal_active_file 40\n"),
        ]);
        assert_eq!(free_memory(version_1.path()), Some(2040));
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_root() {
        for group in ["0::/\n", "0::/docker/unseen\n"] {
            let container = machine(&[
                ("proc/self/cgroup", group),
                ("sys/fs/cgroup/memory.max", "5000\n"),
                ("sys/fs/cgroup/memory.current", "1000\n"),
            ]);
            assert_eq!(free_memory(container.path()), Some(4000));
        }
        assert_eq!(free_memory(machine(&[]).path()), Some(1_024_000));
    }

    #[test]
    fn the_tightest_limit_on_mappings_counts() {
        let left = |address_space: &str, data: &str, overcommit: &str| {
            let limits = format!(
                "Max data size  {data}  unlimited  bytes\nMax address space  {address_space}  unlimited  bytes\n"
            );
            let root = machine(&[
                ("proc/self/limits", &limits),
                ("proc/self/status", "VmSize:\t 8 kB\nVmData:\t 2 kB\n"),
                ("proc/sys/vm/overcommit_memory", overcommit),
            ]);
            address_space_left(root.path())
        };
        assert_eq!(left("unlimited", "unlimited", "0\n"), None);
        assert_eq!(left("10240", "10240", "0\n"), Some(2048));
        assert_eq!(left("unlimited", "10240", "0\n"), Some(8192));
        assert_eq!(left("unlimited", "10240", "2\n"), Some(3072));
    }
}
