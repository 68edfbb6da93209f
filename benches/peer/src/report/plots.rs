//! Throughput against order or size, with a panel for each operator.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Comparison, groups, variants};
use crate::Outcome;
use crate::row::{Row, Task};
use crate::suite::Suite;

const PANEL: (u32, u32) = (320, 240);
const LEGEND_HEIGHT: u32 = 30;
const FONT: (&str, u32) = ("sans-serif", 15);
/// Okabe and Ito's, which most colour-blind readers can tell apart.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(0, 158, 115), RGBColor(213, 94, 0)];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

struct Curve {
    name: String,
    colour: RGBColor,
    /// The order or the size's logarithm, and GDoF/s.
    points: Vec<(f64, f64)>,
}

fn curves(cases: &[&Comparison], variants: &[&str], by_size: bool) -> Vec<Curve> {
    let curve = |name: &str, colour, seconds: &dyn Fn(&Comparison) -> Option<f64>| {
        let x = |row: &Row| if by_size { (row.dofs as f64).log10() } else { row.p as f64 };
        let point =
            |case: &&Comparison| Some((x(case.peer), case.peer.dofs as f64 / seconds(case)? / 1e9));
        let mut points: Vec<_> = cases.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Curve { name: name.into(), colour, points }
    };
    let roofline = |case: &Comparison| case.variant(variants[0])?.roofline_seconds();
    let mut curves = vec![
        curve(&format!("roofline, {}", variants[0]), RGBColor(180, 180, 180), &roofline),
        curve("libCEED", BLACK, &|case| Some(case.peer.cost)),
    ];
    for (name, colour) in variants.iter().zip(COLOURS.into_iter().cycle()) {
        curves.push(curve(name, colour, &|case| Some(case.variant(name)?.cost)));
    }
    curves
}

/// Draws a group of cases if they make curves, and says whether they did.
pub fn draw(cases: &[&Comparison], path: &Path) -> Outcome<bool> {
    let first = cases[0].peer;
    let variants = variants(cases);
    let by_size = first.suite == Suite::Sizes;
    let name = |case: &Comparison| match by_size {
        true => format!("{}, p = {}", case.peer.operator, case.peer.p),
        false => case.peer.operator.clone(),
    };
    let panels = groups(cases.iter().copied(), name);
    if first.task != Task::Apply
        || first.suite == Suite::Threads
        || panels.iter().all(|it| it.len() < 3)
    {
        return Ok(false);
    }
    let columns = panels.len().min(3);
    let rows = panels.len().div_ceil(columns);
    let size = (PANEL.0 * columns.max(2) as u32, PANEL.1 * rows as u32 + LEGEND_HEIGHT);
    let root = SVGBackend::new(path, size).into_drawing_area();
    root.fill(&WHITE)?;
    let (top, rest) = root.split_vertically(LEGEND_HEIGHT);
    legend(&top, &curves(&[], &variants, by_size))?;
    for (area, cases) in rest.split_evenly((rows, columns)).iter().zip(&panels) {
        panel(area, &name(cases[0]), &curves(cases, &variants, by_size), by_size)?;
    }
    root.present()?;
    Ok(true)
}

fn legend(area: &Area, curves: &[Curve]) -> Outcome {
    let mut left = 20;
    for Curve { name, colour, .. } in curves {
        area.draw(&PathElement::new([(left, 15), (left + 18, 15)], colour.stroke_width(3)))?;
        area.draw(&Text::new(name.as_str(), (left + 24, 10), FONT))?;
        left += 44 + 7 * name.len() as i32;
    }
    Ok(())
}

fn panel(area: &Area, name: &str, curves: &[Curve], by_size: bool) -> Outcome {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let left = points().map(|point| point.0).fold(f64::INFINITY, f64::min) - 0.2;
    let right = points().map(|point| point.0).fold(0.0, f64::max) + 0.2;
    let top = 1.05 * points().map(|point| point.1).fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(name, FONT)
        .margin(8)
        .x_label_area_size(34)
        .y_label_area_size(52)
        .build_cartesian_2d(left..right, 0.0..top)?;
    let tick = |x: &f64| match ((x - x.round()).abs() < 1e-6, by_size) {
        (false, _) => String::new(),
        (true, true) => format!("1e{x:.0}"),
        (true, false) => format!("{x:.0}"),
    };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(235, 235, 235))
        .label_style(FONT)
        .x_labels((right - left).ceil() as usize + 1)
        .y_labels(6)
        .x_label_formatter(&tick)
        .x_desc(if by_size { "unknowns" } else { "order" })
        .y_desc("GDoF/s")
        .draw()?;
    for Curve { colour, points, .. } in curves {
        chart.draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?;
    }
    Ok(())
}
