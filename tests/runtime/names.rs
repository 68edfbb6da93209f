//! A user's names and messages stay text, in device source and in paths.

#![allow(non_snake_case, reason = "the names are what is tested")]

use quadrille::fem::{FunctionSpace, Mesh};
use quadrille::field::Value;
use quadrille::{Backend, Cell, Operator, Pointwise, Shared, Vector, qfunction};

use crate::compilers::with_compiler;
use crate::harness::{Outcome, assert_close, assert_refused};
use crate::stand_in::Vendor;
use crate::support::{again, answer, ask, role};

for_each_vendor!(awkward_names_run, awkward_names_compile, a_kernels_name_cannot_steer_a_path);

#[qfunction]
#[derive(Clone)]
struct Größen {
    double: f64,
    NULL: f64,
    template: Vec<f64>,
}

#[qfunction]
fn sin(r#return: f64) -> f64 {
    r#return.sin()
}

#[qfunction]
fn 温度(class: Value, λ: Value, namespace: &Größen) -> Value {
    assert!(λ.0 >= 0.0, "\"λ\" */ is %s negative ??/\n#error \\");
    let threadIdx = class.0 * λ.0;
    let __syncthreads = namespace.double;
    let size_t = λ.0 as usize;
    let add_to = namespace.template[size_t];
    let linux = namespace.NULL;
    let _é = sin(λ.0);
    Value(threadIdx * __syncthreads * add_to + linux * _é)
}

#[qfunction]
fn main(int: Value) -> Value {
    Value(sin(int.0))
}

#[qfunction]
fn exp(exp: Value) -> Value {
    Value(exp.0.exp())
}

fn sizes() -> Größen {
    Größen { double: 2.0, NULL: 3.0, template: vec![5.0, 7.0] }
}

fn operator(backend: &Backend) -> Outcome<(Operator, Vector)> {
    let space = &FunctionSpace::h1(backend, &Mesh::unit_box(Cell::Quadrilateral, 2)?, 1)?;
    let λ = &space.field(&Shared::new(space.interpolate(|x| 2.0 * x[0])?));
    let fields = 温度::Fields { class: space, λ, namespace: &Shared::new(sizes()), out: space };
    Ok((Operator::new(backend, fields)?, space.interpolate(|x| x[1])?))
}

fn results(backend: &Backend) -> Outcome<Vec<f64>> {
    let (operator, x) = operator(backend)?;
    let mut y = x.try_clone()?;
    let mut all = operator.applied(&x)?.to_vec()?;
    for function in [main::qfunction()?, exp::qfunction()?] {
        Pointwise::new(backend, &function)?.apply_slices(&[&x], &[], &mut [&mut y])?;
        all.extend(y.to_vec()?);
    }
    let λ = &Vector::from_fn(backend, x.len(), |_| -1.0)?;
    let vectors = 温度::Vectors { class: &x, λ, namespace: &sizes(), out: &mut y };
    let refused = Pointwise::new(backend, &温度::qfunction()?)?.apply(vectors);
    assert_refused(refused.and_then(|()| y.check()), &["`温度`", "\"λ\" */ is %s negative ??/\n#"]);
    Ok(all)
}

fn awkward_names_run(vendor: Vendor) -> Outcome {
    let expected = results(&Backend::new("/cpu/self/ref")?)?;
    for variant in ["gen", "ref"] {
        assert_close(&results(gpu!(vendor, variant).backend())?, &expected, 1e-14);
    }
    Ok(())
}

fn awkward_names_compile(vendor: Vendor) -> Outcome {
    with_compiler(vendor, |language, [_, architecture, _]| {
        let mut sources =
            language.operator_source(&operator(&Backend::new("/cpu/self/ref")?)?.0)?;
        for function in [温度::qfunction()?, main::qfunction()?, exp::qfunction()?] {
            sources.push(language.source(&function)?);
        }
        for source in sources {
            assert!(source.is_ascii() && !language.usage(&source, architecture)?.is_empty());
        }
        Ok(())
    })
}

fn a_kernels_name_cannot_steer_a_path(vendor: Vendor) -> Outcome {
    let gpu = gpu!(vendor);
    if role().is_some() {
        assert_refused(gpu.compile(crate::launches::SHIFT, "../\"é\" x"), &["no kernel `../"]);
        return answer("");
    }
    let parent = tempfile::tempdir()?;
    let directory = parent.path().join("dumps \"é\"");
    ask(again("dump")?.env("QUADRILLE_DUMP_DIR", &directory))?;
    let names: Vec<_> = directory.read_dir()?.flatten().map(|file| file.file_name()).collect();
    assert!(names.len() == 1 && names[0].as_encoded_bytes().starts_with(b"_______x-"), "{names:?}");
    assert_eq!(parent.path().read_dir()?.count(), 1);
    Ok(())
}
