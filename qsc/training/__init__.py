"""The one training loop, with metrics, baselines and sweeps. It knows no model."""
