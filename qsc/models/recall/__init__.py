"""Matrix product states for order-dependent recall (Groves et al.), whose equations are cited."""
