targets: [amount]
preset: auto
inputs: [a, b, colour, zip, day]
folds: 2
blend: false
epochs: 12
layer_norm: true
hidden: [4]
waves: 2
ramps: 2
embedding_width: 2
one_hot_max: 4
category_width: 2
precision: f32
