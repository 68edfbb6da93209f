//! `quadrille info`: every backend, usable or why not, and its devices.

use std::fmt::Write;
use std::time::Instant;

use quadrille::gpu::Gpu;
use quadrille::plugin::{DeviceReport, INTERFACE_VERSION};
use quadrille::{Backend, Error, Vector};
use serde_json::{Map, Value, json};

use crate::Outcome;
use crate::output::Output;

/// The size of a timed copy, which is far beyond any cache.
const COPY_BYTES: usize = 1 << 29;

#[derive(clap::Args)]
pub struct Arguments {
    /// Describe only this backend [default: all that are registered]
    #[arg(long = "backend", value_name = "RESOURCE")]
    resource: Option<String>,

    /// Also time copies of 512 MiB
    #[arg(long)]
    bandwidth: bool,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let resources = arguments.resource.as_deref().map_or(Backend::registered(), |it| vec![it]);
    // The last backend is kept open, so that the next of its vendor need not start the device again.
    let mut _last = None;
    for resource in resources {
        output.progress(format_args!("opening {resource}"));
        match Backend::new(resource) {
            Ok(backend) => {
                describe(&backend, arguments.bandwidth, output)?;
                _last = Some(backend);
            }
            Err(Error::Unavailable { reason, .. }) => refuse(resource, &reason, output)?,
            Err(error @ (Error::Driver { .. } | Error::OutOfMemory { .. })) => {
                refuse(resource, &error.to_string(), output)?;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn refuse(resource: &str, reason: &str, output: &mut Output) -> Outcome {
    let object =
        json!({ "resource": resource, "available": false, "reason": reason, "devices": [] });
    output.either(&object, format_args!("{resource}: not available\n  {reason}"))
}

fn describe(backend: &Backend, bandwidth: bool, output: &mut Output) -> Outcome {
    let devices = backend.devices()?;
    let capabilities = backend.capabilities();
    let delegate = backend.delegate().map(Backend::resource);
    let mut object = json!({
        "resource": backend.resource(),
        "available": true,
        "reason": null,
        "devices": Vec::from_iter(devices.iter().map(device_object)),
        "interface_version": INTERFACE_VERSION,
        "device_memory": capabilities.device_memory,
        "host_closures": capabilities.host_closures,
        "delegate": delegate,
    });
    let mut text = format!("{}: available", backend.resource());
    text.extend(delegate.map(|delegate| format!(", by way of {delegate}")));
    for device in &devices {
        write_device(&mut text, device)?;
    }
    for (kind, rate) in if bandwidth { copy_rates(backend)? } else { Vec::new() } {
        object[format!("{kind}_gb_per_s")] = json!(rate / 1e9);
        write!(text, "\n  {kind}: {:.1} GB/s", rate / 1e9)?;
    }
    output.either(&object, text)
}

fn device_object(device: &DeviceReport) -> Value {
    let limits = device.limits.iter().map(|(name, value)| (name.to_string(), json!(value)));
    let versions = device.versions.iter().map(|(name, value)| (name.to_string(), json!(value)));
    json!({
        "id": device.id,
        "name": device.name,
        "architecture": device.architecture,
        "memory_bytes": device.memory_bytes,
        "limits": Map::from_iter(limits),
        "versions": Map::from_iter(versions),
    })
}

fn write_device(text: &mut String, device: &DeviceReport) -> std::fmt::Result {
    write!(text, "\n  device {}: {}, {}", device.id, device.name, device.architecture)?;
    if let Some(bytes) = device.memory_bytes {
        write!(text, ", {:.1} GiB", bytes as f64 / f64::from(1 << 30))?;
    }
    let limits = device.limits.iter().map(|(name, value)| format!("{name} {value}"));
    let versions = device.versions.iter().map(|(name, value)| format!("{name} {value}"));
    for line in [Vec::from_iter(limits), Vec::from_iter(versions)] {
        if !line.is_empty() {
            write!(text, "\n    {}", line.join(", "))?;
        }
    }
    Ok(())
}

/// Bytes per second, the best of five. A copy within one memory counts what it reads and what it writes.
fn copy_rates(backend: &Backend) -> Outcome<Vec<(&'static str, f64)>> {
    if let Ok(gpu) = Gpu::new(backend) {
        let rates = gpu.bandwidth(COPY_BYTES)?;
        return Ok(vec![
            ("copy", rates.device),
            ("upload", rates.upload),
            ("download", rates.download),
        ]);
    }
    let len = COPY_BYTES / size_of::<f64>();
    let mut source = Vector::zeros(backend, len)?;
    let mut target = Vector::zeros(backend, len)?;
    source.fill(1.0)?;
    let mut best = f64::INFINITY;
    let began = Instant::now();
    // An interpreting backend takes seconds over each copy, and gains nothing from another try.
    for _ in (0..5).take_while(|_| began.elapsed().as_secs() < 2) {
        let start = Instant::now();
        target.copy_from(&source)?;
        backend.synchronize()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(vec![("copy", 2.0 * COPY_BYTES as f64 / best)])
}
