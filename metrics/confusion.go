package metrics

// ConfusionMatrix counts rows by [true class][predicted class].
type ConfusionMatrix [][]int

// NewConfusionMatrix counts pairs of class indexes, each from 0 to classCount-1.
func NewConfusionMatrix(labels, predictions []int, classCount int) ConfusionMatrix {
	m := make(ConfusionMatrix, classCount)
	for class := range m {
		m[class] = make([]int, classCount)
	}
	for i, t := range labels {
		m[t][predictions[i]]++
	}
	return m
}

// Accuracy is the fraction of rows predicted correctly.
func (m ConfusionMatrix) Accuracy() float64 { return m.sumByClass().computeAccuracy() }

// BalancedAccuracy is the mean recall of the classes that occur in the labels.
func (m ConfusionMatrix) BalancedAccuracy() float64 { return m.sumByClass().computeBalancedAccuracy() }

// F1 is the harmonic mean of one class's precision and recall. It is undefined for a class that is
// neither present nor predicted.
func (m ConfusionMatrix) F1(class int) float64 { return m.sumByClass().computeF1(class) }

// MacroF1 is the mean F1 of the classes that are present or predicted.
func (m ConfusionMatrix) MacroF1() float64 { return meanOfDefined(len(m), m.sumByClass().computeF1) }

func (m ConfusionMatrix) sumByClass() classTotals {
	totals := make(classTotals, len(m))
	for label, row := range m {
		for prediction, count := range row {
			totals.add(label, prediction, float64(count))
		}
	}
	return totals
}

// classTotals has the margins and the diagonal of a weighted confusion matrix.
type classTotals []struct{ actual, predicted, correct float64 }

func (t classTotals) add(label, prediction int, weight float64) {
	t[label].actual += weight
	t[prediction].predicted += weight
	if label == prediction {
		t[label].correct += weight
	}
}

func (t classTotals) computeAccuracy() float64 {
	var correct, total float64
	for _, class := range t {
		correct, total = correct+class.correct, total+class.actual
	}
	return correct / total
}

func (t classTotals) computeBalancedAccuracy() float64 {
	return meanOfDefined(len(t), func(class int) float64 { return t[class].correct / t[class].actual })
}

func (t classTotals) computeF1(class int) float64 {
	return 2 * t[class].correct / (t[class].actual + t[class].predicted)
}
