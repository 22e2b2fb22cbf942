# A 2-2-1 network of sigmoids with the textbook loss, (output - target)^2 / 2.
inputs: [x1, x2]
targets: y
task: regression
layers:
  - activation: sigmoid
    weights: [[0.4, -0.2], [-0.3, 0.8]]
    biases: [0.1, 0.2]
  - activation: sigmoid
    weights: [[0.6, -0.5]]
    biases: [0.2]
loss: half-sum
optimizer: sgd
lr: 0.5
