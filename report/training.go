package report

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/lamina/lamina/diagram"
	"github.com/lamina/lamina/internal/display"
)

const maxCurves = 6

func (s *analysis) buildCurveSection() section {
	curves := s.model.Training.Curves
	result := section{Title: "How it learned", Small: len(curves) > 2,
		Intro: "The loss as training went on. Where the held-out loss turns up while the training loss falls, the network has begun to memorize."}
	if s.model.Training.ValidationRowCount == 0 {
		result.Intro = "The loss on the training rows as training went on. No rows were held out."
	}
	for i, curve := range curves[:min(len(curves), maxCurves)] {
		if len(curve.Points) == 0 {
			continue
		}
		var train, validation []point
		var losses []float64
		for _, p := range curve.Points {
			train, losses = append(train, point{p.Epoch, p.Train}), append(losses, p.Train)
			if s.model.Training.ValidationRowCount > 0 {
				validation, losses = append(validation, point{p.Epoch, p.Validation}), append(losses, p.Validation)
			}
		}
		c := &chart{X: newIntegerAxis("Epoch", 0, train[len(train)-1].x), Y: newLossAxis(losses)}
		c.addLine("guide", point{curve.SelectedEpoch, c.Y.low}, point{curve.SelectedEpoch, c.Y.high})
		c.addLine("c1", train...)
		c.Legend = []legendEntry{{"line c1", "training"}, {"line guide", "kept: epoch " + display.Epoch(curve.SelectedEpoch)}}
		if validation != nil {
			c.addLine("c0", validation...)
			c.Legend = slices.Insert(c.Legend, 1, legendEntry{"line c0", "held out"})
		}
		f := figure{Chart: c, Wide: len(curves) == 1}
		if len(curves) > 1 {
			f.Title = fmt.Sprintf("Family %d of %d", i+1, len(curves))
		}
		result.Figures = append(result.Figures, f)
	}
	return result
}

func (s *analysis) buildNetworkSection() (section, error) {
	topMember := 0
	for i, member := range s.model.Members {
		if member.Weight > s.model.Members[topMember].Weight {
			topMember = i
		}
	}
	var drawing bytes.Buffer
	err := diagram.SVG(&drawing, &s.model.Description, diagram.Options{Member: topMember})
	result := section{Title: "The network", Figures: []figure{{Wide: true, Drawing: dataURL("image/svg+xml", drawing.Bytes())}}}
	if members := len(s.model.Members); members > 1 {
		result.Intro = fmt.Sprintf("One of the %d networks whose predictions are averaged. None of the others counts for more.", members)
	}
	return result, err
}
