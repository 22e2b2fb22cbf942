package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

// readFixture returns a file that testdata/generate.py wrote.
func readFixture(name string) []byte {
	return testutil.Must(os.ReadFile(filepath.Join("testdata", name)))
}

const typesFixture = "paris|fixed|utc|naive|seconds|nanoseconds|id|rate|day|small|flag|trip.wait;" +
	"2024-01-15T13:00:00.000000001+01:00|1970-01-01T05:30:00+05:30|2024-01-15T12:00:00.000000001Z|2024-01-15T12:00:00.000000001|" +
	"00:01:30|00:00:00.000000001|1000000000000000000000000000001|0.012345678901234567891|2024-01-31|1|true|00:00:01.5;" +
	"2024-07-15T14:00:00+02:00|1970-01-01T05:30:01.5+05:30|2024-07-15T12:00:00Z|2024-07-15T12:00:00|" +
	"-30:15:00|01:00:00|-7|2.5|1969-12-31|255|false|00:00:00;|||||||||||"

func TestArrowTypes(t *testing.T) {
	tabletest.Read(readFixture("types.parquet"), table.Options{}).Expect(t, typesFixture)
	version1 := tabletest.Read(readFixture("types.parquet"), table.Options{Conversion: &table.Conversion{}})
	if got := version1.Rows[1][:6]; !slices.Equal(got, []string{"2024-07-15T12:00:00", "1970-01-01T00:00:01.5", "2024-07-15T12:00:00", "2024-07-15T12:00:00", "-108900", "3600000000000"}) {
		t.Errorf("a version 1 model reads %q", got)
	}
}

// copyTable writes clones of a table's chunks as Parquet.
func copyTable(t *testing.T, src table.Source) []byte {
	t.Helper()
	defer src.Close()
	var out bytes.Buffer
	w := testutil.Must(table.NewWriter(&out, "parquet", src.Columns()))
	testutil.NoError(t, src.Scan(t.Context(), func(c *table.Chunk) error { return w.Write(c.Clone()) }))
	testutil.NoError(t, w.Close())
	return out.Bytes()
}

func TestCopiedColumnsKeepTheirTypes(t *testing.T) {
	for _, name := range []string{"types.parquet", "periods.parquet"} {
		original := readFixture(name)
		copied := copyTable(t, testutil.Must(table.Read("f", bytes.NewReader(original), table.Options{})))
		tabletest.Read(copied, table.Options{}).Expect(t, tabletest.Read(original, table.Options{}).String())
		getFields := func(file []byte) []parquet.Field {
			return testutil.Must(parquet.OpenFile(bytes.NewReader(file), int64(len(file)))).Schema().Fields()
		}
		for j, field := range getFields(original) {
			if got := getFields(copied)[j].Type(); field.Leaf() && !parquet.EqualTypes(got, field.Type()) {
				t.Errorf("column %q has the type %s, expected %s", field.Name(), got, field.Type())
			}
		}
	}
}

func encodeRows[T any](rows ...T) string {
	var file bytes.Buffer
	testutil.Must(0, parquet.Write(&file, rows))
	return file.String()
}

func TestCopyOfPartsWithDifferentTypes(t *testing.T) {
	type narrow struct {
		N  int32
		At int64 `parquet:",timestamp(microsecond)"`
	}
	type wide struct {
		N  int64
		At int64 `parquet:",timestamp(millisecond)"`
	}
	root := tabletest.MakeDirectory(t, map[string]string{"part-0.parquet": encodeRows(narrow{1, 1e6}), "part-1.parquet": encodeRows(wide{2, 2e3})})
	tabletest.Read(copyTable(t, testutil.Must(table.Open(root, table.Options{}))), table.Options{}).Expect(t, "N|At;1|1970-01-01T00:00:01Z;2|1970-01-01T00:00:02Z")
}

func TestPeriodsStartWherePandasSays(t *testing.T) {
	var starts map[string][]float64
	testutil.NoError(t, json.Unmarshal(readFixture("periods.json"), &starts))
	src := testutil.Must(table.Open("testdata/periods.parquet", table.Options{}))
	defer src.Close()
	testutil.NoError(t, src.Scan(t.Context(), func(c *table.Chunk) error {
		for j, frequency := range src.Columns() {
			if got := c.Columns[j]; got.Type != table.Time || !slices.Equal(got.Numbers, starts[frequency]) {
				t.Errorf("%s: got %v, expected %v", frequency, got.Numbers, starts[frequency])
			}
		}
		return nil
	}))
	getStart := testutil.Must(newPeriodDecoder("B"))
	for ordinal, day := range map[int64]float64{-4: -6, -3: -3, 0: 0, 1: 1, 2: 4} {
		if got := getStart(ordinal); got != day*secondsPerDay {
			t.Errorf("business day %d starts at %v, expected day %v", ordinal, got, day)
		}
	}
}

func TestIndexes(t *testing.T) {
	tabletest.Read(readFixture("index_datetime.parquet"), table.Options{}).Expect(t, "x|index;1|2024-01-31;2|2024-02-01")
	tabletest.Read(readFixture("index_range.parquet"), table.Options{}).Expect(t, "x|id;1|10;2|12")
	tabletest.Read(readFixture("index_unnamed.parquet"), table.Options{}).Expect(t, "x;1;2", "row index")
}

func TestInterval(t *testing.T) {
	raw := binary.LittleEndian.AppendUint32([]byte{1, 0, 0, 0, 2, 0, 0, 0}, 61_500)
	var file bytes.Buffer
	w := parquet.NewGenericWriter[any](&file, parquet.NewSchema("t", parquet.Group{"wait": parquet.IntervalNode()}))
	testutil.Must(w.WriteRows([]parquet.Row{{parquet.FixedLenByteArrayValue(raw).Level(0, 0, 0)}}))
	testutil.NoError(t, w.Close())
	tabletest.Read(file.Bytes(), table.Options{}).Expect(t, "wait;768:01:01.5")
}

func TestDeltaCheckpoint(t *testing.T) {
	tabletest.Collect(table.Open("testdata/delta", table.Options{})).Expect(t, "x|added|region;3||;1||a b;4|new|z")
}

func TestDeltaLog(t *testing.T) {
	type row struct{ X int }
	const first, second = "_delta_log/00000000000000000000.json", "_delta_log/00000000000000000001.json"
	open := func(commit string) tabletest.Result {
		return tabletest.Collect(table.Open(tabletest.MakeDirectory(t, map[string]string{
			"a 1.parquet": encodeRows(row{1}), "b.parquet": encodeRows(row{2}), "uncommitted.parquet": encodeRows(row{3}),
			first: `{"add":{"path":"a%201.parquet"}}` + "\n" + `{"add":{"path":"b.parquet"}}`, second: commit,
		}), table.Options{}))
	}
	open(`{"commitInfo":{}}`).Expect(t, "X;1;2")
	open(`{"remove":{"path":"a%201.parquet"}}`).Expect(t, "X;2")
	open(`{"protocol":{"minReaderVersion":3,"readerFeatures":["deletionVectors","timestampNtz"]}}`).Expect(t, "X;1;2")
	for commit, expected := range map[string]string{
		`{"add":{"path":"b.parquet","deletionVector":{"storageType":"u"}}} {"remove":{"path":"b.parquet"}}`: "deletionVectors",
		`{"metaData":{"configuration":{"delta.columnMapping.mode":"name"}}}`:                                "columnMapping",
		`{"protocol":{"minReaderVersion":3,"readerFeatures":["catalogManaged"]}}`:                           "catalogManaged",
		`{"add":{"path":"../c.parquet"}}`:                                                                   "outside",
		`{"add":{"path":"s3://bucket/c.parquet"}}`:                                                          "outside",
		`{"add":`: "unexpected EOF",
	} {
		open(commit).ExpectError(t, "Delta table", expected)
	}
	tabletest.Collect(table.Open(tabletest.MakeDirectory(t, map[string]string{second: "{}"}), table.Options{})).ExpectError(t, "lacks version 0")
}

// FuzzMetadata checks that any Arrow or pandas metadata gives an error or a table.
func FuzzMetadata(f *testing.F) {
	schema := encodeArrowSchema([]string{"X"}, []storedType{{parquet.Int64Type, annotation{durationTicks: 1e3}}})
	f.Add(schema, `{"index_columns":[{"name":"i","start":0,"stop":1,"step":1}],"columns":[{"field_name":"X","numpy_type":"period[Q-MAR]"}]}`)
	f.Add(schema[:40], "")
	f.Fuzz(func(t *testing.T, arrow, pandas string) {
		options := []parquet.WriterOption{parquet.KeyValueMetadata("pandas", pandas)}
		if arrow != "" {
			options = append(options, parquet.KeyValueMetadata(arrowSchemaKey, arrow))
		}
		var file bytes.Buffer
		testutil.NoError(t, parquet.Write(&file, []struct{ X int64 }{{-5}}, options...))
		if r := tabletest.Read(file.Bytes(), table.Options{Threads: 1}); r.Err == nil && len(r.Rows) != 1 {
			t.Fatalf("read %d rows, expected 1", len(r.Rows))
		}
	})
}
