package lamina

import (
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/structfield"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

// Input is one input column of a Predictor. A value stays until it is set again.
type Input struct {
	// A number from low to high needs no check and no count, and goes straight to cell.
	low, high float64
	cell      *float64
	owner     *inputOwner
}

// inputOwner is apart from Input so that Input is small enough to live in registers.
type inputOwner struct {
	predictor *Predictor
	column    *features.Column
}

// Input finds a column once, so that setting it needs no lookup.
func (p *Predictor) Input(name string) (Input, error) {
	column := p.model.Schema.Column(name)
	if column == nil || !column.IsInput() {
		return Input{}, errs.Inputf(errs.MissingColumn, "the model has no input %q%s", name, suggest.DidYouMean(name, p.model.InputColumns())).WithColumn(name)
	}
	return p.inputOf(column), nil
}

func (p *Predictor) inputOf(column *features.Column) Input {
	in := Input{low: math.Inf(1), owner: &inputOwner{p, column}}
	if column.Kind == features.Number {
		in.low, in.high, in.cell = column.Min, column.Max, &p.row.Numbers[column.Slot]
	}
	return in
}

// SetNumber sets the input to a number; NaN is missing.
func (in Input) SetNumber(value float64) error { return in.setNumber(value, (*inputOwner).setNumber) }

// setNumber takes the slow path as an argument, which is cheap enough for the compiler to inline SetNumber.
func (in Input) setNumber(value float64, slowPath func(*inputOwner, float64) error) error {
	if value >= in.low && value <= in.high {
		*in.cell = value
		return nil
	}
	return slowPath(in.owner, value)
}

func (o *inputOwner) setNumber(value float64) error {
	p := o.predictor
	return p.model.Schema.SetNumber(p.row, 0, o.column, value, p.ParseStats)
}

// SetText sets the input as a cell of a file would; "" is missing.
func (in Input) SetText(value string) error {
	p := in.owner.predictor
	return p.model.Schema.SetText(p.row, 0, in.owner.column, value, p.ParseStats)
}

// Set sets the input to any value that a Row may hold.
func (in Input) Set(value any) error {
	p := in.owner.predictor
	return p.model.Schema.Set(p.row, 0, in.owner.column, value, p.ParseStats)
}

// Inputs is several input columns of a Predictor.
type Inputs []Input

// Inputs finds columns once, so that a slice of numbers can set them all.
func (p *Predictor) Inputs(names ...string) (Inputs, error) {
	inputs, exact := make(Inputs, len(names)), make(map[string]*features.Column, len(p.inputs))
	for _, column := range p.inputs {
		exact[column.Name] = column
	}
	for i, name := range names {
		var err error
		if column := exact[name]; column != nil {
			inputs[i] = p.inputOf(column)
		} else if inputs[i], err = p.Input(name); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// SetNumbers sets each input to the number at its index; NaN is missing.
func (inputs Inputs) SetNumbers(values []float64) error {
	if len(values) != len(inputs) {
		return fmt.Errorf("%s for %s", phrase.Count(len(values), "number"), phrase.Count(len(inputs), "input"))
	}
	for i := inputs.setInRange(values); i < len(values); i += 1 + inputs[i+1:].setInRange(values[i+1:]) {
		if err := inputs[i].SetNumber(values[i]); err != nil {
			return err
		}
	}
	return nil
}

// setInRange stops at the first value that needs a check, and returns its index. With no call in
// the loop, all of it stays in registers.
//
//go:noinline
func (inputs Inputs) setInRange(values []float64) int {
	for i, value := range values[:len(inputs)] {
		in := &inputs[i]
		if !(value >= in.low && value <= in.high) {
			return i
		}
		*in.cell = value
	}
	return len(inputs)
}

// StructPredictor predicts from values of a struct type, with no allocation. Like the Predictor
// that it embeds, it is for one goroutine at a time.
type StructPredictor[T any] struct {
	*Predictor
	row    T
	fields []structInput
}

type structInput struct {
	structfield.Field
	Input
	set cellSetter
}

// NewStructPredictor checks once that T, a struct or a pointer to one, has a field for each of
// the model's inputs. Fields are named as in table.FromStructs, and other fields are ignored.
func NewStructPredictor[T any](m *Model) (*StructPredictor[T], error) {
	fields, err := structfield.List(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].Column
	}
	p := &StructPredictor[T]{Predictor: m.NewPredictor()}
	for _, column := range p.inputs {
		index := features.MatchName(column.Name, names)
		if index < 0 && m.Schema.IsOptional(column.Name) {
			continue
		}
		if index < 0 {
			return nil, errs.Inputf(errs.MissingColumn, "%s has no field for the input %q; tag one lamina:%q%s",
				reflect.TypeFor[T](), column.Name, column.Name, suggest.DidYouMean(column.Name, names)).WithColumn(column.Name)
		}
		if err := fields[index].Validate(); err != nil {
			return nil, err
		}
		p.fields = append(p.fields, structInput{fields[index], p.inputOf(column), newCellSetter(fields[index].Type)})
	}
	return p, nil
}

// Predict returns a prediction for each target, which is valid until the next call. A cell that
// cannot be used gives an *InputError.
func (p *StructPredictor[T]) Predict(row T) ([]Prediction, error) {
	p.row = row // Reflecting on the argument would move it to the heap.
	value := reflect.ValueOf(&p.row).Elem()
	for i := range p.fields {
		f := &p.fields[i]
		if err := f.set.setOrClear(f.Input, f.Get(value)); err != nil {
			return nil, err
		}
	}
	return p.Predictor.Predict(), nil
}

// A cellSetter is Input.Set for addressable values of one type, without boxing them.
type cellSetter func(Input, reflect.Value) error

func (set cellSetter) setOrClear(in Input, value reflect.Value) error {
	if !value.IsValid() {
		return in.SetText("")
	}
	return set(in, value)
}

func newCellSetter(t reflect.Type) cellSetter {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer && structfield.IsCell(t.Elem()):
		set := newCellSetter(t.Elem())
		return func(in Input, v reflect.Value) error { return set.setOrClear(in, v.Elem()) }
	case t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null"): // a value, then Valid
		set := newCellSetter(t.Field(0).Type)
		return func(in Input, v reflect.Value) error {
			if !v.Field(1).Bool() {
				return in.SetText("")
			}
			return set(in, v.Field(0))
		}
	case t == reflect.TypeFor[time.Time]():
		return func(in Input, v reflect.Value) error {
			p := in.owner.predictor
			return p.model.Schema.SetTime(p.row, 0, in.owner.column, *v.Addr().Interface().(*time.Time), p.ParseStats)
		}
	case t.NumMethod() > 0 && (t == reflect.TypeFor[time.Duration]() || t.Implements(reflect.TypeFor[driver.Valuer]())):
	case structfield.IsList(t):
		return func(in Input, v reflect.Value) error {
			p := in.owner.predictor
			return p.model.Schema.SetList(p.row, 0, in.owner.column, v, p.ParseStats)
		}
	case t.Kind() == reflect.String:
		return func(in Input, v reflect.Value) error { return in.SetText(v.String()) }
	case t.Kind() == reflect.Bool:
		return func(in Input, v reflect.Value) error { return in.SetText(strconv.FormatBool(v.Bool())) }
	case zero.CanInt():
		return func(in Input, v reflect.Value) error { return in.setInteger(v.Int()) }
	case zero.CanUint():
		return func(in Input, v reflect.Value) error {
			if v.Uint() > math.MaxInt64 {
				return in.Set(v.Uint())
			}
			return in.setInteger(int64(v.Uint()))
		}
	case zero.CanFloat():
		return func(in Input, v reflect.Value) error {
			value := v.Float()
			if v.Kind() == reflect.Float32 {
				value = table.WidenFloat32(float32(value))
			}
			if in.owner.column.Kind == features.Date {
				return in.Set(value) // As in a file, it need not be Unix seconds.
			}
			return in.SetNumber(value)
		}
	}
	return func(in Input, v reflect.Value) error { return in.Set(v.Interface()) }
}

func (in Input) setInteger(value int64) error {
	p := in.owner.predictor
	return p.model.Schema.SetInteger(p.row, 0, in.owner.column, value, p.ParseStats)
}
