package trace_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/trace"
)

func evaluateFormula(expression ast.Expr, variables map[string]float64) float64 {
	switch e := expression.(type) {
	case *ast.BasicLit:
		return testutil.Must(strconv.ParseFloat(e.Value, 64))
	case *ast.Ident:
		return variables[e.Name]
	case *ast.ParenExpr:
		return evaluateFormula(e.X, variables)
	case *ast.CallExpr:
		x := evaluateFormula(e.Args[0], variables)
		return map[string]float64{"abs": math.Abs(x), "sign": math.Copysign(1, x)}[e.Fun.(*ast.Ident).Name]
	case *ast.BinaryExpr:
		x, y := evaluateFormula(e.X, variables), evaluateFormula(e.Y, variables)
		return map[token.Token]float64{token.ADD: x + y, token.SUB: x - y, token.MUL: x * y, token.QUO: x / y}[e.Op]
	}
	return math.NaN()
}

func TestPrintedFormulasGiveThePrintedWeights(t *testing.T) {
	for _, settings := range []string{
		"l1: 0.03", "optimizer: nesterov\nl2: 0.1", "optimizer: momentum\nclip: 0.1", "optimizer: rmsprop\nl1: 0.01\nl2: 0.01",
		"optimizer: adam\nl2: 0.1", "optimizer: adamw\nweight_decay: 0.5",
	} {
		sections := testutil.Must(trace.Row(trainModel(t, settings), row, trace.Options{})).Sections(trace.Style{All: true, Digits: 7})
		update := sections[slices.IndexFunc(sections, func(s trace.Section) bool { return strings.HasPrefix(s.Title, "One step") })]
		for _, cells := range update.Table[1:] {
			if cells[1] == "bias" {
				continue
			}
			variables := map[string]float64{}
			for i, name := range update.Table[0][2:] {
				variables[name] = testutil.Must(strconv.ParseFloat(cells[2+i], 64))
			}
			printed := variables["new weight"]
			delete(variables, "new weight")
			for _, line := range update.Text {
				if name, formula, found := strings.Cut(line, " = "); found {
					variables[name] = evaluateFormula(testutil.Must(parser.ParseExpr(formula)), variables)
				}
			}
			assertClose(t, settings+": the new weight by "+strings.Join(update.Text, "; "), variables["new weight"], printed, 1e-5)
		}
	}
}
