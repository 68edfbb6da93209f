//! What the library has to say, on standard error.

use tracing::level_filters::LevelFilter;

/// Prints the library's events of this level and above.
pub fn show(level: LevelFilter) {
    let format = tracing_subscriber::fmt().without_time().with_max_level(level);
    // Only a second subscriber is refused, and there is none.
    let _ = format.with_writer(std::io::stderr).try_init();
}
