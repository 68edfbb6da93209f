//! Tables and plots from rows alone, so that they can be made on another machine, or from several runs.

mod plots;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::row::{Library, Row, Task};
use crate::{Outcome, about};

/// All that was measured of one case. Of several rows for one side, the best counts.
struct Comparison<'a> {
    /// The best of libCEED's backends.
    peer: &'a Row,
    /// One row for each of our variants.
    ours: Vec<&'a Row>,
}

impl<'a> Comparison<'a> {
    fn new(rows: &[&'a Row]) -> Option<Self> {
        let best = |rows: Vec<&'a Row>| rows.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
        let (ours, peers): (Vec<&Row>, _) =
            rows.iter().partition(|row| row.library == Library::Quadrille);
        let ours: Vec<_> = groups(ours, |row| &row.variant).into_iter().filter_map(best).collect();
        Some(Self { peer: best(peers).filter(|_| !ours.is_empty())?, ours })
    }

    fn variant(&self, name: &str) -> Option<&'a Row> {
        self.ours.iter().copied().find(|row| row.variant == name)
    }
}

/// The items with equal keys, in the order in which each key first comes.
fn groups<T: Copy, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(group[0]) == key(item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The names of our variants in any of the cases.
fn variants<'a>(cases: &[&Comparison<'a>]) -> Vec<&'a str> {
    let names = cases.iter().flat_map(|case| &case.ours).map(|&row| row.variant.as_str());
    groups(names, |name| name).into_iter().map(|group| group[0]).collect()
}

fn comparisons(rows: &[Row]) -> Vec<Comparison<'_>> {
    let cases = groups(rows, |row| {
        (&row.device, row.suite, row.task, &row.geometry, &row.operator, row.p, row.dofs)
    });
    cases.iter().filter_map(|rows| Comparison::new(rows)).collect()
}

fn read(path: &Path) -> Outcome<Vec<Row>> {
    let text = fs::read_to_string(path).map_err(about(path))?;
    let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    let parse = |(index, line)| {
        let place = format!("{}:{}", path.display(), index + 1);
        match serde_json::from_str::<Row>(line) {
            Ok(row) if row.cost > 0.0 && row.dofs > 0 => Ok(row),
            Ok(_) => Err(format!("{place}: a cost or a size is not positive").into()),
            Err(error) => Err(format!("{place}: not a measurement: {error}").into()),
        }
    };
    lines.map(parse).collect()
}

pub fn run(files: &[PathBuf], into: &Path) -> Outcome {
    let rows = files.iter().map(|path| read(path)).collect::<Outcome<Vec<_>>>()?.concat();
    let cases = comparisons(&rows);
    if cases.is_empty() {
        return Err(
            "no case was measured with both libraries, so there is nothing to report".into()
        );
    }
    fs::create_dir_all(into).map_err(about(into))?;
    let mut summary = String::new();
    let mut details = String::new();
    for cases in groups(&cases, |case| &case.peer.device) {
        let device = &cases[0].peer.device;
        summary += &format!("## {device}\n\n{}", tables::summary(&cases));
        details += &format!("## {device}\n\n");
        for cases in groups(cases, |case| case.peer.suite) {
            summary += &tables::particular(&cases);
            for cases in groups(cases, |case| (case.peer.task, &case.peer.geometry)) {
                let title = title(cases[0].peer);
                details += &format!("### {title}\n\n{}", tables::cases(&cases));
                let file = format!("{}.svg", slug(&format!("{device} {title}")));
                if plots::draw(&cases, &into.join(&file))? {
                    details += &format!("![{title}]({file})\n\n");
                }
            }
        }
    }
    for (name, text) in [("summary.md", &summary), ("cases.md", &details)] {
        fs::write(into.join(name), format!("{}\n", text.trim_end())).map_err(about(into))?;
    }
    print!("{summary}");
    eprintln!("wrote summary.md, cases.md and the plots to {}", into.display());
    Ok(())
}

/// What a group of cases has in common, such as "assembly (diagonal), trilinear".
fn title(row: &Row) -> String {
    let suite = row.suite.to_possible_value().map(|value| value.get_name().to_owned());
    let task = match row.task {
        Task::Diagonal => " (diagonal)",
        Task::Matrix => " (matrix)",
        _ => "",
    };
    match suite.unwrap_or_default() {
        suite if suite == row.geometry => suite,
        suite => format!("{suite}{task}, {}", row.geometry),
    }
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(library: &str, p: usize, cost: f64) -> Row {
        let row = serde_json::json!({
            "suite": "bakeoff", "device": "", "operator": "BP3", "geometry": "affine", "task": "apply",
            "p": p, "dofs": 8, "library": library, "resource": "", "variant": "stored", "cost": cost,
        });
        serde_json::from_value(row).unwrap()
    }

    #[test]
    fn ratios_are_geometric_means_against_the_best_peer() {
        let rows = [
            row("libceed", 1, 16.0),
            row("libceed", 1, 8.0),
            row("quadrille", 1, 1.0),
            row("libceed", 2, 1.0),
            row("quadrille", 2, 2.0),
            row("libceed", 3, 1.0),
        ];
        let cases = comparisons(&rows);
        let summary = tables::summary(&cases.iter().collect::<Vec<_>>());
        assert!(summary.contains("| stored | 2 | 2.00x | 0.50x (BP3, p = 2) |"), "{summary}");
    }
}
