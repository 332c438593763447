# Does a byte model need to attend further back than the previous word?
studies:
  compare:
    corpus: wikipedia-en
    arms:
      full: {}
      two-words: {interventions: {word_attention.py: {words: 2}}}
    expect: {two-words: worse}
