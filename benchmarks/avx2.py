"""With `--avx2`, a benchmark runs as on a processor that has no AVX-512, bf16 or VNNI.

Import this before torch: the libraries read their limits once, and so do a benchmark's processes.
"""

import os
import sys

LIMITS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
NEWER = ("avx512", "amx", "avx_vnni", "avx10")

ARGUMENTS = [word for word in sys.argv[1:] if word != "--avx2"]
if "--avx2" in sys.argv:
    os.environ |= LIMITS
    import torch

    found = {k: v for k, v in torch.cpu.get_capabilities().items() if not k.startswith(NEWER)}
    torch.cpu.get_capabilities = lambda: found
