package table_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func keepRows(names ...string) table.Options {
	return table.Options{ExpectedColumns: names, KeepRows: true}
}

// expectRowCount checks the number of rows, whatever the notes.
func expectRowCount(t *testing.T, r tabletest.Result, expected int) {
	t.Helper()
	if r.Err != nil || len(r.Rows) != expected {
		t.Errorf("read %d rows, expected %d; notes %q; error %v", len(r.Rows), expected, r.Info.Notes, r.Err)
	}
}

func TestExtraHeaderRows(t *testing.T) {
	for name, c := range map[string]struct{ header, rows, columns string }{
		"SurveyMonkey": {"id,Do you cycle?,y\n,Response,Response\n", "7,Yes,Tea\n8,No,Coffee\n", "id|Do you cycle?|y"},
		"SurveyMonkey options": {
			"id,Pets?,,Rank,,y\n,Cat,Dog,Price,Size,Open-Ended Response\n", "7,Cat,,1,2,a\n8,,Dog,2,1,b\n",
			"id|Pets?|Pets?: Dog|Rank|Rank: Size|y",
		},
		"Qualtrics": {
			"Start,Q1,y\nStart Date,\"How old are you, in years?\",Agree?\n" + `"{""ImportId"":""startDate""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"` + "\n",
			"2024-01-31,40,Yes\n2024-02-01,31,No\n", "Start|Q1|y",
		},
		"questions":          {"Q1,Q2,y\nHow old are you in years?,How tall are you?,What do you earn?\n", "40,1.8,5\n31,1.6,7\n", "Q1|Q2|y"},
		"names and units":    {"time,x,y\nTS,kg,m/s\n,(avg),(max)\n", "1,2,3\n4,5,6\n", "time|x|y"},
		"repeated names":     {"Income by year,,,,,\n,2019,,2020,,\ntown,Men,Women,Men,Women,y\n", "Oslo,1,2,3,4,5\nBodø,5,6,7,8,9\n", "town|2019 Men|2019 Women|2020 Men|2020 Women|y"},
		"years":              {"Source,Census,\n\nUpdated,2024-01-31,\n\ntown,2020,2010,2000,y\n", "Oslo,1,2,3,4\nBodø,5,6,7,8\n", "town|2020|2010|2000|y"},
		"units with numbers": {"year,cows,milk,price,cost,y\nYear,1000,Pounds,$ per cwt,$ per ton,Percent\n", "1980,1,2,3,4,5\n1981,5,6,7,8,9\n", "year|cows|milk|price|cost|y"},
		"groups":             {"town,Height,,,y\n,low,mid,high,\n", "Oslo,1,2,3,4\nBodø,5,6,7,8\n", "town|low|mid|high|y"},
	} {
		t.Run(name, func(t *testing.T) {
			text := c.header + strings.Repeat(c.rows, 15)
			options := []table.Options{{}, expectColumns("y"), keepRows(strings.Split(c.columns, "|")...)}
			if name == "names and units" { // "TS" could be a cell
				options = options[:2]
			}
			for _, o := range options {
				r := tabletest.Read(text, o)
				if expectRowCount(t, r, 30); strings.Join(r.Columns, "|") != c.columns {
					t.Errorf("expecting %q, the columns are %q", o.ExpectedColumns, r.Columns)
				}
			}
		})
	}
	tabletest.Read("id,Pets?,,y\n,Cat,Dog,Response\n7,Cat,Dog,a\n", table.Options{Conversion: &table.Conversion{}}).Expect(t, "id|Pets?|c3|y;7|Cat|Dog|a", "column 3", "line 2")
}

func TestRareFirstRowIsData(t *testing.T) {
	expectRowCount(t, tabletest.Read("site,color,logo\nfirst.org,teal,a.svg\n"+strings.Repeat("other.org,white,b.png\n", 30), table.Options{}), 31)
}

func TestRepeatedHeaders(t *testing.T) {
	const note = "in another order"
	tabletest.Read("x,z,y\n1,2,a\n\ufeff\"Z\",y,x\n4,b,3\nx,z,y\n5,6,c\n", table.Options{}).Expect(t, "x|z|y;1|2|a;3|4|b;5|6|c", note, "skipped 1 repeated header")
	tabletest.Read("x,y\n1,a\n1,a\ny,new,x\nb,?,2\n", table.Options{}).Expect(t, "x|y;1|a;1|a;2|b", note)
	tabletest.Read("x,z,y\n1,2,a\nz,x,w\n4,3,b\n", table.Options{}).ExpectError(t, "line 3", `lacks "y"`)
	// These rows are data: rankings of the columns' own names, and numbers that equal the names.
	tabletest.Read("A,B,C\nB,A,C\nC,A,B\nB,C,A\n", expectColumns("C")).Expect(t, "A|B|C;B|A|C;C|A|B;B|C|A")
	tabletest.Read("0,1\n1,0\n0,1\n", keepRows("0", "1")).Expect(t, "0|1;1|0;0|1")

	const count = 70_000 // several blocks in each order
	text := "x,y\n" + strings.Repeat("1,2\n", count) + "y,x\n" + strings.Repeat("2,1\n", 2*count) + "x,y\n1,2\n"
	tabletest.Read(text, table.Options{Threads: 4}).Expect(t, "x|y"+strings.Repeat(";1|2", 3*count+1), "line 70002", "skipped 1 repeated header")
}

func TestStrayQuotes(t *testing.T) {
	const note = "`quotes: true`"
	for text, expected := range map[string]string{
		"name,x,y\na,1,2\n\"big,3,4\nb,5,6\npipe 5\",7,8\n": `name|x|y;a|1|2;"big|3|4;b|5|6;pipe 5"|7|8`,
		"x,name\n1,a\n2,\"big\r\n3,5\"\r\n4,b":              `x|name;1|a;2|"big;3|5";4|b`,
		"x,name\n1,a\n2,\"\n3,\"\n4,b\n":                    `x|name;1|a;2|";3|";4|b`,
		"a,b,y\n1,u,v\n2,\"p,q\n3,r,s\"\n4,u,v\n":           `a|b|y;1|u|v;2|"p|q;3|r|s";4|u|v`,
		"a,b,y\nt,u,v\n\"p,q,r\ns,t,u\nv\",w,x\n":           `a|b|y;t|u|v;"p|q|r;s|t|u;v"|w|x`,
	} {
		tabletest.Read(text, expectColumns("y", "x")).Expect(t, expected, note)
	}
	tabletest.Read("text,y\n\"Dear Ann, hello\nBye, Bob\",1\nhi,2\n", table.Options{}).Expect(t, "text|y;Dear Ann, hello\nBye, Bob|1;hi|2")
	tabletest.Read("a,b,c,text\nt,u,v,\"One.\n\nTwo.\"\nt,u,v,w\n", expectColumns("text")).Expect(t, "a|b|c|text;t|u|v|One.\n\nTwo.;t|u|v|w")
	tabletest.Read("name,x\na,1\n\"b,2\nc\",3\n", table.Options{Quotes: new(true)}).Expect(t, "name|x;a|1;b,2\nc|3")
	tabletest.Read("name\tx\n\"a\t1\n\"b\" c\t2\n", table.Options{Quotes: new(false)}).Expect(t, `name|x;"a|1;"b" c|2`)
	const count = 70_000
	expectRowCount(t, tabletest.Read("name,x\na,1\n\"big,2\n"+strings.Repeat("b,3\n", count)+"5\",4\n", table.Options{}), count+3)
}

// generateGroups returns a table of area, units, price and amount, with formatTotal's
// line after each group, or before it.
func generateGroups(seed uint64, groupCount, groupSize int, isAbove bool, formatTotal func(area string, units int, amount float64) string) string {
	random := rand.New(rand.NewPCG(seed, 0))
	text := []string{"area,units,price,amount"}
	for g := range groupCount {
		area, start, unitSum, amountSum := fmt.Sprint("area", string(rune('A'+g))), len(text), 0, 0.0
		for range groupSize/2 + random.IntN(groupSize) {
			units, price := 1+random.IntN(50), 5+20*random.Float64()
			unitSum, amountSum = unitSum+units, amountSum+float64(units)*price
			text = append(text, fmt.Sprintf("%s,%d,%.2f,%.2f", area, units, price, float64(units)*price))
		}
		total := formatTotal(area, unitSum, amountSum)
		if isAbove {
			text[start] = total + "\n" + text[start]
		} else {
			text = append(text, total)
		}
	}
	return strings.Join(text, "\n") + "\n"
}

func TestSubtotals(t *testing.T) {
	for name, c := range map[string]struct {
		label                 string
		isAbove               bool
		groupCount, groupSize int
	}{
		"English":           {"%s Total", false, 5, 20},
		"the same label":    {"Subtotal%.0s", false, 20, 4},
		"an unknown word":   {"%s kokku", false, 5, 20},
		"no label":          {"%.0s", false, 5, 20},
		"above their rows":  {"Total %s", true, 5, 20},
		"only a last row":   {"Everything%.0s", false, 1, 50},
		"only a first row":  {"Norway%.0s", true, 1, 50},
		"blocks of a group": {"%s 合計", false, 2, 12_000},
	} {
		for seed := range uint64(1 + 400/c.groupSize/c.groupCount) {
			text := generateGroups(seed, c.groupCount, c.groupSize, c.isAbove, func(area string, units int, amount float64) string {
				return fmt.Sprintf(c.label+",%d,,%.2f", area, units, amount)
			})
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				lineCount := strings.Count(text, "\n")
				expectRowCount(t, tabletest.Read(text, table.Options{}), lineCount-1-c.groupCount)
				expectRowCount(t, tabletest.Read(text, keepRows("units")), lineCount-1)
			})
		}
	}
	const nested = "area;shop;amount\nN;a;1.010,5\nN;a;2.020,25\nN;a Summe;3.030,75\nN;b;303,5\nN;b;44,25\nN;b Summe;347,75\nN Summe;;3.378,5\n" +
		"S;c;51,5\nS;c;61,25\nS;c Summe;112,75\nS Summe;;112,75\nGesamt;;3.491,25\n"
	expectRowCount(t, tabletest.Read(nested, table.Options{}), 6)
}

func TestRowsThatAddUpByChanceStay(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		text, rowCount := "firm,count,amount,change\n", 10+random.IntN(200)
		for range rowCount {
			count := 1 + random.IntN(9)
			text += fmt.Sprintf("%s,%d,%.2f,%.1f\n", []string{"Shell", "BP", "Total"}[random.IntN(3)], count, 19.99*float64(count), random.NormFloat64())
		}
		if r := tabletest.Read(text, table.Options{}); len(r.Rows) != rowCount {
			t.Errorf("seed %d: read %d of %d rows; %q", seed, len(r.Rows), rowCount, r.Info.Notes)
		}
	}
}

func TestFootnotes(t *testing.T) {
	const header, rows = "town,year,people,area\n", "Oslo,2020,690,454\nBodø,2020,52,1395\n"
	for _, footer := range []string{
		"\nFootnotes:\n1,\"Counts are provisional, and in thousands.\"\n2,Includes water.\n",
		",,,\n1/ Counts are provisional.,,,\n,,,\nSee the report for methods.,,,\n",
		"\"---\"\n\"Dataset: towns\"\n\"Query date: Jan 31, 2024\"\n",
		"Source: census,,,\nand other surveys,,,\n",
		"(2 rows)\n",
		"Footnotes:,,,\n1 Provisional,,,\n",
	} {
		for _, o := range []table.Options{{}, keepRows("town")} {
			expectRowCount(t, tabletest.Read(header+rows+footer, o), 2)
		}
	}
	expectRowCount(t, tabletest.Read(header+rows+"Source: census\n"+header+rows, table.Options{}), 4)
}

func TestKeepRows(t *testing.T) {
	for text, expected := range map[string]int{
		"x,z\n-,-\n1,0\n2,0\n":                             3,
		"x,z\ntbc,tbc\n1,0\n2,0\n":                         3,
		"x,z\n1,0\n2,0\nunknown,\n":                        3,
		"x,z\n1,0\n2,0\nask for price,\n":                  3,
		"x,z\n1,0\n,\n":                                    2,
		"x,z\n,\n,\n":                                      2,
		"x,z\n1,0\n,\n,\n":                                 1,
		"x,z,w\nK,Q,J\n2,3,7\n":                            2,
		"x,z\nM,L\n38,40\n":                                2,
		"x,z,w\n,Response,1.5\n":                           1,
		"x,z\n1,a\n,Note: call back\n":                     2,
		"x,z\nkg,m/s\n1,0\n":                               1,
		"name,x\nShell,1\nBP,2\nTotal,3\n":                 3,
		"name,x\nShell,1.25\nBP,2.52\nTotal,3.77\n":        2,
		"name,x,z\nAnn,1,2\n#2 pencil,,\n*,,\n":            3,
		"name,x,z\nAnn,1,2\n\nCy Young,,\n":                2,
		"note,x,z\nsee the last page,1,2\nNote: later,,\n": 2,
	} {
		t.Run(text, func(t *testing.T) { expectRowCount(t, tabletest.Read(text, keepRows("x")), expected) })
	}
	tabletest.Read("tbc,,\n1,2,3\n4,5,6\n", keepRows("c1")).Expect(t, "c1|c2|c3;tbc||;1|2|3;4|5|6")
	tabletest.Read("name,x\nAnn,1\nBob\n", keepRows("x")).ExpectError(t, "line 3")
}

func TestReopen(t *testing.T) {
	src := mustRead(t, "x,z\n-,-\n1,0\n2,0\n")
	conversion := table.NewConversion(src.Info())
	kept := testutil.Must(table.Reopen(src, conversion, true))
	if testutil.Must(table.Reopen(src, conversion, true)) != kept {
		t.Error("the table was opened again for the same conversion")
	}
	expectRowCount(t, tabletest.Collect(kept, nil), 3)
	expectRowCount(t, tabletest.Collect(src, nil), 2)
}

func TestOptionalKeys(t *testing.T) {
	training := tabletest.Read(`{"x":1,"y":2} {"x":3,"coupon":"a"}`, expectColumns("y"))
	training.Expect(t, "x|y|coupon;1|2|;3||a", "2 records")
	o := expectColumns("x", "coupon")
	o.Conversion = new(table.NewConversion(training.Info))
	tabletest.Read(`{"x":1}`, o).Expect(t, "x|y|coupon;1||", "1 record")
	tabletest.Read("{\"x\":1}\n{\"coupon\":1}", o).ExpectError(t, `line 2: the record lacks the key "x"`)
	parts := tabletest.Collect(table.Open(tabletest.MakeDirectory(t, map[string]string{"part-0.json": `{"x":1}`, "part-1.json": `{"z":2,"x":3}`}), table.Options{}))
	if parts.Expect(t, "x|z;1|;3|2"); fmt.Sprint(parts.Info.OptionalKeys) != "[z]" {
		t.Errorf("the optional keys are %q", parts.Info.OptionalKeys)
	}
}

func TestPartitionedDirectories(t *testing.T) {
	root := tabletest.MakeDirectory(t, map[string]string{
		"hive/year=2023/town=New%20York/a.csv": "x\n1\n", "hive/year=2024/town=__HIVE_DEFAULT_PARTITION__/b.csv": "x\n2\n",
		"hive/_SUCCESS": "", "hive/_temporary/0/c.csv": "x\n9\n", "hive/year=2024_$folder$": "",
		"spark/part-0.csv": "x\n1\n", "spark/part-1.csv": "x\n2\n", "spark/_started_7": "", "spark/_committed_7": `{"added":["part-1.csv"],"removed":["part-0.csv"]}`,
		"iceberg/metadata/v1.metadata.json": "{}", "iceberg/data/part-0.csv": "x\n1\n",
	})
	open := func(path string, o table.Options) tabletest.Result {
		return tabletest.Collect(table.Open(filepath.Join(root, path), o))
	}
	open("hive", table.Options{}).Expect(t, "x|year|town;1|2023|New York;2|2024|")
	open("hive/*/*/*.csv", table.Options{}).Expect(t, "x|year|town;1|2023|New York;2|2024|")
	open("hive/year=2023", table.Options{}).Expect(t, "x|town;1|New York")
	open("hive/year=2023/town=New%20York/a.csv", expectColumns("x", "year")).Expect(t, "x|year;1|2023")
	open("spark", table.Options{}).Expect(t, "x;2")
	open("iceberg", table.Options{}).ExpectError(t, "Iceberg")
	paths := []string{filepath.Join(root, "spark/part-1.csv"), filepath.Join(root, "spark/part-0.csv")}
	tabletest.Collect(table.OpenFiles(paths, table.Options{})).Expect(t, "x;2;1")
}

func TestGoValuesAndControlBytes(t *testing.T) {
	tabletest.Collect(table.FromRows("rows", []string{"at", "name"}, [][]any{{time.Time{}, []byte("Ann")}})).Expect(t, "at|name;|Ann")
	expectRowCount(t, tabletest.Read("name,x\ncaf\xe9\x9d,1\n", table.Options{Encoding: "latin1"}), 1)
}
