package table_test

import (
	"math"
	"testing"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func TestWriters(t *testing.T) {
	chunks := [][]table.Column{
		{table.Float32Column([]float64{float64(float32(0.1)), 1e-9}), table.TextColumn([]string{"a,b", "say \"hi\"\n!"})},
		{table.Float32Column([]float64{math.NaN()}), table.TextColumn([]string{"007"})},
	}
	for format, expected := range map[string]string{
		"csv":   "p,t\n0.1,\"a,b\"\n1e-09,\"say \"\"hi\"\"\n!\"\n,007\n",
		"tsv":   "p\tt\n0.1\ta,b\n1e-09\t\"say \"\"hi\"\"\n!\"\n\t007\n",
		"jsonl": `{"p":0.1,"t":"a,b"}` + "\n" + `{"p":1e-09,"t":"say \"hi\"\n!"}` + "\n" + `{"p":null,"t":"007"}` + "\n",
		"json":  "[\n" + `{"p":0.1,"t":"a,b"},` + "\n" + `{"p":1e-09,"t":"say \"hi\"\n!"},` + "\n" + `{"p":null,"t":"007"}` + "\n]\n",
	} {
		got := tabletest.Write(t, format, []string{"p", "t"}, chunks...)
		if string(got) != expected {
			t.Errorf("%s: got %q, expected %q", format, got, expected)
		}
		tabletest.Read(got, table.Options{}).Expect(t, "p|t;0.1|a,b;1e-09|say \"hi\"\n!;|007")
	}
	for format, expected := range map[string]string{"csv": "p\n", "json": "[\n]\n", "jsonl": ""} {
		if got := tabletest.Write(t, format, []string{"p"}); string(got) != expected {
			t.Errorf("%s with no rows: %q", format, got)
		}
	}
	alone := tabletest.Write(t, "csv", []string{"p"}, []table.Column{table.NumberColumn([]float64{1, math.NaN()})})
	tabletest.Read(alone, table.Options{}).Expect(t, "p;1;")
}

func TestCSVHoldsNoFormula(t *testing.T) {
	written := func(text string) string {
		file := tabletest.Write(t, "csv", []string{text})
		return string(file[:len(file)-1])
	}
	for _, text := range []string{"<=50K", ">50K", "-1", "+1", "+", "-", "--", "+/-", "=", "-1.5e-3", "-5%", "-$3.50", "+44 20 7946", "a=b", "A+"} {
		if got := written(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	for text, expected := range map[string]string{
		"=1+1": "'=1+1", " =A1": "'=A1", "@SUM(A1)": "'@SUM(A1)", "-2+3": "'-2+3", "+A1": "'+A1", "-E1": "'-E1",
		"=F(1,2)": `"'=F(1,2)"`, "a;=1+1": `"a;=1+1"`,
	} {
		if got := written(text); got != expected {
			t.Errorf("%s became %s, expected %s", text, got, expected)
		}
	}
}

func TestFormatOf(t *testing.T) {
	for path, expected := range map[string]string{"a.CSV": "csv", "a.ndjson": "jsonl", "-": "csv", "/dev/stdout": "csv", "a.csv.gz": "", "a.xls": ""} {
		if got, err := table.FormatForPath(path); got != expected || (err != nil) != (expected == "") {
			t.Errorf("%s: %q, %v", path, got, err)
		}
	}
}
