# Run it from a folder that holds these files: bytelab run ablation.yaml
extends: quick
studies:
  simulation:
    arms:
      byte-dropout: {byte_dropout.py: {rate: 0.1, until: 0.5}}
  inference:
    builders: [bpe, whole_words.py]
    methods: [longest-prefix, halves.py]
    models: null
