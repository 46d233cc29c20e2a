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
func read(text, column string) (values []float64, err error) {
	t, err := Parse("t.csv", []byte(text), Options{IfMissing: "state missing"})
	if err == nil && column != "" {
		values, _, err = t.Select(column)
	} else if err == nil {
		values, _, err = t.Select()
	}
	return values, err
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	speeds, all := []float64{1.5, -2, 1234.25}, []float64{0, 1.5, 1, -2, 2, 1234.25}
	for name, text := range map[string]string{
		"clean":              "t,speed\n0,1.5\n1,-2\n2,1234.25\n",
		"semicolons":         "t;speed\n0;1,5\n1;-2\n2;1.234,25\n",
		"tabs":               "t\tspeed\n0\t1,5\n1\t−2\n2\t1 234,25",
		"windows":            "\ufefft,speed\r\n0,1.5\r\n1,-2\r\n2,1234.25\r\n",
		"code page":          "t [\xb5s];speed\r\n0;1,5\r\n1;-2\r\n2;1\xa0234,25\r\n",
		"late UTF-8":         strings.Repeat("A long title\n", 100) + "t,speed\n0,1.5\n1,−2\n2,1234.25\n",
		"quotes":             `"t", "Speed "` + "\n\"0\",\"1.5\"\n1, \"-2\"\n2,\"1,234.25\"\n",
		"titles":             "Speed\nCycle, 2024\nBy us, 2025\n\nt;speed\n0;1,5\n\n;\n1;-2\n2;1234,25\n;\n",
		"padded title":       "Cycle 3,,\n,,\nt,speed,\n0,1.5,\n1,-2,\n2,1.23425e3,\n",
		"a table above":      "site,height,zone,code\n7,120.5,UTC,x\n\nt,speed\n0,1.5\n1,-2\n2,1234.25\n",
		"a number in a note": "rate,10\nday,t,speed\n2024-01-01,0,1.5\n2024-01-02,1,-2\n2024-01-03,2,1234.25\n",
		"notes":              "t,note,speed\n0,\"a, b\nc\",1.5\n1,x;y,-2\n2,,1234.25\n",
		"macintosh":          "t,speed\r0,1.5\r1,-2\r2,1234.25\r",
		"doubled line ends":  "t,speed\r\r\n0,1.5\r\r\n1,-2\r\r\n2,1234.25\r\r\n",
		"spaces":             " T , SPEED \n 0 , 1.5 \n1,-2\n2,+1234.25\n",
		"aligned":            "My logger 2\n  t    speed\n  0      1.5\n  1       -2\n  2  1234.25\n",
		"units":              "t,speed\nmin,m/s\n0,1.5\n1,-2\n2,1234.25\n",
		"a comment":          "# made by, us\n# t,speed\n0,1.5\n1,-2\n2,1234.25\n",
		"a spaced comment":   "# t speed\n0 1.5e+00\n1 -2\n2 1234.25\n",
		"a last delimiter":   "t\tspeed\n0\t1.5\t\n1\t-2\t\n2\t1234.25\t\n",
		"a last space":       "t speed\n0 1.5 \n1 -2 \n2 1234.25 \n",
		"row numbers":        ",t,speed\n0,0,1.5\n1,1,-2\n2,2,1234.25\n",
		"saved twice":        ",Unnamed: 0,t,speed\n0,0,0,1.5\n1,1,1,-2\n2,2,2,1234.25\n",
		"R's row names":      "\"t\" \"speed\"\n\"1\" 0 1.5\n\"2\" 1 -2\n\"3\" 2 1234.25\n",
		"an empty row":       "at,t,speed\n2024-03-01 23:00,0,1.5\n,,\n2024-03-02 00:00,1,-2\n2024-03-02 01:00,2,1234.25\n",
	} {
		column, err := read(text, "speed")
		matrix, matrixErr := read(text, "")
		if !slices.Equal(column, speeds) || !slices.Equal(matrix, all) {
			t.Errorf("%s: got %v and %v, %v", name, column, matrix, errors.Join(err, matrixErr))
		}
	}
	for text, want := range map[string][]float64{
		"speed\n1,5\n2\n3,25\n\n":    {1.5, 2, 3.25},
		"Title\n\nspeed\n1.5\n":      {1.5},
		"sep=;\nspeed\n1.5\n":        {1.5},
		"v;\n1,5;\n2;\n":             {1.5, 2},
		"172,142,169\n143,148,132\n": {172, 142, 169, 143, 148, 132},
		"speed\nkm/h\n1.5\n":         {1.5},
		"0\n0.5\n1\n":                {0, 0.5, 1},
		"1,2,3\n\n4,5,6\n":           {1, 2, 3, 4, 5, 6},
		"1 20\n3 400\n":              {1, 20, 3, 400},
		"load\n1 200\n3 400\n":       {1200, 3400},
		"day,v\n1-Jan,5\n2-Jan,7\n":  {5, 7},
		"hour,v\n1 AM,5\n2 AM,7\n":   {5, 7},
		"day,at,v\nyyyy-mm-dd,hh:mm,kW\n2024-01-01,10:00,5\n": {5},
		"1,5 250,5\n2,5 300,5\n":                              {1.5, 250.5, 2.5, 300.5},
		"Prices\n1,2.5,3\n4,5,6\n":                            {1, 2.5, 3, 4, 5, 6},
		"day,0,1\n2024-01-01,5,6\n2024-01-02,7,8\n":           {5, 6, 7, 8},
		"day,0,1\n1,5,6\n2,7,8\n":                             {1, 5, 6, 2, 7, 8},
		",0,1\n0,5,6\n1,7,8\n":                                {5, 6, 7, 8},
		"01.01.2024;5\n02.01.2024;7\n":                        {5, 7},
		"m;v\n09.2023;2,125\n10.2023;2,5\n":                   {2.125, 2.5},
		"a;b\n1,234;0,5\n":                                    {1.234, 0.5},
		"a;b\n1.234;0,5\n":                                    {1234, 0.5},
		"a,b\n\"1,234\",0.5\n":                                {1234, 0.5},
		"a,b\n1.234,5\n":                                      {1.234, 5},
		"a,on\n2.5,TRUE\n1,False\n":                           {2.5, 1, 1, 0},
		"# a,b\n1.5 2\n3 4\n":                                 {1.5, 2, 3, 4},
		"Meter #1\n1,5\n2,25\n":                               {1.5, 2.25},
		"Time,v\n0 sec,1.5\n1 sec,2\n":                        {1.5, 2},
		"10%,90%\n1.5,2\n2.5,3\n":                             {1.5, 2, 2.5, 3},
		"month,v\nJan,1\nFeb,2\n,\n,\n":                       {1, 2},
		"v\n-999\n-850\n":                                     {-999, -850},
		"\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x002\x00":      {1, 2},
	} {
		if got, err := read(text, ""); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestTheDecimalMarkMayShowLate(t *testing.T) {
	for _, end := range []string{"1;1,250\n2;0,5\n", "1;1.250\n2;0.5\n"} {
		if got, err := read("t;v\n"+strings.Repeat("0;0\n", 400)+end, "v"); err != nil || got[400] != 1.25 {
			t.Errorf("%q: got %v", end, err)
		}
	}
}

func TestANameSettlesWhichRowIsTheHeader(t *testing.T) {
	for _, c := range [][2]string{{"0,1\n7.5,1\n8.5,2\n", "1"}, {"Title\nv\n1\n2\n", "v"}, {"2m wind\n1\n2\n", "2m wind"}, {"a,0\nb,1\nc,2\n", "0"}} {
		if got, err := read(c[0], c[1]); !slices.Equal(got, []float64{1, 2}) {
			t.Errorf("%q: got %v, %v", c[0], got, err)
		}
	}
}

func TestWhatAFileLeavesOpenIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"t;v\n0;1,234\n", "v", `line 2, v: "1,234" could have a decimal mark, or be a date or thousands; state decimal`},
		{"v\n1,234\n", "", `line 2, v: "1,234" could`},
		{"m;v\n11.2023;2,125\n12.2023;2,250\n", "v", `line 2, v: "2,125" could`},
		{"d;v\n14.02;2.125\n15.02;2.250\n", "v", `line 2, v: "2.125" could`},
		{"n;v\n3.7;2,125\n", "v", `line 2, v: "2,125" could`},
		{"m;v\n11.2023;2\n12.2023;3\n", "", `line 2, m: "11.2023" could`},
		{"t\tv\n0\t870\n1\t3.100\n", "v", `line 3, v: "3.100" could`},
		{"1,5\n2,5\n", "", `line 1, "1,5", could be two columns or one number; state decimal`},
		{"load kw\n1 200\n3 400\n", "", `line 2, "1 200", could be two columns or one number`},
		{",10,20\n100,1,2\n200,4,5\n", "", "line 1 could be a header or data"},
		{"t,v\nseconds,litres\n0,1\n", "v", "line 1 could be the header, or line 2; if either is no data, state skip = [1] or skip = [2]"},
		{"0,1,2\n4,4,4\n", "", "line 1 could be a header or data; state skip = 1"},
		{"0\n4.5\n2.0\n", "", "line 1 could be a header or data"},
		{"2023;2024\n4,5;2,5\n", "", "line 1 could be a header or data"},
		{"x y\n1 4.5 2\n2 5.5 3\n", "y", "line 1 could be a title, or a header with a name too few"},
		{"      a\n0  4.5\n1  2.25\n", "", "a name too few"},
		{"a,1,2\nb,3,4\n", "", "line 1 could be a header or data"},
		{"t,v\n0,1\n\n1,\n", "v", `line 4, v: "" stands for a missing value; state missing`},
		{"t,v\n0,n/a\n1,n/a\n2,3\n", "", `line 2, v: "n/a" stands for a missing value`},
		{"t,v\nNaN,NaN\n1,2\n", "v", `line 2, v: "NaN"`},
		{"t,u,v\n0,,1\n1,,2\n", "", `line 2, u: ""`},
		{"7,,1\n5,,2\n", "", `line 1, column 1: ""`},
		{"t;v\n0;4.5\n1;-9999\n", "v", `line 3, v: "-9999" stands for a missing value`},
		{"t,hPa\n0,999.9\n1,1003.2\n2,-999\n", "", `line 4, hPa: "-999" stands`},
		{"t,v\n0,-999\n1,4.5\n2,-9999\n", "", `line 2, v: "-999" stands`},
		{"t,v\n0,4.5\n1,999.9\n", "v", `line 3, v: "999.9" stands`},
		{"v\n1\n\n2\n", "", "line 3 is empty, so a value is missing; state missing"},
		{"v\n\n1\n2\n", "", "line 2 is empty"},
		{"v\n1\n2\n\"\"\n", "v", "line 4 is empty"},
		{"u,v\n4.5,1\n,\n2.5,2\n", "v", "line 3 is empty"},
		{"u,v\n1.5,1\n2.5,2\n3.5,2\n,\n", "v", "line 5 is empty"},
		{"t,v\n0,1\n1,1\n\n3,2\n", "v", "line 4 is empty"},
		{"t,v\n0:00,1\n1:00,1\n,\n3:00,2\n", "v", "line 4 is empty"},
		{"v\nfast\n1\n", "v", "line 1 could be the header"},
		{"u,v\nfailed,failed\n1,2\n", "v", "line 1 could be the header"},
		{"day,v\nMon,closed\nTue,2\n", "", "line 1 could be the header"},
		{"day,v\n2024-01-01,x\n2024-01-02,1\n", "", `line 2, v: "x" is not a number`},
		{"t,v\n0,5%\n1,6%\n", "", `"5%" is not a number`},
		{"t,v\n0,7 m/s2\n1,8 m/s2\n", "", `"7 m/s2" is not a number`},
		{"t,v\n0,np.float64(1.5)\n", "", "is not a number"},
		{"v\n7 kW\n2 MW\n", "", `no rows of numbers: line 3 is "2 MW"`},
		{"t,v\n0,1e999\n", "v", "is not a number"},
		{"t,v\n0,1\n1,1,234\n2,3\n", "v", "line 3 has 3 cells, and the table has 2 columns"},
		{"t,v\n0,1,5\n1,2,5\n", "v", "line 2 has 3 cells"},
		{"a b c\n1 2 3\n7 8 9\n4 6\n", "b", "line 4 has 2 cells"},
		{"t,v,note\n0,1,\"open\n1,2,x\n", "v", "line 2 opens a quotation mark"},
		{"time,speed\n0,1\n", "sped", `column "sped" (did you mean "speed"?), or more than one; the header is ["time" "speed"]`},
		{"v,V \n0,1\n", " v", "more than one"},
		{"day,v\nmon,1\ntue,2\nTotal,3\n", "v", `line 4 has "Total", as a summary does; state skip = [4]`},
		{"t,v\n0,1\n1,2\nØ,1.5\n", "v", "skip = [4]"},
		{"t,v\nAll,3\n0:00,1\n1:00,2\n", "v", "skip = [2]"},
		{"t,v\n0,1\n1,2\n,3\n", "v", "line 4 has no label"},
		{"t,v\n0,1\nt,v\n1,2\n2,2\n", "v", "skip = [3]"},
		{",v\n17,1\n4,2\n", "", `line 3, column 0: "4" could be a row's label, or a number; state the columns`},
		{"t\tv\n0\t1.5\tok\n1\t2.5\tok\n", "v", "line 2 has 3 cells, and the table has 2 columns"},
		{"# price\n1,5\n2,5\n", "", "could be two columns or one number"},
		{"Here, 2024\n\nkW\n\n1,5\n2,5\n", "", "could be two columns or one number"},
		{"zone,v\nA,\nB,2.5\nC,3\n", "v", `line 2, v: "" stands for a missing value`},
		{"day,v\nM,n/a\nT,2.5\nW,3\n", "v", `line 2, v: "n/a" stands`},
		{"month,v\nJan,(500)\nFeb,250\nMar,350\n", "v", "line 1 could be the header"},
		{",month,v\n0,Jan,1\n1,Feb,2\n2,Total,3\n", "v", `line 4 has "Total"`},
		{"day,v\nMon,1\nTue,2\nAll,3\n", "v", `line 4 has "All"`},
		{"day,v\nMon,1\nTue,2\nWeekly total,3\n", "v", "skip = [4]"},
		{"day,v\nMon,1\nTue,2\n,3\n", "v", "line 4 has no label"},
		{"t,v\n,3\n0,1\n1,2\n", "v", "line 2 has no label"},
		{"day,v\nMon,1\nTue,2\n\nSource: us\n", "v", `line 5 starts with "Source: us"`},
		{"t,v\n" + strings.Repeat("0,0\n", 400) + "1,\"1,759\"\n", "v", `line 402, v: "1,759" could`},
		{"at;v\n8.00;1.250\n9.00;980\n", "v", `line 2, v: "1.250" could`},
		{"t,v,note\n0,1.5,\n1,2,\n", "", "as the whole column does; state the columns"},
		{"t,v\n", "v", "no rows of numbers"},
		{"", "", "no rows of numbers"},
		{"PK\x03\x04\x00", "", "save the table as CSV"},
		{"a,b\n" + strings.Repeat("1,2\n", MaxCells/2+1), "a", fmt.Sprint("the limit is ", MaxCells)},
	} {
		if got, err := read(c[0], c[1]); !errors.Is(err, fault.ErrInput) || !strings.HasPrefix(err.Error(), "t.csv: ") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: got %.40v, %v; want %s", c[0], got, err, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\nday;v\n1.1.24;1,5\n\"a\nb\";1.234\n", uint8(0))
	f.Add("# a v\ns m\n0 1\n\n1 -999\n", uint8(0))
	f.Add("\"\",\"v\"x\n1,2\n,\n", uint8(255))
	f.Fuzz(func(t *testing.T, text string, stated uint8) {
		options := Options{Decimal: []string{"", "", ".", ","}[stated&3], Complete: stated&4 > 0, AllData: stated&8 > 0, AsFormat2: stated&16 > 0}
		if stated&32 > 0 {
			options.SkipTop = new(1)
		}
		table, err := Parse("t.csv", []byte(text), options)
		for _, columns := range [][]any{nil, {"v"}, {int64(1)}} {
			var values []float64
			if table != nil {
				values, _, err = table.Select(columns...)
			}
			if err == nil && (len(values) == 0 || slices.ContainsFunc(values, func(v float64) bool { return v-v != 0 })) || err != nil && !errors.Is(err, fault.ErrInput) {
				t.Errorf("got %v, %v", values, err)
			}
		}
	})
}
