"""The values printed in Laine's paper. They are only ever compared with, never reported as ours."""

CONTEXT = ("river", "water")
QUERY = "bank"

TABLE_5 = {
    ("money", "bank"): -0.216,
    ("money", "river"): -0.639,
    ("money", "water"): -0.693,
    ("bank", "river"): 0.764,
    ("bank", "water"): 0.810,
    ("river", "water"): 0.889,
}
"""Cosine similarities."""

TABLE_6 = {
    "Boltzmann": {"river": 0.479653, "water": 0.520347},
    "Born rule": {"river": 0.459373, "water": 0.540627},
}
"""Attention at β = 5 and at 2β, without position phases."""

TABLE_7 = {
    0.0: {"water": 0.3124, "river": 0.3030, "bank": 0.2532, "money": 0.1313},
    0.05: {"water": 0.3125, "river": 0.3028, "bank": 0.2512, "money": 0.1335},
}
"""Output probabilities by γ."""

TABLE_7_SHIFT = {"water": 0.0001, "river": -0.0002, "bank": -0.0021, "money": 0.0022}

ATTENTION = {"river": 0.4849, "water": 0.5151}
OVERLAPS = {"water": 0.881, "river": 0.853, "bank": 0.708}
EIGENVALUE_RATIO = 10.61
BRIDGE_DIFFERENCE = 0.0203
NONLINEARITY_SIGNAL = 0.0551
LINEARIZATION_ERROR = 0.149
PHASE_FRACTION = 0.049

SWEEP_GAMMAS = (0.001, 0.005, 0.01, 0.05, 0.1)
SWEEP_TIME_STEPS = (0.001, 0.005, 0.01, 0.05)
SWEEP_STEP_COUNTS = (10, 20, 50, 100)
SWEEP_VALID = 45
