use std::sync::Arc;

use super::*;

fn run(function: &Function, inputs: &[f64]) -> Result<Vec<f64>, Refusal> {
    let mut outputs = vec![0.0; function.outputs().len()];
    Evaluator::new(function, &[]).run(inputs, &mut outputs).map(|()| outputs)
}

/// Counts the halvings that take `x` below 1, beside a variable that nothing reads.
fn halvings() -> Function {
    let mut b = Builder::new("halvings");
    let x = b.input("x", Type::Float);
    let zero = b.float(0.0);
    let half = b.float(0.5);
    let one = b.float(1.0);
    let carried = [(); 3].map(|()| b.carried(Type::Float));
    b.open();
    let next = vec![b.add(carried[0], half), b.mul(carried[1], half), b.add(carried[2], one)];
    let repeat = b.binary(Binary::Le, one, next[1]);
    let body = b.close(next);
    let results =
        b.repeat(Loop { carried: carried.to_vec(), initial: vec![zero, x, zero], body, repeat });
    b.output("count", results[2]);
    b.finish()
}

/// The square root, refusing a negative number with `message`.
fn checked_root(message: &str) -> Function {
    let mut b = Builder::new("root");
    let x = b.input("x", Type::Float);
    let zero = b.float(0.0);
    let fine = b.int(0);
    let failed = b.failure(Failure { function: "root".into(), message: message.into() });
    let negative = b.binary(Binary::Lt, x, zero);
    b.open();
    let root = b.unary(Unary::Sqrt, x);
    let otherwise = b.close(vec![root, fine]);
    let results =
        b.branch(negative, Region { statements: vec![], results: vec![zero, failed] }, otherwise);
    b.output("root", results[0]);
    b.fail_on(Some(results[1]));
    b.finish()
}

#[test]
fn a_loop_keeps_only_the_variables_that_matter() {
    let function = halvings();
    assert_eq!(function.nodes().iter().filter(|node| node.op == Op::Carried).count(), 2);
    assert_eq!(run(&function, &[9.0]), Ok(vec![4.0]));
    assert_eq!(run(&function.inlined(), &[9.0]), Ok(vec![4.0]));
}

#[test]
fn nodes_are_shared_only_while_in_scope() {
    let mut b = Builder::new("scope");
    let x = b.input("x", Type::Float);
    let y = b.input("y", Type::Float);
    let outer = b.mul(x, y);
    b.open();
    assert_eq!(b.mul(y, x), outer);
    let inner = b.add(x, y);
    b.close(vec![inner]);
    assert_ne!(b.add(x, y), inner);
}

#[test]
fn folding_changes_no_float() {
    let mut b = Builder::new("fold");
    let x = b.input("x", Type::Float);
    let zero = b.float(0.0);
    let one = b.float(1.0);
    assert_eq!([b.mul(one, x), b.sub(x, zero)], [x, x]);
    assert_ne!(b.add(x, zero), x);
    assert_ne!(b.mul(x, zero), zero);
}

#[test]
fn composed_functions_report_the_first_failure_with_its_own_message() {
    let body = checked_root("second");
    let callee = Callee {
        name: "root".into(),
        outputs: vec![Type::Float],
        body: Some(body),
        native: None,
        rule: None,
    };
    let mut b = Builder::new("both");
    let x = b.input("x", Type::Float);
    let y = b.input("y", Type::Float);
    let outcomes =
        [b.inline(&checked_root("first"), &[x], &[]), b.call(&Arc::new(callee), &[y], &[])];
    for outcome in outcomes {
        b.output("root", outcome.outputs[0]);
        b.fail_on(outcome.status);
    }
    let called = b.finish();
    for function in [called.inlined(), called] {
        let message = |inputs: [f64; 2]| match run(&function, &inputs) {
            Err(Refusal::Status(status)) => {
                function.failures()[status as usize - 1].message.to_string()
            }
            other => panic!("{other:?}"),
        };
        assert_eq!(run(&function, &[4.0, 9.0]), Ok(vec![2.0, 3.0]));
        assert_eq!([message([-1.0, -1.0]), message([1.0, -1.0])], ["first", "second"]);
    }
}
