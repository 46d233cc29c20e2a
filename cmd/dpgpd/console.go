package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// console is where a command writes: results to out, and progress and warnings to err.
type console struct {
	out      *checkedWriter
	err      io.Writer
	aboveBar io.Writer // set while a bar is shown
	started  bool      // the command line has been parsed
}

// checkedWriter keeps its first error, so that a result lost to a full disk fails the command.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(data)
	}
	return n, w.err
}

// print writes a line of the result.
func (c *console) print(format string, args ...any) { fmt.Fprintf(c.out, format+"\n", args...) }

// note writes a line for the person watching.
func (c *console) note(format string, args ...any) { fmt.Fprintf(c.err, format+"\n", args...) }

// warnOfSlip tells of what a stored run may keep, and a new one may not.
func (c *console) warnOfSlip(slip error) { c.note("warning: a new run would be refused: %v", slip) }

// Write passes on what another program writes for the person watching.
func (c *console) Write(data []byte) (int, error) { return cmp.Or(c.aboveBar, c.err).Write(data) }

// printJSON writes a value as the whole result.
func (c *console) printJSON(value any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printResult prints a result for people or, as JSON, the value that is made of their text.
func (c *console) printResult(asJSON bool, word func(*console), value func(summary string) any) error {
	if !asJSON {
		word(c)
		return nil
	}
	var summary strings.Builder
	word(&console{out: &checkedWriter{Writer: &summary}, err: c.err})
	return c.printJSON(value(summary.String()))
}

// printTable writes indented rows in aligned columns.
func (c *console) printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		c.print("%s", strings.TrimRight(line, " \n"))
	}
}
