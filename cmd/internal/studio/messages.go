package studio

import (
	"fmt"
	"strings"

	"github.com/lamina/lamina/internal/errs"
)

// readingControls maps each option for reading a file to the caption of its control on the page.
var readingControls = map[string]string{
	"separator": "Separator", "header": "Header", "quotes": "Quoted cells", "encoding": "Encoding", "sheet": "Sheet",
}

var trainingControls = map[string]string{
	"types": "Use as", "task": "Use as", "drop": "Use as", "targets": "Predict",
	"preset": "Preset", "hidden": "Hidden layers", "epochs": "Epochs",
}

// optionLabels maps setting values to the labels that the page's controls have for them.
var optionLabels = map[string]string{"true": "Yes", "false": "No", "classification": "Target: class", "regression": "Target: number"}

// formatMessage replaces each setting that a library message marks by the page's control for it or,
// if there is none, by its command-line flag.
func (s *server) formatMessage(message string) string {
	return s.FormatFlags(errs.ReplaceSettings(message, func(key, value string) (string, bool) {
		caption := readingControls[key] + trainingControls[key]
		if index := strings.LastIndex(value, `": `); key == "types" && index >= 0 { // {"column": kind}
			value = strings.TrimSuffix(value[index+len(`": `):], "}")
		}
		if label, ok := optionLabels[value]; ok {
			value = label
		}
		if value == "" {
			return fmt.Sprintf("“%s”", caption), caption != ""
		}
		return fmt.Sprintf("“%s” → %s", caption, value), caption != ""
	}))
}

func (s *server) formatMessages(messages []string) []string {
	formatted := make([]string, len(messages))
	for i, message := range messages {
		formatted[i] = s.formatMessage(message)
	}
	return formatted
}
