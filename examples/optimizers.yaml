studies:
  optimizers.py: {corpus: wikipedia-en}
