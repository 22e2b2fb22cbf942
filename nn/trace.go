package nn

import (
	"fmt"
	"slices"
)

// Trace runs a batch of one row through the engine, in float32 and without dropout, and copies out its
// buffers. If the row has a target it adds the loss and, unless the network has a step activation, the
// gradient.
func (n *Network) Trace(b *Batch) (*Trace, error) {
	if err := n.Validate(); err != nil {
		return nil, err
	}
	spec := &n.Spec
	if b.Rows != 1 || len(b.Numbers) < spec.Numbers || len(b.IDs) < len(spec.Categories) {
		return nil, fmt.Errorf("a trace takes one row of %d numbers and %d category ids", spec.Numbers, len(spec.Categories))
	}
	if err := b.Tokens.Validate(spec.Bags, 1); err != nil {
		return nil, err
	}
	l, err := newLearner(n, LearnerOptions{Batch: 1, Threads: 1, Precision: F32}, tracingMode)
	if err != nil {
		return nil, err
	}
	defer l.Close()

	t := &Trace{}
	hasTarget := len(b.Targets) >= len(spec.Heads) &&
		slices.ContainsFunc(b.Targets[:len(spec.Heads)], func(x float32) bool { return x == x })
	if hasTarget && spec.findStepLayer() < 0 {
		t.Loss, t.Gradient = l.Gradient(b, Dropout{}), make([]float32, len(n.Params))
		l.ExportGradient(t.Gradient)
	} else {
		l.batch, l.rowCount = *b, 1
		l.reserveBagGradients(b)
		p := l.newPanelPass(0, 0)
		p.loadInputs()
		p.forward()
	}
	t.copyBuffers(l.pass, b)
	if hasTarget && t.Gradient == nil {
		t.Loss = spec.ComputeLoss(t.Layers[len(t.Layers)-1].Outputs, b)
	}
	return t, nil
}

// copyBuffers copies the first column of a pass.
func (t *Trace) copyBuffers(p *pass, b *Batch) {
	column := func(g *panelMatrix) []float32 {
		values := make([]float32, g.rows)
		for row := range values {
			values[row] = p.values[g.index(row, 0)]
		}
		return values
	}
	dense := column(&p.inputs)
	t.Inputs = make([]float32, p.spec.InputCount())
	copy(t.Inputs, dense[:p.numericInputCount()])
	for i, c := range p.categories {
		if c.Width > 0 {
			copy(t.Inputs[c.specIndex:], dense[c.row:][:c.Width])
		} else if c.hasLevel(b.IDs[i]) {
			t.Inputs[c.specIndex+int(b.IDs[i])] = 1
		}
	}
	for _, bag := range p.bags {
		copy(t.Inputs[bag.specIndex:], dense[bag.row:][:bag.Width])
	}
	for i := range p.buffers {
		s := &p.buffers[i]
		layer := LayerTrace{PreActivations: column(&s.preActivations), Outputs: column(&s.outputs)}
		if s.LayerNorm {
			layer.Normalized = column(&s.activationInputs)
		}
		if t.Gradient != nil {
			layer.Deltas = column(&s.deltas)
		}
		t.Layers = append(t.Layers, layer)
	}
}
