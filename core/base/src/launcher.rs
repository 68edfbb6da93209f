//! What a launcher of parallel jobs tells a process through its environment.

/// The variables of one launcher, or of one family of them.
struct Launcher {
    rank: Option<&'static str>,
    size: Option<&'static str>,
    local_rank: &'static str,
    local_size: Option<&'static str>,
}

/// MPI's own launchers come first, because `mpirun` within a batch job passes on the scheduler's
/// variables unchanged to every rank.
const LAUNCHERS: [Launcher; 7] = [
    Launcher {
        rank: Some("OMPI_COMM_WORLD_RANK"),
        size: Some("OMPI_COMM_WORLD_SIZE"),
        local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
        local_size: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
    },
    Launcher {
        rank: None,
        size: None,
        local_rank: "MV2_COMM_WORLD_LOCAL_RANK",
        local_size: Some("MV2_COMM_WORLD_LOCAL_SIZE"),
    },
    Launcher {
        rank: Some("PMI_RANK"),
        size: Some("PMI_SIZE"),
        local_rank: "MPI_LOCALRANKID",
        local_size: Some("MPI_LOCALNRANKS"),
    },
    Launcher {
        rank: None,
        size: None,
        local_rank: "PALS_LOCAL_RANKID",
        local_size: Some("PALS_LOCAL_SIZE"),
    },
    Launcher {
        rank: None,
        size: None,
        local_rank: "PMI_LOCAL_RANK",
        local_size: Some("PMI_LOCAL_SIZE"),
    },
    Launcher { rank: None, size: None, local_rank: "FLUX_TASK_LOCAL_ID", local_size: None },
    Launcher {
        rank: Some("SLURM_PROCID"),
        size: Some("SLURM_STEP_NUM_TASKS"),
        local_rank: "SLURM_LOCALID",
        local_size: None,
    },
];

/// The rank of this process, if a launcher has given one.
pub fn rank() -> Option<usize> {
    LAUNCHERS.iter().find_map(|launcher| number(launcher.rank?))
}

/// The number of ranks, if a launcher has given one.
pub fn size() -> Option<usize> {
    LAUNCHERS.iter().find_map(|launcher| number(launcher.size?))
}

/// The variables that may hold this process's rank on its node, in the order in which they count.
pub fn local_rank_variables() -> impl Iterator<Item = &'static str> {
    LAUNCHERS.iter().map(|launcher| launcher.local_rank)
}

/// The number of ranks on this node, if one of MPI's launchers has given it.
pub(crate) fn local_size() -> Option<usize> {
    LAUNCHERS.iter().find_map(|launcher| number(launcher.local_size?))
}

pub(crate) fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}
