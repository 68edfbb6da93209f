//! Time series for ParaView.

use std::io::Write;
use std::path::{Path, PathBuf};

use quadrille_fem::{Error, Mesh, Result};

use super::vtu::escape;
use super::{Vtu, atomic};

/// A PVD file that lists one VTU file for each time: `flow.pvd`, `flow_00000.vtu`, and so on.
///
/// On several ranks each step is a `.pvtu` index with its pieces, and writing is collective.
///
/// The list is replaced after each step's own file is complete, so it is valid whenever a run stops.
#[derive(Clone, Debug)]
pub struct TimeSeries {
    path: PathBuf,
    stem: String,
    /// Each step's time, and whether it is in pieces.
    steps: Vec<(f64, bool)>,
    /// Whether an earlier run's list may still name the files that this one will replace.
    is_stale: bool,
}

impl TimeSeries {
    /// A series whose list will be at `path`. Nothing is written yet.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_pvd = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("pvd"));
        let stem =
            if is_pvd { path.file_stem() } else { path.file_name() }.and_then(|own| own.to_str());
        let stem = stem.filter(|stem| !stem.contains(char::is_control)).ok_or_else(|| {
            Error::bad_output(format!(
                "a time series needs a printable name in UTF-8, unlike {path:?}"
            ))
        })?;
        Ok(Self { path: path.to_owned(), stem: stem.to_owned(), steps: Vec::new(), is_stale: true })
    }

    /// Continues the series at `path` after a restart, keeping its steps up to and at `time`, give or
    /// take rounding.
    pub fn resume(path: impl AsRef<Path>, time: f64) -> Result<Self> {
        if time.is_nan() {
            return Err(Error::bad_output(
                "a series cannot resume at NaN; give the time of the restart",
            ));
        }
        let mut series = Self::new(path)?;
        let text = std::fs::read_to_string(&series.path).map_err(Error::io(&series.path))?;
        let steps = text.split("<DataSet timestep=\"").skip(1);
        let step = |text: &str| {
            let is_in_pieces = text.lines().next()?.ends_with(".pvtu\"/>");
            Some((text.split('"').next()?.parse().ok()?, is_in_pieces))
        };
        series.steps = steps.map_while(step).collect();
        if text != series.text() {
            let cause = "this is not a time series as `TimeSeries` writes it".into();
            return Err(Error::bad_file(series.path, None, cause));
        }
        series.steps.retain(|step| step.0 <= time + 1e-12 * time.abs());
        Ok(series)
    }

    /// Writes the state at a time, which must be later than the last.
    pub fn write(&mut self, time: f64, state: &Vtu) -> Result<()> {
        if !time.is_finite() || self.steps.last().is_some_and(|last| time <= last.0) {
            return Err(Error::bad_output(format!(
                "the times of a series must be finite and rise, but the next is {time}"
            )));
        }
        let mesh = state.mesh();
        let file = self.path.with_file_name(self.file_name(self.steps.len(), false));
        if self.is_stale {
            // This is collective, so after it no rank is still reading the old list, in `resume`.
            state.ensure_replaceable(&file)?;
            self.write_list(mesh)?;
            self.is_stale = false;
        }
        state.write(file)?;
        self.steps.push((time, mesh.distribution().is_some()));
        self.write_list(mesh)
    }

    fn write_list(&self, mesh: &Mesh) -> Result<()> {
        let write = || atomic::write(&self.path, |file| file.write_all(self.text().as_bytes()));
        mesh.together(mesh.on_first_rank(write))
    }

    fn file_name(&self, step: usize, is_in_pieces: bool) -> String {
        format!("{}_{step:05}.{}", self.stem, if is_in_pieces { "pvtu" } else { "vtu" })
    }

    fn text(&self) -> String {
        let line = |(step, &(time, is_in_pieces))| {
            let name = escape(&self.file_name(step, is_in_pieces));
            format!("<DataSet timestep=\"{time:?}\" file=\"{name}\"/>\n")
        };
        format!(
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n\
             <Collection>\n{}</Collection>\n</VTKFile>\n",
            self.steps.iter().enumerate().map(line).collect::<String>()
        )
    }
}
