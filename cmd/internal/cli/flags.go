package cli

import (
	"encoding/csv"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
)

// funcValue is a flag that writes to its destination only when it is given, so that a
// config can tell unset from zero.
type funcValue struct {
	placeholder string
	set         func(string) error
}

func (s funcValue) Set(text string) error { return s.set(text) }
func (s funcValue) Type() string          { return s.placeholder }
func (funcValue) String() string          { return "" }

func addFuncFlag(cmd *cobra.Command, name, placeholder, usage string, set func(string) error) {
	cmd.Flags().Var(funcValue{placeholder, set}, name, usage)
}

func addOptionalFlag[T any](cmd *cobra.Command, destination **T, name, placeholder, usage string, parse func(string) (T, error)) {
	addFuncFlag(cmd, name, placeholder, usage, func(text string) error {
		value, err := parse(text)
		*destination = &value
		return err
	})
}

func addFloatFlag(cmd *cobra.Command, destination **float64, name, usage string) {
	addOptionalFlag(cmd, destination, name, "X", usage, parseFloat)
}

func addIntFlag(cmd *cobra.Command, destination **int, name, usage string) {
	addOptionalFlag(cmd, destination, name, "N", usage, parseInt)
}

// addBoolFlag is true when given bare, and also takes =false.
func addBoolFlag(cmd *cobra.Command, destination **bool, name, usage string) {
	addOptionalFlag(cmd, destination, name, "bool", usage, strconv.ParseBool)
	cmd.Flags().Lookup(name).NoOptDefVal = "true"
}

func addStringFlag[T ~string](cmd *cobra.Command, destination *T, name, placeholder, usage string) {
	addFuncFlag(cmd, name, placeholder, usage, func(text string) error {
		*destination = T(text)
		return nil
	})
}

// addChoiceFlag lists and completes its choices. The caller validates the value.
func addChoiceFlag[T ~string](cmd *cobra.Command, destination *T, name, usage string, choices []T) {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	addStringFlag(cmd, destination, name, "NAME", usage+": "+strings.Join(names, ", "))
	registerCompletions(cmd, name, names)
}

// registerCompletions offers the choices of a declared flag to the shell.
func registerCompletions(cmd *cobra.Command, name string, choices []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// addListFlag may be repeated. Its value is a CSV record, so a name with a comma goes in double quotes.
func addListFlag[T ~string, L ~[]T](cmd *cobra.Command, destination *L, name, placeholder, usage string) {
	addFuncFlag(cmd, name, placeholder, usage, func(text string) error {
		reader := csv.NewReader(strings.NewReader(text))
		reader.LazyQuotes, reader.TrimLeadingSpace = true, true
		names, err := reader.Read()
		if err != nil {
			return errors.New("it needs at least one name")
		}
		for _, name := range names {
			*destination = append(*destination, T(strings.TrimSpace(name)))
		}
		return nil
	})
}

// addMapFlag takes NAME=VALUE, repeated or separated by commas. A name may hold = or commas, but not both.
func addMapFlag[T any](cmd *cobra.Command, destination *map[string]T, name, placeholder, usage string, parse func(string) (T, error)) {
	addFuncFlag(cmd, name, placeholder, usage, func(text string) error {
		pending := ""
		for part := range strings.SplitSeq(text, ",") {
			index := strings.LastIndex(part, "=")
			if index < 0 {
				pending += part + ","
				continue
			}
			value, err := parse(strings.TrimSpace(part[index+1:]))
			if err != nil {
				return err
			}
			if *destination == nil {
				*destination = map[string]T{}
			}
			(*destination)[strings.TrimSpace(pending+part[:index])], pending = value, ""
		}
		if pending != "" {
			return errors.New("it takes the form " + placeholder)
		}
		return nil
	})
}

func addThreadsFlag(cmd *cobra.Command, destination *int) {
	const maxThreads = 1024
	addFuncFlag(cmd, "threads", "N", "threads to use (default: all cores)", func(text string) (err error) {
		if *destination, err = parseInt(text); err == nil && (*destination < 0 || *destination > maxThreads) {
			err = errors.New("it must be from 1 to 1024, or 0 for all cores")
		}
		return err
	})
}

func addAllowNegativeFlag(cmd *cobra.Command, o *lamina.PredictOptions) {
	cmd.Flags().BoolVar(&o.AllowNegative, "allow-negative", false, "allow negative predictions for a target that was never negative in training")
}

func parseFloat(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("it is not a number")
	}
	return value, nil
}

func parseInt(text string) (int, error) {
	value, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("it is not an integer")
	}
	return value, nil
}

func parseUint(text string) (uint64, error) {
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("it is not a non-negative integer")
	}
	return value, nil
}
