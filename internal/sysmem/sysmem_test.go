package sysmem

import "testing"

func TestParseSize(t *testing.T) {
	for text, expected := range map[string]int64{"512MB": 512 << 20, "1.5 GiB": 3 << 29, "2g": 2 << 30, "100": 100, "64Ki": 64 << 10} {
		if actual, err := ParseSize(text); actual != expected || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; expected %d", text, actual, err, expected)
		}
	}
	for _, text := range []string{"", "MB", "-1GB", "0", "nan", "inf", "1e30TB", "12 apples"} {
		if actual, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, expected an error", text, actual)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for bytes, expected := range map[int64]string{0: "0 B", 900: "900 B", 512 << 20: "512 MB", 3 << 29: "1.5 GB"} {
		if actual := FormatSize(bytes); actual != expected {
			t.Errorf("FormatSize(%d) = %q, expected %q", bytes, actual, expected)
		}
	}
}

func TestLimitIsPlausible(t *testing.T) {
	if actual := Limit(); actual < 16<<20 || actual > 1<<50 {
		t.Errorf("Limit() = %d", actual)
	}
}
