# A perceptron that fires only when both inputs are 1.
inputs: [a, b]
targets: y
layers:
  - activation: step
    weights: [[1, 1]]
    biases: [-1.5]
