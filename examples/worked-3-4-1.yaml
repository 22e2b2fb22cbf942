# Three marks go in, and the probability of a pass comes out. Biases that are not written are 0.
inputs: [G1, G2, G3]
targets: pass
layers:
  - activation: relu
    weights:
      - [0.3, 0.8, 0.62]
      - [0.9, 0.1, 0.1]
      - [0.7, 0.2, 0.4]
      - [0.01, 0.5, 0.2]
  - activation: sigmoid
    weights:
      - [0.58, 0.1, 0.1, 0.42]
optimizer: sgd
lr: 0.01
