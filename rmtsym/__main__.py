"""python -m rmtsym"""
