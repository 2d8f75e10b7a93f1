"""The Quantum Semantic Circuit (Laine 2026)."""
