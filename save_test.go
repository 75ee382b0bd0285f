package backprop_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// gained is an outside layer, with pointer methods, that embeds another and multiplies its first weights.
type gained struct {
	Layer
	Gain  float64
	Notes any
}

func (g *gained) Init(p *Pass) {
	g.Layer.Init(p)
	for i := range p.Params {
		p.Params[i] *= g.Gain
	}
}

// Outside types that embed built-in ones.
type (
	labelledDense struct {
		Dense
		Label string
	}
	ownSigmoid struct{ *Sigmoid }
	ownUniform struct{ Uniform }
	secretTanh struct {
		Tanh
		secret float64
	}
)

func contentsOf(t testing.TB, path string) []byte {
	t.Helper()
	contents, err := os.ReadFile(path)
	NoError(t, err)
	return contents
}

func loadFailure(file []byte, custom ...any) error {
	_, err := LoadNetwork(bytes.NewReader(file), custom...)
	return err
}

// sealedFile builds a file as docs/format.md says, without the library's help.
func sealedFile(version, length uint32, description, numbers []byte) (file []byte) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	header := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte("backprop"), version), length)
	for _, part := range [][]byte{header, description, numbers} {
		sum.Write(part)
		file = binary.LittleEndian.AppendUint32(append(file, part...), sum.Sum32())
	}
	return file
}

func partsOfFile(file []byte) (description, numbers []byte) {
	end := 20 + binary.LittleEndian.Uint32(file[12:])
	return file[20:end], file[end+4 : len(file)-4]
}

// reworded changes a file's description and makes its checksums right again.
func reworded(t *testing.T, file []byte, from, to string) []byte {
	t.Helper()
	description, numbers := partsOfFile(file)
	if !bytes.Contains(description, []byte(from)) {
		t.Fatalf("%s is not in %s", from, description)
	}
	description = bytes.Replace(description, []byte(from), []byte(to), 1)
	return sealedFile(binary.LittleEndian.Uint32(file[8:]), uint32(len(description)), description, numbers)
}

// everyBuiltInLayer uses each built-in layer, activation and initializer of format 1, and each of their fields.
func everyBuiltInLayer() []Layer {
	return []Layer{
		Dense{Units: 3, Activation: Sigmoid{Steepness: 0.1}, WeightInit: NguyenWidrow{}},
		Dense{Units: 2, Activation: Sign{}, WeightInit: Glorot{}, BiasInit: Uniform{Min: -1. / 3, Max: 1e-300}},
		BatchNorm{Activation: LeakyReLU{Slope: 0.2}, Momentum: 0.3, Epsilon: 1e-3},
		Dropout{Rate: 0.25},
		Dense{Units: 3, Activation: ReLU{}, WeightInit: He{}, BiasInit: Normal{Deviation: 2}},
		Dense{Units: 2, Activation: SELU{}, WeightInit: LeCun{}, NoBias: true},
		Dense{Units: 2, Activation: SiLU{}},
		Dense{Units: 2, Activation: Tanh{}},
		Dense{Units: 2, Activation: LogSoftmax{}},
		Dense{Units: 2, Activation: Softmax{}},
		Dense{Units: 1},
	}
}

func outsideLayersToSave() (layers []Layer, examples []any) {
	return []Layer{
		&gained{
			Layer: &gained{Layer: &Dense{Units: 3, Activation: ownSigmoid{&Sigmoid{Steepness: 2}}}, Gain: 3},
			Gain:  0.5,
		},
		labelledDense{Dense{Units: 2, WeightInit: &ownUniform{Uniform{Max: 1}}}, "naïve \xff"},
		&gained{
			Layer: Dense{Units: 1, Activation: secretTanh{}},
			Gain:  1,
			Notes: map[string][]float64{"a": {1, 2}, "b": nil},
		},
	}, []any{(*gained)(nil), &labelledDense{}, ownSigmoid{}, ownUniform{}, secretTanh{}, map[string][]float64{}}
}

func TestSaveReturnsEveryBit(t *testing.T) {
	outside, examples := outsideLayersToSave()
	for _, layers := range [][]Layer{everyBuiltInLayer(), outside} {
		n := newNet(t, 2, layers...)
		x, y := noisyWave(30, 1)
		if _, err := n.Train(t.Context(), x, y, Training{Epochs: 3}); err != nil { // moves BatchNorm's state
			t.Fatal(err)
		}
		params := n.Params()
		copy(params, []float64{math.Copysign(0, -1), math.SmallestNonzeroFloat64, -1e300})
		NoError(t, n.SetParams(params))
		loaded, err := LoadNetwork(
			iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(SavedBytes(t, n)))),
			examples...)
		NoError(t, err)
		if !reflect.DeepEqual(loaded.Layers(), n.Layers()) {
			t.Errorf("loaded %v, want %v", loaded, n)
		}
		if got, want := fmt.Sprintf("%x", loaded.Params()), fmt.Sprintf("%x", params); got != want {
			t.Errorf("loaded weights %s, want %s", got, want)
		}
		got, err1 := loaded.Predict(x)
		want, err2 := n.Predict(x)
		if err := errors.Join(err1, err2); err != nil || !mat.Equal(got, want) {
			t.Errorf("the loaded network predicts otherwise: %v", err)
		}
	}
}

func TestSaveRefusesWhatWouldNotReturn(t *testing.T) {
	dense := Dense{Units: 1}
	secretive := Dense{Units: 1, Activation: secretTanh{secret: 1}}
	circle := &gained{Layer: dense}
	circle.Notes = circle
	changed := &gained{Layer: dense}
	stale := newNet(t, 1, changed)
	changed.Layer = Dense{Units: 2}
	for words, n := range map[string]*Network{
		"unexported field secret":               newNet(t, 1, secretive),
		"Notes of backprop_test.gained, a func": newNet(t, 1, &gained{Layer: dense, Notes: math.Sin}),
		"circle":                                newNet(t, 1, circle),
		"finite":                                newNet(t, 1, &gained{Layer: dense, Gain: math.NaN()}),
		"changed its Shape":                     stale,
		"nil or empty":                          nil,
	} {
		var file bytes.Buffer
		WantError(t, n.Save(&file), words)
		if file.Len() > 0 {
			t.Errorf("%s: %d bytes were written", words, file.Len())
		}
	}
	for _, w := range []io.Writer{nil, (*bytes.Buffer)(nil)} {
		WantError(t, newNet(t, 1, dense).Save(w), "writer is nil")
	}
}

func TestLoadRefusesCutAndAlteredFiles(t *testing.T) {
	file := SavedBytes(t, newNet(t, 2, Dense{Units: 2}, BatchNorm{}))
	for i := 1; i < len(file); i++ {
		err := loadFailure(file[:i])
		WantError(t, err, "cut short")
		if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			t.Errorf("%d bytes: %v does not wrap io.ErrUnexpectedEOF alone", i, err)
		}
	}
	for bit := range 8 * len(file) {
		altered, words := slices.Clone(file), "damaged"
		altered[bit/8] ^= 1 << (bit % 8)
		if bit/8 < len("backprop") {
			words = "not written by Save"
		}
		WantError(t, loadFailure(altered), words)
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	file := SavedBytes(t, newNet(t, 2, Dense{Units: 3, Activation: Tanh{}}))
	description, numbers := partsOfFile(file)
	withNaN := binary.LittleEndian.AppendUint64(slices.Clone(numbers[8:]), math.Float64bits(math.NaN()))
	for words, file := range map[string][]byte{
		"empty":                          nil,
		`begins "a,b\n"`:                 []byte("a,b\n"),
		"version 3":                      sealedFile(3, uint32(len(description)), description, numbers),
		"finite":                         sealedFile(1, uint32(len(description)), description, withNaN),
		"4294967295 bytes":               sealedFile(1, math.MaxUint32, description, numbers),
		"cut short":                      sealedFile(1, 60<<20, description, numbers),
		"is cut short":                   reworded(t, file, "[9", "[200000000"),
		"9000000000000 numbers":          reworded(t, file, "[9", "[9000000000000"),
		"-9 numbers":                     reworded(t, file, "[9", "[-9"),
		"need 3000003 weights":           reworded(t, file, `"Inputs":2`, `"Inputs":1000000`),
		"Units is 1000000000":            reworded(t, file, `"Units":3`, `"Units":1000000000`),
		"malformed":                      reworded(t, file, "{", "["),
		"use LoadClassifier":             reworded(t, file, "Network", "Classifier"),
		`"Forest", which this release`:   reworded(t, file, "Network", "Forest"),
		`unknown type "backprop.Mish"`:   reworded(t, file, "Tanh", "Mish"),
		`no field "Groups"`:              reworded(t, file, "Units", "Groups"),
		"is not a backprop.Activation":   reworded(t, file, "Tanh", "He"),
		"used twice":                     reworded(t, file, `"Inputs"`, `"State":{"block":0},"Inputs"`),
		"Units of backprop.Dense, the s": reworded(t, file, `"Units":3`, `"Units":3.5`),
	} {
		used := BytesAllocatedBy(func() { WantError(t, loadFailure(file), words) })
		if used > 1<<20 {
			t.Errorf("%s: %d bytes were allocated for a file of %d", words, used, len(file))
		}
	}

	outside := SavedBytes(t, newNet(t, 1, &gained{Layer: Dropout{}}))
	WantError(t, loadFailure(outside), `"*backprop_test.gained"; pass the loader a value`)
	WantError(t, loadFailure(outside, nil), "example is nil")
	WantError(
		t,
		loadFailure(reworded(t, outside, `{"type":"backprop.Dropout","value":{}}`, "null"), gained{}),
		"panicked",
	)
	for words, r := range map[string]io.Reader{
		"reader is nil": nil, "is nil": (*os.File)(nil), "timeout": iotest.TimeoutReader(bytes.NewReader(file)),
	} {
		_, err := LoadNetwork(r)
		WantError(t, err, words)
	}
}

func TestLoadGivesEachKindOfModel(t *testing.T) {
	for name, want := range map[string]Model{
		"network": &Network{}, "trainer": &Network{}, "ensemble": Ensemble{},
		"regressor": &Regressor{}, "classifier": &Classifier{},
	} {
		file := contentsOf(t, "testdata/"+name+"-1.bp")
		model, err := Load(bytes.NewReader(file))
		if err != nil || reflect.TypeOf(model) != reflect.TypeOf(want) {
			t.Fatalf("%s: got a %T and %v", name, model, err)
		}
		NoError(t, model.WriteONNX(io.Discard))
		model, err = Load(bytes.NewReader(reworded(t, file, `"Units"`, `"Unknown"`)))
		if model != nil || err == nil {
			t.Errorf("%s with an unknown field: got %v and %v", name, model, err)
		}
	}
}

func TestLoadReadsOneNetworkOfAStream(t *testing.T) {
	first := SavedBytes(t, newNet(t, 300, Dense{Units: 400})) // many chunks
	second := SavedBytes(t, newNet(t, 1, Dropout{}))          // no weights
	stream := bytes.NewReader(slices.Concat(first, second))
	for i, want := range [][]byte{first, second} {
		if n, err := LoadNetwork(stream); err != nil || !bytes.Equal(SavedBytes(t, n), want) {
			t.Fatalf("network %d came back changed: %v", i, err)
		}
	}
	if _, err := LoadNetwork(stream); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v, want io.EOF", err)
	}
}

var errDiskFull = errors.New("disk full")

// A fillingDisk takes so many bytes, and then fails with err.
type fillingDisk struct {
	w    io.Writer
	room int
	err  error
}

func (d *fillingDisk) Write(p []byte) (int, error) {
	n, _ := d.w.Write(p[:min(len(p), d.room)])
	d.room -= n
	if n < len(p) {
		return n, d.err
	}
	return n, nil
}

type saveFunc func(io.Writer) error

func (f saveFunc) Save(w io.Writer) error { return f(w) }

func TestSaveFileKeepsTheOldFileWhenWritingFails(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "model")
	old, n := newNet(t, 1, Dense{Units: 1}), newNet(t, 2, Dense{Units: 2})
	NoError(t, SaveFile(path, old))
	for room := range len(SavedBytes(t, n)) {
		err := SaveFile(path, saveFunc(func(w io.Writer) error { return n.Save(&fillingDisk{w, room, errDiskFull}) }))
		if !errors.Is(err, errDiskFull) {
			t.Errorf("with room for %d bytes: %v", room, err)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 || !bytes.Equal(contentsOf(t, path), SavedBytes(t, old)) {
		t.Errorf("the old file is changed, or not alone in %v", files)
	}
	WantError(t, n.Save(&fillingDisk{io.Discard, 30, nil}), "short write")
	WantError(t, SaveFile(path, nil), "nil")
	WantError(t, SaveFile(dir, n), "directory")
	WantError(t, SaveFile(filepath.Join(dir, "absent", "model"), n), "absent")
}

func BenchmarkSaving(b *testing.B) {
	for _, width := range []int{8, 256, 3000} {
		n := newNet(b, width, Dense{Units: width, Activation: Tanh{}}, Dense{Units: 1})
		file := SavedBytes(b, n)
		reused, path := bytes.NewBuffer(slices.Clone(file)), filepath.Join(b.TempDir(), "model")
		for _, job := range []struct {
			name string
			run  func() error
		}{
			{"Clone", func() error { runtime.KeepAlive(n.Clone()); return nil }},
			{"Save", func() error { reused.Reset(); return n.Save(reused) }},
			{"Load", func() error { return loadFailure(file) }},
			{"SaveFile", func() error { return SaveFile(path, n) }},
		} {
			b.Run(fmt.Sprintf("%s/weights=%d", job.name, len(n.Params())), func(b *testing.B) {
				b.SetBytes(int64(len(file)))
				b.ReportAllocs()
				for b.Loop() {
					if err := job.run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// FuzzLoad seals its input, so as to get past the checksums. What loads must work, and save again.
func FuzzLoad(f *testing.F) {
	outside, examples := outsideLayersToSave()
	files := [][]byte{
		SavedBytes(f, newNet(f, 2, outside...)),
		SavedBytes(f, newNet(f, 1, Dense{Units: 1})),
	}
	for _, name := range []string{"network-1.bp", "trainer-1.bp"} {
		files = append(files, contentsOf(f, filepath.Join("testdata", name)))
	}
	for _, file := range files {
		description, numbers := partsOfFile(file)
		f.Add(description, numbers)
	}
	f.Fuzz(func(t *testing.T, description, numbers []byte) {
		_ = loadFailure(description)
		file := sealedFile(1, uint32(len(description)), description, numbers)
		if n, err := LoadNetwork(bytes.NewReader(file), examples...); err == nil {
			again := SavedBytes(t, n)
			if n, err := LoadNetwork(
				bytes.NewReader(again),
				examples...); err != nil ||
				!bytes.Equal(SavedBytes(t, n), again) {
				t.Fatalf("a loaded network does not come back from saving: %v", err)
			}
		}
		if n, err := LoadNetwork(bytes.NewReader(file)); err == nil && n.Inputs() < 100 {
			_, _ = n.Predict(mat.NewDense(2, n.Inputs(), nil))
		}
		x, y := noisyWave(4, 1)
		if trainer, err := LoadTrainer(
			bytes.NewReader(file),
			Training{Validation: Validation{X: x, Y: y}},
		); err == nil {
			SavedBytes(t, trainer)
			_, _ = trainer.Train(t.Context(), x, y)
		}
	})
}

// Files of format 1 must load in every release. Never write them again: add others beside them.

func TestNetworkOfFormat1Loads(t *testing.T) {
	n, err := LoadNetwork(bytes.NewReader(contentsOf(t, "testdata/network-1.bp")))
	NoError(t, err)
	if !reflect.DeepEqual(n.Layers(), everyBuiltInLayer()) {
		t.Errorf("loaded %v", n)
	}
	for i, w := range n.Params() {
		if want := float64(i*7%11-5) / 3; w != want {
			t.Errorf("weight %d is %v, want %v", i, w, want)
		}
	}
	// What it predicted when it was saved.
	got, err := n.Predict(mat.NewDense(1, 2, nil))
	if want := []float64{0.9296570549681473}; err != nil || !floats.EqualApprox(got.RawMatrix().Data, want, 1e-12) {
		t.Errorf("predicted %v, want %v: %v", got, want, err)
	}
}

func TestCheckpointsOfFormat1Resume(t *testing.T) {
	// Each file was saved after 20 epochs. Its figures are from 5 more in the run that saved it.
	for _, c := range []struct {
		file, name string
		best       int
		loss       float64
	}{
		{"trainer-1.bp", "validation", 25, 0.07645427853386223},
		{"trainer-1-lm.bp", "lm-bayesian", 0, 0.018398116145258905},
		{"trainer-1-rprop.bp", "rprop", 0, 0.12248045793453881},
		{"trainer-1-lbfgs.bp", "lbfgs", 0, 0.06848191890050102},
		{"trainer-1-genetic.bp", "genetic", 0, 0.16909522672245964},
		{"trainer-1-annealing.bp", "annealing", 0, 0.14981688707530702},
		{"trainer-1-momentum.bp", "momentum", 0, 0.15455014656920218},
	} {
		trainer, err := LoadTrainer(
			bytes.NewReader(contentsOf(t, "testdata/"+c.file)),
			resumeCases()[c.name].settings(5),
		)
		NoError(t, err)
		result := trainOnWave(t, trainer)
		if last := result.History[4]; last.Number != 25 || result.BestEpoch != c.best ||
			math.Abs(last.Loss/c.loss-1) > 1e-8 {
			t.Errorf(
				"%s: ended at %+v with best epoch %d, want loss %v and %d",
				c.file,
				last,
				result.BestEpoch,
				c.loss,
				c.best,
			)
		}
	}
}
