package tablefile

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	parquetformat "github.com/parquet-go/parquet-go/format"
)

// A pageDecoder appends those values of a page that are not null.
type pageDecoder[T any] func(dst []T, page parquet.Page) []T

// A decoder reads one type of Parquet as texts, and as numbers or times if it is those.
type decoder struct {
	texts    pageDecoder[string]
	numbers  pageDecoder[float64]
	times    pageDecoder[time.Time]
	integers bool // long ones need their texts
}

func decoderFor(typ parquet.Type, zone string) (decoder, error) {
	var logical parquetformat.LogicalTypeValue
	if l := typ.LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *parquetformat.NullType:
		return numberDecoder(doubles), nil
	case *parquetformat.DateType:
		return timeDecoder(then(integers, func(days int64) time.Time { return time.Unix(days*24*60*60, 0).UTC() })), nil
	case *parquetformat.TimestampType:
		return timestampDecoder(l.Unit.Value.Duration(), zone)
	case *parquetformat.TimeType:
		unit := l.Unit.Value.Duration()
		return decoder{texts: then(integers, func(n int64) string {
			return time.Time{}.Add(time.Duration(n) * unit).Format("15:04:05.999999999")
		})}, nil
	case *parquetformat.DecimalType:
		return decimalDecoder(typ.Kind(), int(l.Scale)), nil
	case *parquetformat.IntType:
		if !l.IsSigned {
			return unsignedDecoder(typ.Kind()), nil
		}
	case *parquetformat.UUIDType:
		return decoder{texts: then(byteStrings, formatUUID)}, nil
	}
	switch typ.Kind() {
	case parquet.Boolean:
		return decoder{texts: booleans}, nil
	case parquet.Int32, parquet.Int64:
		return decoder{
			texts:    then(integers, func(n int64) string { return strconv.FormatInt(n, 10) }),
			numbers:  then(integers, func(n int64) float64 { return float64(n) }),
			integers: true,
		}, nil
	case parquet.Int96:
		return timeDecoder(julianTimes), nil
	case parquet.Float:
		return numberDecoder(singles), nil
	case parquet.Double:
		return numberDecoder(doubles), nil
	case parquet.FixedLenByteArray:
		if typ.Length() == 2 { // parquet-go does not pass on the logical type FLOAT16
			return numberDecoder(then(byteStrings, parseHalf)), nil
		}
	}
	return decoder{texts: then(byteStrings, formatBytes)}, nil
}

func numberDecoder(numbers pageDecoder[float64]) decoder {
	return decoder{numbers: numbers, texts: then(numbers, func(v float64) string {
		return strconv.FormatFloat(v, 'g', -1, 64)
	})}
}

func timeDecoder(times pageDecoder[time.Time]) decoder {
	return decoder{times: times, texts: then(times, func(t time.Time) string { return t.Format(time.RFC3339Nano) })}
}

func timestampDecoder(unit time.Duration, zone string) (decoder, error) {
	location, err := time.LoadLocation(zone)
	if fixed, notFixed := time.Parse("-07:00", zone); notFixed == nil {
		_, offset := fixed.Zone()
		location, err = time.FixedZone(zone, offset), nil
	}
	if err != nil {
		return decoder{}, fmt.Errorf("%w; import time/tzdata, or save the times without a zone", err)
	}
	perSecond := int64(time.Second / unit)
	return timeDecoder(then(integers, func(n int64) time.Time {
		return time.Unix(n/perSecond, n%perSecond*int64(unit)).In(location)
	})), nil
}

func unsignedDecoder(kind parquet.Kind) decoder {
	mask := uint64(math.MaxUint64)
	if kind == parquet.Int32 {
		mask = math.MaxUint32
	}
	return decoder{
		texts:    then(integers, func(n int64) string { return strconv.FormatUint(uint64(n)&mask, 10) }),
		numbers:  then(integers, func(n int64) float64 { return float64(uint64(n) & mask) }),
		integers: true,
	}
}

// decimalDecoder goes through text, which rounds correctly.
func decimalDecoder(kind parquet.Kind, scale int) decoder {
	digits := then(byteStrings, formatSigned)
	if kind == parquet.Int32 || kind == parquet.Int64 {
		digits = then(integers, func(n int64) string { return strconv.FormatInt(n, 10) })
	}
	exponent := "e" + strconv.Itoa(-scale)
	d := numberDecoder(then(digits, func(text string) float64 {
		v, _ := strconv.ParseFloat(text+exponent, 64) // too large is infinite
		return v
	}))
	if scale == 0 {
		d.texts, d.integers = digits, true
	}
	return d
}

// then returns a decoder that applies f to the values of another.
func then[S, T any](first pageDecoder[S], f func(S) T) pageDecoder[T] {
	var scratch []S
	return func(dst []T, page parquet.Page) []T {
		scratch = first(scratch[:0], page)
		dst = slices.Grow(dst, len(scratch))
		for _, v := range scratch {
			dst = append(dst, f(v))
		}
		return dst
	}
}

func doubles(dst []float64, page parquet.Page) []float64 {
	data := page.Data()
	return append(dst, data.Double()...)
}

func singles(dst []float64, page parquet.Page) []float64 {
	data := page.Data()
	return appendWidened(dst, data.Float())
}

func integers(dst []int64, page parquet.Page) []int64 {
	data := page.Data()
	if page.Type().Kind() == parquet.Int64 {
		return append(dst, data.Int64()...)
	}
	for _, n := range data.Int32() {
		dst = append(dst, int64(n))
	}
	return dst
}

func booleans(dst []string, page parquet.Page) []string {
	data := page.Data()
	bits := data.Boolean()
	for i := range page.NumValues() - page.NumNulls() {
		dst = append(dst, strconv.FormatBool(bits[i/8]>>(i%8)&1 == 1))
	}
	return dst
}

// julianTimes reads the old timestamps of Spark and Impala.
func julianTimes(dst []time.Time, page parquet.Page) []time.Time {
	const dayOf1970 = 2440588
	data := page.Data()
	return append(dst, convert(data.Int96(), func(v deprecated.Int96) time.Time {
		return time.Unix((int64(v[2])-dayOf1970)*24*60*60, v.Int64()).UTC()
	})...)
}

// byteStrings copies a page once, and cuts the values from the copy.
func byteStrings(dst []string, page parquet.Page) []string {
	data := page.Data()
	if page.Type().Kind() == parquet.FixedLenByteArray {
		bytes, size := data.FixedLenByteArray()
		for rest := string(bytes); rest != "" && size > 0; rest = rest[size:] {
			dst = append(dst, rest[:size])
		}
		return dst
	}
	bytes, offsets := data.ByteArray()
	all := string(bytes)
	for i := 1; i < len(offsets); i++ {
		dst = append(dst, all[offsets[i-1]:offsets[i]])
	}
	return dst
}

// formatBytes gives bytes that are no text in hexadecimal.
func formatBytes(bytes string) string {
	if utf8.ValidString(bytes) {
		return bytes
	}
	return "0x" + hex.EncodeToString([]byte(bytes))
}

func formatUUID(b string) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// formatSigned spells an integer in two's complement, most significant byte first.
func formatSigned(bytes string) string {
	const maxBytes = 128 // beyond the range of a float64
	if len(bytes) > maxBytes {
		panic("a decimal is too long")
	}
	n := new(big.Int).SetBytes([]byte(bytes))
	if bytes != "" && bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n.String()
}

// parseHalf reads a 16-bit float, least significant byte first.
func parseHalf(bytes string) float64 {
	exponent := int(bytes[1] >> 2 & 0x1f)
	fraction := float64(int(bytes[1]&3)<<8 | int(bytes[0]))
	v := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		v = math.Inf(1)
	case exponent == 0x1f:
		v = math.NaN()
	}
	if bytes[1] >= 0x80 {
		return -v
	}
	return v
}

func convert[S, T any](values []S, f func(S) T) []T {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = f(v)
	}
	return converted
}
