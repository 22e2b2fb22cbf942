package metrics

import "encoding/json"

// Scores describe the predictions of one target. In JSON the Metrics stand beside the
// other fields.
type Scores struct {
	// Metrics holds each metric that is defined for the rows, by name.
	Metrics map[string]float64 `json:"-"`
	ScoreDetails
	// Unseen has the scores on later rows and on new entities, if the training table has a time
	// axis or repeated entities. In JSON it takes the key of UnknownLabelCount, which is then zero.
	Unseen []UnseenScores `json:"-"`
}

// UnseenScores score one target on rows unlike the training rows.
type UnseenScores struct {
	// Metrics stand beside the other fields in JSON.
	Metrics map[string]float64 `json:"-"`
	UnseenDetails
}

// UnseenDetails are the parts of UnseenScores that are not single metrics.
type UnseenDetails struct {
	// By is "time" for later rows, and "group" for new entities.
	By string `json:"by"`
	// Columns are the time axis, or those that identify an entity.
	Columns  []string           `json:"columns"`
	RowCount int                `json:"rows"`
	Baseline map[string]float64 `json:"baseline,omitempty"`
}

// Describe names the rows that were scored.
func (u *UnseenScores) Describe() string {
	switch {
	case u.By == "time":
		return "later " + u.Columns[0]
	case len(u.Columns) == 1:
		return "new " + u.Columns[0]
	}
	return "new entities"
}

// ScoreDetails are the parts of Scores that are not single metrics.
type ScoreDetails struct {
	// RowCount is the number of rows with a label for this target.
	RowCount int `json:"rows"`
	// Baseline scores the prediction that ignores the inputs: the training mean, or the class frequencies.
	Baseline map[string]float64 `json:"baseline,omitempty"`
	// Confusion counts rows by [true][predicted] class, for up to MaxConfusionClasses.
	Classes   []string `json:"classes,omitempty"`
	Confusion [][]int  `json:"confusion,omitempty"`
	// Thresholds tabulate the Positive class of a binary target.
	Positive   string           `json:"positive,omitempty"`
	Thresholds []ThresholdScore `json:"thresholds,omitempty"`
	// UnknownLabelCount counts rows whose label the model never saw. They count as wrong in accuracy,
	// and are left out of the other scores.
	UnknownLabelCount int `json:"unseen,omitempty"`
}

// MaxConfusionClasses is the maximum class count for which Scores keep a confusion matrix.
const MaxConfusionClasses = 100

// ThresholdScore scores the positive class at one decision threshold.
type ThresholdScore struct {
	Threshold float64 `json:"threshold"`
	// Flagged is the fraction of rows predicted positive.
	Flagged   float64 `json:"flagged"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Lift      float64 `json:"lift"`
}

// MarshalJSON writes the metrics and the details as one object.
func (s Scores) MarshalJSON() ([]byte, error) {
	if s.Unseen == nil {
		return marshalFlat(s.Metrics, s.ScoreDetails)
	}
	return marshalFlat(s.Metrics, struct {
		ScoreDetails
		Unseen []UnseenScores `json:"unseen"`
	}{s.ScoreDetails, s.Unseen})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (s *Scores) UnmarshalJSON(data []byte) (err error) {
	details := struct {
		*ScoreDetails
		Unseen json.RawMessage `json:"unseen"`
	}{ScoreDetails: &s.ScoreDetails}
	if s.Metrics, err = unmarshalFlat(data, &details); err != nil || details.Unseen == nil {
		return err
	}
	if details.Unseen[0] == '[' {
		return json.Unmarshal(details.Unseen, &s.Unseen)
	}
	return json.Unmarshal(details.Unseen, &s.UnknownLabelCount)
}

// MarshalJSON writes the metrics and the details as one object.
func (u UnseenScores) MarshalJSON() ([]byte, error) { return marshalFlat(u.Metrics, u.UnseenDetails) }

// UnmarshalJSON is the inverse of MarshalJSON.
func (u *UnseenScores) UnmarshalJSON(data []byte) (err error) {
	u.Metrics, err = unmarshalFlat(data, &u.UnseenDetails)
	return err
}

func marshalFlat(values map[string]float64, details any) ([]byte, error) {
	object, err := json.Marshal(details)
	if err != nil || len(values) == 0 {
		return object, err
	}
	flat, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	return append(append(flat[:len(flat)-1], ','), object[1:]...), nil
}

func unmarshalFlat(data []byte, details any) (map[string]float64, error) {
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	values := map[string]float64{}
	for _, name := range Names() {
		if value, ok := fields[name].(float64); ok {
			values[name] = value
		}
	}
	return values, json.Unmarshal(data, details)
}

// LearningCurve is the loss of one family of networks during training.
type LearningCurve struct {
	Family int `json:"family"`
	// SelectedEpoch is the epoch whose weights the model holds.
	SelectedEpoch float64         `json:"kept"`
	Points        []LearningPoint `json:"points"`
}

// LearningPoint is the loss on the training batches and on the validation rows (0 if there
// are none). For regression it is in variances of the target.
type LearningPoint struct {
	Epoch      float64 `json:"epoch"`
	Train      float64 `json:"train"`
	Validation float64 `json:"validation,omitempty"`
}
