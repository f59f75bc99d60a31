"""The type that the model computes in. A CPU that has bfloat16 is several times faster in it, and others are slower."""

import torch

DTYPE = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
