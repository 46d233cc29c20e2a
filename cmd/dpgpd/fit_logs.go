package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
	"github.com/dpgpd/dpgpd/solver"
)

// logFlags say which logs a fit reads, and how.
type logFlags struct {
	fitted, validation []string
	columns            map[string]string
	table              map[string]any
}

func addLogFlags(command *cobra.Command) *logFlags {
	l := &logFlags{columns: map[string]string{}, table: map[string]any{}}
	command.Flags().StringArrayVar(&l.fitted, "log", nil, "fit to this CSV `file` (repeatable)")
	command.Flags().StringArrayVar(&l.validation, "validate", nil, "only measure the error on this CSV `file` (repeatable; default: the end of the logs)")
	command.Flags().Func("map", "the logs' own column for a name, or for episode or time, as `NAME=COLUMN,...`", l.addColumns)
	tableFlags(command, l.setKey, map[string]string{
		"decimal": "the logs' decimal `mark`: . or ,",
		"skip":    "leave out `N` lines at the top of each log, or with [N,M] the lines of those numbers",
		"missing": "the `value` that stands for a lost reading; hold, to fill in actions; or none if -999 and the like are numbers",
	})
	return l
}

// nextPair is a comma that starts another NAME=, and so is no part of a column's name.
var nextPair = regexp.MustCompile(`,([^,=]*=|$)`)

func (l *logFlags) addColumns(pairs string) error {
	for pair := range strings.SplitSeq(nextPair.ReplaceAllString(pairs, "\n$1"), "\n") {
		name, column, ok := strings.Cut(pair, "=")
		name, column = strings.TrimSpace(name), strings.TrimSpace(column)
		if pair == "" && pairs != "" {
			continue
		}
		if !ok || name == "" {
			return errors.New("it takes NAME=COLUMN, as in pump=uEst,level=yEst")
		}
		if earlier, twice := l.columns[name]; twice && earlier != column {
			return fmt.Errorf("%.60s is given two columns", name)
		}
		l.columns[name] = column
	}
	return nil
}

// setKey adds to the list of a key that is given again.
func (l *logFlags) setKey(key string, value any) error {
	if err := new(tablekeys.Keys).Set(key, value); err != nil {
		return err
	}
	earlier, again := l.table[key]
	if !again {
		l.table[key] = value
		return nil
	}
	var items []any
	for _, v := range []any{earlier, value} {
		list, isList := v.([]any)
		if !isList && key != "missing" {
			return errors.New("it is given twice")
		} else if !isList {
			list = []any{v}
		}
		items = append(items, list...)
	}
	l.table[key] = items
	return nil
}

// settings reads the files.
func (l *logFlags) settings() (s solver.FitSettings, err error) {
	if len(l.fitted) == 0 {
		return s, fault.Input("fit needs a log of the plant: --log FILE")
	}
	paths := slices.Concat(l.fitted, l.validation)
	logs := make([]solver.Log, len(paths))
	for i, path := range paths {
		if path == "" {
			return s, fault.Input("--log and --validate each need a file")
		}
		if slices.ContainsFunc(paths[:i], func(earlier string) bool { return sameFile(earlier, path) }) {
			return s, fault.Input("the log %s is given twice, which would make the fit look surer than it is", path)
		}
		logs[i].Name = path
		if logs[i].Text, err = envs.DataBeside(".")(path); err != nil {
			return s, err
		}
	}
	n := len(l.fitted)
	return solver.FitSettings{Logs: logs[:n:n], Validation: logs[n:], Map: l.columns, Table: l.table}, nil
}

// keyAdvice is how a table's reader advises a key.
var keyAdvice = regexp.MustCompile(`\bstate (decimal|skip|missing)\b`)

func withFlagAdvice(err error) error {
	if keyAdvice.MatchString(err.Error()) {
		return fmt.Errorf("%w\nFor a log, each key is a flag: --decimal, --skip or --missing", err)
	}
	return err
}
