"""Times one workload in gradbook, PyTorch or tinygrad, and prints rows of Markdown."""
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from workloads import Workload

SECONDS = 0.3
LEAST_CALLS = 5
RATE = 1e-5  # of Adam

Values = dict[str, torch.Tensor]
Work = Callable[[], Any]  # gives the result, or a training step's loss, once the device has finished

GO_TIMER = f"""
recording := devices.Record()
start := time.Now()
work()
first, flops := time.Since(start).Seconds(), int64(0)
for _, kernel := range recording.Stop().Kernels {{
    flops += kernel.Flops
}}
var seconds []float64
total := 0.0
for len(seconds) < {LEAST_CALLS} || total < {SECONDS} {{
    start := time.Now()
    work()
    elapsed := time.Since(start).Seconds()
    seconds, total = append(seconds, elapsed), total+elapsed
}}
sort.Float64s(seconds)
fmt.Println(first, seconds[len(seconds)/2], total/float64(len(seconds)), flops)
"""


@dataclass
class Timing:
    first: float
    median: float
    mean: float
    flops: float = 0


def draw(load: Workload) -> Values:
    return {name: torch.randn(shape) for name, shape in load.inputs.items()} | {
        name: torch.randn(shape) * 0.05 for name, shape in load.weights.items()}


def go_work(load: Workload, value: Callable[[str], str]) -> str:
    """Go that declares work, given the expression for each input and weight."""
    lines = [f"{name} := {value(name)}.Realize()" for name in load.inputs]
    lines += [f"{name} := {value(name)}.Realize().RequireGrad()" for name in load.weights]
    if load.weights:
        lines.append(f"adam := optim.NewAdam([]*tensor.Tensor{{{', '.join(load.weights)}}}, {RATE})")
        lines.append(f"work := func() float64 {{ adam.ZeroGrad(); loss := {load.go}; loss.Backward(); adam.Step(); "
                     "return loss.Item() }")
    else:
        lines.append(f"work := func() *tensor.Tensor {{ return {load.go}.Realize() }}")
    return "\n".join(lines) + "\n"


def run_go(binary: str, source: str, settings: dict[str, str]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".go") as script:
        script.write(source)
        script.flush()
        return subprocess.check_output([os.path.abspath(binary), "run", script.name], env=os.environ | settings, text=True)


def time_go(binary: str, work: str, settings: dict[str, str]) -> Timing:
    return Timing(*map(float, run_go(binary, work + GO_TIMER, settings).split()))


def torch_work(load: Workload, values: Values, compiled: bool = False, device: str = "cpu") -> Work:
    arguments = {name: value.to(device, copy=True).requires_grad_(name in load.weights) for name, value in values.items()}
    torch.compiler.reset()
    function = torch.compile(load.torch, dynamic=False) if compiled else load.torch
    if not load.weights and device == "cpu":
        return lambda: function(**arguments)
    if not load.weights:
        synchronize = torch.get_device_module(device).synchronize

        def finished() -> Any:
            result = function(**arguments)
            synchronize(device)
            return result
        return finished
    adam = torch.optim.Adam([arguments[name] for name in load.weights], RATE, fused=True)

    def step() -> float:
        adam.zero_grad()
        loss = function(**arguments)
        loss.backward()
        adam.step()
        return float(loss.item())
    return step


def tinygrad_work(load: Workload, values: Values) -> Work:
    from tinygrad import Context, Device, Tensor, TinyJit, nn  # it reads its settings when it is imported

    weights = {name: Tensor(values[name].numpy()).contiguous().realize() for name in load.weights}
    inputs = {name: Tensor(values[name].numpy()).contiguous().realize() for name in load.inputs}
    function = load.tinygrad or load.torch
    adam = nn.optim.Adam(list(weights.values()), RATE) if weights else None

    def run(**inputs: Any) -> Any:
        if adam is None:
            return function(**inputs).contiguous().realize()
        with Context(TRAINING=1):
            adam.zero_grad()
            loss = function(**inputs, **weights).backward()
            return loss.realize(*adam.schedule_step())
    replay = TinyJit(run)

    def work() -> Any:
        result = replay(**inputs)
        Device[result.device].synchronize()
        return result
    return work


def time_python(work: Work) -> Timing:
    seconds: list[float] = []
    while len(seconds) <= LEAST_CALLS or sum(seconds[1:]) < SECONDS:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    time.sleep(0.25)  # PyTorch's threads spin for a while after their work
    return Timing(seconds[0], statistics.median(seconds[1:]), statistics.mean(seconds[1:]))


def best(timings: list[Timing]) -> Timing:
    return Timing(timings[0].first, min(t.median for t in timings), min(t.mean for t in timings), timings[0].flops)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")
