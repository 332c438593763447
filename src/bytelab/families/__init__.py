"""One model family per file. Each holds its options, its network, and what that costs."""
