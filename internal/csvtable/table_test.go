package csvtable

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// read gives a column or, for "", the matrix.
func read(text, column string) ([]float64, error) {
	t, err := Parse("t.csv", []byte(text))
	if err != nil {
		return nil, err
	}
	if column != "" {
		return t.Column(column)
	}
	values, _, err := t.Matrix()
	return values, err
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	speeds, all := []float64{1.5, -2, 1234.25}, []float64{0, 1.5, 1, -2, 2, 1234.25}
	for name, text := range map[string]string{
		"clean":              "t,speed\n0,1.5\n1,-2\n2,1234.25\n",
		"semicolons":         "t;speed\n0;1,5\n1;-2\n2;1.234,25\n",
		"tabs":               "t\tspeed\n0\t1,5\n1\t−2\n2\t1 234,25",
		"windows":            "\ufefft,speed\r\n0,1.5\r\n1,-2\r\n2,1234.25\r\n",
		"quotes":             `"t", "Speed "` + "\n\"0\",\"1.5\"\n1, \"-2\"\n2,\"1,234.25\"\n",
		"titles":             "Speed\nCycle, 2024\nBy us, 2025\n\nt;speed\n0;1,5\n\n;\n1;-2\n2;1234,25\n",
		"padded title":       "Cycle 3,,\n,,\nt,speed,\n0,1.5,\n1,-2,\n2,1.23425e3,\n",
		"a number in a note": "rate,10\nday,t,speed\n2024-01-01,0,1.5\n2024-01-02,1,-2\n2024-01-03,2,1234.25\n",
		"notes":              "t,note,speed\n0,\"a, b\nc\",1.5\n1,x;y,-2\n2,,1234.25\n",
		"macintosh":          "t,speed\r0,1.5\r1,-2\r2,1234.25\r",
		"spaces":             " T , SPEED \n 0 , 1.5 \n1,-2\n2,+1234.25\n",
	} {
		column, err := read(text, "speed")
		matrix, matrixErr := read(text, "")
		if !slices.Equal(column, speeds) || !slices.Equal(matrix, all) {
			t.Errorf("%s: got %v and %v, %v", name, column, matrix, errors.Join(err, matrixErr))
		}
	}
	for text, want := range map[string][]float64{
		"speed\n1,5\n2\n3,25\n":                          {1.5, 2, 3.25},
		"Title\n\"\"\nspeed\n1\n \n\n2\n":                {1, 2},
		"time,v\n0,1\n\"\"\n86400,2\n":                   {0, 1, 86400, 2},
		"Title\nspeed\n1.5\n":                            {1.5},
		"1,2\n3,4\n":                                     {1, 2, 3, 4},
		"Prices\n1,2.5,3\n4,5,6\n":                       {1, 2.5, 3, 4, 5, 6},
		"day,0,1\n2024-01-01,5,6\n2024-01-02,7,8\n":      {5, 6, 7, 8},
		"day,0,1\n1,5,6\n2,7,8\n":                        {1, 5, 6, 2, 7, 8},
		"01.01.2024;5\n02.01.2024;7\n":                   {5, 7},
		"a;b\n1,234;0,5\n":                               {1.234, 0.5},
		"a,b\n\"1,234\",0.5\n":                           {1234, 0.5},
		"a,b\n1.234,5\n":                                 {1.234, 5},
		"\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x002\x00": {1, 2},
	} {
		if got, err := read(text, ""); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestFaultsNameTheFileTheRowAndTheColumn(t *testing.T) {
	for _, c := range [][3]string{
		{"t;v\n0;1,234\n", "v", `row 2, column "v": "1,234" could be 1.234 or 1234`},
		{"v\n1,234\n", "", `row 2, column "v": "1,234" could be`},
		{"t,v\n0,1\n\n1,\n", "v", `row 4, column "v": the cell is empty`},
		{"t,v\n0,n/a\n1,n/a\n2,3\n", "", `row 2, column "v": "n/a" is not a number`},
		{"v\nfast\n1\n", "v", `row 2, column "v": "fast" is not a number`},
		{"t,v\n0,fast\n", "v", `row 2, column "v": "fast" is not a number`},
		{"day,v\n2024-01-01,x\n2024-01-02,1\n", "", `row 2, column "v": "x" is not a number`},
		{"t,v\n0,5%\n1,6%\n", "", `"5%" is not a number`},
		{"t,v\n0,1e999\n", "v", "is not a number"},
		{"t,v\n0,1\n1,1,234\n", "v", "row 3 has 3 cells, and the table has 2 columns"},
		{"t,v,note\n0,1,\"open\n1,2,x\n", "v", "row 2 opens a quotation mark"},
		{"time,speed\n0,1\n", "sped", `there is no column "sped" (did you mean "speed"?); the columns are "time" "speed"`},
		{"v,V \n0,1\n", " v", "columns 1 and 2 are both named"},
		{"a,1,2\nb,3,4\n", "", "row 1 could be a header or data"},
		{"day,v\nmon,1\ntue,2\nTotal,3\n", "v", `row 4, "Total", looks like a summary`},
		{"v\nabout 1\n2\n", "", `row 2, column 1: "about 1" is not a number`},
		{"v\n\"\"\n1\n", "v", `row 2, column "v": the cell is empty`},
		{"1\r\n\r\n\"\"\r\n2\r\n", "", `row 3, column 1: the cell is empty`},
		{"Date,v\n45658,1\n45659,2\n", "", `row 2, column "Date": 45658 could be a date`},
		{"t,v\n", "v", "no rows of numbers"},
		{"", "", "no rows of numbers"},
		{"PK\x03\x04\x00", "", "save the table as CSV"},
		{"a,b\n" + strings.Repeat("1,2\n", MaxCells/2), "a", fmt.Sprint("the limit is ", MaxCells)},
	} {
		if got, err := read(c[0], c[1]); !errors.Is(err, fault.ErrInput) || !strings.HasPrefix(err.Error(), "t.csv: ") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: got %.40v, %v; want %s", c[0], got, err, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\nday;v\n1.1.24;1,5\n\"a\nb\";1.234\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, column := range []string{"", "v"} {
			if values, err := read(text, column); err == nil && len(values) == 0 || err != nil && !errors.Is(err, fault.ErrInput) {
				t.Errorf("got %v, %v", values, err)
			}
		}
	})
}
