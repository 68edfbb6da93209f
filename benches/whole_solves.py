#!/usr/bin/env python3
"""Times `quadrille solve` from the mesh file to the answer, and prints a table of the phases.

    cargo build --release && benches/whole_solves.py --backend /gpu/cuda
    benches/whole_solves.py --backend /cpu/self --eighth --against ./older-quadrille

Each time is the least of some runs with a warm kernel cache, less the start of the backend.
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Point = tuple[float, ...]
Cell = list[Point]

PHASES = ["read", "refine", "space", "setup", "solve"]

# The vertices of a square and of a cube, in Gmsh's order.
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
CUBE = [(x, y, z) for z in (0, 1) for x, y in SQUARE]


@dataclass(frozen=True)
class Case:
    name: str
    arguments: list[str]


@dataclass(frozen=True)
class Run:
    unknowns: int
    iterations: int
    work: float
    seconds: float
    phases: dict[str, float]
    device_bytes: int | None


def write_mesh(path: Path, cells: Iterable[Cell], groups: dict[str, Callable[[Cell], bool]]) -> Path:
    """Writes tetrahedra or hexahedra as a Gmsh file. A face joins the first group that accepts its vertices."""
    numbers: dict[Point, int] = {}
    elements = []
    for cell in cells:
        nodes = [numbers.setdefault(point, len(numbers) + 1) for point in cell]
        faces: Iterable[Sequence[int]] = itertools.combinations(range(4), 3)
        if len(cell) == 8:
            faces = [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (3, 2, 6, 7), (0, 3, 7, 4), (1, 2, 6, 5)]
        for face in faces:
            tags = [tag for tag, accepts in enumerate(groups.values(), 1) if accepts([cell[at] for at in face])]
            elements += [[len(face) - 1, 2, tag, tag, *(nodes[at] for at in face)] for tag in tags[:1]]
        elements.append([5 if len(cell) == 8 else 4, 2, 9, 9, *nodes])
    sections = {
        "PhysicalNames": [f'2 {tag} "{name}"' for tag, name in enumerate(groups, 1)],
        "Nodes": [" ".join(map(repr, [number, *point])) for point, number in numbers.items()],
        "Elements": [" ".join(map(str, [number, *element])) for number, element in enumerate(elements, 1)],
    }
    text = "".join(f"${name}\n{len(rows)}\n" + "\n".join(rows) + f"\n$End{name}\n" for name, rows in sections.items())
    path.write_text("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n" + text)
    return path


def on_box(lengths: Point) -> Callable[[Cell], bool]:
    """Whether a face lies on a side of the box from the origin to `lengths`."""
    sides = [(axis, end) for axis, length in enumerate(lengths) for end in (0.0, length)]
    return lambda face: any(all(abs(point[axis] - end) < 1e-9 for point in face) for axis, end in sides)


def tetrahedra(counts: Sequence[int], lengths: Point) -> Iterable[Cell]:
    """Six in each box of a grid."""
    for corner, path in itertools.product(itertools.product(*map(range, counts)), itertools.permutations(range(3))):
        steps = [[corner[axis] + (axis in path[:count]) for axis in range(3)] for count in range(4)]
        yield [tuple(step[axis] * lengths[axis] / counts[axis] for axis in range(3)) for step in steps]


def quartered(tetrahedron: Cell) -> Iterable[Cell]:
    """The hexahedron at each vertex, which reaches to the middles of the edges, the faces and the whole."""
    for own in tetrahedron:
        others = [point for point in tetrahedron if point != own]
        spans = [[own, *itertools.compress(others, corner)] for corner in CUBE]
        yield [tuple(math.fsum(values) / len(span) for values in zip(*span)) for span in spans]


def kershaw(count: int, epsilon: float) -> Iterable[Cell]:
    """The unit cube of the CEED solver bake-off, whose y and z are squeezed one way and the other along x."""

    def skewed(x: float, t: float) -> float:
        def upward(t: float) -> float:
            return min((2 - epsilon) * t, 1 - epsilon * (1 - t))

        # How far towards the upward squeeze each sixth of x begins.
        knots = [0.0, 0.0, 1.0, 0.5, 0.0, 1.0, 1.0, 1.0]
        sixth, rest = divmod(6 * x, 1)
        blend = (1 - rest) * knots[int(sixth)] + rest * knots[int(sixth) + 1]
        return blend * upward(t) + (1 - blend) * (1 - upward(1 - t))

    grid = itertools.product(range(count + 1), repeat=3)
    points = {(i, j, k): (i / count, skewed(i / count, j / count), skewed(i / count, k / count)) for i, j, k in grid}
    for i, j, k in itertools.product(range(count), repeat=3):
        yield [points[i + x, j + y, k + z] for x, y, z in CUBE]


def cases(options: argparse.Namespace, folder: Path) -> Iterable[Case]:
    size = (3.0, 1.0, 1.0)
    hexahedra = itertools.chain.from_iterable(map(quartered, tetrahedra([3, 2, 2], size)))
    ends: dict[str, Callable[[Cell], bool]] = {"wall": lambda face: all(point[0] == 0 for point in face), "free": on_box(size)}
    beam = options.beam or write_mesh(folder / "beam.msh", hexahedra, ends)
    boundary = {"boundary": on_box((1.0, 1.0, 1.0))}
    cube = options.tetrahedra or write_mesh(folder / "cube.msh", tetrahedra([4, 4, 4], (1.0, 1.0, 1.0)), boundary)

    def refined(name: str, problem: str, mesh: Path, flags: str, times: int) -> Case:
        return Case(name, [problem, str(mesh), *flags.split(), "--refine", str(times - options.eighth)])

    solid = "--fixed wall --load 0,0,-0.01 --order 2"
    yield refined("Poisson, hexahedra, order 4", "poisson", beam, "--fixed wall,free --order 4", 3)
    yield refined("Poisson, hexahedra, order 1", "poisson", beam, "--fixed wall,free --order 1", 4)
    yield refined("Poisson, tetrahedra, order 2", "poisson", cube, "--fixed boundary --order 2", 4)
    yield refined("elasticity, hexahedra, order 2", "elasticity", beam, solid, 3)
    yield refined("neo-Hookean, the same", "neo-hookean", beam, solid, 3)
    for epsilon in (0.3, 0.05):
        name = f"Kershaw, order 7, ε = {epsilon}"
        if options.only in name:
            mesh = write_mesh(folder / "kershaw.msh", kershaw(18 if options.eighth else 36, epsilon), boundary)
            yield Case(name, ["poisson", str(mesh), "--fixed", "boundary", "--order", "7"])


def run(tool: Path, case: Case, backend: str, cache: Path) -> Run:
    command = [str(tool.resolve()), "solve", *case.arguments, "--rtol", "1e-8", "--backend", backend, "--json"]
    environment = os.environ | {"QUADRILLE_CACHE_DIR": str(cache)}
    result = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    phases = result["phase_seconds"]
    seconds = result["seconds"] - phases["backend"]
    return Run(result["dofs"], result["iterations"], result["work"], seconds, phases, result.get("peak_device_bytes"))


def measure(tool: Path, case: Case, options: argparse.Namespace) -> tuple[Run, float]:
    """The quickest warm run, and the seconds that an empty kernel cache adds. A CPU backend has no such cache."""
    with tempfile.TemporaryDirectory() as cache:
        count = options.runs + options.backend.startswith("/gpu")
        runs = [run(tool, case, options.backend, Path(cache)) for _ in range(count)]
    best = min(runs[-options.runs :], key=lambda one: one.seconds)
    return best, runs[0].seconds - best.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tool", type=Path, default=Path("target/release/quadrille"))
    parser.add_argument("--against", type=Path, help="another build of the tool, to run each case too")
    parser.add_argument("--backend", default="/cpu/self")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--eighth", action="store_true", help="an eighth of the unknowns")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    parser.add_argument("--beam", type=Path, help="hexahedra with the groups `wall` and `free`, in place of 288 of ours")
    parser.add_argument("--tetrahedra", type=Path, help="a mesh with the group `boundary`, in place of 384 of ours")
    options = parser.parse_args()

    is_gpu = options.backend.startswith("/gpu")
    columns = ["Case", "Unknowns", "Iterations", "Seconds", *PHASES]
    columns += ["Cold cache adds", "Bytes an unknown"] * is_gpu + ["The other's seconds", "Gain"] * bool(options.against)
    columns += ["The other's bytes"] * (is_gpu and bool(options.against))
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)
    gains = []
    with tempfile.TemporaryDirectory() as folder:
        for case in filter(lambda case: options.only in case.name, cases(options, Path(folder))):
            ours, cold = measure(options.tool, case, options)
            row = [case.name, f"{ours.unknowns:,}", str(ours.iterations), f"{ours.seconds:.3f}"]
            row += [f"{ours.phases[phase]:.3f}" for phase in PHASES]
            if is_gpu:
                row += [f"{cold:.2f}", str((ours.device_bytes or 0) // ours.unknowns)]
            if options.against:
                other, _ = measure(options.against, case, options)
                if not math.isclose(ours.work, other.work, rel_tol=1e-6):
                    raise SystemExit(f"{case.name}: the answers differ, {ours.work} and {other.work}")
                gains.append(other.seconds / ours.seconds)
                row += [f"{other.seconds:.3f}", f"{gains[-1]:.2f}"]
                row += [str((other.device_bytes or 0) // other.unknowns)] * is_gpu
            print("| " + " | ".join(row) + " |", flush=True)
    if gains:
        print(f"\nThe geometric mean of the gains is {math.prod(gains) ** (1 / len(gains)):.2f}.")


if __name__ == "__main__":
    main()
