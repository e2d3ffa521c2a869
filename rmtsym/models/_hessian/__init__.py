"""The Hessians of loss surfaces."""
