//! Arrays between processes: a 64-bit count of bytes, then the bytes.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use bytemuck::Pod;

use crate::Outcome;

pub fn write<T: Pod>(writer: &mut impl Write, values: &[T]) -> std::io::Result<()> {
    writer.write_all(&(size_of_val(values) as u64).to_ne_bytes())?;
    writer.write_all(bytemuck::cast_slice(values))?;
    writer.flush()
}

fn read(reader: &mut impl Read) -> std::io::Result<Vec<f64>> {
    let mut bytes = [0; 8];
    reader.read_exact(&mut bytes)?;
    let mut values = vec![0.0; u64::from_ne_bytes(bytes) as usize / size_of::<f64>()];
    reader.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

/// A child that takes and gives arrays, and ends when its input does.
pub struct Process {
    name: String,
    child: Child,
}

impl Process {
    pub fn start(name: String, command: &mut Command) -> Outcome<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Ok(Self { child: child.map_err(|error| format!("{name} did not start: {error}"))?, name })
    }

    pub fn send<T: Pod>(&mut self, values: &[T]) -> Outcome {
        let sent = self.child.stdin.as_mut().map(|input| write(input, values));
        sent.and_then(Result::ok).ok_or_else(|| self.obituary().into())
    }

    pub fn receive(&mut self) -> Outcome<Vec<f64>> {
        let received = self.child.stdout.as_mut().map(read);
        received.and_then(Result::ok).ok_or_else(|| self.obituary().into())
    }

    pub fn receive_exactly<const N: usize>(&mut self) -> Outcome<[f64; N]> {
        let values = self.receive()?;
        values
            .try_into()
            .map_err(|_| format!("{} is out of date; build it again", self.name).into())
    }

    /// The resident memory that no file backs, which leaves out the program's code.
    pub fn resident_bytes(&self) -> Outcome<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let kibibytes = status.ok().and_then(|status| {
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
            line.split_whitespace().next()?.parse::<f64>().ok()
        });
        Ok(1024.0 * kibibytes.ok_or("measuring host memory needs Linux's /proc")?)
    }

    fn obituary(&mut self) -> String {
        match self.child.wait() {
            Ok(status) => format!("{} ended ({status}); its own message is above", self.name),
            Err(error) => format!("{} was lost: {error}", self.name),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the child's input. A failure was reported when a reply went missing.
        drop(self.child.stdout.take());
        let _ = self.child.wait();
    }
}
