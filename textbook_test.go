package lamina_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func fromYAML(text string) lamina.Config {
	return testutil.Must(configfile.Read(strings.NewReader(text)))
}

// Each option must change the weights, learn, and survive both a file and a pinned config.
func TestEveryTextbookOption(t *testing.T) {
	options := []string{
		"", "activation: [tanh, elu]\nhidden: [6, 4]", "hidden: none", "output_activation: relu",
		"layers: [{neurons: [{activation: tanh}, {activation: identity}, {activation: mish}]}, {width: 1}]",
		"loss: half-sum\noptimizer: sgd\nlr: 0.002", "loss: absolute", "loss: huber", "loss: poisson", "quantile: 0.6", "row_weight: w",
		"optimizer: sgd", "optimizer: sgd\nbatch: full\nlr: 0.1", "optimizer: sgd\nbatch: 1\nlr: 0.003\nepochs: 5", "optimizer: momentum", "optimizer: nesterov",
		"optimizer: rmsprop", "optimizer: adamw", "warmup: 0.2", "schedule: step", "schedule: cosine", "schedule: one-cycle", "schedule: plateau\nstep_every: 1\nlr: 0.2",
		"dropout: 0.1", "l1: 0.001", "l2: 0.01", "clip: 0.5", "layer_norm: true", "bias: false", "scaling: none\nlr: 0.2",
		"init: glorot", "init: lecun", "init: uniform",
		"targets: k", "targets: k\nlabel_smoothing: 0.1", "targets: k\nbalanced: true", "targets: k\nclass_weights: {yes: 1.5}", "targets: k\nloss: half-sum",
		"targets: k\nhidden: none\noutput_activation: step", "targets: [y, k]", "targets: [y, k]\nheads: {y: {loss: huber, weight: 3}}",
	}
	for _, a := range []nn.Activation{nn.Identity, nn.Sigmoid, nn.Tanh, nn.LeakyReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.Softplus} {
		options = append(options, "activation: "+string(a))
	}
	var text strings.Builder
	for i, line := range strings.Fields(newMixedTable(200)) {
		fmt.Fprintf(&text, "%s,%s\n", line, strings.Replace(fmt.Sprint(min(i, 1+i%3)), "0", "w", 1))
	}
	seen := map[string]string{}
	for _, option := range options {
		c := newPlainConfig(lamina.Config{Inputs: []string{"a", "b", "color"}}).With(fromYAML(option))
		model, summary := train(t, text.String(), c)
		for target, scores := range summary.Scores {
			if max(scores.Metrics["r2"], 2*scores.Metrics["roc_auc"]-1) < 0.5 {
				t.Errorf("%q did not learn %s: %v", option, target, scores.Metrics)
			}
		}
		weights := fmt.Sprint(model.Members[0].Network.Params)
		if other, same := seen[weights]; same {
			t.Errorf("%q trains the same weights as %q", option, other)
		}
		seen[weights] = option

		loaded := testutil.Must(lamina.Load(bytes.NewReader(encodeModel(model))))
		before, _ := predict(t, model, text.String(), lamina.PredictOptions{})
		if after, _ := predict(t, loaded, text.String(), lamina.PredictOptions{}); after != before {
			t.Errorf("%q predicts otherwise once loaded", option)
		}
		var pinned strings.Builder
		if err := configfile.Write(&pinned, loaded.PinnedConfig()); err != nil {
			t.Fatal(err)
		}
		if again, _ := train(t, text.String(), fromYAML(pinned.String())); fmt.Sprint(again.Members[0].Network.Params) != weights {
			t.Errorf("%q trains otherwise from its pinned config:\n%s", option, &pinned)
		}
	}
}

func TestAbsentLinksStayZero(t *testing.T) {
	const sparse = "targets: k\nepochs: 5\nlayers: [{neurons: [{name: p, reads: a}, {name: q, reads: [color, b]}]}, {neurons: [{reads: q}, {reads: [p, q]}]}, {width: 1}]\n"
	for _, optimizer := range fit.Optimizers {
		c := fromYAML(sparse + "l2: 0.01")
		if optimizer == fit.Perceptron {
			c = fromYAML("targets: k\ninputs: [a, b]\nepochs: 5\nlayers: [{neurons: [{reads: a}]}]")
		}
		c.Optimizer = optimizer
		model, _ := train(t, newMixedTable(60), c)
		network := testutil.Must(lamina.Load(bytes.NewReader(encodeModel(model)))).Members[0].Network
		if !slices.Contains(network.Spec.Layers[0].Mask, false) {
			t.Fatalf("%s: no link is absent", optimizer)
		}
		for i, layer := range network.Spec.Layers {
			for at, present := range layer.Mask {
				if weight := network.Weights(i)[at]; present == (weight == 0) {
					t.Errorf("%s: layer %d, link %d is present: %v, with weight %v", optimizer, i, at, present, weight)
				}
			}
		}
	}
}

func TestDefaultsLearnXOR(t *testing.T) {
	const xor = "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n"
	seeds := uint64(10)
	if nn.Kernel() == "go" {
		seeds = 1 // Without vector instructions, each takes seconds.
	}
	for seed := range seeds {
		model, _ := train(t, xor, lamina.Config{Targets: []string{"y"}, Seed: new(seed + 1)})
		if actual, _ := predict(t, model, xor, lamina.PredictOptions{Keep: []string{"a", "b"}, PredictionOnly: true}); actual != xor {
			t.Errorf("seed %d predicts\n%s", seed+1, actual)
		}
	}
}
