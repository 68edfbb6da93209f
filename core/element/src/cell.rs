//! Reference cells, and the numbering of their vertices, edges and faces.

/// The shape of an element.
///
/// Every reference cell has its first vertex at the origin and edges of length 1 along the axes.
/// Vertices are numbered with the first coordinate fastest, so a quadrilateral's are (0, 0),
/// (1, 0), (0, 1), (1, 1), not in a ring. Edges and faces list their vertices in rising order,
/// and are themselves sorted by those lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cell {
    /// A single vertex: the face of a line.
    Point,
    /// The interval [0, 1].
    Line,
    /// x, y ≥ 0 and x + y ≤ 1.
    Triangle,
    /// [0, 1]².
    Quadrilateral,
    /// x, y, z ≥ 0 and x + y + z ≤ 1.
    Tetrahedron,
    /// [0, 1]³.
    Hexahedron,
    /// The triangle times 0 ≤ z ≤ 1.
    Prism,
    /// The quadrilateral at z = 0, joined to the apex (0, 0, 1).
    Pyramid,
}

impl Cell {
    /// The number of reference coordinates.
    pub const fn dimension(self) -> usize {
        match self {
            Self::Point => 0,
            Self::Line => 1,
            Self::Triangle | Self::Quadrilateral => 2,
            Self::Tetrahedron | Self::Hexahedron | Self::Prism | Self::Pyramid => 3,
        }
    }

    /// Whether the cell is a product of intervals.
    pub const fn is_tensor(self) -> bool {
        matches!(self, Self::Point | Self::Line | Self::Quadrilateral | Self::Hexahedron)
    }

    /// The reference coordinates of the vertices, padded with zeros.
    #[rustfmt::skip]
    pub const fn vertices(self) -> &'static [[f64; 3]] {
        match self {
            Self::Point => &[[0., 0., 0.]],
            Self::Line => &[[0., 0., 0.], [1., 0., 0.]],
            Self::Triangle => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.]],
            Self::Quadrilateral => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [1., 1., 0.]],
            Self::Tetrahedron => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 1.]],
            Self::Hexahedron => &[
                [0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [1., 1., 0.],
                [0., 0., 1.], [1., 0., 1.], [0., 1., 1.], [1., 1., 1.],
            ],
            Self::Prism => &[
                [0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 1.], [1., 0., 1.], [0., 1., 1.],
            ],
            Self::Pyramid => &[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [1., 1., 0.], [0., 0., 1.]],
        }
    }

    /// The vertices of each edge. A line is its own only edge.
    #[rustfmt::skip]
    pub const fn edges(self) -> &'static [[usize; 2]] {
        match self {
            Self::Point => &[],
            Self::Line => &[[0, 1]],
            Self::Triangle => &[[0, 1], [0, 2], [1, 2]],
            Self::Quadrilateral => &[[0, 1], [0, 2], [1, 3], [2, 3]],
            Self::Tetrahedron => &[[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]],
            Self::Hexahedron => &[
                [0, 1], [0, 2], [0, 4], [1, 3], [1, 5], [2, 3],
                [2, 6], [3, 7], [4, 5], [4, 6], [5, 7], [6, 7],
            ],
            Self::Prism => &[[0, 1], [0, 2], [0, 3], [1, 2], [1, 4], [2, 5], [3, 4], [3, 5], [4, 5]],
            Self::Pyramid => &[[0, 1], [0, 2], [0, 4], [1, 3], [1, 4], [2, 3], [2, 4], [3, 4]],
        }
    }

    /// The vertices of each face, a face being a piece of the boundary of one dimension less.
    /// They come in the order of the face's own reference cell.
    #[rustfmt::skip]
    pub const fn faces(self) -> &'static [&'static [usize]] {
        match self {
            Self::Point => &[],
            Self::Line => &[&[0], &[1]],
            Self::Triangle => &[&[0, 1], &[0, 2], &[1, 2]],
            Self::Quadrilateral => &[&[0, 1], &[0, 2], &[1, 3], &[2, 3]],
            Self::Tetrahedron => &[&[0, 1, 2], &[0, 1, 3], &[0, 2, 3], &[1, 2, 3]],
            Self::Hexahedron => &[
                &[0, 1, 2, 3], &[0, 1, 4, 5], &[0, 2, 4, 6], &[1, 3, 5, 7], &[2, 3, 6, 7], &[4, 5, 6, 7],
            ],
            Self::Prism => &[&[0, 1, 2], &[0, 1, 3, 4], &[0, 2, 3, 5], &[1, 2, 4, 5], &[3, 4, 5]],
            Self::Pyramid => &[&[0, 1, 2, 3], &[0, 1, 4], &[0, 2, 4], &[1, 3, 4], &[2, 3, 4]],
        }
    }

    /// The shape of a face, or `None` if there is no such face.
    pub fn face_cell(self, face: usize) -> Option<Self> {
        self.faces().get(face).map(|vertices| match vertices.len() {
            1 => Self::Point,
            2 => Self::Line,
            3 => Self::Triangle,
            _ => Self::Quadrilateral,
        })
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Point => "point",
            Self::Line => "line",
            Self::Triangle => "triangle",
            Self::Quadrilateral => "quadrilateral",
            Self::Tetrahedron => "tetrahedron",
            Self::Hexahedron => "hexahedron",
            Self::Prism => "prism",
            Self::Pyramid => "pyramid",
        })
    }
}
