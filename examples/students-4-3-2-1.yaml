# Four inputs, hidden layers of three and two neurons, and one output. For students.csv.
inputs: [G1, G2, G3, absences]
targets: pass
layers:
  - {width: 3, activation: tanh}
  - {width: 2, activation: tanh}
  - {width: 1, activation: sigmoid}
lr: 0.01
epochs: 100
