package parquet

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func TestReferenceFiles(t *testing.T) {
	// The size, first row and last row of each file, as pyarrow reads them.
	expected := map[string]string{
		"alltypes_dictionary":             "2 0|true|0|0|0|0|0|0|01/01/09|0|2009-01-01;1|false|1|1|1|10|1.1|10.1|01/01/09|1|2009-01-01T00:01:00",
		"alltypes_plain":                  "8 4|true|0|0|0|0|0|0|03/01/09|0|2009-03-01;1|false|1|1|1|10|1.1|10.1|01/01/09|1|2009-01-01T00:01:00",
		"alltypes_plain.snappy":           "2 6|true|0|0|0|0|0|0|04/01/09|0|2009-04-01;7|false|1|1|1|10|1.1|10.1|04/01/09|1|2009-04-01T00:01:00",
		"byte_array_decimal":              "24 1;24",
		"byte_stream_split.zstd":          "300 1.7640524|-1.3065268517353166;0.37005588|-0.17858909208732915",
		"byte_stream_split_extended.gzip": "200 10.3046875|10.3046875|10.337575|10.337575|9.82038858616854|9.82038858616854|24191|24191|293650000000|293650000000|03795|03795|1003.858|1003.858;9.8359375|9.8359375|9.295327|9.295327|8.225037940357872|8.225037940357872|10300|10300|836245000000|836245000000|03306|03306|1079.493|1079.493",
		"delta_length_byte_array":         "1000 apple_banana_mango0;apple_banana_mango998001",
		"fixed_length_decimal":            "24 1;24",
		"int32_decimal":                   "24 1;24",
		"int32_with_null_pages":           "1000 -654807448;303403251",
		"int64_decimal":                   "24 1;24",
		"lz4_raw_compressed":              "4 1593604800|abc|42;1593604801|def|7.7",
		"rle-dict-snappy-checksum":        "1000 0|c95e263a-f5d4-401f-8107-5ca7146a1f98;0|c95e263a-f5d4-401f-8107-5ca7146a1f98",
		"rle_boolean_encoding":            "68 true;true",
	}
	paths, _ := filepath.Glob(tabletest.GetTestDataPath(t, "formats/parquet/*.parquet"))
	if len(paths) != len(expected)+1 {
		t.Fatalf("found %d files", len(paths))
	}
	for name, expected := range expected {
		r := tabletest.Open(t, "formats/parquet/"+name+".parquet", table.Options{})
		if r.Err != nil {
			t.Fatal(r.Err)
		}
		if got := fmt.Sprint(len(r.Rows), " ", strings.Join(r.Rows[0], "|"), ";", strings.Join(r.Rows[len(r.Rows)-1], "|")); got != expected {
			t.Errorf("%s: got %s, expected %s", name, got, expected)
		}
	}
	got := tabletest.Open(t, "formats/parquet/delta_encoding_optional_column.parquet", table.Options{})
	reference := tabletest.Open(t, "formats/parquet/delta_encoding_optional_column_expect.csv", table.Options{})
	if len(got.Rows) != 100 || !slices.EqualFunc(got.Rows, reference.Rows, slices.Equal) {
		t.Errorf("the file differs from the reference CSV: %v", got.Err)
	}
}

type typedRow struct {
	ID    int64     `parquet:"id"`
	Price int64     `parquet:"price,decimal(2:18)"`
	Day   int32     `parquet:"day,date"`
	At    time.Time `parquet:"at,timestamp(millisecond)"`
	Tags  []string  `parquet:"tags,list"`
	Size  struct {
		Share *float32 `parquet:"share"`
		Count uint32   `parquet:"count"`
	} `parquet:"size"`
}

func typedFile(t testing.TB) []byte {
	rows := []typedRow{{ID: 1<<53 + 1, Price: -1205, Day: 19753, At: time.UnixMilli(1500), Tags: []string{"a", "b"}}, {Price: 5, Day: -1, At: time.Unix(-1, 0)}}
	rows[0].Size.Share, rows[0].Size.Count = new(float32(0.1)), math.MaxUint32
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestTypes(t *testing.T) {
	tabletest.Read(typedFile(t), table.Options{}).Expect(t, "id|price|day|at|size.share|size.count;"+
		"9007199254740993|-12.05|2024-01-31|1970-01-01T00:00:01.5Z|0.1|4294967295;0|0.05|1969-12-31|1969-12-31T23:59:59Z||0", `"tags"`)
}

func TestPagesAndGroupsAreAligned(t *testing.T) {
	type row struct {
		N    int32
		Text string `parquet:",dict"`
	}
	rows, expected := make([]row, 12_000), []string{"N|Text"}
	for i := range rows {
		rows[i] = row{int32(i), fmt.Sprint("t", i%700)}
		expected = append(expected, fmt.Sprint(i, "|", rows[i].Text))
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.PageBufferSize(3000), parquet.MaxRowsPerRowGroup(5000)); err != nil {
		t.Fatal(err)
	}
	r := tabletest.Read(file.Bytes(), table.Options{Threads: 4})
	r.Expect(t, strings.Join(expected, ";"))
	if got := r.Locations[11_999]; got != "f, row 12000" {
		t.Errorf("the last row is %s", got)
	}
}

func TestWrite(t *testing.T) {
	var late table.Builder // a JSON column that turns out to hold text
	late.AppendNumber(1, nil)
	chunk := func(v float64, workerScratch table.Column) []table.Column {
		return []table.Column{table.Float32Column([]float64{v}), workerScratch,
			{Type: table.Time, Numbers: []float64{86400}}, {Type: table.Number, Storage: table.Integers, Numbers: []float64{7}}}
	}
	names := []string{"z", "a", "when", "id"}
	file := tabletest.Write(t, "parquet", names, chunk(float64(float32(0.1)), late.Column()), chunk(math.NaN(), table.TextColumn([]string{"007"})))
	tabletest.Read(file, table.Options{}).Expect(t, "z|a|when|id;0.1|1|1970-01-02|7;|007|1970-01-02|7")
	tabletest.Read(tabletest.Write(t, "parquet", names), table.Options{}).Expect(t, "z|a|when|id")
}

func TestCorruptFiles(t *testing.T) {
	file := typedFile(t)
	tabletest.Read(file[:len(file)-9], table.Options{}).ExpectError(t, "cannot read f as Parquet")
	const hugeSchema = "\x29\xfc\xff\xff\xff\xff\x07" // field 2, a list of 2^31-1 structs
	tabletest.Read("PAR1\x15"+hugeSchema+"\x07\x00\x00\x00PAR1", table.Options{}).ExpectError(t, "footer")
	tabletest.Read("PAR1,y\n1,2\n", table.Options{}).Expect(t, "PAR1|y;1|2")
}

func FuzzRead(f *testing.F) {
	f.Add(typedFile(f))
	f.Add(readFixture("types.parquet"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if r := tabletest.Read(file, table.Options{Threads: 1}); r.Err == nil && len(r.Columns) == 0 {
			t.Fatal("a table with no columns")
		}
	})
}
