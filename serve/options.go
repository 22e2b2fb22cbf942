package serve

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// queryOptions are the options of one request to /predict.
type queryOptions struct {
	layout        *layout
	allowNegative bool
	keep          []string
	explain       bool
	warnings      bool // whether to list them
	respondsInCSV bool
}

// warningsColumn is the name of the optional output that lists a row's warnings as text.
const warningsColumn = "warnings"

// parseOptions reads the query and the Accept header. isCSV tells whether the body is CSV.
func (s *servedModel) parseOptions(r *http.Request, isCSV bool) (o queryOptions, err error) {
	accept, text := r.Header.Get("Accept"), r.URL.RawQuery
	o.respondsInCSV = !strings.Contains(accept, "application/json") && (isCSV || strings.Contains(accept, "text/csv"))
	if o.layout, o.warnings = s.defaultLayout, !o.respondsInCSV; text == "" {
		return o, nil
	}
	query, err := url.ParseQuery(text)
	if err != nil {
		return o, fmt.Errorf("the query is malformed: %w", err)
	}
	for key, values := range query {
		switch key {
		case "interval":
			o.layout, err = s.newIntervalLayout(values[0])
		case "allow_negative":
			o.allowNegative, err = parseBoolOption(key, values[0])
		case "explain":
			o.explain, err = parseBoolOption(key, values[0])
		case "warnings":
			o.warnings, err = parseBoolOption(key, values[0])
		case "keep":
			o.keep = strings.Split(strings.Join(values, ","), ",")
		default:
			err = fmt.Errorf("the options are interval, allow_negative, keep, explain and warnings, not %s", quote(key))
		}
		if err != nil {
			return o, err
		}
	}
	if o.explain && o.respondsInCSV {
		return o, statusErrorf(http.StatusNotAcceptable, `explain needs a JSON response; send "Accept: application/json"`)
	}
	if o.explain && s.isImageModel {
		return o, errors.New("explain needs a model that reads columns; for an image, use lamina explain")
	}
	return o, s.checkKeptNames(&o)
}

func parseBoolOption(key, text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, fmt.Errorf("%s is true or false, not %s", key, quote(text))
	}
	return value || text == "", nil
}

func (s *servedModel) newIntervalLayout(text string) (*layout, error) {
	coverage, _ := strconv.ParseFloat(text, 64)
	if !(coverage > 0 && coverage < 1) {
		return nil, fmt.Errorf("interval lies between 0 and 1, such as 0.9, not %s", quote(text))
	}
	if !hasIntervals(s.model) {
		return nil, errors.New("intervals need a number target and a model trained with held-out rows")
	}
	s.usage.intervals.Store(true)
	return newLayout(s.model, coverage), nil
}

func (s *servedModel) checkKeptNames(o *queryOptions) error {
	if o.keep == nil {
		return nil
	}
	if len(o.keep) > maxUnknownNames {
		return fmt.Errorf("keep has more than the limit of %d names", maxUnknownNames)
	}
	taken := postprocess.ColumnNames(o.layout.outputs)
	if o.warnings && o.respondsInCSV {
		taken = append(taken, warningsColumn)
	}
	for _, name := range o.keep {
		if slices.Contains(taken, name) {
			return fmt.Errorf("keeping %s would give two columns of that name", quote(name))
		}
		if column := s.model.Schema.Column(name); column != nil && column.Kind == features.Image {
			return fmt.Errorf("the pixels of %q cannot be kept", column.Name)
		}
		taken = append(taken, name)
	}
	return nil
}
