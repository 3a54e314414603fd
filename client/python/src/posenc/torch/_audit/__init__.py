"""`audit` and `watch`. Start at `audit.py`, which runs the checks in order.

The checks collect what a model really computes, and the engine judges it.
"""
