//! The constructs of traits, generics, enums with data, `Result` and names, written as those of
//! [`crate::grammar`] are. The items that they use lie in another crate, in `src/items.rs`.

/// More constructs for the class of each name.
pub const CONSTRUCTS: &[(&str, &[&str])] = &[
    (
        "F",
        &[
            "trait method = Spring($F).force($F)",
            "default method = Spring($F).clipped($F)",
            "generic function = respond(&Shape::at($F, $Phase), $F)",
            "impl Trait argument = reversed(&$Body, $F)",
            "generic struct = Series { first: Spring($F), second: $Body }.clipped($F)",
            "associated type and constant = (settled::<Spring>($F) + <Shape as Response>::LIMIT)",
            "operator bound = midpoint($Vector, $Vector).y",
            "match on an enum with data = (match Shape::at($F, $Phase) { Shape::Rod(t) | Shape::Plate { width: t, .. } if $pB => $newF $F $end, Shape::Rod(ref x) => *x, _ => $F })",
            "variant literal = (if $B { Shape::Plate { width: $F, layers: $I } } else { Shape::Rod($F) }).force(0.5)",
            "Result and question mark = fourth_root($F).unwrap_or($F)",
            "match on a Result = (match root($F) { Ok(t) => $newF $F $end, Err(Flaw::Negative(x)) => x, Err(_) => $F })",
            "let chain = (if $B && let Some(t) = $Option && let Ok(y) = root(t) { $newF y - $F $end } else { $F })",
            "names of any case = ({ #[allow(non_snake_case)] let x = if let Some(Finv) = $Option { W(Finv) - k_B } else { tame(k_B) }; x })",
            "reference to a constant = (if $B { &WEIGHTS } else { &[1.0, 2.0, 3.0, 4.0] })[$pIndex]",
            "assigned reference = ({ let all = $List; let mut best = &p.scale; for x in &all { if *x > *best { best = x; } } *best })",
            "struct equality = f64::from(Spring($F.floor()) == Spring($F.floor()))",
            "equality of enums with data = f64::from(Shape::at($F.floor(), $Phase) != Shape::at(0.0, $Phase))",
        ],
    ),
    (
        "Statement",
        &[
            "write through a variant = { let mut shape = Shape::at($F, $Phase); for _ in 0..$I % 3 { shape.grow(); } $setF = shape.force(1.0); }",
        ],
    ),
];
