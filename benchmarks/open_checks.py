"""The paper's open checks on distilgpt2, each beside a control that has no such structure."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.stats import ortho_group

from qsc.maths import Ansatz, weights
from qsc.training.ansatz_fit import fit_ansatz

LAYERS, HEADS, WIDTH = 6, 12, 768
tensors = load_file(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))
rng = np.random.default_rng(0)


def weight(layer, name):
    return tensors[f"transformer.h.{layer}.{name}.weight"].T  # GPT-2 stores them transposed


def checks(up, down):
    shares = weights.goldstone_shares(up, down)
    return (
        weights.transpose_error(up, down),
        shares[HEADS - 1],
        np.searchsorted(shares, 0.9) + 1,
        weights.block_transpose_errors(up, down, heads=HEADS).mean(),
    )


print("layer | ε_W | share in rank 12 | rank for 90% | ε_W in blocks  (control: units shuffled)")
for layer in range(LAYERS):
    up, down = weight(layer, "mlp.c_fc"), weight(layer, "mlp.c_proj")
    pairs = zip(checks(up, down), checks(up, rng.permutation(down, axis=1)), strict=True)
    print(layer + 1, *(f"{found:.3g} ({control:.3g})" for found, control in pairs), sep=" | ")

# The first head's own 64 × 64 block of W_Q, W_K and W_V in each layer.
size = WIDTH // HEADS
blocks = np.array(
    [
        weight(layer, "attn.c_attn")[part * WIDTH :][:size, :size]
        for layer in range(LAYERS)
        for part in range(3)
    ]
)
left, right = (ortho_group.rvs(size, len(blocks), random_state=rng) for _ in range(2))
print("depth | angles | error | control: same singular values | floor for any unitary")
for depth in 2, 6, 36:
    ansatz = Ansatz(6, depth=depth, rotations="ry+rz")
    found = fit_ansatz(ansatz, [blocks, left @ blocks @ right])
    means = (*found.errors.mean(axis=1), found.floors[0].mean())
    print(depth, ansatz.size, *(f"{mean:.3f}" for mean in means), sep=" | ")
