targets: [amount]
preset: plain
inputs: [a, b, colour, zip, day]
types:
  a: number
  b: number
  colour: category
  day: date
  zip: category
folds: 2
refit: false
blend: false
calibrate: false
seed: 1
heads:
  amount:
    task: regression
    output_activation: identity
    loss: squared
hidden: [5]
activation: [tanh]
init: glorot
scaling: standard
optimizer: adam
lr: 0.01
schedule: constant
batch: 32
epochs: 6
patience: 0
precision: f32
