//! What lives on a device: its context, modules and memory, and each backend's queue of work.

pub(crate) mod batch;
pub(crate) mod constant;
pub(crate) mod context;
pub(crate) mod module;
pub(crate) mod observe;
pub(crate) mod pinned;
pub(crate) mod pool;
pub(crate) mod queue;
pub(crate) mod staging;
pub(crate) mod stream;
