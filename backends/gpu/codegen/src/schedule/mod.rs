//! Deciding how a plan runs, before any text is written.
//!
//! A plan is factored into one table for each direction (`factor`). A model picks a launch shape (`model`),
//! which gives tasks in phases (`lower`, `tasks`) and a place for each tensor that passes between threads
//! (`storage`).

pub(crate) mod banks;
mod cost;
pub(crate) mod factor;
mod lower;
pub(crate) mod model;
pub(crate) mod patterns;
mod split;
pub(crate) mod storage;
pub(crate) mod tasks;
