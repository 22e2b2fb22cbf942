package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/atomicfile"

	// The schemes gs:// and s3://.
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"
)

// A blobRef identifies bytes by their SHA-256, in hex.
type blobRef string

func computeRef(data []byte) blobRef {
	sum := sha256.Sum256(data)
	return blobRef(hex.EncodeToString(sum[:]))
}

func (r blobRef) key() string { return "blobs/" + string(r) }

// store is the bucket that all machines share. It holds blobs/REF, named by content, and
// outputs/JOB and checkpoints/JOB, named by the content of the job that made them.
type store struct {
	bucket         *blob.Bucket
	cacheDirectory string // "" disables the cache
}

// storeError is a failure of the store and not of the job, so a retry may succeed.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func wrapStoreError(err error) error {
	if err == nil {
		return nil
	}
	return storeError{fmt.Errorf("the store failed: %w", err)}
}

func openStore(ctx context.Context, address, cache string) (*store, error) {
	s := &store{cacheDirectory: cache}
	u, err := url.Parse(address)
	switch {
	case !strings.Contains(address, "://"):
		s.bucket, err = fileblob.OpenBucket(address, &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	case err != nil || u.User != nil || strings.Contains(u.Query().Get("endpoint"), "@"):
		// The message omits the address, as it may hold a password.
		return nil, cli.Usagef("--store must be a URL such as s3://bucket, with no credentials in it; they are read from the environment")
	default:
		if u.Scheme == fileblob.Scheme {
			// A rename is atomic only within one mount, and an attribute file would be a second write.
			query := u.Query()
			query.Set("create_dir", "1")
			query.Set("no_tmp_dir", "1")
			query.Set("metadata", "skip")
			u.RawQuery = query.Encode()
		}
		s.bucket, err = blob.OpenBucket(ctx, u.String())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	if cache != "" {
		err = os.MkdirAll(cache, 0o700)
	}
	return s, err
}

// write stores data under key completely or not at all. It does not use Bucket.WriteAll, which
// commits a truncated file after a failed write.
func (s *store) write(ctx context.Context, key string, data []byte) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	w, err := s.bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream"})
	if err != nil {
		return wrapStoreError(err)
	}
	if _, err = w.Write(data); err != nil {
		abort()
	}
	return wrapStoreError(cmp.Or(err, w.Close()))
}

var (
	errNotFound = errors.New("is not in the store; give every machine the same --store")
	errCorrupt  = errors.New("in the store is corrupt; run the command again to replace it")
)

// isUnusable reports whether a read failed because the object is absent or corrupt.
func isUnusable(err error) bool { return errors.Is(err, errNotFound) || errors.Is(err, errCorrupt) }

func (s *store) read(ctx context.Context, key string) ([]byte, error) {
	data, err := s.bucket.ReadAll(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, storeError{fmt.Errorf("%s %w", key, errNotFound)}
	}
	return data, wrapStoreError(err)
}

// refreshAge is the age past which a reused object is written again. A bucket's expiry rule counts
// from the last write, and would otherwise delete the object in mid-run.
const refreshAge = time.Hour

// ensure writes data under key, unless a recent and identical object is there.
func (s *store) ensure(ctx context.Context, key string, data []byte) error {
	stored, err := s.bucket.Attributes(ctx, key)
	if err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return wrapStoreError(err)
	}
	if err == nil && stored.Size == int64(len(data)) && time.Since(stored.ModTime) < refreshAge {
		if content, err := s.read(ctx, key); err == nil && bytes.Equal(content, data) {
			return nil
		}
	}
	return s.write(ctx, key, data)
}

// put stores bytes under their hash.
func (s *store) put(ctx context.Context, data []byte) (blobRef, error) {
	r := computeRef(data)
	return r, s.ensure(ctx, r.key(), data)
}

func (s *store) get(ctx context.Context, r blobRef) ([]byte, error) {
	data, err := s.read(ctx, r.key())
	if err == nil && computeRef(data) != r {
		return nil, storeError{fmt.Errorf("%s %w", r.key(), errCorrupt)}
	}
	return data, err
}

// addChecksum prefixes the SHA-256 to an output or checkpoint, whose key is not the hash of its content.
func addChecksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return append(sum[:], data...)
}

// readChecked reads what addChecksum returned, and verifies it.
func (s *store) readChecked(ctx context.Context, key string) ([]byte, error) {
	data, err := s.read(ctx, key)
	if err != nil {
		return nil, err
	}
	if len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return nil, fmt.Errorf("%s %w", key, errCorrupt)
	}
	return data[sha256.Size:], nil
}

// reuseOutput reports whether an intact output is stored under key, and keeps it from expiring.
func (s *store) reuseOutput(ctx context.Context, key string) (bool, error) {
	data, err := s.readChecked(ctx, key)
	if isUnusable(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, s.ensure(ctx, key, addChecksum(data))
}

// getCached is get with a local disk cache, for blobs that many jobs read.
func (s *store) getCached(ctx context.Context, r blobRef) ([]byte, error) {
	if s.cacheDirectory == "" {
		return s.get(ctx, r)
	}
	path := filepath.Join(s.cacheDirectory, filepath.Base(string(r)))
	if data, err := os.ReadFile(path); err == nil && computeRef(data) == r {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it is pruned early.
		return data, nil
	}
	data, err := s.get(ctx, r)
	if err == nil {
		// A cache that cannot be written costs only time.
		_ = atomicfile.WriteDisposable(path, func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		})
	}
	return data, err
}

// pruneCache removes the blobs that have been unused for age, and no other files.
func (s *store) pruneCache(age time.Duration) {
	entries, _ := os.ReadDir(s.cacheDirectory)
	for _, entry := range entries {
		sum, _ := hex.DecodeString(entry.Name())
		if info, err := entry.Info(); err == nil && len(sum) == sha256.Size && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(s.cacheDirectory, entry.Name()))
		}
	}
}

func (s *store) putJSON(ctx context.Context, value any) (blobRef, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return s.put(ctx, data)
}

func getJSON[T any](ctx context.Context, s *store, r blobRef) (value T, err error) {
	data, err := s.get(ctx, r)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
