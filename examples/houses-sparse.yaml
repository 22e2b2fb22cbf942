# Each hidden neuron reads only the columns that bear on its name. For houses.csv.
targets: price
layers:
  - activation: tanh
    neurons:
      - {name: family, reads: [size, bedrooms]}
      - {name: commute, reads: zip}
      - {name: school, reads: [zip, income]}
  - neurons:
      - {name: price, reads: [family, commute, school]}
