# Settings for the small puzzles in the plane: xor.csv, ring.csv and spirals.csv.
preset: plain
activation: tanh
lr: 0.02
batch: 32
epochs: 500
validation: 0
