"""Deterministic equivalents: from words to a theorem, and to a program that evaluates it.

`network` states the equations, over any scalars. `theorem` runs it over rational functions, and
`program` over lines of code.
"""
