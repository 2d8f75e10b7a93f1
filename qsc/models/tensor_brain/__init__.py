"""The Tensor Brain of Tresp et al., and their measurements on circuits."""
