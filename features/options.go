package features

// The tasks that a target may be given.
const (
	Classification = "classification"
	Regression     = "regression"
)

// ReadOptions select the columns' roles and override type inference. Column names are matched by
// [MatchName].
type ReadOptions struct {
	Targets []string // for images, "label" if none is named
	Drop    []string
	Task    string            // for every target; inferred if empty
	Tasks   map[string]string // for single targets
	Types   map[string]Kind   // a column with a type is never excluded automatically

	Weight, Group, Time string

	// KeepOutliers keeps the sentinels and impossible outliers of numeric targets.
	KeepOutliers bool

	// AvoidText infers text only where a table has no other input. NoCategoryNGrams infers no NGrams.
	AvoidText, NoCategoryNGrams bool

	Inputs  []string            // if set, exactly these are the inputs
	Classes map[string][]string // a target's classes; any other label is an error

	// Version1 infers columns and keeps rows as format version 1 did, so that the rows match
	// those of a version 1 checkpoint.
	Version1 bool

	Memory  int64 // bytes that training may use; 0 means half of what the machine has
	Threads int   // 0 means all cores
}
