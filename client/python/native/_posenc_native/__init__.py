"""The compiled parts of posenc: the engine, the two programs and their libraries."""
