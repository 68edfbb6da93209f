//! The constructs of slices, iterators, nalgebra and `tensor`, written as those of [`crate::grammar`] are.
//!
//! What agrees with plain Rust only to rounding goes to `$rough`, with an offset that keeps it far from 0.

/// More constructs for the class of each name.
pub const CONSTRUCTS: &[(&str, &[&str])] = &[
    (
        "F",
        &[
            "subslice = digest(&$List[1..3])",
            "run-time subslice = digest(&$List[..=$pIndex])",
            "subslice of a table = digest(&p.table[$Index..][..1])",
            "chosen slice = digest(if $B { &p.table[1..] } else { &p.origin.place[..] })",
            "split_at = digest($List.split_at($Index).1)",
            "windows = $List.windows(2).map(|w| w[1] - w[0]).fold(0.0, mix)",
            "window of a table = p.table.windows(2).find(|two| two[1] > $pF).map_or(0.5, |two| two[0])",
            "chunks = ($List.chunks(3).map(digest).sum::<f64>() - p.table.chunks_exact(2).map(digest).sum::<f64>())",
            "filter = $List.into_iter().filter(|&t| $newF $pB $end).skip(1).fold(0.0, mix)",
            "filter_map = p.table.iter().filter_map(|&t| $newF $pOption $end).take($pIndex).fold(0.0, mix)",
            "take_while and chain = $List.into_iter().take_while(|&t| $newF $pB $end).chain(WEIGHTS).fold(0.0, mix)",
            "skip_while = p.table.iter().cloned().skip_while(|&t| $newF $pB $end).zip(WEIGHTS).map(|(x, y)| x - y).sum::<f64>()",
            "flat_map = $Grid.iter().flat_map(|row| row.iter().rev()).copied().fold(0.0, mix)",
            "scan = $List.iter().scan(0.0_f64, |sum, x| { *sum += x; Some(*sum) }).fold(0.0, mix)",
            "function as a value = ($List.into_iter().fold(f64::MIN, f64::max) + 0.0)",
            "point = ((Point3::from($Vector) + $Vector) - point![$F, 1.0, 2.0]).y",
            "*metric_distance = $Vector.metric_distance(&$pVector)",
            "*kronecker = matrix![$F, 1.0; 2.0, $F].kronecker(&$pVector)[(4, 1)]",
            "*complex determinant = (Matrix2::new($Wave, $Wave, Complex::i(), $Wave).determinant().re + 0.0)",
        ],
    ),
    (
        "Index",
        &[
            "count = $List.iter().skip(1).filter(|&&t| $newF $pB $end).count()",
            "partition_point = $List[1..].partition_point(|&t| $newF $pB)",
            "partition_point of a table = p.table.partition_point(|&t| $newF $pB $end).min(3)",
            "min_by = $List.map(tame).iter().enumerate().min_by(|x, y| x.1.partial_cmp(y.1).unwrap()).unwrap().0",
            "binary_search_by = (match p.table.binary_search_by(|x| x.total_cmp(&tame($pF))) { Ok(at) | Err(at) => at.min(3) })",
            "iamax = $Vector.iamax()",
        ],
    ),
    (
        "B",
        &[
            "Ordering = (tame($F).total_cmp(&tame($F)).then($I.cmp(&3)) == Ordering::Less)",
            "partial_cmp = matches!($F.partial_cmp(&$pF), Some(Ordering::Greater | Ordering::Equal))",
        ],
    ),
    (
        "Option",
        &[
            "find = $List.into_iter().find(|&t| $newF $pB)",
            "last = p.table.iter().copied().filter(|&t| $newF $pB $end).last()",
            "reduce = p.table.iter().copied().skip($Index).reduce(mix)",
            "max_by = $List.map(tame).into_iter().max_by(f64::total_cmp)",
        ],
    ),
    (
        "Vector",
        &[
            "swizzle = $Vector.zxy()",
            "vector! = vector![$F, $F, $F]",
            "fixed rows = $Vector.fixed_rows::<2>($pIndex % 2).push($F)",
            "*lerp = $Vector.lerp(&$pVector, 0.25)",
            "*unit vector = Unit::new_normalize($Vector).into_inner()",
            "*quaternion = (UnitQuaternion::from_quaternion(Quaternion::from_parts($F, $Vector)) * $Vector)",
            "*lu = moderate($Matrix).lu().solve(&$Vector.map(tame)).map_or(Vector3::x(), |x| x.add_scalar(0.0))",
            "*cholesky = (moderate($Matrix) + Matrix3::identity() * 2.0).cholesky().map_or(Vector3::x(), |c| c.solve(&Vector3::y()).add_scalar(0.0))",
            "*singular values = moderate($Matrix).singular_values()",
        ],
    ),
    (
        "Matrix",
        &[
            "cross_matrix = $Vector.cross_matrix()",
            "*matrix power = $Matrix.pow(u32::from($Byte % 5))",
            "*rotation matrix = (UnitQuaternion::new_normalize(Quaternion::from_parts($F, $Vector)).to_rotation_matrix() * $Matrix)",
            "*qr = moderate($Matrix).qr().q().add_scalar(0.0)",
            "*symmetric_eigen = moderate($Matrix).symmetric_eigen().eigenvectors.add_scalar(0.0)",
            "*svd = moderate($Matrix).svd(true, false).u.unwrap().add_scalar(0.0)",
            "*polar = tensor::polar(&(moderate($Matrix) + Matrix3::identity() * 25.0)).rotation",
        ],
    ),
    ("Tensor", &["*root of a tensor = Sym::gram(&moderate($Matrix)).sqrt()"]),
    ("Wave", &["*complex powi = $Wave.powi($I % 4)"]),
    (
        "Statement",
        &[
            "sort_by = { let mut sorted = $List.map(tame); sorted.sort_by(f64::total_cmp); $setList = sorted; }",
            "sort a part = { let mut sorted = $List.map(tame); sorted[1..].sort_unstable_by(|x, y| y.partial_cmp(x).unwrap()); $setList = sorted; }",
            "write a subslice = { let (i, source) = ($Index, $List); $setList[2..].copy_from_slice(&source[i / 2..i / 2 + 2]); }",
            "for over a filter = { let (all, least) = ($List, $F); $loop for (i, t) in all.into_iter().filter(|t| *t > least).enumerate() { $newIndex $newF $block $maybe } }",
            "mutable column = { let (i, source) = ($Index, $Vector); $setMatrix.column_mut(i % 3).copy_from(&source); }",
            "mutable block = { let (i, step) = ($Index, $F); let mut block = $setMatrix.fixed_view_mut::<2, 2>(i / 2, i % 2); block -= matrix![step, 1.0; 0.5, step]; if step < 0.0 { block.row_mut(0).fill(step); } }",
            "special functions = $rough = [tensor::erf(tame($F)), tensor::erfc(tame($F)), tensor::ln_gamma(tame($F).abs() + 3.0), 0.0];",
            "functions of a matrix = { let small = moderate($Matrix) / 32.0; $rough = [small.exp().m11, (Sym::gram(&small) + Sym::identity()).ln()[(0, 1)] + 2.0, Sym::gram(&small).exp()[(1, 1)], 0.0]; }",
            "rotations = { let axis = $Vector.map(tame) / 4.0; $rough = [Rotation3::new(axis)[(0, 1)] + 4.0, Rotation2::new(axis.x).angle() + 8.0, UnitQuaternion::from_euler_angles(axis.x, axis.y, axis.z).i + 4.0, 0.0]; }",
            "complex functions = { let small = Complex::new(tame($F), tame($F)) / 16.0; $rough = [small.tanh().re + 4.0, small.cosh().im + 4.0, (small + 1.0).powc(small).re + 4.0, small.asinh().im + 4.0]; }",
        ],
    ),
];

/// More forms for [`crate::laws`]. `strained` gives a matrix whose eigenvalues meet where its arguments vanish.
///
/// An offset keeps a form from 0 where it would hold only rounding, of which differences can tell nothing.
pub const FORMS: &[&str] = &[
    "law: error function = (erf($) * erfc(v.y))",
    "law: gamma function = (2.0 + ln_gamma(1.5 + $.tanh()))",
    "law: logarithm of a tensor = (2.0 + Sym::gram(&strained($, v.y)).ln()[(0, 1)])",
    "law: root and exponential of a tensor = (2.0 + Sym::gram(&strained($, v.y)).sqrt().exp()[(0, 1)])",
    "law: polar decomposition = (2.0 + polar(&strained($, v.y)).rotation.m12)",
    "law: matrix exponential = (2.0 + strained($, v.y).exp().m21)",
    "law: linear systems = (2.0 + { let f = strained($, v.y); f.lu().solve(&v.0).unwrap().x + f.tr_mul(&f).cholesky().unwrap().l().m21 })",
    "law: eigenvectors = (strained($, v.y) + matrix![2.0, 0.0; 1.0, 0.0]).symmetric_eigen().eigenvectors.m11.powi(2)",
    "law: singular values = (strained($, v.y) + matrix![2.0, 0.0; 1.0, 0.0]).singular_values().y",
    "law: rotation = (Rotation3::new(vector![$.tanh(), v.y, v.x]) * vector![1.0, 2.0, 3.0]).z",
    "law: sorted sum = (2.0 + { let mut all = [$, v.y, v.x]; all.sort_by(f64::total_cmp); all.windows(2).map(|w| w[1] - w[0]).sum::<f64>() + 2.0 * all[0] + all[1] })",
];
