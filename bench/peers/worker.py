"""Times one peer for ../speed: worker.py MODULE THREADS [avx2].

Answers each line of JSON on standard input with one on standard output. The peer is imported once,
and each request runs in a fork of its own, so no thread, cache or compiler flag outlives it.
"""

import gc
import json
import os
import signal
import sys
import traceback
from importlib import import_module
from types import ModuleType
from typing import Any

type Message = dict[str, Any]

TIMEOUT = 60  # seconds: spinning threads crawl when a core is busy
HOLD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",  # KiB; told of a larger cache, the Haswell kernels crash
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "PEERS_AVX2": "1",  # read by xla.py and predict_onnx.py
}


def confine(threads: int, avx2: bool) -> None:
    """Call before NumPy is imported: the libraries read their limits as they load."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    os.environ.update(OMP_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS=str(threads))
    if avx2:
        os.environ.update(HOLD_TO_AVX2)


def measure(peer: ModuleType, threads: int, request: Message) -> Message:
    """Times the peer, and leaves its outputs in a file for the caller to check."""
    import numpy as np

    from case import Case
    from trial import NotComparable, fastest

    case = Case(**request["case"], precision=request["precision"])
    problem = case.load(request["problem"])  # named, since ONNX Runtime borrows its arrays
    try:
        trials = peer.trials(case, problem, threads)
    except NotComparable as reason:
        return {"skipped": str(reason)}
    trial, seconds = fastest(trials, request["seconds"], request["hopeless"] or np.inf)
    outputs = np.asarray(trial.outputs())
    if outputs.dtype != case.dtype:
        raise TypeError(f"computed in {outputs.dtype}, not {case.dtype}")
    outputs.astype("<f8").tofile(request["outputs"])
    return {"seconds": seconds, "version": trial.version, "note": trial.note}


def answer(message: Message) -> None:
    print(json.dumps(message), flush=True)


def serve(peer: ModuleType, threads: int) -> None:
    gc.freeze()  # or each fork's collector would copy the parent's heap
    for line in sys.stdin:
        if os.fork() == 0:
            signal.alarm(TIMEOUT)
            try:
                answer(measure(peer, threads, json.loads(line)))
            except Exception:
                answer({"error": traceback.format_exc()})
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            answer({"error": "timed out: is the machine busy?" if status == -signal.SIGALRM else f"status {status}"})
    os._exit(0)  # skips the libraries' slow teardown


if __name__ == "__main__":
    confine(int(sys.argv[2]), "avx2" in sys.argv[3:])
    serve(import_module(sys.argv[1]), int(sys.argv[2]))
