"""Fused fp32 operations for a CPU, where a small model spends half its time outside matrix products.

Each has a twin in plain torch, which runs everywhere else. Unlike torch.compile, they compile once for all shapes.
"""
