package report

import (
	"html/template"

	"github.com/lamina/lamina/internal/diagnostics"
	"github.com/lamina/lamina/internal/errs"
)

// Finding is a likely fault of a model or its data, or a caveat on its scores. Its fields are:
//
//	Kind        Kind
//	Warning     bool   // set for a likely fault, and unset for a remark
//	Target      string // "" for a finding about the whole model
//	Columns     []string // the inputs at fault
//	Title, Text string // Text has config keys between backticks
type Finding = diagnostics.Finding

// Kind is a string that identifies the check which produced a finding.
type Kind = diagnostics.Kind

// The kinds of finding. docs/explain.md gives the rule for each.
const (
	TrainingRows = diagnostics.TrainingRows
	Overfitting  = diagnostics.Overfitting
	Underfitting = diagnostics.Underfitting
	DeadNeurons  = diagnostics.DeadNeurons
	Leak         = diagnostics.Leak
	NoSignal     = diagnostics.NoSignal
	FewRows      = diagnostics.FewRows
	// Shift means that the table scores much worse, or much better, than the held-out rows did.
	Shift = diagnostics.Shift
	// MissedClass means that a class which occurs is never predicted.
	MissedClass = diagnostics.MissedClass
)

// renderFindingText escapes text, and shows the settings that it marks as code.
func renderFindingText(text string) template.HTML {
	return template.HTML(errs.ReplaceSettings(template.HTMLEscapeString(text), func(key, value string) (string, bool) {
		if value != "" {
			key += ": " + value
		}
		return `<code class="setting">` + key + "</code>", true
	}))
}
