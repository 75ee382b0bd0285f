// Package xlsx reads the stored values of a workbook's cells, as text.
//
// It streams the sheets itself, since excelize's row iterator does not tell a
// date from a number, and its other calls hold a whole sheet's XML as structs.
package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/backprop/backprop/tablefile/internal/limit"
)

// A Workbook is an open .xlsx file.
type Workbook struct {
	Sheets []Sheet // those with cells, in order

	archive  *zip.Reader
	budget   *limit.Budget
	from1904 bool
	shared   []string // the strings that cells refer to
	styles   []numberKind
	texts    arena
}

// A Sheet is one tab of a workbook.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads all of a workbook but its sheets.
func Open(r io.ReaderAt, size int64, budget *limit.Budget) (*Workbook, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("the file is not a whole .xlsx workbook (%w); save it again as one", err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	for _, part := range archive.File {
		// Package zip holds a part to its stated size.
		if err := budget.Expand(int64(min(part.UncompressedSize64, math.MaxInt64))); err != nil {
			return nil, err
		}
	}
	w := &Workbook{archive: archive, budget: budget}
	links, err := w.links("")
	if err != nil {
		return nil, err
	}
	index := links.ofType("officeDocument")
	if links, err = w.links(index); err != nil {
		return nil, err
	}
	return w, cmp.Or(
		w.readIndex(index, links),
		w.readStyles(links.ofType("styles")),
		w.readSharedStrings(links.ofType("sharedStrings")),
	)
}

// open returns a part of the archive.
func (w *Workbook) open(part string) (io.ReadCloser, error) {
	i := slices.IndexFunc(w.archive.File, func(f *zip.File) bool {
		return strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), part)
	})
	if i < 0 {
		return nil, fmt.Errorf("the file is not an .xlsx workbook, as it lacks %.60q; save it again as one", part)
	}
	return w.archive.File[i].Open()
}

// scan calls visit at each opening tag of a part, until it returns an error.
func (w *Workbook) scan(part string, visit func(*scanner) error) error {
	r, err := w.open(part)
	if err != nil {
		return err
	}
	defer r.Close()
	s := newScanner(r)
	for s.next() {
		if !s.opens {
			continue
		}
		if err := visit(s); err != nil {
			return err
		}
	}
	if err := s.tokens.Err(); err != nil {
		return damaged(part, err)
	}
	return nil
}

// unmarshal decodes one of the small parts.
func (w *Workbook) unmarshal(part string, into any) error {
	const maxBytes = 32 << 20
	r, err := w.open(part)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := xml.NewDecoder(io.LimitReader(r, maxBytes)).Decode(into); err != nil {
		return damaged(part, err)
	}
	return nil
}

func damaged(part string, err error) error {
	return fmt.Errorf("the workbook is damaged in %.60q (%w); open it and save it again", part, err)
}

// A link leads from one part to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"`
	Target string `xml:",attr"`
}

type links []link

// ofType returns the first target of a type, or "".
func (all links) ofType(name string) string {
	for _, l := range all {
		if l.Type == name {
			return l.Target
		}
	}
	return ""
}

// links returns those of a part, or for "" those of the archive, with short types and whole paths.
func (w *Workbook) links(part string) (links, error) {
	var list struct{ Relationship links }
	folder, name := path.Split(part)
	err := w.unmarshal(folder+"_rels/"+name+".rels", &list)
	for i := range list.Relationship {
		l := &list.Relationship[i]
		l.Type = path.Base(l.Type)
		if !path.IsAbs(l.Target) {
			l.Target = path.Join(folder, l.Target)
		}
		l.Target = strings.TrimPrefix(l.Target, "/")
	}
	return list.Relationship, err
}

func (w *Workbook) readIndex(part string, all links) error {
	const maxSheets = 1000
	var index struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.unmarshal(part, &index); err != nil {
		return err
	}
	if len(index.Sheets) > maxSheets {
		return fmt.Errorf("the workbook has more than the limit of %d sheets; save the table alone", maxSheets)
	}
	w.from1904 = index.Properties.From1904
	seen := map[string]bool{}
	for _, sheet := range index.Sheets {
		i := slices.IndexFunc(all, func(l link) bool { return l.ID == sheet.Link })
		if i < 0 || seen[strings.ToLower(all[i].Target)] {
			return damaged(part, errors.New("a sheet has no part of its own"))
		}
		seen[strings.ToLower(all[i].Target)] = true
		if all[i].Type == "worksheet" {
			hidden := sheet.State != "" && sheet.State != "visible"
			w.Sheets = append(w.Sheets, Sheet{Name: sheet.Name, Hidden: hidden, part: all[i].Target})
		}
	}
	return nil
}

func (w *Workbook) readStyles(part string) error {
	if part == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	if err := w.unmarshal(part, &styles); err != nil {
		return err
	}
	custom := map[int]numberKind{}
	for _, f := range styles.Custom {
		custom[f.ID] = kindOfFormat(f.Code)
	}
	for _, f := range styles.Cells {
		kind, ok := custom[f.ID]
		if !ok {
			kind = kindOfBuiltInFormat(f.ID)
		}
		w.styles = append(w.styles, kind)
	}
	return nil
}

func (w *Workbook) readSharedStrings(part string) error {
	if part == "" {
		return nil
	}
	var text []byte
	return w.scan(part, func(s *scanner) error {
		if string(s.name) != "si" {
			return nil
		}
		text = s.appendRichText(text[:0])
		w.shared = append(w.shared, unescape(w.texts.add(text)))
		return w.budget.Reserve(1, limit.RowBytes+int64(len(text)))
	})
}
