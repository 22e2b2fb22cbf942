package lamina

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Equation is one output of a network with no hidden layer, in the units of the training file:
//
//	z = Intercept + the sum of each term's Coefficient times its value
//	y = Activation(z), and exp of that minus 1 under Log
//
// For a number y is the prediction, before any floor of zero. For a Class it is the
// probability; softmax is taken across the equations of the same target and member.
type Equation struct {
	Target string `json:"target"`
	Class  string `json:"class,omitempty"`
	// Member counts from 1, and is 0 when the equation is the whole model's. Otherwise
	// the model averages its members' y by Weight, and the head calibrates the result.
	Member     int           `json:"member,omitempty"`
	Weight     float64       `json:"weight,omitempty"`
	Activation nn.Activation `json:"activation"`
	// Factor, unless 0, multiplies the result of the activation.
	Factor    float64 `json:"factor,omitempty"`
	Log       bool    `json:"log,omitempty"`
	Intercept float64 `json:"intercept"`
	Terms     []Term  `json:"terms"`

	digits int
}

// Term is a number, which counts as 0 when missing, or a condition, which is 1 when it
// holds and else 0. A category's first level has no term: the others are relative to it.
type Term struct {
	// Name is "size", or for a condition "zip=02116", "age=(missing)" or "zip=(other)".
	Name        string  `json:"name"`
	Column      string  `json:"column"`
	Coefficient float64 `json:"coefficient"`
	Condition   bool    `json:"condition,omitempty"`
	// Fallback marks a condition that no training row met. String leaves it out.
	Fallback bool `json:"fallback,omitempty"`
}

// ErrNoEquation is the error of Equations for a model that is not a weighted sum of its columns.
var ErrNoEquation = errors.New("only a network with no hidden layer, text, embedding of numbers or clipping of inputs has an equation")

// Equations returns an equation for each output, in the order of the heads. The members
// of an ensemble merge into one where their average is itself linear.
func (d *Description) Equations() ([]Equation, error) {
	if slices.ContainsFunc(d.Fallbacks, func(f postprocess.Fallback) bool { return f.Weights != nil }) {
		return nil, ErrNoEquation
	}
	for _, m := range d.Members {
		isNonlinear := len(m.Encoder.Linear) > 0 || slices.ContainsFunc(m.Encoder.Numbers, func(in features.NumberInput) bool { return !in.IsAffine() })
		if spec := &m.Network.Spec; len(spec.Layers) > 1 || spec.Layers[0].LayerNorm || spec.Embedding.Count > 0 || len(spec.Bags) > 0 || isNonlinear {
			return nil, ErrNoEquation
		}
	}
	var all []Equation
	first := 0
	for t := range d.Heads {
		var equations []Equation
		for member := range d.Members {
			for output := range d.Heads[t].OutputCount() {
				equations = append(equations, d.equation(member, t, first, output))
			}
		}
		isNonlinear := func(e Equation) bool { return e.Activation != nn.Identity || e.Log || e.Class != "" }
		if len(d.Members) > 1 && !slices.ContainsFunc(equations, isNonlinear) {
			equations = []Equation{averageEquations(equations)}
		}
		all, first = append(all, equations...), first+d.Heads[t].OutputCount()
	}
	return all, nil
}

// equation undoes the scaling of inputs and target around one output of head t, whose outputs start at first.
func (d *Description) equation(member, t, first, output int) Equation {
	m, head := &d.Members[member], &d.Heads[t]
	e := d.weightedSum(m, first+output)
	e.Target, e.Activation = head.Target, m.Network.Spec.Layers[0].ActivationAt(first+output)
	if len(d.Members) > 1 {
		e.Member, e.Weight = member+1, m.Weight
	}
	if head.Classes != nil {
		e.Class = head.Classes[len(head.Classes)-head.OutputCount()+output]
		// Temperature scaling multiplies the logits.
		if head.InverseTemperature != 0 && e.Member == 0 && (e.Activation == nn.Softmax || e.Activation == nn.Sigmoid && head.Task() == postprocess.Binary) {
			e.multiply(head.InverseTemperature)
		}
		return e
	}
	scale := m.Encoder.Targets[t]
	e.Log = scale.Log
	switch { // Only an identity output is ever centered.
	case e.Activation == nn.Identity || e.Activation == nn.ReLU:
		e.multiply(scale.Scale)
		e.Intercept += scale.Center
	case e.Activation == nn.Exp:
		e.Intercept += math.Log(scale.Scale)
	case scale.Scale != 1:
		e.Factor = scale.Scale
	}
	return e
}

// weightedSum writes a neuron's pre-activation in terms of the file's columns.
func (d *Description) weightedSum(m *Member, neuron int) Equation {
	const defaultDigits = 5
	spec, e := &m.Network.Spec, Equation{digits: defaultDigits}
	weights := m.Network.Weights(0)[neuron*spec.InputCount():][:spec.InputCount()]
	if biases := m.Network.Biases(0); biases != nil {
		e.Intercept = float64(biases[neuron])
	}
	addNumber := func(name, column string, weight float32, center, scale float64) float64 {
		coefficient := float64(weight) / scale
		e.Terms = append(e.Terms, Term{Name: name, Column: column, Coefficient: coefficient})
		e.Intercept -= coefficient * center
		// A column far from zero, such as a year, cancels the leading digits of the intercept.
		e.digits = max(e.digits, defaultDigits+int(math.Log10(max(1, math.Abs(center/scale)))))
		return coefficient
	}
	encoder, flagWeights := m.Encoder, map[int]float64{}
	for segment := range spec.InputLayout() {
		if i := segment.Index; segment.Kind == nn.NumberInput && i < len(encoder.Numbers) && encoder.Numbers[i].Flag {
			flagWeights[encoder.Numbers[i].Slot] += float64(weights[segment.Offset])
		}
	}
	for segment := range spec.InputLayout() {
		switch i, inputWeights := segment.Index, weights[segment.Offset:][:segment.Count]; {
		case segment.Kind != nn.NumberInput:
			e.addCategory(d.Schema, &encoder.Categories[i], inputWeights, m.Network.Tensor("category."+strconv.Itoa(i)))
		case i >= len(encoder.Numbers):
			image, pixel := encoder.Image, i-len(encoder.Numbers)
			channel := pixel % image.Shape[2]
			addNumber(fmt.Sprintf("%s[%d]", image.Column, pixel+1), image.Column, inputWeights[0], image.Center[channel], image.Scale[channel])
		case !encoder.Numbers[i].Flag:
			in := &encoder.Numbers[i]
			filled := addNumber(in.Name, in.Column, inputWeights[0], in.Center, in.Scale) * in.Fill
			e.addCondition(d.Schema, in.Name, in.Column, missingLevel, filled+flagWeights[in.Slot])
		}
	}
	return e
}

const missingLevel, otherLevel = "(missing)", "(other)"

// addCategory adds a term for each level. Vectors is nil for a one-hot category.
func (e *Equation) addCategory(schema *features.Schema, in *features.CategoryInput, weights, vectors []float32) {
	effect := func(id int32) (sum float64) {
		switch {
		case id < 0:
		case vectors == nil:
			sum = float64(weights[id])
		default:
			for k, weight := range weights {
				sum += float64(weight) * float64(vectors[int(id)*len(weights)+k])
			}
		}
		return sum
	}
	for id, value := range in.Values {
		e.addCondition(schema, in.Name, in.Column, strconv.FormatFloat(value, 'g', -1, 64), effect(int32(id)))
	}
	if len(in.IDs) == 0 {
		return
	}
	base, levels := effect(in.IDs[0]), schema.Column(in.Column).Levels
	e.Intercept += base
	for level := 1; level < len(in.IDs); level++ {
		e.addCondition(schema, in.Name, in.Column, levels[level], effect(in.IDs[level])-base)
	}
	e.addCondition(schema, in.Name, in.Column, missingLevel, effect(in.MissingID)-base)
	e.addCondition(schema, in.Name, in.Column, otherLevel, effect(in.UnseenID)-base)
}

func (e *Equation) addCondition(schema *features.Schema, name, column, level string, coefficient float64) {
	fallback := level == otherLevel || (level == missingLevel && schema.Column(column).MissingCount == 0)
	e.Terms = append(e.Terms, Term{name + "=" + level, column, coefficient, true, fallback})
}

func (e *Equation) multiply(by float64) {
	e.Intercept *= by
	for i := range e.Terms {
		e.Terms[i].Coefficient *= by
	}
}

func averageEquations(members []Equation) Equation {
	mean, indexes := Equation{Target: members[0].Target, Activation: nn.Identity}, map[Term]int{}
	for _, e := range members {
		mean.Intercept, mean.digits = mean.Intercept+e.Weight*e.Intercept, max(mean.digits, e.digits)
		for _, term := range e.Terms {
			weighted := e.Weight * term.Coefficient
			term.Coefficient = 0
			if _, seen := indexes[term]; !seen {
				indexes[term], mean.Terms = len(mean.Terms), append(mean.Terms, term)
			}
			mean.Terms[indexes[term]].Coefficient += weighted
		}
	}
	return mean
}

// String writes the equation on one line, such as "price = 3000*size + 100000".
// Conditions stand in square brackets.
func (e Equation) String() string {
	left, terms, right := e.Text()
	return left + phrase.JoinTerms(terms) + right
}

// Text returns the equation in pieces: all before the sum, the sum's rounded terms with
// the intercept last, and all after it.
func (e Equation) Text() (left string, terms []string, right string) {
	number := func(v float64) string { return phrase.Digits(v, max(e.digits, 5)) }
	for _, term := range e.Terms {
		switch {
		case term.Fallback || term.Coefficient == 0:
		case term.Condition:
			terms = append(terms, number(term.Coefficient)+"*["+term.Name+"]")
		default:
			terms = append(terms, number(term.Coefficient)+"*"+symbol(term.Name))
		}
	}
	if e.Intercept != 0 || terms == nil {
		terms = append(terms, number(e.Intercept))
	}
	if e.Activation != nn.Identity && e.Activation != nn.Softmax {
		left, right = string(e.Activation)+"(", ")"
	}
	if e.Factor != 0 {
		left = number(e.Factor) + "*" + left
	}
	if e.Log {
		left, right = "exp("+left, right+") - 1"
	}
	return e.subject() + " = " + left, terms, right
}

func (e Equation) subject() string {
	switch {
	case e.Class == "":
		return symbol(e.Target)
	case e.Activation == nn.Step:
		return "[" + e.Target + "=" + e.Class + "]"
	case e.Activation == nn.Softmax:
		return "score(" + e.Target + "=" + e.Class + ")"
	}
	return "P(" + e.Target + "=" + e.Class + ")"
}

// symbol quotes a name that could be read as arithmetic.
func symbol(name string) string {
	if strings.IndexFunc(name, unicode.IsLetter) != 0 || strings.ContainsAny(name, " +-*/=()\"") {
		return strconv.Quote(name)
	}
	return name
}
