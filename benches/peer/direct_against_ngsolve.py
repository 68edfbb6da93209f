"""Time the default solver beside NGSolve's direct solvers, on one thread, on the problems of `benches/solves.rs`.

Needs `pip install ngsolve mkl`. Prints one JSON object for each problem. Both clocks run from the mesh in memory
to the answer, each side gives the best of five runs, and NGSolve takes the fastest direct solver that it has.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

os.environ.update(MKL_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import ngsolve as ng
from netgen.geom2d import SplineGeometry
from netgen.meshing import NgException
from ngsolve.meshes import MakeStructured2DMesh, MakeStructured3DMesh

RUNS = 5
# NGSolve does not refine its solution, which in the thin plate has lost a few digits.
VALUE_TOLERANCE = 1e-3

Problem = Callable[[Any, str], tuple[int, float]]


@dataclass
class Result:
    solver: str
    dofs: int
    value: float
    seconds: float


def plate(mesh: Any, inverse: str) -> tuple[int, float]:
    space = ng.VectorH1(mesh, order=3, dirichlet="left|right|front|back")
    u, v = space.TnT()
    mu, lam = 210e9 / 2.6, 210e9 * 0.3 / (1.3 * 0.4)
    strain = ng.Sym(ng.Grad(u))
    stress = 2 * mu * strain + lam * ng.Trace(strain) * ng.Id(3)
    a = ng.BilinearForm(ng.InnerProduct(stress, ng.Grad(v)) * ng.dx, symmetric=True).Assemble()
    b = ng.LinearForm(v[2] * ng.ds("top")).Assemble()
    solution = ng.GridFunction(space)
    solution.vec.data = a.mat.Inverse(space.FreeDofs(), inverse=inverse) * b.vec
    return space.ndof, ng.InnerProduct(b.vec, solution.vec)


def helmholtz(mesh: Any, inverse: str) -> tuple[int, float]:
    space = ng.H1(mesh, order=4, complex=True)
    u, v = space.TnT()
    form = (ng.grad(u) * ng.grad(v) - 400 * u * v) * ng.dx - 20j * u * v * ng.ds
    a = ng.BilinearForm(form, symmetric=True).Assemble()
    source = 20j * (ng.CF((0.6, 0.8)) * ng.specialcf.normal(2) - 1) * ng.exp(1j * (12 * ng.x + 16 * ng.y))
    b = ng.LinearForm(source * v * ng.ds(bonus_intorder=3)).Assemble()
    solution = ng.GridFunction(space)
    solution.vec.data = a.mat.Inverse(inverse=inverse) * b.vec
    return 2 * space.ndof, b.vec.InnerProduct(solution.vec, conjugate=False).real


def cylinder(mesh: Any, inverse: str) -> tuple[int, float]:
    space = ng.VectorH1(mesh, order=3, dirichlet="inlet|wall|cylinder") * ng.H1(mesh, order=2)
    (u, p), (v, q) = space.TnT()
    viscous = 1e-3 * ng.InnerProduct(ng.Grad(u), ng.Grad(v))
    a = ng.BilinearForm(space)
    a += (viscous + (ng.Grad(u) * u) * v - ng.div(u) * q - ng.div(v) * p).Compile() * ng.dx
    solution, test = ng.GridFunction(space), ng.GridFunction(space)
    inflow = ng.CF((1.2 * ng.y * (0.41 - ng.y) / 0.41**2, 0))
    solution.components[0].Set(inflow, definedon=mesh.Boundaries("inlet"))
    status, _ = ng.solvers.Newton(a, solution, inverse=inverse, maxerr=1e-10, maxit=12, printing=False)
    residual = solution.vec.CreateVector()
    a.Apply(solution.vec, residual)
    test.components[0].Set(ng.CF((1, 0)), definedon=mesh.Boundaries("cylinder"))
    return space.ndof, -500 * ng.InnerProduct(residual, test.vec) if status == 0 else float("nan")


def channel() -> Any:
    geometry = SplineGeometry()
    geometry.AddRectangle((0, 0), (2.2, 0.41), bcs=("wall", "outlet", "wall", "inlet"))
    geometry.AddCircle((0.2, 0.2), r=0.05, leftdomain=0, rightdomain=1, bc="cylinder", maxh=0.006)
    return ng.Mesh(geometry.GenerateMesh(maxh=0.042))


def write_gmsh(mesh: Any, path: Path) -> None:
    """Write a mesh of triangles, with its named boundaries, in version 2.2."""
    names = sorted(set(mesh.GetBoundaries()))
    elements = [(1, names.index(edge.mat) + 1, edge.vertices) for edge in mesh.Elements(ng.BND)]
    elements += [(2, len(names) + 1, cell.vertices) for cell in mesh.Elements(ng.VOL)]
    sections = {
        "PhysicalNames": [f'1 {tag} "{name}"' for tag, name in enumerate(names, 1)],
        "Nodes": [f"{node.nr + 1} {node.point[0]!r} {node.point[1]!r} 0" for node in mesh.vertices],
        "Elements": [
            f"{number} {kind} 2 {tag} {tag} " + " ".join(str(node.nr + 1) for node in nodes)
            for number, (kind, tag, nodes) in enumerate(elements, 1)
        ],
    }
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat"]
    for name, rows in sections.items():
        lines += [f"${name}", str(len(rows)), *rows, f"$End{name}"]
    path.write_text("\n".join(lines) + "\n")


def theirs(problem: Problem, mesh: Any, expected: float) -> Result:
    """The fastest run that gives the expected value. A solver that is missing or wrong does not count."""
    results = []
    for inverse in ["sparsecholesky", "umfpack", "pardiso"] * RUNS:
        start = time.perf_counter()
        try:
            dofs, value = problem(mesh, inverse)
        except (NgException, RuntimeError):
            continue
        if abs(value / expected - 1) <= VALUE_TOLERANCE:
            results.append(Result(inverse, dofs, value, time.perf_counter() - start))
    if not results:
        sys.exit(f"error: no solver of NGSolve's gives {expected} for {problem.__name__}")
    return min(results, key=lambda result: result.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", nargs="+", default=["cargo", "bench", "--quiet", "--bench", "solves", "--"])
    program = parser.parse_args().program
    ng.SetNumThreads(1)
    with tempfile.TemporaryDirectory() as directory:
        path, flow_mesh = Path(directory, "channel.msh"), channel()
        write_gmsh(flow_mesh, path)
        cases: list[tuple[Problem, Any, list[str]]] = [
            (plate, MakeStructured3DMesh(nx=8, ny=8, nz=1, mapping=lambda x, y, z: (x, y, 1e-3 * z)), []),
            *((helmholtz, MakeStructured2DMesh(nx=n, ny=n), [str(n)]) for n in (8, 32, 128)),
            (cylinder, flow_mesh, [str(path)]),
        ]
        for problem, mesh, arguments in cases:
            ours = Result(**json.loads(subprocess.check_output([*program, problem.__name__, *arguments])))
            peer = theirs(problem, mesh, ours.value)
            if peer.dofs != ours.dofs:
                sys.exit(f"error: {problem.__name__} has {ours.dofs} unknowns here and {peer.dofs} in NGSolve")
            row = {"problem": problem.__name__, "quadrille": asdict(ours), "ngsolve": asdict(peer)}
            print(json.dumps({**row, "ratio": peer.seconds / ours.seconds}), flush=True)


if __name__ == "__main__":
    main()
