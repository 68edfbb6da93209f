//! The IR as text, for people.

use std::fmt::{Display, Formatter, Result};

use crate::{Function, Op, Region, Scalar, Unary, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let inputs = self.inputs.iter().map(|port| port.name.to_string());
        let blocks = self.blocks.iter().map(|block| format!("&{}", block.name));
        writeln!(
            f,
            "fn {}({}) {{",
            self.name,
            inputs.chain(blocks).collect::<Vec<_>>().join(", ")
        )?;
        self.write_statements(f, &self.body, 1)?;
        for (port, &value) in self.outputs.iter().zip(&self.body.results) {
            writeln!(f, "    {} <- {}", port.name, self.label(value))?;
        }
        if let Some(status) = self.status {
            writeln!(f, "    status <- {}", self.label(status))?;
            for (code, failure) in (1..).zip(&self.failures) {
                writeln!(f, "    // status {code}: {:?} in {}", failure.message, failure.function)?;
            }
        }
        writeln!(f, "}}")
    }
}

impl Function {
    fn label(&self, value: Value) -> String {
        match self[value].op {
            Op::Constant(Scalar::Float(x)) => format!("{x:?}"),
            Op::Constant(Scalar::Int(i)) => i.to_string(),
            Op::Constant(Scalar::Bool(b)) => b.to_string(),
            Op::Input(input) => self.inputs[input as usize].name.to_string(),
            Op::Parameter { block, word } => {
                let block = &self.blocks[block as usize];
                format!("{}.{}", block.name, block.words[word as usize].name)
            }
            _ => format!("{}%{}", self[value].name.as_deref().unwrap_or(""), value.index()),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.label(value)).collect::<Vec<_>>().join(", ")
    }

    fn write_statements(&self, f: &mut Formatter<'_>, region: &Region, depth: usize) -> Result {
        let indent = "    ".repeat(depth);
        for &value in &region.statements {
            let op = &self[value].op;
            let operands = self.list(&op.operands());
            write!(f, "{indent}{} = ", self.label(value))?;
            match op {
                Op::If(branch) => {
                    writeln!(f, "if {operands} {{")?;
                    self.write_region(f, &branch.then, depth + 1)?;
                    writeln!(f, "{indent}}} else {{")?;
                    self.write_region(f, &branch.otherwise, depth + 1)?;
                    writeln!(f, "{indent}}}")?;
                }
                Op::Loop(repeat) => {
                    writeln!(f, "loop ({}) from ({operands}) {{", self.list(&repeat.carried))?;
                    self.write_region(f, &repeat.body, depth + 1)?;
                    writeln!(f, "{indent}}} while {}", self.label(repeat.repeat))?;
                }
                Op::Result(_, index) => writeln!(f, "{operands}.{index}")?,
                _ => writeln!(f, "{}({operands})", self.mnemonic(op))?,
            }
        }
        Ok(())
    }

    fn write_region(&self, f: &mut Formatter<'_>, region: &Region, depth: usize) -> Result {
        self.write_statements(f, region, depth)?;
        writeln!(f, "{}yield {}", "    ".repeat(depth), self.list(&region.results))
    }

    fn mnemonic(&self, op: &Op) -> String {
        match op {
            Op::Call(call) => format!("call {}", call.callee.name),
            Op::Lookup { block, .. } => format!("lookup {}", self.blocks[*block as usize].name),
            Op::Unary(Unary::Math(math), _) => format!("{math:?}").to_lowercase(),
            Op::Unary(Unary::Wrap { bits, signed }, _) => {
                format!("{}{bits}", if *signed { 'i' } else { 'u' })
            }
            Op::Unary(unary, _) => format!("{unary:?}").to_lowercase(),
            Op::Binary(binary, ..) => format!("{binary:?}").to_lowercase(),
            Op::MulAdd(..) => "mul_add".into(),
            Op::Select(..) => "select".into(),
            _ => "pick".into(),
        }
    }
}
