//! Time series for ParaView.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::vtu::escape;
use super::{Vtu, atomic};
use crate::{Error, Result};

/// A PVD file that lists one VTU file for each time: `flow.pvd`, `flow_00000.vtu`, and so on.
///
/// The list is replaced after each step's own file is complete, so it is valid whenever a run stops.
#[derive(Clone, Debug)]
pub struct TimeSeries {
    path: PathBuf,
    stem: String,
    times: Vec<f64>,
}

impl TimeSeries {
    /// A series whose list will be at `path`. Nothing is written yet.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let stem = path.file_stem().and_then(|stem| stem.to_str()).ok_or_else(|| {
            Error::invalid(format!("a time series needs a file name in UTF-8, unlike {path:?}"))
        })?;
        Ok(Self { path: path.to_owned(), stem: stem.to_owned(), times: Vec::new() })
    }

    /// Continues the series at `path` after a restart, keeping its steps up to and at `time`.
    pub fn resume(path: impl AsRef<Path>, time: f64) -> Result<Self> {
        let mut series = Self::new(path)?;
        let text = std::fs::read_to_string(&series.path).map_err(Error::io(&series.path))?;
        let steps = text.split("<DataSet timestep=\"").skip(1);
        series.times = steps.map_while(|step| step.split('"').next()?.parse().ok()).collect();
        if text != series.text() {
            let cause = "this is not a time series as `TimeSeries` writes it".into();
            return Err(Error::BadFile { path: series.path, at: None, cause });
        }
        series.times.retain(|&step| step <= time);
        Ok(series)
    }

    /// Writes the state at a time, which must be later than the last.
    pub fn write(&mut self, time: f64, state: &Vtu) -> Result<()> {
        if !time.is_finite() || self.times.last().is_some_and(|&last| time <= last) {
            return Err(Error::invalid(format!(
                "the times of a series must be finite and rise, but the next is {time}"
            )));
        }
        state.mesh().ensure_whole("a time series")?;
        state.write(self.path.with_file_name(self.file_name(self.times.len())))?;
        self.times.push(time);
        atomic::write(&self.path, |file| file.write_all(self.text().as_bytes()))
    }

    fn file_name(&self, step: usize) -> String {
        format!("{}_{step:05}.vtu", self.stem)
    }

    fn text(&self) -> String {
        let line = |(step, time)| {
            format!("<DataSet timestep=\"{time:?}\" file=\"{}\"/>\n", escape(&self.file_name(step)))
        };
        format!(
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n\
             <Collection>\n{}</Collection>\n</VTKFile>\n",
            self.times.iter().enumerate().map(line).collect::<String>()
        )
    }
}
