targets: [sold]
preset: fast
inputs: [a, b, colour]
folds: 2
refit: true
epochs: 20
hidden: [4]
waves: 2
ramps: 2
embedding_width: 2
one_hot_max: 4
category_width: 2
precision: f32
