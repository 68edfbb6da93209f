"""Time `quadrille solve poisson` beside NGSolve with BDDC, on the same cores, mesh and tolerance.

Needs `pip install ngsolve meshio`, and a Gmsh file of trilinear hexahedra. Prints one JSON object for
each solver, then one with the ratio. Both clocks run from the refined mesh in memory to the answer.
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import meshio
import netgen.meshing
import ngsolve

Point = tuple[float, ...]
Cell = tuple[int, ...]

# A hexahedron's corners in Gmsh's order. The first four, less their last coordinate, are a quadrilateral's.
CORNERS = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
# NGSolve keeps its own rule of p + 1 points per direction, which is cheaper than our p + 2.
WORK_TOLERANCE = 1e-6


@dataclass
class Mesh:
    points: list[Point]
    hexahedra: list[Cell]
    fixed_faces: list[Cell]


@dataclass
class Result:
    solver: str
    dofs: int
    iterations: int
    work: float
    seconds: float


def read_mesh(path: Path, fixed: list[str]) -> Mesh:
    file = meshio.gmsh.read(path)
    tags = {int(file.field_data[name][0]) if name in file.field_data else int(name) for name in fixed}
    mesh = Mesh([tuple(point) for point in file.points.tolist()], [], [])
    for block, groups in zip(file.cells, file.cell_data["gmsh:physical"]):
        cells = [tuple(cell) for cell in block.data.tolist()]
        if block.type == "hexahedron":
            mesh.hexahedra += cells
        elif block.type == "quad":
            mesh.fixed_faces += [cell for cell, group in zip(cells, groups) if group in tags]
        elif block.dim == 3:
            sys.exit(f"error: {path} has {block.type} cells; give trilinear hexahedra only")
    if not mesh.hexahedra:
        sys.exit(f"error: {path} has no hexahedra")
    return mesh


def refined(mesh: Mesh) -> Mesh:
    """Cut each cell in two along each direction."""
    points = list(mesh.points)
    numbers = {frozenset([index]): index for index in range(len(points))}

    def centre(vertices: frozenset[int]) -> int:
        if vertices not in numbers:
            numbers[vertices] = len(points)
            points.append(tuple(sum(axis) / len(vertices) for axis in zip(*(points[v] for v in vertices))))
        return numbers[vertices]

    def children(cell: Cell) -> list[Cell]:
        corners = CORNERS[: len(cell)]
        # Corner b of the child at corner a is the centre of the edge, face or cell that a and b span.
        middle = {}
        for a, b in itertools.combinations_with_replacement(corners, 2):
            spanned = (v for v, c in zip(cell, corners) if all(k in ends for k, ends in zip(c, zip(a, b))))
            middle[a, b] = middle[b, a] = centre(frozenset(spanned))
        return [tuple(middle[a, b] for b in corners) for a in corners]

    hexahedra = [child for cell in mesh.hexahedra for child in children(cell)]
    return Mesh(points, hexahedra, [child for cell in mesh.fixed_faces for child in children(cell)])


def to_ngsolve(mesh: Mesh) -> ngsolve.Mesh:
    result = netgen.meshing.Mesh(dim=3)
    ids = [result.Add(netgen.meshing.MeshPoint(netgen.meshing.Pnt(*point))) for point in mesh.points]
    body, fixed = result.AddRegion("body", dim=3), result.AddRegion("fixed", dim=2)
    for cell in mesh.hexahedra:
        result.Add(netgen.meshing.Element3D(body, [ids[vertex] for vertex in cell]))
    for cell in mesh.fixed_faces:
        result.Add(netgen.meshing.Element2D(fixed, [ids[vertex] for vertex in cell]))
    return ngsolve.Mesh(result)


def solve_ngsolve(mesh: ngsolve.Mesh, order: int, rtol: float, coarse: str) -> Result:
    """Conjugate gradients on the statically condensed system, preconditioned by BDDC."""
    start = time.perf_counter()
    with ngsolve.TaskManager():
        space = ngsolve.H1(mesh, order=order, dirichlet="fixed")
        u, v = space.TnT()
        form = ngsolve.BilinearForm(ngsolve.grad(u) * ngsolve.grad(v) * ngsolve.dx, condense=True)
        options = {"inverse": coarse} if coarse == "sparsecholesky" else {"coarsetype": coarse}
        bddc = ngsolve.Preconditioner(form, "bddc", **options)
        form.Assemble()
        load = ngsolve.LinearForm(v * ngsolve.dx).Assemble().vec
        condensed, solution = load.CreateVector(), load.CreateVector()
        condensed.data = load + form.harmonic_extension_trans * load
        solver = ngsolve.solvers.CGSolver(form.mat, bddc.mat, tol=rtol, maxiter=2000)
        solution.data = solver * condensed
        solution.data += form.harmonic_extension * solution
        solution.data += form.inner_solve * load
        work = ngsolve.InnerProduct(load, solution)
    return Result(f"NGSolve, BDDC, {coarse}", space.ndof, solver.iterations, work, time.perf_counter() - start)


def solve_quadrille(arguments: argparse.Namespace) -> Result:
    command = [arguments.quadrille, "--json", "solve", "poisson", str(arguments.mesh)]
    command += [f"--{name}={getattr(arguments, name)}" for name in ("order", "fixed", "refine", "rtol")]
    command += [f"--backend=/cpu/self:threads={arguments.threads}"]
    try:
        row = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    phases = row["phase_seconds"]
    seconds = row["seconds"] - phases["read"] - phases["refine"]
    return Result("quadrille", row["dofs"], row["iterations"], row["work"], seconds)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path)
    parser.add_argument("--fixed", required=True, help="the groups of faces where u = 0, as A,B")
    parser.add_argument("--order", type=int, default=4)
    parser.add_argument("--refine", type=int, default=0)
    parser.add_argument("--rtol", type=float, default=1e-8)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--quadrille", default="target/release/quadrille", help="the tool's path")
    coarse = ["sparsecholesky", "h1amg"]
    parser.add_argument("--coarse", nargs="+", choices=coarse, default=coarse, help="the faster one counts")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # The tool goes first, since it explains what is wrong with a file or a group.
    ours = solve_quadrille(arguments)
    print(json.dumps(asdict(ours)), flush=True)
    mesh = read_mesh(arguments.mesh, arguments.fixed.split(","))
    for _ in range(arguments.refine):
        mesh = refined(mesh)
    ngsolve.SetNumThreads(arguments.threads)
    ngsolve.SetHeapSize(100_000_000)
    converted, best = to_ngsolve(mesh), math.inf
    for coarse in arguments.coarse:
        theirs = solve_ngsolve(converted, arguments.order, arguments.rtol, coarse)
        if theirs.dofs != ours.dofs or not math.isclose(theirs.work, ours.work, rel_tol=WORK_TOLERANCE):
            sys.exit(f"error: the answers differ: {ours} and {theirs}")
        print(json.dumps(asdict(theirs)), flush=True)
        best = min(best, theirs.seconds)
    print(json.dumps({"threads": arguments.threads, "dofs": ours.dofs, "ratio": best / ours.seconds}))


if __name__ == "__main__":
    main()
