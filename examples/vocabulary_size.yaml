# Where does the best vocabulary size lie, and does it grow with the model? At each scale, the byte model sets the FLOPs.
studies:
  compare:
    corpus: wikipedia-en
    steps: 2000
    arms:
      bytes: {}
      bpe: {tokenizer: {builder: bpe}}
    grid:
      scale: [1, 2]
      tokenizer.size: [384, 1024, 4096]
