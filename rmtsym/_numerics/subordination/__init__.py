"""The equations of each law and each operation, with one unknown for each matrix."""
