package forecast

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/backprop/backprop"
)

const (
	fileKind     = "backprop forecaster"
	fileVersion  = 1
	maxFileBytes = 128 << 20
)

// A file is one JSON object. The names of the fields in fitted and below it are in users' files, and must stay.
type file struct {
	Kind       string
	Version    int
	Checksum   uint32 // CRC-32 of Forecaster, without white space
	Forecaster json.RawMessage
}

// Save writes the forecaster, which holds no row of the series. [backprop.SaveFile] takes it too.
func (f *Forecaster) Save(w io.Writer) error {
	if err := f.check(); err != nil {
		return err
	}
	if w == nil {
		return errors.New("backprop: the writer is nil; pass a file or a buffer")
	}
	body, err := json.Marshal(f.fitted)
	if err == nil {
		err = json.NewEncoder(w).Encode(file{
			Kind: fileKind, Version: fileVersion, Checksum: crc32.ChecksumIEEE(body), Forecaster: body,
		})
	}
	if err != nil {
		return fmt.Errorf("backprop: saving the forecaster: %w", err)
	}
	return nil
}

// Load reads what [Forecaster.Save] wrote, in this release or an earlier one. It may read r to its end.
func Load(r io.Reader) (*Forecaster, error) {
	if r == nil {
		return nil, errors.New("backprop: the reader is nil; pass an open file")
	}
	var saved file
	if err := json.NewDecoder(io.LimitReader(r, maxFileBytes)).Decode(&saved); err != nil {
		return nil, fmt.Errorf("backprop: this is not a whole saved forecaster: %w", err)
	}
	if saved.Kind != fileKind {
		return nil, errors.New("backprop: this is not a saved forecaster; give what a forecaster saved")
	}
	if saved.Version != fileVersion {
		return nil, fmt.Errorf("backprop: the forecaster has format %d, and this release reads %d; upgrade backprop",
			saved.Version, fileVersion)
	}
	var body bytes.Buffer
	f := &fitted{}
	if json.Compact(&body, saved.Forecaster) != nil || crc32.ChecksumIEEE(body.Bytes()) != saved.Checksum ||
		json.Unmarshal(body.Bytes(), f) != nil || !f.valid() {
		return nil, errors.New("backprop: the saved forecaster is damaged; restore it from a copy, or fit it again")
	}
	return &Forecaster{fitted: f}, nil
}

// A savedNetwork goes into JSON in the network's own format.
type savedNetwork struct{ *backprop.Network }

func (s savedNetwork) MarshalJSON() ([]byte, error) {
	var b bytes.Buffer
	if s.Network != nil {
		if err := s.Save(&b); err != nil {
			return nil, err
		}
	}
	return json.Marshal(b.Bytes())
}

func (s *savedNetwork) UnmarshalJSON(text []byte) error {
	var data []byte
	err := json.Unmarshal(text, &data)
	if err == nil && data != nil {
		s.Network, err = backprop.LoadNetwork(bytes.NewReader(data))
	}
	return err
}

// valid reports whether all sizes and indices agree, so that f can be used without further checks.
func (f *fitted) valid() bool {
	columns := len(f.Layout.names())
	return f.Layout.Clock.valid() && columns <= 1+mostInputs && len(f.Transforms) == columns &&
		len(f.Weights) == len(memberNames) && len(f.Spread.Deviations) > 0 &&
		f.Model != nil && f.Model.valid(len(f.Layout.Ahead), len(f.Layout.Lagged))
}

func (c clock) valid() bool {
	inWeek := func(step int) bool { return 0 <= step && step < c.stepsIn(secondsPerWeek) }
	return slices.Contains([]unit{numbers, months, seconds, wallSeconds}, c.Unit) && c.Step > 0 &&
		(c.Open == nil || len(c.Open) > 0 && slices.IsSorted(c.Open) && all(c.Open, inWeek))
}

func (m *model) valid(ahead, lagged int) bool {
	columns := 1 + ahead + lagged
	validPeriod := func(p float64) bool { return 2 <= p && p <= mostFitSteps }
	validSeason := func(s season) bool { return validPeriod(s.Period) && len(s.Pattern) == int(s.Period) }
	return len(m.Seasons) == columns && all(slices.Concat(m.Seasons...), validSeason) &&
		len(m.Drivers) == lagged && all(m.Drivers, func(a autoregression) bool { return a.valid(1) }) &&
		all(m.NARX[:], func(n narx) bool { return n.valid(columns) }) &&
		all(m.Smoothing[:], func(s smoothing) bool {
			return len(s.Effects) == ahead && len(s.Periods) <= mostSeasons && all(s.Periods, validPeriod)
		})
}

func (a autoregression) valid(columns int) bool {
	return len(a.Coefficients) == len(a.Terms)+1 && validTerms(a.Terms, columns)
}

func (n narx) valid(columns int) bool {
	return n.Linear.valid(columns) && validTerms(n.Terms, columns) &&
		(n.Net.Network == nil || n.Net.Inputs() == len(n.Terms)+1 && n.Net.Outputs() == 1)
}

func validTerms(terms []term, columns int) bool {
	return all(terms, func(t term) bool {
		return 0 <= t.Column && t.Column < columns && 0 <= t.Lag && t.Lag <= longestSeasonalLag+1
	})
}

func all[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
