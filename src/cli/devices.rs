//! `scull devices`, and the flag that chooses one.

use std::io::{self, Write};

use scull::{CudaLibrary, Place, Settings, gpus, machine_memory};

use super::Result;

#[derive(clap::Args)]
pub struct Device {
    /// Where to train: cpu, cuda, or cuda:N for one of several GPUs
    #[arg(long, value_name = "DEVICE", default_value = "cpu", value_parser = parse)]
    pub device: Place,
}

fn parse(name: &str) -> std::result::Result<Place, String> {
    let place = name.parse().ok().filter(|place| *place != Place::Pinned);
    place.ok_or_else(|| "the devices are cpu, cuda and cuda:N".into())
}

/// A machine with no GPU is no failure, so what is missing is part of the list.
pub fn list() -> Result {
    let (mut out, settings) = (io::stdout().lock(), Settings::default());
    let memory = machine_memory().map_or(String::new(), |bytes| format!(", {} MiB", bytes >> 20));
    writeln!(
        out,
        "{:<8}{} threads with {}{memory}",
        Place::Cpu,
        settings.threads,
        settings.instruction_set
    )?;
    let gpus = match gpus() {
        Ok(gpus) => gpus,
        Err(error) => return Ok(writeln!(out, "{:<8}none: {error}", "cuda")?),
    };
    for gpu in gpus {
        let [major, minor] = gpu.capability;
        writeln!(
            out,
            "{:<8}{}, compute capability {major}.{minor}, {} MiB",
            gpu.place,
            gpu.name,
            gpu.memory >> 20
        )?;
    }
    writeln!(out)?;
    for library in CudaLibrary::ALL {
        match library.version() {
            Ok([major, minor]) => writeln!(out, "{library:<15}CUDA {major}.{minor}")?,
            Err(error) => writeln!(out, "{library:<15}{error}")?,
        }
    }
    Ok(())
}
