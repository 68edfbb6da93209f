//! Writes one seeded program. It depends on its seed alone, and every loop in it ends.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::grammar::{CLASSES, Class};
use crate::items;
use crate::library;

/// The programs before this seed use every construct between them.
pub const QUICK_SET: u64 = 48;

const FIELDS: &str = "rough, a, b, c, count, byte, long, wide, flag, phase, list, grid, pair, \
                      vector, matrix, tensor, wave, body";

/// How many times each construct has been used.
pub type Counts = BTreeMap<&'static str, usize>;

/// A construct's name, with its marks, and its template.
pub fn split(construct: &'static str) -> (&'static str, &'static str) {
    construct.split_once(" = ").expect("a construct is `name = template`")
}

/// All the constructs of a class.
pub fn constructs(class: &'static Class) -> impl Iterator<Item = &'static str> {
    let more = library::CONSTRUCTS.iter().chain(items::CONSTRUCTS);
    let more = more.filter(|(name, _)| *name == class.name);
    class.constructs.iter().chain(more.flat_map(|(_, constructs)| *constructs)).copied()
}

/// Whether program `seed` has only products that are exact, so that fusing changes no bit.
pub fn has_exact_products(seed: u64) -> bool {
    seed % 4 == 3
}

/// What an exit can leave.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Loop,
    /// A loop whose `break` takes a value.
    ValuedLoop,
    Block,
}

enum Scoped {
    Local(&'static Class),
    Target(Target),
}

struct Writer<'a> {
    rng: Rng,
    counts: &'a mut Counts,
    has_exact_products: bool,
    /// Whether this is the helper, which reaches `World` through `w`.
    is_helper: bool,
    scope: Vec<Scoped>,
}

/// The items of program `seed`: the QFunction `program`, and its helper if it has one.
pub fn write(seed: u64, counts: &mut Counts) -> String {
    let rng = Rng::with_seed(seed);
    let has_exact_products = has_exact_products(seed);
    let mut writer =
        Writer { rng, counts, has_exact_products, is_helper: false, scope: Vec::new() };
    let body = writer.statements(2, 3) + &writer.share_of_constructs(seed);
    let mutable = FIELDS.replace(", ", ", mut ");
    writer.is_helper = true;
    let helper =
        body.contains("helper(").then(|| writer.statements(3, 2)).map_or(String::new(), |body| {
            format!(
                "#[qfunction]\nfn helper(w: &mut World, p: &Settings) -> f64 {{\n{body}w.c\n}}\n"
            )
        });
    format!(
        "{helper}#[qfunction]\npub fn program(x: Stored<World>, p: &Settings) -> Stored<World> {{\n\
         let World {{ mut {mutable} }} = x.0;\n{body}Stored(World {{ {FIELDS} }})\n}}\n"
    )
}

fn class(name: &str) -> &'static Class {
    CLASSES.iter().find(|class| class.name == name).unwrap_or_else(|| panic!("no class `{name}`"))
}

impl Writer<'_> {
    fn statements(&mut self, count: usize, depth: usize) -> String {
        let outer = self.scope.len();
        let text = (0..count).map(|_| self.any(class("Statement"), depth, false) + "\n").collect();
        self.scope.truncate(outer);
        text
    }

    /// A short statement for each construct that falls to a program of the quick set, so that none is left to chance.
    fn share_of_constructs(&mut self, seed: u64) -> String {
        let seeds = (0..QUICK_SET).filter(|&seed| !has_exact_products(seed)).cycle();
        let all = CLASSES.iter().flat_map(|class| constructs(class).map(move |it| (class, it)));
        let mut text = String::new();
        for ((class, construct), _) in all.zip(seeds).filter(|(_, owner)| *owner == seed) {
            let (name, template) = split(construct);
            *self.counts.entry(name).or_default() += 1;
            let outer = self.scope.len();
            let code = self.fill(template, usize::from(template.contains("$block")), false);
            self.scope.truncate(outer);
            text += &match class.name {
                "Statement" => format!("{{ {code} }}\n"),
                "Index" => format!("count += {code} as i32;\n"),
                "Option" => format!("c += {code}.unwrap_or(0.5);\n"),
                _ if class.places.is_empty() => format!("let _ = {code};\n"),
                _ => format!("{} = {code};\n", self.place(class)),
            };
        }
        text
    }

    /// Something of `class`, with constructs nested at most `depth` deep.
    fn any(&mut self, class: &'static Class, depth: usize, is_pure: bool) -> String {
        let is_statement = class.local.is_empty();
        if depth == 0 || !is_statement && self.rng.usize(..10) < 3 {
            return self.leaf(class);
        }
        let allowed = constructs(class).map(split).filter(|(name, template)| {
            !(name.starts_with('*') && self.has_exact_products
                || name.starts_with('!') && is_pure
                || template.contains("$helper") && self.is_helper)
        });
        let allowed: Vec<_> = allowed.collect();
        // Loops and branches matter most, and are a third of the statements: draw twice for them.
        let draws = [(); 2].map(|()| allowed[self.rng.usize(..allowed.len())]);
        let (name, template) =
            draws[usize::from(is_statement && depth > 1 && !draws[0].1.contains("$block"))];
        *self.counts.entry(name).or_default() += 1;
        self.fill(template, depth - usize::from(!is_statement), is_pure)
    }

    fn leaf(&mut self, class: &'static Class) -> String {
        let has_local =
            self.scope.iter().any(|it| matches!(it, Scoped::Local(c) if c.name == class.name));
        if has_local && self.rng.bool() {
            class.local.into()
        } else if class.literals.is_empty() || !class.places.is_empty() && self.rng.usize(..5) > 0 {
            self.place(class)
        } else {
            let literal = class.literals[self.rng.usize(..class.literals.len())];
            self.fill(literal, 1, false)
        }
    }

    fn place(&mut self, class: &Class) -> String {
        let place = class.places[self.rng.usize(..class.places.len())];
        format!("{}{place}", self.owner())
    }

    fn owner(&self) -> &'static str {
        if self.is_helper { "w." } else { "" }
    }

    fn fill(&mut self, template: &str, depth: usize, is_pure: bool) -> String {
        let outer = self.scope.len();
        let mut pieces = template.split('$');
        let mut text =
            pieces.next().unwrap_or_default().replace("{ a =", &format!("{{ {}a =", self.owner()));
        for piece in pieces {
            let end = piece.find(|letter: char| !letter.is_alphabetic()).unwrap_or(piece.len());
            text += &self.hole(&piece[..end], depth, is_pure);
            text += &piece[end..];
        }
        if !template.starts_with("let ") {
            self.scope.truncate(outer);
        }
        text
    }

    fn hole(&mut self, hole: &str, depth: usize, is_pure: bool) -> String {
        match hole {
            "block" => {
                let count = self.rng.usize(1..=2);
                self.statements(count, depth - 1)
            }
            "exit" => self.exit(),
            "maybe" if self.rng.bool() => self.fill("if $B { $exit; }", 1, false),
            "loop" | "scope" => {
                self.scope.push(Scoped::Target(if hole == "loop" {
                    Target::Loop
                } else {
                    Target::Block
                }));
                format!("'target{}:", self.scope.len() - 1)
            }
            "rough" => format!("{}rough", self.owner()),
            "helper" => format!(
                "{{ let mut w = World {{ {FIELDS} }}; let result = helper(&mut w, p); ({FIELDS}) = ({}); b += result; }}",
                FIELDS.split(", ").map(|field| format!("w.{field}")).collect::<Vec<_>>().join(", ")
            ),
            "maybe" | "end" | "value" => self.adjust_scope(hole),
            _ => match (hole.strip_prefix("set"), hole.strip_prefix("new"), hole.strip_prefix('p'))
            {
                (Some(name), ..) => self.place(class(name)),
                (_, Some(name), _) => {
                    self.scope.push(Scoped::Local(class(name)));
                    String::new()
                }
                (.., name) => {
                    self.any(class(name.unwrap_or(hole)), depth.min(2), is_pure || name.is_some())
                }
            },
        }
    }

    /// `$end` closes the latest local or loop, and `$value` says that the latest loop gives a value.
    fn adjust_scope(&mut self, hole: &str) -> String {
        if hole != "maybe" {
            self.scope.pop();
        }
        if hole == "value" {
            self.scope.push(Scoped::Target(Target::ValuedLoop));
        }
        String::new()
    }

    /// A `break`, a `continue` or a `return`, for any of the constructs around it.
    fn exit(&mut self) -> String {
        let targets = self.scope.iter().enumerate().filter_map(|(label, scoped)| match scoped {
            Scoped::Target(target) => Some((label, *target)),
            Scoped::Local(_) => None,
        });
        let targets: Vec<_> = targets.collect();
        let choice = self.rng.choice(&targets).filter(|_| self.rng.usize(..5) > 0);
        let (name, text) = match choice {
            None if self.is_helper => ("return", self.fill("return $pF", 1, true)),
            None => ("return", format!("return Stored(World {{ {FIELDS} }})")),
            Some(&(label, target)) => {
                let is_innermost = choice == targets.last() && target != Target::Block;
                let label = if is_innermost { String::new() } else { format!("'target{label}") };
                match target {
                    Target::Loop | Target::ValuedLoop if self.rng.bool() => {
                        ("continue", format!("continue {label}"))
                    }
                    Target::ValuedLoop => {
                        ("break", self.fill(&format!("break {label} $pF"), 1, true))
                    }
                    _ if is_innermost => ("break", "break".into()),
                    _ => ("labelled break", format!("break {label}")),
                }
            }
        };
        *self.counts.entry(name).or_default() += 1;
        text
    }
}
