package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/errs"
)

// OpenFiles opens several files as one table, in the given order: images, or parts with the same columns.
func OpenFiles(paths []string, o Options) (Source, error) {
	switch len(paths) {
	case 0:
		return nil, errors.New("paths is empty")
	case 1:
		return Open(paths[0], o)
	}
	for _, path := range paths {
		if stat, err := os.Stat(path); err != nil {
			return nil, newOpenError(path, err)
		} else if stat.IsDir() {
			return nil, errs.Inputf(errs.InvalidValue, "%s is a directory; name one directory, or only files", path)
		}
	}
	return openPaths(fmt.Sprintf("%s and %d more", paths[0], len(paths)-1), "", paths, o)
}

// isHidden reports whether a file or directory is one that tools leave beside data.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__MACOSX" || isMarker(name)
}

// isMarker recognizes the bookkeeping files of Spark, Hadoop and Dask.
func isMarker(name string) bool {
	return slices.Contains([]string{"_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata"}, name) ||
		strings.HasPrefix(name, "_committed_") || strings.HasPrefix(name, "_started_") || strings.HasSuffix(name, "_$folder$")
}

func openGlob(pattern string, o Options) (Source, error) {
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", pattern, err)
	}
	paths := slices.DeleteFunc(matches, func(path string) bool {
		stat, err := os.Stat(path)
		return err == nil && stat.IsDir() || isHidden(filepath.Base(path)) || strings.Contains(filepath.ToSlash(path), "/_temporary/")
	})
	if len(paths) == 0 {
		return nil, fmt.Errorf("no file matches %s: %w", pattern, fs.ErrNotExist)
	}
	return openPaths(pattern, filepath.Dir(pattern[:strings.IndexAny(pattern, "*?[")]+"_"), paths, o)
}

// openPaths opens images or parts. Base is the directory that contains them all, if one was named.
func openPaths(name, base string, paths []string, o Options) (Source, error) {
	if f := findPerFileFormat(paths); f != nil {
		return newSource(name, o, func(o Options) (Reader, error) { return f.OpenFiles("", paths, o) })
	}
	return openParts(name, newHiveDataset(base, paths, o), o)
}

func openDirectory(root string, o Options) (Source, error) {
	if exists(filepath.Join(root, "_delta_log")) {
		f := findFormat(func(f *Format) bool { return f.ReadDeltaLog != nil })
		if f == nil {
			return nil, errs.Inputf(errs.MalformedInput, "cannot read %s: %w", root, newNotLinkedError("parquet"))
		}
		dataset, err := f.ReadDeltaLog(root)
		if err != nil {
			return nil, errs.Inputf(errs.MalformedInput, "cannot read the Delta table %s: %w", root, err)
		}
		return openParts(root, dataset, o)
	}
	paths, err := listFiles(root, nil)
	if err != nil {
		return nil, err
	}
	if f := findPerFileFormat(paths); f != nil {
		return newSource(root, o, func(o Options) (Reader, error) { return f.OpenFiles(root, paths, o) })
	}
	if exists(filepath.Join(root, ".hoodie")) || slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".metadata.json") }) {
		return nil, errs.Inputf(errs.MalformedInput, "%s is an Iceberg or Hudi table, whose files may include deleted rows; export it as Parquet", root)
	}
	if paths = removeUncommitted(paths); len(paths) == 0 {
		return nil, errs.Inputf(errs.MalformedInput, "the directory %s holds no files", root)
	}
	// Any other directory may hold training and test files side by side, so only the layouts of
	// dataset writers are taken to mean one table.
	hasMarker := exists(filepath.Join(root, "_SUCCESS")) || exists(filepath.Join(root, "_metadata"))
	for _, path := range paths {
		relative, _ := filepath.Rel(root, filepath.Dir(path))
		isPartitioned := !slices.ContainsFunc(strings.Split(relative, string(filepath.Separator)), func(name string) bool { return !strings.Contains(name, "=") })
		if isPartitioned || relative == "." && (hasMarker || isPartName(filepath.Base(path))) {
			continue
		}
		if slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(path))) {
			return nil, errs.Inputf(errs.MalformedInput, "cannot read %s: %w", root, newNotLinkedError("images"))
		}
		pattern := filepath.Join(filepath.Dir(path), "*"+filepath.Ext(path))
		return nil, errs.Inputf(errs.MalformedInput, "%s is a directory with no images; name a file in it, such as %s, or parts of one table, such as '%s'", root, path, pattern)
	}
	return openParts(root, newHiveDataset(root, paths, o), o)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isPartName recognizes the file names of Spark, Arrow and Dask (part-0), DuckDB (data_0),
// Hive (000000_0) and pandas (a hexadecimal id).
func isPartName(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	index, isDuckDB := strings.CutPrefix(stem, "data_")
	return strings.HasPrefix(name, "part") || isDuckDB && strings.Trim(index, "0123456789") == "" ||
		strings.Trim(stem, "0123456789abcdef-_") == "" && (len(stem) >= 32 || strings.HasPrefix(stem, "0000"))
}

// removeUncommitted drops the files that Hadoop ignores, whose names start with an underscore,
// and those that a Databricks commit marker lists as removed.
func removeUncommitted(paths []string) []string {
	removed, visited := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		directory := filepath.Dir(path)
		if visited[directory] {
			continue
		}
		visited[directory] = true
		entries, _ := os.ReadDir(directory) // listFiles has just read it
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), "_committed_") {
				continue
			}
			var commit struct{ Removed []string }
			if content, err := os.ReadFile(filepath.Join(directory, entry.Name())); err == nil && json.Unmarshal(content, &commit) == nil {
				for _, name := range commit.Removed {
					removed[filepath.Join(directory, name)] = true
				}
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return removed[path] || strings.HasPrefix(filepath.Base(path), "_") })
}

// newHiveDataset makes a column of each key=value directory below base, and of any other that the
// caller expects.
func newHiveDataset(base string, paths []string, o Options) *Dataset {
	d, expected := &Dataset{}, newNameSet(o.ExpectedColumns)
	baseSegments := strings.Split(filepath.ToSlash(filepath.Clean(base)), "/")
	for _, path := range paths {
		part := Part{Path: path, Values: map[string]string{}}
		for i, segment := range strings.Split(filepath.ToSlash(filepath.Dir(path)), "/") {
			key, value, ok := strings.Cut(segment, "=")
			if key = UnescapePath(key); !ok || key == "" || i < len(baseSegments) && segment == baseSegments[i] && !expected.has(key) {
				continue
			}
			if value == "__HIVE_DEFAULT_PARTITION__" {
				value = ""
			}
			if part.Values[key] = UnescapePath(value); !slices.Contains(d.PartitionColumns, key) {
				d.PartitionColumns = append(d.PartitionColumns, key)
			}
		}
		d.Parts = append(d.Parts, part)
	}
	return d
}

// UnescapePath decodes the %XX in the path of a part, and leaves a name that is not validly escaped as it is.
func UnescapePath(segment string) string {
	if unescaped, err := url.PathUnescape(segment); err == nil {
		return unescaped
	}
	return segment
}

// listFiles returns the files below a directory in sorted order. It follows links, but not cycles.
func listFiles(directory string, parents []fs.FileInfo) ([]string, error) {
	stat, err := os.Stat(directory)
	if err != nil {
		return nil, newOpenError(directory, err)
	}
	for _, parent := range parents {
		if os.SameFile(parent, stat) {
			return nil, nil
		}
	}
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, newOpenError(directory, err)
	}
	var paths []string
	for _, entry := range entries {
		path, mode := filepath.Join(directory, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 {
			if target, err := os.Stat(path); err == nil {
				mode = target.Mode()
			}
		}
		switch {
		case isHidden(entry.Name()):
		case mode.IsDir():
			below, err := listFiles(path, append(parents, stat))
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		case mode.IsRegular() || mode&fs.ModeSymlink != 0:
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// findPerFileFormat returns the format that reads a row from each file, if it knows any of the paths.
func findPerFileFormat(paths []string) *Format {
	for _, path := range paths {
		if f := findFormatByExtension(path); f != nil && f.OpenFiles != nil {
			return f
		}
	}
	return nil
}
