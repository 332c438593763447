"""One optimizer per file, as a subclass of `torch.optim.Optimizer`. Those of torch.optim itself need no file.

A class with `matrices_only = True` gets the matrices between the embedding and the head, and AdamW gets the rest.
"""
