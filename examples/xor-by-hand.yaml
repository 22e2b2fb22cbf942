# XOR is "either, but not both": two perceptrons, and a third that reads them.
inputs: [a, b]
targets: y
layers:
  - activation: step
    neurons:
      - {name: either, weights: [1, 1], bias: -0.5}
      - {name: both, weights: [1, 1], bias: -1.5}
  - activation: step
    neurons:
      - {name: y, weights: [1, -1], bias: -0.5}
