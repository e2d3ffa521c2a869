"""The Dyson equation of grouped samples, with one unknown for each group."""
