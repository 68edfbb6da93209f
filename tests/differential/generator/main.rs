//! Writes the programs and the laws whose seeds `QUADRILLE_PROGRAMS` gives as `first..end`, as Rust source.

mod grammar;
mod items;
mod laws;
mod library;
mod program;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=generator");
    println!("cargo::rerun-if-env-changed=QUADRILLE_PROGRAMS");
    let seeds = env::var("QUADRILLE_PROGRAMS").unwrap_or(format!("0..{}", program::QUICK_SET));
    let (first, end) = seeds.split_once("..").ok_or("write QUADRILLE_PROGRAMS as `first..end`")?;

    let constructs = grammar::CLASSES.iter().flat_map(program::constructs);
    let names = constructs.chain(laws::forms()).map(|construct| program::split(construct).0);
    let exits = ["return", "continue", "break", "labelled break"];
    let mut counts = names.chain(exits).map(|name| (name, 0)).collect();

    let mut source = String::new();
    let mut list = String::new();
    let mut energies = String::new();
    let mut names = Vec::new();
    for seed in first.parse::<u64>()?..end.parse()? {
        let items = program::write(seed, &mut counts);
        let exact = program::has_exact_products(seed);
        writeln!(source, "mod seed_{seed} {{\nuse super::*;\n{items}}}\n")?;
        writeln!(
            list,
            "Program {{ seed: {seed}, has_exact_products: {exact}, plain: seed_{seed}::program, \
             traced: seed_{seed}::program::qfunction }},"
        )?;
        energies += &laws::write(seed, &mut counts);
        names.push(format!("law_{seed}::qfunction"));
    }
    writeln!(
        energies,
        "pub const LAWS: &[fn() -> quadrille::Result<QFunction>] = &[{}];",
        names.join(", ")
    )?;
    writeln!(source, "pub const PROGRAMS: &[Program] = &[\n{list}];")?;
    writeln!(source, "pub const COUNTS: &[(&str, usize)] = &{:?};", Vec::from_iter(counts))?;
    let directory = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(directory.join("laws.rs"), energies)?;
    Ok(fs::write(directory.join("programs.rs"), source)?)
}
