package main

import (
	"math"
	"testing"

	"github.com/lamina/lamina/bench/internal/timing"
)

func TestEveryEngineAndOptionRuns(t *testing.T) {
	s, err := parseShape("5-6-3@20")
	if err != nil {
		t.Fatal(err)
	}
	var lamina laminaEngine
	request := s.request(1000, 0.001)
	for _, request.Engine = range []string{laminaDefault, laminaInputs, laminaRow, laminaBlock, laminaColumns, laminaTable} {
		if reply, err := lamina.handleRequest(request); err != nil || !(reply.Seconds > 0) {
			t.Errorf("%s: %+v, %v", request.Engine, reply, err)
		}
	}
	for _, o := range listOptions() {
		p := plainSetup(s)
		p.rows = 40
		o.apply(&p)
		if _, err := timeSteps(0, p); err != nil {
			t.Errorf("%s: %v", o.name, err)
		}
	}
}

func TestRatiosNeedEveryEligiblePeer(t *testing.T) {
	results := map[string]result{"jax": {Reply: timing.Reply{Seconds: 3}}, "jax-bf16": {Reply: timing.Reply{Seconds: math.NaN()}}}
	peers := []string{"jax", "jax-bf16"}
	for name, test := range map[string]struct {
		value    float64
		expected string
	}{
		"the failed peer is not eligible": {fastestPeerSeconds(results, peers, false), "3.00"},
		"an eligible peer failed":         {fastestPeerSeconds(results, peers, true), unknown},
		"no peers":                        {fastestPeerSeconds(results, nil, true), unknown},
		"geometric mean":                  {geometricMean([]float64{2, 8}), "4.00"},
		"geometric mean with a failure":   {geometricMean([]float64{2, math.NaN()}), unknown},
	} {
		if actual := formatNumber(test.value); actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
