"""Probe a VTU file exactly inside curved cells, which VTK's own filter does only roughly.

VTK searches a Lagrange cell as straight pieces between its nodes, so it evaluates the true shape
functions at a place near the one that was asked for. Newton's method on the cell's own map mends that.

Needs `pip install vtk numpy`. Run as `python probe_vtu.py FILE.vtu FIELD X Y Z [X Y Z ...]`.
"""

import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import reference, vtkIdList
from vtkmodules.vtkCommonDataModel import vtkGenericCell, vtkStaticCellLocator
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

Floats = NDArray[np.float64]

# The reference coordinates whose sum is at most 1, by VTK's cell type.
SUMMED = {5: 2, 69: 2, 10: 3, 71: 3, 73: 2}


def weights_at(cell: vtkGenericCell, x: Floats) -> Floats | None:
    """The cell's shape functions at the point x, or None if it does not hold x."""
    nodes, dimension = vtk_to_numpy(cell.GetPoints().GetData()), cell.GetCellDimension()
    size = np.ptp(nodes, axis=0).max()

    def weights(place: Floats) -> Floats:
        values = [0.0] * len(nodes)
        cell.EvaluateLocation(reference(0), [*place, 0, 0][:3], [0.0] * 3, values)
        return np.array(values)

    place = np.full(dimension, 0.3)
    for _ in range(20):
        miss = x - weights(place) @ nodes
        if np.linalg.norm(miss) <= 1e-13 * (size + np.abs(x).max()):
            reach = max(place.max(), place[: SUMMED.get(cell.GetCellType(), 0)].sum())
            return weights(place) if place.min() >= -1e-9 and reach <= 1 + 1e-9 else None
        slopes = [(weights(place + h) - weights(place - h)) @ nodes / 2e-6 for h in 1e-6 * np.eye(dimension)]
        place = np.clip(place + np.linalg.lstsq(np.transpose(slopes), miss, rcond=None)[0], -0.5, 1.5)
    return None


def probe(path: str, field: str, points: ArrayLike) -> Floats:
    """The values of a field at each of the points."""
    reader = vtkXMLUnstructuredGridReader(file_name=path)
    reader.Update()
    grid, cell, near = reader.GetOutput(), vtkGenericCell(), vtkIdList()
    if not grid.GetPointData().HasArray(field):
        raise ValueError(f"{path} has no field `{field}`")
    values = vtk_to_numpy(grid.GetPointData().GetArray(field))
    locator = vtkStaticCellLocator(data_set=grid)
    locator.BuildLocator()

    def value_at(x: Floats) -> Floats:
        # A curved cell can bulge beyond the box of its nodes, so the search widens.
        for margin in grid.GetLength() * np.array([1e-9, 1e-3, 1e-2, 1e-1]):
            locator.FindCellsWithinBounds(np.transpose([x - margin, x + margin]).ravel(), near)
            for index in range(near.GetNumberOfIds()):
                grid.GetCell(near.GetId(index), cell)
                if (weights := weights_at(cell, x)) is not None:
                    return np.asarray(weights @ values[[cell.GetPointId(node) for node in range(len(weights))]])
        raise ValueError(f"no cell holds the point {x}")

    return np.array([value_at(x) for x in np.asarray(points, dtype=float)])


if __name__ == "__main__":
    if len(sys.argv) < 6 or len(sys.argv) % 3:
        sys.exit(__doc__)
    try:
        print(*probe(sys.argv[1], sys.argv[2], np.reshape(sys.argv[3:], (-1, 3))).tolist(), sep="\n")
    except ValueError as error:
        sys.exit(f"error: {error}")
