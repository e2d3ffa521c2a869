"""First-order methods and Krylov methods on random least-squares problems."""
