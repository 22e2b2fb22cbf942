package table

import (
	"strings"
	"testing"
)

func BenchmarkScan(b *testing.B) {
	for name, row := range map[string]string{
		"plain":  "12345.678,-0.25,17,Private,2024-01-31,,United-States,3.14159\n",
		"quoted": `12345.678,"-0.25",17,"Self employed","2024-01-31",,"Korea, South",3.14159` + "\r\n",
		"json":   `{"a":12345.678,"b":-0.25,"c":17,"d":"Private","e":"2024-01-31","f":null}` + "\n",
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(row, 100_000)
			src, err := Read("f", strings.NewReader(text), Options{Threads: 1})
			if err != nil {
				b.Fatal(err)
			}
			defer src.Close()
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if err := src.Scan(b.Context(), func(*Chunk) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkFromRows(b *testing.B) {
	names, rows := make([]string, 54), make([][]any, 4096)
	for i := range rows {
		for j := range names {
			names[j], rows[i] = positionalName(j), append(rows[i], float64(i*j)/7)
		}
	}
	for b.Loop() {
		src, err := FromRows("rows", names, rows)
		if err == nil {
			err = Map(b.Context(), src, 1, func(int, *Chunk) (int, error) { return 0, nil }, func(int) error { return nil })
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
