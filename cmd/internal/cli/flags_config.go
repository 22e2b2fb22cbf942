package cli

import (
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/settings"
	"github.com/lamina/lamina/nn"
)

// ConfigFlags fill a lamina.Config from a file and from flags.
type ConfigFlags struct {
	File  string
	flags lamina.Config
}

// Config returns the file's config, overridden by the flags.
func (f *ConfigFlags) Config() (c lamina.Config, err error) {
	if err = f.flags.Validate(); err == nil && f.File != "" {
		c, err = configfile.Load(f.File)
	}
	if err != nil {
		return c, err
	}
	c = c.With(f.flags)
	return c, c.Validate()
}

// Add declares --config and the flag of every setting that has one.
func (f *ConfigFlags) Add(cmd *cobra.Command) {
	addStringFlag(cmd, &f.File, "config", "FILE", "YAML config; flags override it")
	for setting := range settings.All(&f.flags) {
		if setting.Flag != "" {
			addSettingFlag(cmd, setting)
		}
	}
}

// addSettingFlag declares the flag that writes to a setting's field.
func addSettingFlag(cmd *cobra.Command, s settings.Setting) {
	usage := s.Help
	if s.Choices != nil {
		usage += ": " + strings.Join(s.Choices, ", ")
		defer registerCompletions(cmd, s.Flag, s.Choices)
	}
	switch field := s.Value.Addr().Interface().(type) {
	case **bool:
		addBoolFlag(cmd, field, s.Flag, usage)
	case **int:
		addOptionalFlag(cmd, field, s.Flag, s.Placeholder, usage, parseInt)
	case **uint64:
		addOptionalFlag(cmd, field, s.Flag, s.Placeholder, usage, parseUint)
	case **float64:
		addOptionalFlag(cmd, field, s.Flag, s.Placeholder, usage, parseFloat)
	case **lamina.BatchSize:
		addOptionalFlag(cmd, field, s.Flag, s.Placeholder, usage, lamina.ParseBatchSize)
	case *lamina.List[string]:
		addListFlag(cmd, field, s.Flag, s.Placeholder, usage)
	case *lamina.List[nn.Activation]:
		addListFlag(cmd, field, s.Flag, s.Placeholder, usage)
	case *map[string]float64:
		addMapFlag(cmd, field, s.Flag, s.Placeholder, usage, parseFloat)
	case *map[string]features.Kind:
		addMapFlag(cmd, field, s.Flag, s.Placeholder, usage, features.ParseKind)
	case *lamina.Widths:
		addFuncFlag(cmd, s.Flag, s.Placeholder, usage, func(text string) (err error) {
			*field, err = lamina.ParseWidths(text)
			return err
		})
	default:
		addStringFlag(cmd, s.Value.Addr().Convert(reflect.TypeFor[*string]()).Interface().(*string), s.Flag, s.Placeholder, usage)
	}
}

// addTypeFlag declares train's --type flag on another command.
func addTypeFlag(cmd *cobra.Command, types *map[string]features.Kind) {
	setting := findSetting("types")
	setting.Value = reflect.ValueOf(types).Elem()
	addSettingFlag(cmd, setting)
}

// findSetting returns the declaration of a config key, or the zero Setting.
func findSetting(key string) settings.Setting {
	for setting := range settings.All(lamina.Config{}) {
		if setting.Key == key {
			return setting
		}
	}
	return settings.Setting{}
}
