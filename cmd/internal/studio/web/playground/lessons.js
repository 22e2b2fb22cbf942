// Short lessons, each a setup and what to look for in it.

export const LESSONS = [
  {
    title: "A perceptron finds a line",
    hash: "#data=blobs&noise=0&layers=&optimizer=perceptron&rate=0.001&seed=3&speed=5",
    text: "One neuron multiplies x and y by its weights, adds a bias, and predicts by the sign of the sum, so its boundary is a straight line. Each misclassified point moves that line.",
    task: "Press Play, and watch the line turn until no training point is on the wrong side.",
  },
  {
    title: "It fails on XOR",
    hash: "#data=xor&noise=0&layers=&optimizer=perceptron&speed=25",
    text: "Opposite corners share a class, and no line has both on one side. Correcting one mistake makes another, so the perceptron never converges.",
    task: "Press Play. Then switch on the input xy/4, which makes the problem one that a single neuron can solve.",
  },
  {
    title: "A hidden layer solves XOR",
    hash: "#data=xor&noise=0&layers=&speed=25",
    text: "With a hidden layer, the network learns the input that it lacks. Each hidden neuron draws a line, and the output neuron combines the lines into corners.",
    task: "Press Play, and see one neuron fail again. Then add a hidden layer with the + above the network.",
  },
  {
    title: "Two lines make a curve",
    hash: "#data=valley&layers=2&speed=25",
    text: "Each hidden neuron is a perceptron with a soft edge, and still draws a straight line. The output neuron takes a weighted sum of the two, and the boundary bends where they meet.",
    task: "Press Play, then compare the heatmaps of a1 and a2 with the output. Click a point to see the sums.",
  },
  {
    title: "More neurons",
    hash: "#data=circles&layers=2",
    text: "Two lines cannot enclose anything. Three make a triangle, and each further neuron rounds it off.",
    task: "Press Play and see two neurons get stuck. Then add a third with the + above them, and a few more.",
  },
  {
    title: "More layers",
    hash: "#data=spirals&layers=6",
    text: "The first layer draws lines. The second combines lines into corners and bands, and a third combines those into shapes that wind.",
    task: "Press Play with one hidden layer. Then add two more, and look at how the heatmaps change from left to right.",
  },
  {
    title: "Overfitting",
    hash: "#data=moons&noise=80&train=20&layers=8,8,8&strength=0.01",
    text: "Given few points and much noise, a large network learns the noise too. Its training loss keeps falling while its test loss rises.",
    task: "Press Play and watch the two curves separate. Then choose the L2 penalty, and see the boundary become smooth.",
  },
];
