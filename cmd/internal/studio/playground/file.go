package playground

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// Limits on a file of points.
const (
	MaxFilePoints = 2000
	MaxClasses    = 6
)

const (
	pointBytes = 3 * 8
	// fileExtent leaves a margin between a file's points and the edge of the plane.
	fileExtent = 3.7
)

// Axis maps a plane coordinate to the units of a column: value = Center + Scale*coordinate.
type Axis struct {
	Name   string  `json:"name"`
	Center float64 `json:"center"`
	Scale  float64 `json:"scale"`
}

// Labels names the columns and classes of a dataset. Classes is nil for regression.
type Labels struct {
	X       Axis     `json:"x"`
	Y       Axis     `json:"y"`
	Target  Axis     `json:"target"`
	Classes []string `json:"classes"`
}

// File is a dataset read from the user's table.
type File struct {
	Name string `json:"name"`
	Labels
	// Points holds x, y and target in plane coordinates, as little-endian float64. Every frame
	// request includes them, and base64 decodes much faster than JSON numbers.
	Points []byte `json:"points"`

	// NumericColumns can be x or y, and TargetColumns the target.
	NumericColumns []string `json:"numericColumns"`
	TargetColumns  []string `json:"targetColumns"`
	Notes          []string `json:"notes"`
}

func (f *File) validate() error {
	if count := len(f.Points) / pointBytes; count == 0 || count > MaxFilePoints {
		return fmt.Errorf("the file has %d points, expected 1 to %d", count, MaxFilePoints)
	}
	if f.Classes != nil && (len(f.Classes) < 2 || len(f.Classes) > MaxClasses) {
		return fmt.Errorf("the file has %d classes, expected 2 to %d", len(f.Classes), MaxClasses)
	}
	setup := Setup{File: f}
	if f.Classes != nil && slices.ContainsFunc(f.decodePoints(), func(p Point) bool { return !setup.isValidTarget(p.Target) }) {
		return errors.New("the file has a point with an invalid class index")
	}
	return nil
}

func (f *File) decodePoints() []Point {
	points := make([]Point, len(f.Points)/pointBytes)
	decode := func(index int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(f.Points[8*index:])) }
	for i := range points {
		points[i] = Point{X: decode(3 * i), Y: decode(3*i + 1), Target: decode(3*i + 2)}
	}
	return points
}

// importRequest is a table, and optionally the names of its x, y and target columns.
type importRequest struct {
	Name    string    `json:"name"`
	Content []byte    `json:"content"`
	Columns [3]string `json:"columns"`
}

// importFile reads a table as lamina train does, and scales three of its columns to the plane.
func importFile(request importRequest) (*File, error) {
	source, err := table.Read(request.Name, bytes.NewReader(request.Content), table.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file := &File{Name: request.Name}
	data, err := file.readValidColumns(source)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	for _, column := range data.Schema.Columns {
		isNumeric := column.IsInput() && column.Kind == features.Number
		if isNumeric {
			file.NumericColumns = append(file.NumericColumns, column.Name)
		}
		if isNumeric || isClassColumn(&column) {
			file.TargetColumns = append(file.TargetColumns, column.Name)
		}
	}
	names := request.Columns
	if names == [3]string{} {
		if names, err = file.chooseColumns(data.Schema); err != nil {
			return nil, err
		}
	}
	if names[0] == names[1] || slices.Contains(names[:2], names[2]) || !slices.Contains(file.TargetColumns, names[2]) {
		return nil, fmt.Errorf("the columns are %q, expected two numeric columns and a different target", names)
	}
	task := "regression"
	if isClassColumn(data.Schema.Column(names[2])) {
		task = "classification"
	}
	return file, file.readPoints(source, names, task)
}

// readValidColumns skips a few columns that cannot be parsed, since only three are needed.
func (f *File) readValidColumns(source table.Source) (*features.Data, error) {
	const maxSkippedColumns = 10
	options := features.ReadOptions{Threads: 1}
	for {
		data, err := features.Read(context.Background(), source, options)
		inputErr, ok := errors.AsType[*errs.InputError](err)
		remainingCount := len(source.Columns()) - len(options.Drop)
		if !ok || inputErr.Column == "" || remainingCount <= 3 || len(options.Drop) == maxSkippedColumns {
			return data, err
		}
		options.Drop = append(options.Drop, inputErr.Column)
		f.addNotes("Skipped a column: " + err.Error())
	}
}

func (f *File) addNotes(notes ...string) {
	for _, note := range notes {
		if note = removeSettingAdvice(note); note != "" {
			f.Notes = append(f.Notes, note)
		}
	}
}

// removeSettingAdvice removes the clauses of a library message that recommend a setting, because
// the playground has no reading options. It keeps an alternative that follows ", or ".
func removeSettingAdvice(message string) string {
	hasSetting := func(text string) bool {
		return errs.ReplaceSettings(text, func(string, string) (string, bool) { return "", true }) != text
	}
	var clauses []string
	for clause := range strings.SplitSeq(message, "; ") {
		if _, alternative, found := strings.Cut(clause, ", or "); found && hasSetting(clause) {
			clause = alternative
		}
		if !hasSetting(clause) {
			clauses = append(clauses, clause)
		}
	}
	return strings.Join(clauses, "; ")
}

func isClassColumn(column *features.Column) bool {
	count := len(column.Levels)
	if column.Kind == features.Number && column.Integer {
		count = column.DistinctCount
	}
	return column.IsInput() && count >= 2 && count <= MaxClasses
}

// chooseColumns prefers conventional names. Otherwise the target is the last column or, if that is
// numeric, the first one with text labels; and x and y are the first two other numeric columns.
func (f *File) chooseColumns(schema *features.Schema) ([3]string, error) {
	hasLabels := func(name string) bool { return schema.Column(name).Kind == features.Category }
	targets := slices.Clone(f.TargetColumns)
	slices.Reverse(targets)
	if first := slices.IndexFunc(f.TargetColumns, hasLabels); first >= 0 && !hasLabels(targets[0]) {
		targets = slices.Insert(targets, 0, f.TargetColumns[first])
	}
	for _, target := range sortByPreference(targets, "target", "label", "class") {
		inputs := slices.DeleteFunc(slices.Clone(f.NumericColumns), func(name string) bool { return name == target })
		if inputs = sortByPreference(inputs, "x", "y"); len(inputs) >= 2 {
			return [3]string{inputs[0], inputs[1], target}, nil
		}
	}
	return [3]string{}, fmt.Errorf("%s has %s; expected two, and a third column with numbers or 2 to %d classes",
		f.Name, phrase.Count(len(f.NumericColumns), "usable numeric column"), MaxClasses)
}

// sortByPreference moves the names that are in preferred, ignoring case, to the front.
func sortByPreference(names []string, preferred ...string) []string {
	rank := func(name string) int {
		return slices.Index(append(preferred, strings.ToLower(name)), strings.ToLower(name))
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}

func (f *File) readPoints(source table.Source, names [3]string, task string) error {
	options := features.ReadOptions{Inputs: names[:2], Targets: names[2:], Task: task, Threads: 1}
	data, err := features.Read(context.Background(), source, options)
	if err != nil {
		return err
	}
	defer data.Close()
	x, y := data.Schema.Column(names[0]), data.Schema.Column(names[1])
	if x.Kind != features.Number || y.Kind != features.Number {
		return fmt.Errorf("columns %q and %q must be numeric", x.Name, y.Name)
	}
	var rows [][3]float64
	err = data.ForEachBlock(func(_ int, block *features.Block) error {
		width := len(block.Numbers) / block.RowCount
		for i := range block.RowCount {
			row := [3]float64{block.Numbers[i*width+x.Slot], block.Numbers[i*width+y.Slot], block.Targets[i]}
			if mathx.IsFinite(row[0] + row[1] + row[2]) {
				rows = append(rows, row)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.addNotes(data.Notes...)
	if skipped := data.RowCount - len(rows); skipped > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("Skipped %s with a missing coordinate.", phrase.Count(skipped, "row")))
	}
	if len(rows) > MaxFilePoints {
		f.Notes = append(f.Notes, fmt.Sprintf("Using a random sample of %d of the %d points.", MaxFilePoints, len(rows)))
		rand.New(rand.NewPCG(0, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		rows = rows[:MaxFilePoints]
	}

	f.X, f.Y = fitAxis(names[0], rows, 0, fileExtent, Extent), fitAxis(names[1], rows, 1, fileExtent, Extent)
	if f.Classes = data.Schema.Column(names[2]).Levels; f.Classes != nil {
		f.Target = Axis{Name: names[2], Scale: 1}
	} else {
		f.Target = fitAxis(names[2], rows, 2, 1, 1)
	}
	for _, row := range rows {
		for i, axis := range []Axis{f.X, f.Y, f.Target} {
			f.Points = binary.LittleEndian.AppendUint64(f.Points, math.Float64bits((row[i]-axis.Center)/axis.Scale))
		}
	}
	return f.validate()
}

// fitAxis maps the range of a column to [-extent, extent]. A column that already fills over half
// of [-limit, limit] keeps its units.
func fitAxis(name string, rows [][3]float64, column int, extent, limit float64) Axis {
	low, high := math.Inf(1), math.Inf(-1)
	for _, row := range rows {
		low, high = min(low, row[column]), max(high, row[column])
	}
	switch {
	case low >= -limit && high <= limit && high-low > limit:
		return Axis{Name: name, Scale: 1}
	case low == high:
		return Axis{Name: name, Center: low, Scale: 1}
	}
	return Axis{Name: name, Center: (low + high) / 2, Scale: (high - low) / 2 / extent}
}
