import subprocess
import sys

# In a process of its own, where no other test has loaded a kernel.
SCRIPT = """
import sys
from collections import deque
from numba.extending import is_jitted
from lielearn_service.protocol import parse_settings
from lielearn_service.recording import load_recording
from lielearn_service.stream import Stream
from lielearn_service.warm_up import warm_up

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("lielearn")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

warm_up()
before, speech = loaded(), load_recording().mixture[:, :3].tobytes()
for latency_ms in (8, 128):
    settings = dict(task="separate", channels=3, outputs=3, sample_rate=16000)
    settings |= dict(latency_ms=latency_ms, geometry="circle:0.045", directions=[40, None, None])
    checkpoint = None
    for _ in range(2):
        stream = Stream(parse_settings(settings), checkpoint)
        deque(stream.feed(speech), 0)
        stream.finish()
        checkpoint = stream.history.latest
assert before and loaded() == before, loaded() - before
"""


def test_separation_compiles_nothing_after_the_warm_up():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
