package report

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"sync"
)

//go:embed *.html style.css
var files embed.FS

// templates holds every .html file of this folder. frame.html has the parts that pages share.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"brief": brief, "number": number}).ParseFS(files, "*.html", "style.css"))
})

// render writes a page whole, or not at all.
func render(w io.Writer, file string, data any) error {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, file, data); err != nil {
		return err
	}
	_, err := page.WriteTo(w)
	return err
}

// colours is the number of series that style.css tells apart by colour alone.
const colours = 8

// seriesClass is the CSS class of the nth series: a colour and, once those run out, dashes.
func seriesClass(n int) string {
	class := "s" + string(rune('0'+n%colours))
	if n/colours%2 == 1 {
		class += " dashed"
	}
	return class
}

// fact is a labelled value, for the template "facts".
type fact struct{ Label, Value string }

// key is an entry of the template "legend".
type key struct{ Label, Class string }
