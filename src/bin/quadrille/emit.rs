//! `quadrille emit`: what a QFunction of the gallery is compiled to.

use quadrille::cpu::{Isa, assembly};
use quadrille::gallery;
use quadrille::gpu::Language;

use crate::Outcome;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A QFunction of the gallery
    #[arg(required_unless_present = "list")]
    name: Option<String>,

    /// What to print
    #[arg(long, default_value = "cuda")]
    target: Target,

    /// Print its Jacobian-vector product with respect to its first argument instead
    #[arg(long)]
    jacobian: bool,

    /// Print the names of the gallery's QFunctions, one a line
    #[arg(long, conflicts_with_all = ["name", "jacobian"])]
    list: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Cuda,
    Hip,
    Ir,
    Avx2,
    Avx512,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Outcome {
    let Some(name) = &arguments.name else {
        return gallery::entries().iter().try_for_each(|entry| output.line(entry.name()));
    };
    let entry = gallery::find(name)?;
    let function = if arguments.jacobian { entry.jacobian()? } else { entry.qfunction()? };
    let text = match arguments.target {
        Target::Cuda => Language::Cuda.source(&function)?,
        Target::Hip => Language::Hip.source(&function)?,
        Target::Avx2 => assembly(&function, Isa::Avx2)?,
        Target::Avx512 => assembly(&function, Isa::Avx512)?,
        Target::Ir => function.ir().ok_or("a host closure has no IR")?.to_string(),
    };
    output.line(text.trim_end())
}
