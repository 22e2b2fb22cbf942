targets: [amount]
preset: plain
inputs: [a, b, colour, zip, day]
folds: 3
hidden: [4]
optimizer: sgd
epochs: 20
patience: 0
precision: f32
