package kernel

import (
	"sync"
	"unsafe"
)

// A Product is C = A·B + D. C must not overlap A or B.
type Product struct {
	C, A, B        Matrix
	D              Matrix // none, C itself, or a Repeated bias
	TransA, TransB bool   // A or B is given transposed
	Rectify        bool   // negative results become 0
}

// Block sizes, set by BenchmarkProduct.
const (
	blockRows  = 384      // rows of A that share a panel of B; they stay in the L2 cache
	blockDepth = 128      // rows of a panel, which stays in the L1 cache
	panelSize  = 128 * 64 // the most numbers in a panel
	fewRows    = 3        // up to here dot products beat transposing B
	packRows   = 24       // from here a scattered panel repays its copying
)

// Room for a panel of B, and for a block of A, which is needed far less often.
type (
	panelRoom [panelSize]float64
	blockRoom [(blockRows + 16) * (blockDepth + 16)]float64
)

// Both are so large that they start on a page.
var (
	panelRooms = sync.Pool{New: func() any { return new(panelRoom) }}
	blockRooms = sync.Pool{New: func() any { return new(blockRoom) }}
)

// Run computes the product.
func (p *Product) Run() { p.runOrNote(nil) }

// Product notes a product, or computes it if p is nil.
func (p *Program) Product(product *Product) { product.runOrNote(p) }

func (p *Product) runOrNote(program *Program) {
	rows, cols := p.C.Rows, p.C.Cols
	var t tile
	if p.TransA {
		t.depth, t.aRowStep, t.aDepthStep = p.A.Rows, 8, 8*p.A.Stride
		t.a = p.A.start(t.depth, rows)
	} else {
		t.depth, t.aRowStep, t.aDepthStep = p.A.Cols, 8*p.A.Stride, 8
		t.a = p.A.start(rows, t.depth)
	}
	t.c, t.cStep = p.C.start(rows, cols), 8*p.C.Stride
	if p.D.Data != nil {
		t.d, t.dStep = p.D.start(rows, cols), 8*p.D.Stride
	}
	if p.Rectify {
		t.rectify = 1
	}
	transB := p.TransB
	if transB {
		t.b, t.bStep = p.B.start(cols, t.depth), 8*p.B.Stride
		transB = t.depth > 1 || p.B.Stride > 1 // one column is laid out as one row is
	} else {
		t.b, t.bStep = p.B.start(t.depth, cols), 8*p.B.Stride
	}

	oneColumn := cols == 1 && (p.TransB || p.B.Stride == 1)
	switch {
	case oneColumn && !p.TransA && t.depth > 2*short && rows > 1:
		p.dots(program, p.A, p.B.Data[:t.depth], 0, false)
	case oneColumn && p.TransA && p.C.Stride == 1 && (t.d == nil || p.D.Stride == 1):
		// Run the vectors along the result: Cᵀ = Bᵀ·A.
		t.a, t.aDepthStep, t.b, t.bStep = t.b, 8, t.a, t.aDepthStep
		t.blocks(program, 1, rows, false)
	case transB && !p.TransA && rows <= fewRows:
		for i := range rows {
			p.dots(program, p.B, p.A.Row(i), i, true)
		}
	case !transB && t.depth <= blockDepth && rows <= blockRows && cols <= panelWidth(rows) && t.depth*t.bStep <= cachedPanel:
		t.column(program, rows, cols)
	default:
		t.blocks(program, rows, cols, transB)
	}
}

// dots fills row or column i of C from the dot products of v and each row of m.
func (p *Product) dots(program *Program, m Matrix, v []float64, i int, isRow bool) {
	c, cStep, d, dStep := i, p.C.Stride, i, p.D.Stride
	if isRow {
		c, cStep, d, dStep = i*p.C.Stride, 1, i*p.D.Stride, 1
	}
	if cStep == 1 && p.D.Data == nil && !p.Rectify {
		program.rowDots(p.C.Data[c:], m, Repeated(v, m.Rows))
		return
	}
	if cStep == 1 && dStep == 0 && p.D.Data != nil && m.Rows > short && !p.Rectify && program == nil { // one unit and its bias
		column := p.C.Data[c:][:m.Rows]
		RowDots(column, m, Repeated(v, m.Rows))
		shift(column, p.D.Data[d])
		return
	}
	if program != nil {
		later := *p
		program.Call(func() { later.dots(nil, m, v, i, isRow) })
		return
	}
	dots := BorrowSpare()
	defer dots.Return()
	for from := 0; from < m.Rows; from += len(dots) {
		n := min(len(dots), m.Rows-from)
		RowDots(dots[:], m.View(from, 0, n, m.Cols), Repeated(v, n))
		for _, sum := range dots[:n] {
			if p.D.Data != nil {
				sum += p.D.Data[d]
			}
			if p.Rectify {
				sum = max(sum, 0)
			}
			p.C.Data[c] = sum
			c, d = c+cStep, d+dStep
		}
	}
}

// cachedPanel is the most bytes that a panel of B may span and still be read in place.
const cachedPanel = 32 << 10

// blocks cuts a product into blocks of A and panels of B. It copies a panel
// that is transposed or scattered, and a block whose rows crowd a few cache sets.
func (t *tile) blocks(program *Program, rows, cols int, transB bool) {
	spreadOut := t.bStep == 8*oddLines(t.bStep/8) // as NewMatrix makes them
	packB := transB || rows >= packRows && min(t.depth, blockDepth)*t.bStep > cachedPanel && !spreadOut
	packA := rows >= packRows && cols > 128 && max(t.aRowStep, t.aDepthStep)%4096 == 0 && min(t.aRowStep, t.aDepthStep) == 8
	if (packA || packB) && program != nil { // the room is only borrowed
		later := *t
		program.Call(func() { later.blocks(nil, rows, cols, transB) })
		return
	}
	var forA *blockRoom
	if packA {
		forA = blockRooms.Get().(*blockRoom)
		defer blockRooms.Put(forA)
	}
	var forB *panelRoom
	if packB {
		forB = panelRooms.Get().(*panelRoom)
		defer panelRooms.Put(forB)
	}
	for i, height := 0, 0; i < rows; i += height {
		height = evenPart(rows-i, blockRows, 24)
		for k, depth := 0, 0; k < t.depth; k += depth {
			depth = evenPart(t.depth-k, blockDepth, 8)
			block := *t
			block.skipRows(i)
			block.depth, block.a = depth, advance(block.a, k*t.aDepthStep)
			if transB {
				block.b = advance(t.b, 8*k)
			} else {
				block.b = advance(t.b, k*t.bStep)
			}
			if k > 0 {
				block.d, block.dStep = block.c, t.cStep
			}
			if k+depth < t.depth {
				block.rectify = 0
			}
			if forA != nil {
				block.packA(forA, height)
			}
			block.panels(program, forB, height, cols, transB)
		}
	}
}

func (t *tile) packA(room *blockRoom, rows int) {
	lines, length, step := t.depth, rows, &t.aDepthStep
	if t.aDepthStep == 8 {
		lines, length, step = rows, t.depth, &t.aRowStep
	}
	to := Matrix{Rows: lines, Cols: length, Stride: oddLines(length), Data: room[:]}
	Copy(to, matrixAt(t.a, lines, length, *step))
	t.a, *step = &room[0], 8*to.Stride
}

// panels multiplies a block of A by each panel of B, copied to room if that is not nil.
func (t *tile) panels(program *Program, room *panelRoom, rows, cols int, transB bool) {
	lanes, widest := lanes(), panelWidth(rows)
	for j, width := 0, 0; j < cols; j += width {
		width = evenPart(cols-j, widest, lanes)
		part := *t
		if part.c = advance(t.c, 8*j); t.d != nil {
			part.d = advance(t.d, 8*j)
		}
		if room == nil {
			part.b = advance(t.b, 8*j)
		} else {
			panel := Matrix{Rows: t.depth, Cols: width, Stride: (width + lanes - 1) & -lanes, Data: room[:]}
			if transB {
				Transpose(panel, matrixAt(advance(t.b, j*t.bStep), width, t.depth, t.bStep))
			} else {
				Copy(panel, matrixAt(advance(t.b, 8*j), t.depth, width, t.bStep))
			}
			part.b, part.bStep = &room[0], 8*panel.Stride
		}
		part.column(program, rows, width)
	}
}

// evenPart is the first of the nearly equal parts of n. Each is at most limit
// and, but for the last, a multiple of unit, which must divide limit.
func evenPart(n, limit, unit int) int {
	switch {
	case n <= limit:
		return n
	case n >= 3*limit:
		return limit
	}
	parts := (n + limit - 1) / limit
	return (n + parts*unit - 1) / (parts * unit) * unit
}

func advance(p *float64, bytes int) *float64 { return (*float64)(unsafe.Add(unsafe.Pointer(p), bytes)) }

func matrixAt(p *float64, rows, cols, step int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: step / 8, Data: unsafe.Slice(p, (rows-1)*step/8+cols)}
}
