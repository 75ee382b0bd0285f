package modelfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	. "github.com/backprop/backprop/internal/testutil"
)

type promoted struct{ Inner int8 }

type plain struct {
	promoted
	Flag    bool
	Signed  int64
	Big     uint64
	Single  float32
	Double  float64
	Text    string
	Bytes   []byte
	Pair    [2]float64
	Rows    [][]float64
	ByName  map[string]int
	ByIndex map[int][]float64
	BySize  map[uint8]string
	Pointer *float64
}

// hidden keeps an unexported field by its own methods, unless that is negative.
type hidden struct{ n int }

func (h hidden) MarshalJSON() ([]byte, error)     { return json.Marshal(max(h.n, 0)) }
func (h *hidden) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &h.n) }

type anything struct{ Value any }

func roundTrip[T any](t rapid.TB, value T, examples ...any) (loaded T, file []byte) {
	t.Helper()
	var buffer bytes.Buffer
	f, err := Encode("kind", value, nil)
	if err == nil {
		err = f.Write(&buffer)
	}
	if file = buffer.Bytes(); err == nil {
		f, err = Read(&buffer)
	}
	if err == nil {
		err = f.Decode(&loaded, examples)
	}
	if err != nil {
		t.Fatal(err)
	}
	return loaded, file
}

func TestPlainDataReturns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := plain{
			promoted{
				rapid.Int8().Draw(t, "inner"),
			},
			rapid.Bool().Draw(t, "flag"),
			rapid.Int64().Draw(t, "signed"),
			rapid.Uint64().Draw(t, "big"),
			rapid.Float32().Draw(
				t,
				"single",
			),
			rapid.Float64().Draw(t, "double"),
			string(rapid.Make[[]byte]().Draw(t, "text")),
			rapid.Make[[]byte]().Draw(
				t,
				"bytes",
			),
			rapid.Make[[2]float64]().Draw(t, "pair"),
			rapid.Make[[][]float64]().Draw(t, "rows"),
			rapid.Make[map[string]int]().Draw(t, "names"),
			rapid.Make[map[int][]float64]().Draw(t, "indices"),
			rapid.Make[map[uint8]string]().Draw(t, "sizes"),
			rapid.Make[*float64]().Draw(t, "pointer"),
		}
		loaded, file := roundTrip(t, value)
		if _, again := roundTrip(t, loaded); !reflect.DeepEqual(loaded, value) || !bytes.Equal(again, file) {
			t.Fatalf("loaded %+v, or its file differs", loaded)
		}
	})
}

func TestLongListsReturnFromBlocks(t *testing.T) {
	type lists struct {
		Texts []string
		Small []int8
		Large []int64
	}
	rapid.Check(t, func(t *rapid.T) {
		value := lists{
			Small: rapid.SliceOfN(rapid.Int8(), longList, 2*longList).Draw(t, "small"),
			Large: rapid.SliceOfN(rapid.Int64(), longList, 2*longList).Draw(t, "large"),
		}
		for _, text := range rapid.SliceOfN(rapid.Make[[]byte](), longList, 2*longList).Draw(t, "texts") {
			value.Texts = append(value.Texts, string(text))
		}
		if loaded, _ := roundTrip(t, value); !reflect.DeepEqual(loaded, value) {
			t.Fatalf("loaded %+v", loaded)
		}
	})
	beyondADescription := slices.Repeat([]string{strings.Repeat("\x00", 1<<10)}, maxDescription/6>>10+1)
	if loaded, _ := roundTrip(t, beyondADescription); !slices.Equal(loaded, beyondADescription) {
		t.Error("the long texts came back changed")
	}
}

func TestUnpackRefusesMisfits(t *testing.T) {
	block := pack(reflect.ValueOf([]int{1000, -5}))
	for name, err := range map[string]error{
		"too many":    unpack(reflect.ValueOf(new([]int)).Elem(), 8, block),
		"negative":    unpack(reflect.ValueOf(new([]int)).Elem(), -1, block),
		"too large":   unpack(reflect.ValueOf(new([]int8)).Elem(), 2, block),
		"a long text": unpack(reflect.ValueOf(new([]string)).Elem(), 1, block),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	NoError(t, unpack(reflect.ValueOf(new([]int16)).Elem(), 2, block))
}

func TestEveryBitOfAFloatReturns(t *testing.T) {
	for _, bits := range []uint64{
		1 << 63, 1, 0x7ff << 52, 0xfff << 52, 0x7ff8000000000123, math.Float64bits(math.MaxFloat64),
	} {
		x := math.Float64frombits(bits)
		got, _ := roundTrip(t, struct{ Plain plain }{plain{Double: x, Pair: [2]float64{1: x}}})
		block, _ := roundTrip(t, []float64{x})
		for _, got := range []float64{got.Plain.Double, got.Plain.Pair[1], block[0]} {
			if math.Float64bits(got) != bits {
				t.Errorf("%x came back as %x", bits, math.Float64bits(got))
			}
		}
	}
}

func TestValuesInInterfacesReturn(t *testing.T) {
	type locked struct {
		mutex sync.Mutex //nolint:unused // an unexported field at zero is no obstacle
		N     int
	}
	for _, value := range []any{
		hidden{3}, &hidden{4}, (*hidden)(nil), mat.NewDense(1, 2, []float64{1, 2}), big.NewInt(-5), time.Second,
		&locked{N: 1}, []string{}, []string(nil), []any{1, "a", nil, 0.0, []float64{}},
	} {
		if got, _ := roundTrip(t, anything{value}, value); !reflect.DeepEqual(got.Value, value) {
			t.Errorf("loaded %#v, want %#v", got.Value, value)
		}
	}
}

func TestEncodeRefusals(t *testing.T) {
	outer := promoted{}
	type promoted struct{}
	for words, value := range map[string]any{
		"does not come back equal": hidden{-1},
		"unexported field n":       struct{ n int }{1},
		"chan int cannot":          make(chan int),
		"complex128 cannot":        1i,
		"for keys":                 map[*int]int{},
		"points to nil":            new(*int),
		"both called":              []any{outer, promoted{}},
	} {
		if _, err := Encode("", anything{value}, nil); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	var out bytes.Buffer
	long := File{Kind: strings.Repeat("\x00", maxDescription/6+1)} // each takes six bytes in JSON
	if err := long.Write(&out); err == nil || out.Len() > 0 {
		t.Errorf("wrote %d bytes of a file that is too long to load: %v", out.Len(), err)
	}
}

func TestDecodeRefusesMisfits(t *testing.T) {
	var dst struct {
		plain
		Hidden hidden
		Any    any
		Keys   map[any]int
	}
	for _, text := range []string{
		`{"plain":{"promoted":{"Inner":128}}}`, `{"plain":{"Inner":1}}`, `{"plain":{"Big":-1}}`,
		`{"plain":{"Single":1e39}}`,
		`{"plain":{"Double":"1"}}`, `{"plain":{"Text":true}}`, `{"plain":{"Text":{"base64":"?"}}}`,
		`{"plain":{"Pair":[1]}}`,
		`{"plain":{"Rows":[{"block":0}]}}`, `{"plain":{"ByName":["a"]}}`, `{"plain":{"ByName":[1,1]}}`, `{"plain":[]}`,
		`{"Hidden":{"n":1}}`, `{"Hidden":["MarshalJSON",1]}`, `{"Any":{}}`,
		`{"Keys":[{"type":"[]int","value":[]},1]}`, ``,
	} {
		if err := (&File{value: []byte(text)}).Decode(&dst, nil); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestReadGrowingStaysInProportion(t *testing.T) {
	for _, present := range []int{0, 10_000, 124_999, 125_000, 999_999, 1_000_000} {
		allocated, left := 0, present
		_, err := readGrowing(
			1_000_000,
			func(n int) []byte { allocated += n; return make([]byte, n) },
			func(p []byte) error {
				if left -= len(p); left < 0 {
					return errCut
				}
				return nil
			},
		)
		if errors.Is(err, errCut) != (present < 1_000_000) || allocated > 10*present+8192 {
			t.Errorf("with %d bytes present it allocated %d: %v", present, allocated, err)
		}
	}
}

func TestSwapBytes(t *testing.T) {
	if got := string(swapBytes([]byte("12345678abcdefgh"))); got != "87654321hgfedcba" {
		t.Error(got)
	}
}
