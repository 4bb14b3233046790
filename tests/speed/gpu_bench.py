"""Times gradbook on a GPU beside a peer on the same device, and compares their results. Prints Markdown.

opencl is timed beside tinygrad, and cuda beside PyTorch. A table whose device is missing is left out, with the reason.
"""
import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from timing import Values, Work, best, draw, go_work, heading, ms, row, run_go, time_go, time_python, tinygrad_work, torch_work
from workloads import MAIN, OTHER_SHAPES, Workload

# The largest error allowed, as a share of the largest element. Float32 sums of these lengths differ by about 1e-6.
TOLERANCE = 1e-4
# A step is judged by its loss, and by how far that falls in a few more, which only right gradients reproduce.
# The fall is a small difference of losses, and so keeps fewer digits.
STEPS, FALL_TOLERANCE = 4, 2e-2

GO_LIST = """
found := map[string]map[string]string{}
for _, info := range devices.List() {
    found[info.Name] = map[string]string{"description": info.Description}
    if info.Err != nil {
        found[info.Name]["error"] = info.Err.Error()
    }
}
listed, _ := json.Marshal(found)
fmt.Println(string(listed))
"""


class Missing(Exception):
    """The table cannot be made on this machine."""


@dataclass
class Match:
    device: str  # gradbook's name for it
    description: str
    peers: dict[str, Callable[[Workload, Values], Work]]
    modes: dict[str, dict[str, str]] = field(default_factory=lambda: {"gradbook": {}})  # the settings of each of our columns


def usable_devices(binary: str, kind: str) -> dict[str, str]:
    """The descriptions of gradbook's devices of one kind, by name."""
    listed = json.loads(run_go(binary, 'import "encoding/json"\n' + GO_LIST, {"GRADBOOK_DEVICE": "ref"}))
    usable = {name: info["description"] for name, info in listed.items() if name.split(":")[0] == kind and "error" not in info}
    if not usable:
        raise Missing(listed[kind]["error"])
    return usable


def opencl_match(binary: str) -> Match:
    usable = usable_devices(binary, "opencl")
    from tinygrad import Device

    name = Device[Device.DEFAULT].device_name.strip()
    for device, description in usable.items():
        if name in description:
            match = Match(device, description, {"tinygrad": tinygrad_work})
            if "Portable Computing Language" in description:  # a CPU, which otherwise gets the CPU's templates
                match.modes["As a GPU"] = {"GRADBOOK_DEBUG": "gpu"}
            return match
    raise Missing(f"tinygrad runs on {name}, which is none of gradbook's devices: {usable}")


def cuda_match(binary: str, peer_device: str) -> Match:
    description = usable_devices(binary, "cuda")["cuda"]
    if not torch.get_device_module(peer_device).is_available():
        sys.exit(f"gradbook finds {description}, but PyTorch {torch.__version__} does not: use a CUDA build of PyTorch")
    torch.backends.cudnn.allow_tf32 = False  # gradbook computes in float32
    return Match("cuda", f"{description}, with PyTorch on {peer_device}", {
        "Eager": lambda load, values: torch_work(load, values, device=peer_device),
        "Compiled": lambda load, values: torch_work(load, values, compiled=True, device=peer_device)})


def python_outcome(load: Workload, work: Work) -> np.ndarray:
    """The result, or the losses of the first steps."""
    def on_host(value: object) -> np.ndarray:
        if isinstance(value, torch.Tensor):
            value = value.cpu()
        return np.array(value.numpy() if hasattr(value, "numpy") else value, dtype=np.float64)
    return np.array([on_host(work()) for _ in range(STEPS)]) if load.weights else on_host(work())


def go_outcome(binary: str, load: Workload, work: str, settings: dict[str, str], folder: str) -> np.ndarray:
    path = os.path.join(folder, "outcome.npy")
    outcome = f"tensor.New([]float64{{{'work(), ' * STEPS}}})" if load.weights else "work()"
    run_go(binary, f"{work}if err := weights.SaveTensor({json.dumps(path)}, {outcome}); err != nil {{ panic(err) }}", settings)
    return np.asarray(np.load(path), dtype=np.float64)


def error_of(load: Workload, who: str, got: np.ndarray, want: np.ndarray) -> float:
    """Ends the run unless an outcome is that of PyTorch on the CPU: the time of a wrong answer says nothing."""
    if got.shape != want.shape:
        sys.exit(f"{load.name}: {who} gives the shape {got.shape}, and PyTorch on the CPU {want.shape}")
    error = float(np.abs(got - want).max() / np.abs(want).max())
    if not error <= TOLERANCE:
        sys.exit(f"{load.name}: {who} is off by {error:.2g} of the largest element")
    if load.weights and not abs((got[0] - got[-1]) / (want[0] - want[-1]) - 1) <= FALL_TOLERANCE:
        sys.exit(f"{load.name}: {who} has the losses {got}, and PyTorch on the CPU {want}")
    return error


def measure(binary: str, match: Match, load: Workload, rounds: int, folder: str) -> list[float]:
    """Prints a workload's row, and gives the fastest peer's time over gradbook's in each mode."""
    values, path = draw(load), os.path.join(folder, "values.npz")
    np.savez(path, allow_pickle=False, **{name: value.numpy() for name, value in values.items()})
    work = f"values, err := weights.Load({json.dumps(path)})\nif err != nil {{ panic(err) }}\n"
    work += go_work(load, lambda name: f'values["{name}"].To("{match.device}")')
    common = {"GRADBOOK_DEVICE": match.device, "GRADBOOK_CACHE": os.path.join(folder, "gradbook")}
    modes = [common | settings for settings in match.modes.values()]

    want = python_outcome(load, torch_work(load, values))
    error = max(error_of(load, "gradbook", go_outcome(binary, load, work, mode, folder), want) for mode in modes)
    peers = [make(load, values) for make in match.peers.values()]
    for name, peer in zip(match.peers, peers, strict=True):
        error_of(load, name, python_outcome(load, peer), want)

    turns = [[*(time_go(binary, work, mode) for mode in modes), *map(time_python, peers)] for _ in range(rounds)]
    times = [best(list(timings)).median for timings in zip(*turns, strict=True)]
    ratios = [min(times[len(modes):], default=times[0]) / ours for ours in times[:len(modes)]]
    row(load.name, *map(ms, times), *(f"{ratio:.2f}" for ratio in ratios), f"{error:.0e}")
    return ratios


def table(binary: str, match: Match, loads: list[Workload], rounds: int, folder: str) -> None:
    print(f"\n{match.device}: {match.description}")
    ratio = "× " + (next(iter(match.peers)) if len(match.peers) == 1 else "best")
    heading("Workload", *match.modes, *match.peers, ratio, *(f"{mode}, {ratio}" for mode in list(match.modes)[1:]), "Error")
    means = map(statistics.geometric_mean, zip(*(measure(binary, match, load, rounds, folder) for load in loads), strict=True))
    row("geometric mean", *[""] * (len(match.modes) + len(match.peers)), *(f"{mean:.2f}" for mean in means), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("kind", choices=["opencl", "cuda"])
    parser.add_argument("--only", default="", help="a regular expression on workload names")
    parser.add_argument("--shapes", action="store_true", help="add the other shapes")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="check and time only gradbook")
    parser.add_argument("--torch-device", default="cuda", help="where PyTorch runs for the cuda table")
    args = parser.parse_args()
    loads = [load for load in MAIN + OTHER_SHAPES * args.shapes if re.search(args.only, load.name)]
    if not loads or args.rounds < 1:
        parser.error("that leaves nothing to time")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DEV="CL", CACHEDB=f"{folder}/tinygrad.db", TORCHINDUCTOR_CACHE_DIR=folder)
        os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
        try:
            match = opencl_match(args.binary) if args.kind == "opencl" else cuda_match(args.binary, args.torch_device)
        except Missing as reason:
            print(f"\nThere is no {args.kind} table on this machine: {reason}")
            return
        if args.alone:
            match.peers = {}
        table(args.binary, match, loads, args.rounds, folder)


if __name__ == "__main__":
    main()
