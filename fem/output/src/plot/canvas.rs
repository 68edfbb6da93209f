//! A small rasteriser: triangles with a value at each corner, a colour bar, and its numbers.

use std::io::{self, Write};

use nalgebra::Vector3;
use quadrille_core::ensure_host_memory;
use quadrille_fem::Result;

/// Samples per pixel, along each axis.
const SAMPLES: usize = 2;

/// The face of a sample that no triangle covers.
pub(super) const BACKGROUND: u32 = u32::MAX;

/// A corner of a triangle, as it is seen.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    /// Rightwards, upwards, and towards the eye.
    pub(super) position: Vector3<f64>,
    pub(super) value: f64,
}

/// A triangle, and the face of a cell that it belongs to. Lines are drawn between faces.
pub(super) struct Triangle {
    pub(super) corners: [Corner; 3],
    pub(super) face: u32,
}

#[derive(Clone, Copy)]
struct Sample {
    depth: f64,
    face: u32,
    colour: [f32; 3],
}

pub(super) struct Canvas {
    width: usize,
    height: usize,
    samples: Vec<Sample>,
}

impl Canvas {
    /// Draws the triangles as large as fits a width, over a bar that gives their range of values.
    pub(super) fn draw(triangles: &[Triangle], pixels: usize) -> Result<Self> {
        let corners = || triangles.iter().flat_map(|triangle| &triangle.corners);
        let extent = |c: &Corner| [c.position.x, c.position.y, c.value];
        let [low, high] = quadrille_mesh::mesh::bounds(corners().map(extent));
        let width = pixels * SAMPLES;
        let margin = pixels * SAMPLES / 24;
        let size = [0, 1].map(|axis| (high[axis] - low[axis]).max(f64::MIN_POSITIVE));
        let scale = ((width - 2 * margin) as f64 / size[0]).min(0.7 * width as f64 / size[1]);
        let height = ((scale * size[1]) as usize + 4 * margin).next_multiple_of(SAMPLES);
        // Marking borders and encoding take a few bytes more.
        ensure_host_memory((width * height * (size_of::<Sample>() + 3)) as u128)?;
        let blank = Sample { depth: f64::NEG_INFINITY, face: BACKGROUND, colour: [1.0; 3] };
        let mut canvas = Self { width, height, samples: vec![blank; width * height] };
        let place = |Corner { position, value }| Corner {
            position: Vector3::new(
                width as f64 / 2.0 + scale * (position.x - (low[0] + high[0]) / 2.0),
                margin as f64 + scale * (high[1] - position.y),
                scale * position.z,
            ),
            value: (value - low[2]) / (high[2] - low[2]).max(f64::MIN_POSITIVE),
        };
        for triangle in triangles {
            canvas.fill(triangle.corners.map(place), triangle.face);
        }
        canvas.outline_faces();
        canvas.legend(margin, [low[2], high[2]]);
        Ok(canvas)
    }

    fn fill(&mut self, corners: [Corner; 3], face: u32) {
        let [a, b, c] = corners.map(|corner| corner.position);
        let normal = (b - a).cross(&(c - a));
        let light = Vector3::new(-0.3, -0.5, 0.81);
        let shade = (0.45 + 0.68 * normal.normalize().dot(&light).abs()).min(1.0) as f32;
        let span = |axis: usize, end: usize| {
            let at = [a[axis], b[axis], c[axis]];
            let first = at.into_iter().fold(f64::INFINITY, f64::min).ceil() as usize;
            first..end.min(at.into_iter().fold(0.0, f64::max) as usize + 1)
        };
        for y in span(1, self.height) {
            for x in span(0, self.width) {
                let share = |p: Vector3<f64>, q: Vector3<f64>| {
                    ((q.x - p.x) * (y as f64 - p.y) - (q.y - p.y) * (x as f64 - p.x)) / normal.z
                };
                let shares = Vector3::new(share(b, c), share(c, a), share(a, b));
                let depth = shares.dot(&Vector3::new(a.z, b.z, c.z));
                let sample = &mut self.samples[y * self.width + x];
                if shares.iter().all(|&share| share >= -1e-9) && depth > sample.depth {
                    let value = shares.dot(&Vector3::from(corners.map(|corner| corner.value)));
                    *sample = Sample { depth, face, colour: colour(value).map(|c| c * shade) };
                }
            }
        }
    }

    /// Darkens the borders between faces, the less the more of the picture they would cover.
    fn outline_faces(&mut self) {
        let differs =
            |at: usize, step: usize| self.samples[at].face != self.samples[at + step].face;
        let borders: Vec<_> = (0..self.samples.len() - self.width)
            .map(|at| differs(at, 1) || differs(at, self.width))
            .collect();
        let drawn = self.samples.iter().filter(|sample| sample.face != BACKGROUND).count();
        let count = borders.iter().filter(|&&is_border| is_border).count();
        let darkening = (0.06 * drawn as f32 / count as f32).min(0.7);
        for at in (0..borders.len()).filter(|&at| borders[at]) {
            for channel in &mut self.samples[at].colour {
                *channel *= 1.0 - darkening;
            }
        }
    }

    fn legend(&mut self, margin: usize, [least, greatest]: [f64; 2]) {
        let left = 3 * self.width / 10;
        let length = 2 * self.width / 5;
        let top = self.height - 2 * margin;
        let dot = (margin / 14).max(1);
        for x in 0..length {
            self.rectangle([left + x, top], [1, 7 * dot], colour(x as f64 / length as f64));
        }
        let [least, greatest] = [least, greatest].map(|value| match value.abs() {
            0.0 => "0".to_owned(),
            0.01..1000.0 => format!("{value:.4}"),
            _ => format!("{value:.3e}"),
        });
        self.print(&least, [left.saturating_sub(6 * dot * (least.len() + 1)), top], dot);
        self.print(&greatest, [left + length + 6 * dot, top], dot);
    }

    fn print(&mut self, text: &str, [left, top]: [usize; 2], dot: usize) {
        for (place, character) in text.chars().enumerate() {
            let rows = "0123456789.-e".find(character).map_or([0; 7], |at| GLYPHS[at]);
            for (row, column) in (0..35).map(|at| (at / 5, at % 5)) {
                if rows[row] << column & 0x10 != 0 {
                    let at = [left + dot * (6 * place + column), top + dot * row];
                    self.rectangle(at, [dot; 2], [0.15; 3]);
                }
            }
        }
    }

    fn rectangle(
        &mut self,
        [left, top]: [usize; 2],
        [width, height]: [usize; 2],
        colour: [f32; 3],
    ) {
        for row in self.samples.chunks_mut(self.width).skip(top).take(height) {
            for sample in row.iter_mut().skip(left).take(width) {
                sample.colour = colour;
            }
        }
    }

    pub(super) fn write_png(&self, file: impl Write) -> io::Result<()> {
        let width = self.width / SAMPLES;
        let height = self.height / SAMPLES;
        let byte = |at: usize| {
            let x = at / 3 % width * SAMPLES;
            let y = at / 3 / width * SAMPLES;
            let sample = |k| &self.samples[(y + k / SAMPLES) * self.width + x + k % SAMPLES];
            let sum: f32 = (0..SAMPLES * SAMPLES).map(|k| sample(k).colour[at % 3]).sum();
            (255.0 * sum / (SAMPLES * SAMPLES) as f32).round() as u8
        };
        let mut encoder = png::Encoder::new(file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&(0..3 * width * height).map(byte).collect::<Vec<_>>())?;
        Ok(writer.finish()?)
    }
}

/// The colour of a value from 0 to 1.
fn colour(value: f64) -> [f32; 3] {
    let colorous::Color { r, g, b } = colorous::VIRIDIS.eval_continuous(value);
    [r, g, b].map(|channel| f32::from(channel) / 255.0)
}

/// Seven rows of five dots for each of `0123456789.-e`.
const GLYPHS: [[u16; 7]; 13] = [
    [14, 17, 17, 17, 17, 17, 14],
    [4, 12, 4, 4, 4, 4, 14],
    [14, 17, 1, 2, 4, 8, 31],
    [30, 1, 1, 14, 1, 1, 30],
    [2, 6, 10, 18, 31, 2, 2],
    [31, 16, 30, 1, 1, 17, 14],
    [6, 8, 16, 30, 17, 17, 14],
    [31, 1, 2, 4, 8, 8, 8],
    [14, 17, 17, 14, 17, 17, 14],
    [14, 17, 17, 15, 1, 2, 12],
    [0, 0, 0, 0, 0, 12, 12],
    [0, 0, 0, 14, 0, 0, 0],
    [0, 0, 14, 17, 31, 16, 14],
];
