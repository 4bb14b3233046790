"""PoCL and NVRTC both replace Go's signal handlers. A kernel must outlive that."""
import os
import subprocess
import time

import pytest
from frontend import Frontend
from jupyter_client.manager import KernelManager

pytestmark = pytest.mark.parametrize("rig", ["opencl", "cuda_stand_in"], indirect=True)

# Compiled Go, and not the interpreter or a wait: a handler without Go's flags is only fatal there.
BUSY_IN_GO = 'fmt.Println("ready")\nblock := make([]byte, 1<<20)\nfor { sha256.Sum256(block) }'
# Each turn has another shape, so the driver's compiler is running most of the time.
COMPILING = 'fmt.Println("ready")\nfor n := int(time.Now().UnixNano() % 1e4); ; n++ { tensor.Arange(n + 2).Sin().Sum().Item() }'


@pytest.fixture
def kernel(rig, kernelspec, tmp_path):
    settings = {**os.environ, "GRADBOOK_DEVICE": rig["GRADBOOK_TEST_GPU"], "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    with Frontend(KernelManager(kernel_name=kernelspec), cwd=str(tmp_path), env=settings) as frontend:
        yield frontend


def interrupt(kernel, code, after=0.0):
    request = kernel.start(code)
    assert "ready" in kernel.watch(request, lambda seen: "ready" in seen.stdout or seen.error).stdout
    time.sleep(after)
    kernel.interrupt("signal")
    assert kernel.finish(request).reply["ename"] == "Interrupt"


def test_interrupts_and_panics_after_the_driver_has_loaded(kernel):
    kernel.must("x := tensor.Arange(5).Mul(3).Realize()")
    for _ in range(2):
        interrupt(kernel, BUSY_IN_GO, after=0.1)
        assert "nil pointer" in kernel.run("var b *strings.Builder\nb.Len()").error
        assert "divide by zero" in kernel.run("bits.Rem(0, 7, 0)").error
    assert kernel.must("x.FloorDiv(x).Sum().Item() >= 4").result == "true"


def test_interrupts_while_the_driver_compiles(kernel):
    kernel.must("x := tensor.New([]int{1, 2})")
    for after in (0.02, 0.15, 0.3, 0.45):
        interrupt(kernel, COMPILING, after)
    assert kernel.must("x.Sum().Item()").result == "3"


def test_doctor_describes_the_device(rig, binary):
    report = subprocess.run([binary, "doctor"], capture_output=True, text=True, check=True).stdout
    line = next(line for line in report.splitlines() if line.split()[:1] == [rig["GRADBOOK_TEST_GPU"]])
    assert "GiB" in line and "not available" not in line
