"""Trained models under Fez's noise: python benchmarks/trained_on_fez.py COARSEWSD_BANK_FOLDER"""

import sys

import qsc

print("qubits | seed | as on exact, by class | accuracy | on exact | device seconds | most CZ")
for qubits in 3, 4:
    for seed in range(3):
        model = qsc.train(sys.argv[1], task="wsd", qubits=qubits, seed=seed)
        found = model.evaluate(sys.argv[1], limit=22, backend="fake:fez", budget="10m", seed=seed)
        print(
            qubits,
            seed,
            ", ".join(f"{each['agreement']:.1%}" for each in found.noise["by_class"].values()),
            f"{found.accuracy:.1%}",
            f"{found.noise['exact']['accuracy']:.1%}",
            f"{found.cost.qpu_seconds:.0f}",
            found.cost.max_two_qubit_gates,
            sep=" | ",
            flush=True,
        )
