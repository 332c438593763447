# Does a subword model gain from BPE-dropout in training, or from knowing how its tokens are spelt?
studies:
  compare:
    corpus: wikipedia-en
    tokenizer: &bpe {builder: bpe, size: 1024}
    arms:
      bpe: {}
      dropout-0.05: {tokenizer: {<<: *bpe, dropout: 0.05}}
      dropout-0.2: {tokenizer: {<<: *bpe, dropout: 0.2}}
      spelling: {interventions: {spelling.py: {}}}
    expect: {spelling: better}
