package ensemble

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// OutOfFold has the calibrated out-of-fold predictions: each fold's validation rows, predicted
// by members that did not train on them.
type OutOfFold struct {
	work        *Work
	predictions [][]float64 // [fold][rows, heads.Width]
	heads       postprocess.Heads
	foldHeads   []postprocess.Heads // fitted without each fold
}

// predictOutOfFold returns the blended, uncalibrated predictions for each fold's validation rows,
// and each family's bias corrections, which they include. Those of a fallback or of the model are
// fitted here; otherwise they are given.
func (s *selection) predictOutOfFold(model *Work, corrections [][]biasCorrection) ([][]float64, [][]biasCorrection, error) {
	w, heads := s.work, s.work.Heads()
	predictions := make([][]float64, len(w.Folds))
	uncorrected := make([][][][]float64, len(s.families)) // [family][target][fold][rows]
	for family := range uncorrected {
		for range heads {
			uncorrected[family] = append(uncorrected[family], make([][]float64, len(w.Folds)))
		}
	}
	err := jobs.Each(context.Background(), w.Threads, len(w.Folds), func(_ context.Context, fold, threads int) error {
		predictions[fold] = make([]float64, len(w.Folds[fold].Rows)*heads.Width())
		if weight := computePriorWeight(s.weights[fold]); weight > 0 {
			var priors []float64
			for _, head := range heads {
				priors = append(priors, head.Prior...)
			}
			for i := range predictions[fold] {
				predictions[fold][i] = weight * priors[i%len(priors)]
			}
		}
		for family, weight := range s.weights[fold] {
			if weight == 0 && (s.modelWeights()[family] == 0 || !slices.ContainsFunc(heads, isRegression)) {
				continue
			}
			member, err := s.families[family][fold].LoadMember(s.snapshot(family, fold))
			if err != nil {
				return err
			}
			values, err := w.PredictFold(member, &w.Folds[fold], threads)
			if err != nil {
				return err
			}
			for i := 0; i < len(values) && weight > 0; i++ {
				predictions[fold][i] += weight * values[i]
			}
			for t := range heads {
				if model.correctsBias(t) {
					uncorrected[family][t][fold] = mathx.Strided(values, heads.Offset(t), heads.Width())
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for family := len(corrections); family < len(s.families); family++ {
		corrections = append(corrections, make([]biasCorrection, len(heads)))
		for t := range heads {
			corrections[family][t] = w.fitBias(t, s.families[family], uncorrected[family][t])
		}
	}
	for family, targets := range uncorrected {
		for t, folds := range targets {
			for fold, values := range folds {
				isLog := s.families[family][fold].Encoder.Targets[t].Log
				for row, value := range values {
					predictions[fold][row*heads.Width()+heads.Offset(t)] += s.weights[fold][family] * (corrections[family][t].apply(value, isLog) - value)
				}
			}
		}
	}
	return predictions, corrections, nil
}

func isRegression(head postprocess.Head) bool { return head.Task() == postprocess.Regression }

// applyHead calibrates or clamps target t's predictions, by each fold's head.
func (o *OutOfFold) applyHead(t int) {
	width := o.heads.Width()
	for fold, values := range o.predictions {
		head := &o.foldHeads[fold][t]
		for offset := o.heads.Offset(t); offset < len(values); offset += width {
			head.Apply(values[offset:][:head.Width()])
		}
	}
}

// Predictions returns each fold's predictions, or nil if o is nil.
func (o *OutOfFold) Predictions() [][]float64 {
	if o == nil {
		return nil
	}
	return o.predictions
}

// Scores returns the cross-validation scores by target name.
func (o *OutOfFold) Scores() map[string]*metrics.Scores {
	scorer := postprocess.NewScorer(o.heads)
	for fold := range o.predictions {
		scorer.Add(o.foldHeads[fold], o.predictions[fold], o.work.Folds[fold].Labels, o.work.Folds[fold].Weights)
	}
	for t := range o.heads {
		for _, class := range o.work.listSingleFoldClasses(t) {
			scorer.ExcludeFromRanking(t, class)
		}
	}
	return scorer.Scores()
}

// listSingleFoldClasses returns the classes of a multi-class target whose rows are all in one of
// several folds. Only that fold's members never saw such a class, so they give it the lowest
// probabilities, and its out-of-fold ROC AUC is near 0 whatever the model's quality.
func (w *Work) listSingleFoldClasses(t int) (classes []int) {
	classCount := len(w.Targets[t].Head.Classes)
	if classCount <= 2 || len(w.Folds) < 2 {
		return nil
	}
	foldCounts := make([]int, classCount)
	for fold := range w.Folds {
		isPresent := make([]bool, classCount)
		w.ForEachLabel(&w.Folds[fold], t, func(_ int, label, _ float64) {
			if class := int(label); class >= 0 && !isPresent[class] {
				isPresent[class] = true
				foldCounts[class]++
			}
		})
	}
	for class, count := range foldCounts {
		if count == 1 {
			classes = append(classes, class)
		}
	}
	return classes
}

// Write writes each row's number in the table (from 1), its fold, its labels and its output
// columns, in a format that table.NewWriter accepts.
func (o *OutOfFold) Write(w io.Writer, format string) error {
	type location struct{ row, fold, index int }
	var locations []location
	var foldColumns [][]postprocess.Column
	for fold := range o.predictions {
		foldColumns = append(foldColumns, o.foldHeads[fold].Columns(postprocess.ColumnOptions{}))
		for index, row := range o.work.Folds[fold].Rows {
			locations = append(locations, location{int(row), fold, index})
		}
	}
	slices.SortFunc(locations, func(a, b location) int { return cmp.Compare(a.row, b.row) })

	names := []string{"row", "fold"}
	for _, head := range o.heads {
		names = append(names, head.Target)
	}
	names, _ = table.NormalizeNames(append(names, postprocess.ColumnNames(foldColumns[0])...))
	writer, err := table.NewWriter(w, format, names)
	if err != nil {
		return err
	}
	width, targetCount := o.heads.Width(), len(o.heads)
	for chunk := range slices.Chunk(locations, table.ChunkRowCount(len(names))) {
		var rows, folds, predictions, labels []float64
		for _, l := range chunk {
			rows, folds = append(rows, float64(o.work.ValidationData().SourceRow(l.row)+1)), append(folds, float64(l.fold+1))
			predictions = append(predictions, o.predictions[l.fold][l.index*width:][:width]...)
			labels = append(labels, o.work.Folds[l.fold].Labels[l.index*targetCount:][:targetCount]...)
		}
		columns := []table.Column{table.NumberColumn(rows), table.NumberColumn(folds)}
		for t := range o.heads {
			columns = append(columns, newLabelColumn(&o.heads[t], mathx.Strided(labels, t, targetCount)))
		}
		for c, column := range foldColumns[0] {
			if column.Kind != postprocess.LabelColumn {
				columns = append(columns, table.Column{})
				column.Extract(&columns[len(columns)-1], predictions, width)
				continue
			}
			classes := make([]string, len(chunk)) // Each fold has its own threshold.
			for i, l := range chunk {
				classes[i] = foldColumns[l.fold][c].Label(predictions[i*width:])
			}
			columns = append(columns, table.TextColumn(classes))
		}
		if err := writer.Write(&table.Chunk{Rows: len(chunk), Columns: columns}); err != nil {
			return err
		}
	}
	return writer.Close()
}

func newLabelColumn(head *postprocess.Head, labels []float64) table.Column {
	if head.Task() == postprocess.Regression {
		return table.NumberColumn(labels)
	}
	classes := make([]string, len(labels))
	for row, label := range labels {
		if !math.IsNaN(label) {
			classes[row] = head.Classes[int(label)]
		}
	}
	return table.TextColumn(classes)
}
