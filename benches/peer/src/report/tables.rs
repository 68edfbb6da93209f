//! Markdown tables. A ratio is libCEED's cost over ours, so above 1 we are ahead.

use super::{Comparison, groups, title, variants};
use crate::row::{Row, Task};
use crate::suite::Suite;

fn table(header: &[&str], lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = format!("| {} |\n|{}\n", header.join(" | "), "---|".repeat(header.len()));
    text.extend(lines.into_iter().map(|cells| format!("| {} |\n", cells.join(" | "))));
    text + "\n"
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// Three significant digits, or all of a whole number's.
fn figure(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize)
}

fn percent(share: Option<f64>) -> String {
    share.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share))
}

fn roofline_share(row: &Row) -> Option<f64> {
    Some(row.roofline_seconds()? / row.cost)
}

/// A cost as people quote it, with its unit.
fn quoted(row: &Row) -> (String, &'static str) {
    let (value, unit) = match row.task {
        Task::Apply => (row.dofs as f64 / row.cost / 1e6, "MDoF/s"),
        Task::Diagonal | Task::Matrix | Task::First => (1e3 * row.cost, "ms"),
        Task::Memory => (row.cost / row.dofs as f64, "bytes per unknown"),
    };
    (figure(value), unit)
}

fn case_name(row: &Row) -> String {
    let size = matches!(row.suite, Suite::Sizes | Suite::First)
        .then(|| format!(", {} unknowns", row.dofs));
    format!("{}, p = {}{}", row.operator, row.p, size.unwrap_or_default())
}

/// One line for each group of cases and variant, then the cases that we lose.
pub fn summary(cases: &[&Comparison]) -> String {
    let mut lines = Vec::new();
    let mut losses = String::new();
    // More threads against libCEED's one would be no comparison.
    let cases = cases.iter().copied().filter(|case| case.peer.suite != Suite::Threads);
    for cases in groups(cases, |case| title(case.peer)) {
        let title = title(cases[0].peer);
        for variant in variants(&cases) {
            let rows =
                cases.iter().filter_map(|case| Some((case.peer.cost, case.variant(variant)?)));
            let mut rows: Vec<_> = rows.map(|(peer, row)| (peer / row.cost, row)).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ratios: Vec<_> = rows.iter().map(|(ratio, _)| *ratio).collect();
            let shares: Option<Vec<_>> = rows.iter().map(|(_, row)| roofline_share(row)).collect();
            let named = |(ratio, row): &(f64, &Row)| format!("{ratio:.2}x ({})", case_name(row));
            lines.push(vec![
                title.clone(),
                variant.into(),
                rows.len().to_string(),
                format!("{:.2}x", geometric_mean(&ratios)),
                named(&rows[0]),
                percent(shares.map(|shares| geometric_mean(&shares))),
            ]);
            let lost: Vec<_> = rows.iter().filter(|(ratio, _)| *ratio < 1.0).map(named).collect();
            if !lost.is_empty() {
                losses += &format!("- {title}, {variant}: {}\n", lost.join(", "));
            }
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    let header = ["Suite", "Ours", "Cases", "Against libCEED", "Worst case", "Of the roofline"];
    let losses =
        if losses.is_empty() { losses } else { format!("libCEED is ahead in:\n\n{losses}\n") };
    table(&header, lines) + &losses
}

/// The table of a suite whose point is not the ratio to libCEED.
pub fn particular(cases: &[&Comparison]) -> String {
    match cases[0].peer.suite {
        Suite::Threads => threads(cases),
        Suite::Mesh => mesh_against_box(cases),
        _ => String::new(),
    }
}

fn threads(cases: &[&Comparison]) -> String {
    let lines = cases.iter().flat_map(|case| {
        let alike = groups(case.ours.iter().copied(), |row| row.variant.split(',').next());
        alike.into_iter().flat_map(|rows| {
            let first = rows[0].cost;
            rows.into_iter().map(move |row| {
                vec![
                    case_name(row),
                    row.variant.clone(),
                    quoted(row).0,
                    format!("{:.2}x", first / row.cost),
                    row.bandwidth.map_or(String::new(), |rate| figure(rate / 1e9)),
                    percent(roofline_share(row)),
                ]
            })
        })
    });
    table(&["Case", "Ours", "MDoF/s", "Speed-up", "Memory, GB/s", "Of the roofline"], lines)
}

fn mesh_against_box(cases: &[&Comparison]) -> String {
    let is_box = |row: &Row| ["affine", "trilinear", "curved"].contains(&row.geometry.as_str());
    let rows = || cases.iter().flat_map(|case| case.ours.iter().copied());
    let lines = rows().filter(|row| !is_box(row)).filter_map(|row| {
        let alike =
            |it: &&Row| (&it.operator, it.p, &it.variant) == (&row.operator, row.p, &row.variant);
        let on_box = rows()
            .filter(alike)
            .filter(|it| is_box(it))
            .min_by_key(|it| it.dofs.abs_diff(row.dofs))?;
        let share = (row.dofs as f64 / row.cost) / (on_box.dofs as f64 / on_box.cost);
        let sizes = format!("{}; {}", row.dofs, on_box.dofs);
        Some(vec![
            row.geometry.clone(),
            case_name(row),
            row.variant.clone(),
            sizes,
            percent(Some(share)),
        ])
    });
    table(&["Mesh", "Case", "Ours", "Unknowns: mesh; box", "Of the box's throughput"], lines)
}

/// Every case of one group.
pub fn cases(cases: &[&Comparison]) -> String {
    let variants = variants(cases);
    let unit = quoted(cases[0].peer).1;
    let line = |case: &&Comparison| {
        let peer = case.peer;
        let backend = peer.resource.trim_start_matches("/cpu/self/").trim_start_matches("/gpu/");
        let ours = variants.iter().map(|name| {
            case.variant(name).map_or(String::new(), |row| {
                let share = roofline_share(row).map(|share| format!(", {}", percent(Some(share))));
                format!(
                    "{} ({:.2}x{})",
                    quoted(row).0,
                    peer.cost / row.cost,
                    share.unwrap_or_default()
                )
            })
        });
        let cells = [peer.operator.clone(), peer.p.to_string(), peer.dofs.to_string()];
        cells.into_iter().chain([format!("{} ({backend})", quoted(peer).0)]).chain(ours).collect()
    };
    let header = [&["Operator", "p", "Unknowns", "libCEED"], &variants[..]].concat();
    let share =
        if cases[0].peer.task == Task::Apply { " and the share of the roofline" } else { "" };
    format!(
        "In {unit}, with the ratio to libCEED{share}.\n\n{}",
        table(&header, cases.iter().map(line))
    )
}
