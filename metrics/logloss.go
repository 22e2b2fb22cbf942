package metrics

import "math"

// LogLoss is the mean of [RowLogLoss] over the rows. probabilities is [rows, classCount].
func LogLoss(labels []int, probabilities []float64, classCount int) float64 {
	sum := 0.0
	for row, class := range labels {
		sum += RowLogLoss(probabilities[row*classCount+class])
	}
	return sum / float64(len(labels))
}

// RowLogLoss is one row's term of the "log_loss" metric, given the probability of its label. As in
// scikit-learn, the probability is clipped to one float64 epsilon from 0 and from 1.
func RowLogLoss(probability float64) float64 {
	const epsilon = 0x1p-52
	return ClippedLogLoss(min(probability, 1-epsilon), epsilon)
}

// ClippedLogLoss is -log(max(probability, minProbability)). The caller chooses minProbability for the
// precision of its probabilities; it bounds the loss of a single row.
func ClippedLogLoss(probability, minProbability float64) float64 {
	return -math.Log(max(probability, minProbability))
}
