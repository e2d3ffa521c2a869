"""Exact expectations of products of traces, at a finite size."""
