package parquet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/table"
)

// A deltaAction is a line of a commit or a row of a checkpoint, as in Delta Lake's PROTOCOL.md.
type deltaAction struct {
	Add      *deltaFile     `parquet:"add,optional"`
	Remove   *deltaFile     `parquet:"-"` // a checkpoint has applied these
	Protocol *deltaProtocol `parquet:"protocol,optional"`
	MetaData *deltaMetadata `parquet:"metaData,optional"`
	Sidecar  *struct {
		Path string `parquet:"path,optional"`
	} `parquet:"sidecar,optional"`
}

type deltaFile struct {
	Path            string            `parquet:"path,optional"`
	PartitionValues map[string]string `parquet:"partitionValues,optional"`
	DeletionVector  *struct {
		StorageType string `parquet:"storageType,optional"`
	} `parquet:"deletionVector,optional"`
}

type deltaProtocol struct {
	MinReaderVersion int32    `parquet:"minReaderVersion,optional"`
	ReaderFeatures   []string `parquet:"readerFeatures,optional,list"`
}

type deltaMetadata struct {
	PartitionColumns []string          `parquet:"partitionColumns,optional,list"`
	Configuration    map[string]string `parquet:"configuration,optional"`
}

// deltaState is a table after some commits.
type deltaState struct {
	files    map[string]*deltaFile // by path
	protocol deltaProtocol
	metadata deltaMetadata
}

// readDeltaLog replays the log from its last complete checkpoint, or from the start if every commit is there.
func readDeltaLog(root string) (*table.Dataset, error) {
	directory := filepath.Join(root, "_delta_log")
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	commits, checkpoints, last := map[int]string{}, map[int][]string{}, -1
	for _, entry := range entries {
		fields, path := strings.Split(entry.Name(), "."), filepath.Join(directory, entry.Name())
		version, err := strconv.Atoi(fields[0])
		switch {
		case err != nil || len(fields) < 2:
			continue
		case len(fields) == 2 && fields[1] == "json":
			commits[version] = path
		case fields[1] == "checkpoint" && fields[len(fields)-1] != "crc":
			checkpoints[version] = append(checkpoints[version], path)
		default:
			continue
		}
		last = max(last, version)
	}
	first := last + 1 // of the unbroken run of commits at the end
	for first > 0 && commits[first-1] != "" {
		first--
	}
	state := &deltaState{files: map[string]*deltaFile{}}
	if first > 0 {
		if first, err = state.readLastCheckpoint(checkpoints, first-1); err != nil {
			return nil, err
		}
	}
	for version := first; version <= last; version++ {
		if err := state.readCommit(commits[version]); err != nil {
			return nil, fmt.Errorf("%s: %w", commits[version], err)
		}
	}
	return state.newDataset(root)
}

// readLastCheckpoint applies the newest complete checkpoint from minVersion on, and returns the next version.
func (s *deltaState) readLastCheckpoint(checkpoints map[int][]string, minVersion int) (int, error) {
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(checkpoints))) {
		paths := checkpoints[version]
		fields := strings.Split(filepath.Base(paths[0]), ".") // version.checkpoint[.part.partCount].parquet
		if partCount, _ := strconv.Atoi(fields[len(fields)-2]); version < minVersion || len(fields) == 5 && partCount > len(paths) {
			continue
		}
		for _, path := range paths {
			if err := s.readCheckpoint(path); err != nil {
				return 0, err
			}
		}
		return version + 1, nil
	}
	return 0, fmt.Errorf("its log lacks version %d, and no checkpoint replaces it", minVersion)
}

func (s *deltaState) readCheckpoint(path string) error {
	errSidecars := errors.New("it uses the feature v2Checkpoint, which is not supported; export it as Parquet")
	if filepath.Ext(path) != ".parquet" {
		return errSidecars
	}
	actions, err := readCheckpointActions(path)
	if slices.ContainsFunc(actions, func(a deltaAction) bool { return a.Sidecar != nil && a.Sidecar.Path != "" }) {
		return errSidecars
	}
	s.apply(actions)
	return err
}

func readCheckpointActions(path string) (actions []deltaAction, err error) {
	in, err := table.OpenInput(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	r := &reader{name: path}
	if r.content, err = in.Section(); err != nil {
		return nil, err
	}
	defer recoverError(path, &err)
	if err := r.openFile(); err != nil {
		return nil, err
	}
	for _, group := range r.file.Metadata().RowGroups {
		for j := range group.Columns {
			if err := r.checkPages(&group.Columns[j].MetaData); err != nil {
				return nil, err
			}
		}
	}
	rows := parquet.NewGenericReader[deltaAction](r.file)
	defer rows.Close()
	for {
		batch := make([]deltaAction, 256)
		count, err := rows.Read(batch)
		if actions = append(actions, batch[:count]...); errors.Is(err, io.EOF) {
			return actions, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *deltaState) readCommit(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var actions []deltaAction
	for decoder := json.NewDecoder(file); decoder.More(); {
		var action deltaAction
		if err := decoder.Decode(&action); err != nil {
			return err
		}
		actions = append(actions, action)
	}
	s.apply(actions)
	return nil
}

// apply takes one commit. Its actions have no order, and one that adds a deletion vector both
// removes and adds the same path.
func (s *deltaState) apply(actions []deltaAction) {
	for _, a := range actions {
		if a.Remove != nil {
			delete(s.files, table.UnescapePath(a.Remove.Path))
		}
	}
	for _, a := range actions {
		switch {
		case a.Add != nil && a.Add.Path != "":
			s.files[table.UnescapePath(a.Add.Path)] = a.Add
		case a.Protocol != nil:
			s.protocol = *a.Protocol
		case a.MetaData != nil:
			s.metadata = *a.MetaData
		}
	}
}

// findUnsupportedFeature returns the name of a feature that changes what the files mean, or "".
func (s *deltaState) findUnsupportedFeature() string {
	if s.protocol.MinReaderVersion > 3 {
		return fmt.Sprint("minReaderVersion ", s.protocol.MinReaderVersion)
	}
	if cmp.Or(s.metadata.Configuration["delta.columnMapping.mode"], "none") != "none" {
		return "columnMapping"
	}
	for _, file := range s.files {
		if file.DeletionVector != nil && file.DeletionVector.StorageType != "" {
			return "deletionVectors"
		}
	}
	for _, feature := range s.protocol.ReaderFeatures {
		switch strings.TrimSuffix(feature, "-preview") {
		case "columnMapping", "deletionVectors", "v2Checkpoint": // enabled, but not in use
		case "timestampNtz", "typeWidening", "vacuumProtocolCheck", "variantType":
		default:
			return feature
		}
	}
	return ""
}

func (s *deltaState) newDataset(root string) (*table.Dataset, error) {
	if feature := s.findUnsupportedFeature(); feature != "" {
		return nil, fmt.Errorf("it uses the feature %s, which is not supported; export it as Parquet", feature)
	}
	if len(s.files) == 0 {
		return nil, fmt.Errorf("it %w", table.ErrEmpty)
	}
	d := &table.Dataset{PartitionColumns: s.metadata.PartitionColumns, MayAddColumns: true}
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		if location, err := url.Parse(s.files[path].Path); err == nil && strings.HasPrefix(location.Path, "/") || !filepath.IsLocal(path) {
			return nil, fmt.Errorf("its file %q is outside its directory, as in a shallow clone; export it as Parquet", path)
		}
		d.Parts = append(d.Parts, table.Part{Path: filepath.Join(root, path), Values: s.files[path].PartitionValues})
	}
	return d, nil
}
