package main

import (
	"encoding/csv"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/reproduce"
)

func TestReproduceQuickWritesCurvesPlotsAndATable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "paper")
	rows := decode[[]reproduce.Row](t, dpgpd(t, exitDone, "reproduce", "--quick", "--backend", "cpu", "--out", dir, "--json").stdout)
	if len(rows) != 8 || math.Abs(rows[0].Objective.Mean+595.59680075) > 1e-6 {
		t.Fatalf("got %+v", rows)
	}
	for _, row := range rows {
		text, err := os.ReadFile(filepath.Join(dir, row.Problem+".csv"))
		if err != nil {
			t.Fatal(err)
		}
		if records, err := csv.NewReader(strings.NewReader(string(text))).ReadAll(); err != nil || len(records) < 200 {
			t.Errorf("%s: %d records, %v", row.Problem, len(records), err)
		}
		mentions(t, string(text), "objective_mean", "\n"+row.Method+",")
		image, err := os.Open(filepath.Join(dir, row.Problem+".png"))
		if err != nil {
			t.Fatal(err)
		}
		defer image.Close()
		if _, err := png.Decode(image); err != nil {
			t.Errorf("%s: %v", row.Problem, err)
		}
	}
	table, _ := os.ReadFile(filepath.Join(dir, "table.csv"))
	mentions(t, string(table), "paper_objective", "nav-zone,pgdual,PGDual,1,500,")
	mentions(t, dpgpd(t, exitBadInput, "reproduce", "--quick", "--out", dir).stderr, "not empty")
}

func TestReproduceRefusesBadInputBeforeAnyWork(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "paper")
	mentions(t, dpgpd(t, exitBadInput, "reproduce").stderr, "--out")
	mentions(t, dpgpd(t, exitBadInput, "reproduce", "--out", dir, "--seeds", "0").stderr, "seeds", "1 to 1000")
	mentions(t, dpgpd(t, exitBadInput, "reproduce", "--out", dir, "--backend", "gpu").stderr, "cuda")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refusal made the folder")
	}
	mentions(t, dpgpd(t, exitBadInput, "reproduce", "--out", "reproduce_test.go").stderr, "as a folder")
}
