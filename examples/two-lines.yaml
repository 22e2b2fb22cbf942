# The lines 2x + 3y + 6 = 0 and 5x + 4y + 3 = 0, combined into one curved boundary.
inputs: [x, y]
targets: above
layers:
  - activation: sigmoid
    neurons:
      - {name: line1, weights: [2, 3], bias: 6}
      - {name: line2, weights: [5, 4], bias: 3}
  - activation: sigmoid
    neurons:
      - {name: above, weights: [4, 4], bias: -6}
