//! Results as tables for people, or as lines of JSON for programs.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use serde_json::Value;

use crate::Outcome;

/// A fault in the arguments that the parser cannot see, with the exit status of those that it can.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl Display for WrongCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

pub struct Output {
    json: bool,
    /// Whether another rank does the printing.
    pub is_silent: bool,
    /// The names and widths of the columns of the table that is being printed.
    columns: Vec<(String, usize)>,
    shows_progress: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, is_silent: false, columns: Vec::new(), shows_progress: false }
    }

    /// Prints an object: as JSON, or as a row of a table, under a heading if its keys are new.
    pub fn row(&mut self, object: &Value) -> Outcome {
        let Some(entries) = object.as_object().filter(|_| !self.json) else {
            return self.line(object);
        };
        let cells: Vec<_> = entries.values().map(cell).collect();
        if !entries.keys().eq(self.columns.iter().map(|(name, _)| name)) {
            let least = |value: &Value| if value.is_f64() { 13 } else { 0 };
            let width = |((name, value), cell): ((&String, _), &String)| {
                (name.clone(), name.len().max(cell.len() + 1).max(least(value)))
            };
            self.columns = entries.iter().zip(&cells).map(width).collect();
            self.line(self.aligned(entries.keys()))?;
        }
        self.line(self.aligned(cells.iter()))
    }

    /// Prints an object as JSON, or else text that says the same to a person.
    pub fn either(&mut self, object: &Value, text: impl Display) -> Outcome {
        if self.json { self.line(object) } else { self.line(text) }
    }

    /// Prints a line, whatever the format.
    pub fn line(&mut self, text: impl Display) -> Outcome {
        if self.is_silent {
            return Ok(());
        }
        self.clear_progress();
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    /// Shows what is going on, if a person is watching. The next output replaces it.
    pub fn progress(&mut self, text: impl Display) {
        if !self.json && !self.is_silent && io::stderr().is_terminal() {
            self.shows_progress = write!(io::stderr(), "\r\x1b[K{text}").is_ok();
        }
    }

    /// Reports how the command ended. A reader that has had enough is no failure.
    pub fn finish(&mut self, outcome: Outcome) -> ExitCode {
        self.clear_progress();
        // The first rank fails for all: a launcher might kill it, unheard, if another exited first.
        let (Err(error), false) = (outcome, self.is_silent) else { return ExitCode::SUCCESS };
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        // If standard error is closed too, the status is all that is left to say.
        let _ = writeln!(io::stderr(), "error: {error}");
        if error.is::<WrongCall>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    }

    fn clear_progress(&mut self) {
        if std::mem::take(&mut self.shows_progress) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }

    fn aligned<'a>(&self, cells: impl Iterator<Item = &'a String>) -> String {
        cells
            .zip(&self.columns)
            .map(|(cell, (_, width))| format!("{cell:>width$}"))
            .collect::<Vec<_>>()
            .join("  ")
    }
}

fn cell(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if value.is_f64() && (1.0..1e6).contains(&number.abs()) => {
            format!("{number:.*}", 6 - number.abs().log10() as usize)
        }
        (_, Some(number)) if value.is_f64() => format!("{number:.6e}"),
        _ => value.to_string(),
    }
}
