// Package configfile reads and writes a lamina.Config as YAML. docs/config.md lists the keys.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/suggest"
)

// Load reads and validates a config file.
func Load(path string) (lamina.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return lamina.Config{}, err
	}
	defer file.Close()
	config, err := Read(file)
	if err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Read decodes and validates a config. An unknown key is an error that names its line.
func Read(r io.Reader) (config lamina.Config, err error) {
	decoder := yaml.NewDecoder(r)
	decoder.KnownFields(true)
	err = decoder.Decode(&config)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return config, lamina.NewConfigError(rewordDecodeError(typeErr.Errors[0]))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return config, lamina.NewConfigError(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return config, config.Validate()
}

// rewordDecodeError removes Go type names from a decoder error.
func rewordDecodeError(message string) string {
	if m := regexp.MustCompile(`^(line \d+): field (.*) not found in type`).FindStringSubmatch(message); m != nil {
		return fmt.Sprintf("%s: unknown key %q%s", m[1], m[2], suggest.DidYouMean(m[2], listKeys(reflect.TypeFor[lamina.Config]())))
	}
	if m := regexp.MustCompile("^(line \\d+): cannot unmarshal !!\\w+(?: `(.*)`)? into ").FindStringSubmatch(message); m != nil {
		value := "the value"
		if m[2] != "" {
			value += " " + strconv.Quote(m[2])
		}
		return m[1] + ": " + value + " has the wrong type for its key"
	}
	return message
}

func listKeys(t reflect.Type) (names []string) {
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
			names = append(names, name)
		}
		names = append(names, listKeys(field.Type)...)
	}
	return names
}

// Write encodes a config, leaving out what is unset.
func Write(w io.Writer, config lamina.Config) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(config), encoder.Close())
}
