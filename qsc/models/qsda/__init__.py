"""Quantum Semantic Decoherence Attention (Shukla). Section numbers refer to that paper."""
