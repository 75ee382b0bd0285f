package kernel

import (
	"sync"
	"unsafe"
)

// A ProductOf is C = A·B + D. C must not overlap A or B.
type ProductOf[T Float] struct {
	C, A, B        Mat[T]
	D              Mat[T] // none, C itself, or a Repeated bias
	TransA, TransB bool   // A or B is given transposed
	Rectify        bool   // negative results become 0
	Padded         bool   // C is one row, and may be written up to the end of WholeVectors
}

// A Product is in float64.
type Product = ProductOf[float64]

// Block sizes, set by BenchmarkProduct.
const (
	blockRows   = 384      // rows of A that share a panel of B; they stay in the L2 cache
	blockDepth  = 128      // rows of a panel, which stays in the L1 cache
	widestPanel = 512      // bytes
	cachedPanel = 32 << 10 // the most bytes that a panel of B may span and still be read in place
	packRows    = 24       // from here a scattered panel repays its copying
)

// Room for a panel of B, and for a block of A, which is needed far less often.
type (
	panelRoom [blockDepth * widestPanel]byte
	blockRoom [(blockRows + 32) * (blockDepth + 32) * 8]byte
)

// Both are so large that they start on a page.
var (
	panelRooms = sync.Pool{New: func() any { return new(panelRoom) }}
	blockRooms = sync.Pool{New: func() any { return new(blockRoom) }}
)

// Run computes the product.
func (p *ProductOf[T]) Run() { Now[T]().Product(p) }

// Product computes a product, by the route that suits its shape.
func (p *Program[T]) Product(q *ProductOf[T]) {
	rows, cols, size := q.C.Rows, q.C.Cols, sizeOf[T]()
	var t tile
	if q.TransA {
		t.depth, t.aRowStep, t.aDepthStep = q.A.Rows, size, q.A.step()
		t.a = q.A.start(t.depth, rows)
	} else {
		t.depth, t.aRowStep, t.aDepthStep = q.A.Cols, q.A.step(), size
		t.a = q.A.start(rows, t.depth)
	}
	t.c, t.cStep = q.C.start(rows, cols), q.C.step()
	if q.D.Data != nil {
		t.d, t.dStep = q.D.start(rows, cols), q.D.step()
	}
	if q.Rectify {
		t.rectify = 1
	}
	if q.Padded && rows == 1 {
		_ = WholeVectors(q.C.Data[:cols]) // which checks that there is room
		t.padded = 1
	}
	transB := q.TransB
	if transB {
		t.b, t.bStep = q.B.start(cols, t.depth), q.B.step()
		transB = t.depth > 1 || q.B.Stride != 1 // one column is laid out as one row is
	} else {
		t.b, t.bStep = q.B.start(t.depth, cols), q.B.step()
	}

	oneColumn := cols == 1 && (q.TransB || q.B.Stride == 1)
	switch {
	case oneColumn && !q.TransA && t.depth > 2*short:
		p.byDots(q, Shaped(q.B.Data, 1, t.depth))
	case oneColumn && q.TransA && q.C.Stride == 1 && (t.d == nil || q.D.Stride == 1):
		// Run the vectors along the result: Cᵀ = Bᵀ·A.
		t.a, t.b = t.b, t.a
		t.aDepthStep, t.bStep = size, t.aDepthStep
		p.blocks(&t, 1, rows, false)
	case transB && !q.TransA && dotsPay[T](rows, cols, t.depth):
		p.byDots(q, q.B)
	case transB || t.depth > blockDepth || t.depth*t.bStep > cachedPanel:
		p.blocks(&t, rows, cols, transB)
	case rows > blockRows || cols > panelWidth[T](rows):
		p.blocks(&t, rows, cols, false)
	default:
		p.column(&t, rows, cols)
	}
}

// blocks cuts a product into blocks of A and panels of B. It copies a panel
// that is transposed or scattered, and a block whose rows crowd a few cache sets.
func (p *Program[T]) blocks(t *tile, rows, cols int, transB bool) {
	size := sizeOf[T]()
	spreadOut := t.bStep%cacheLine == 0 && t.bStep%(2*size*panelWidth[T](rows)) != 0 // over the cache sets
	scattered := min(t.depth, blockDepth)*t.bStep > cachedPanel && !spreadOut
	crowded := max(t.aRowStep, t.aDepthStep)%4096 == 0 && min(t.aRowStep, t.aDepthStep) == size

	var forA, forB unsafe.Pointer
	if p == nil && crowded && rows >= packRows && cols > 128 {
		room := blockRooms.Get().(*blockRoom)
		defer blockRooms.Put(room)
		forA = unsafe.Pointer(room)
	}
	switch {
	case !transB && (!scattered || rows < packRows):
	case p == nil:
		room := panelRooms.Get().(*panelRoom)
		defer panelRooms.Put(room)
		forB = unsafe.Pointer(room)
	default: // a Program needs room of its own
		width := WholeLines[T](min(cols, panelWidth[T](1)))
		forB = unsafe.Pointer(&AlignedOf[T](min(t.depth, blockDepth) * width)[0])
	}

	for i, height := 0, 0; i < rows; i += height {
		height = evenPart(rows-i, blockRows, 24)
		for k, depth := 0, 0; k < t.depth; k += depth {
			depth = evenPart(t.depth-k, blockDepth, 8)
			block := t.part(i, k, depth)
			if transB {
				block.b = unsafe.Add(t.b, k*size)
			} else {
				block.b = unsafe.Add(t.b, k*t.bStep)
			}
			if forA != nil {
				packA[T](&block, forA, height)
			}
			p.panels(&block, forB, height, cols, transB)
		}
	}
}

// part is t from row i on, and for so much of the depth from k on. It leaves B to the caller.
func (t *tile) part(i, k, depth int) tile {
	part := *t
	part.skipRows(i)
	part.depth = depth
	part.a = unsafe.Add(part.a, k*t.aDepthStep)
	if k > 0 {
		part.d, part.dStep = part.c, t.cStep
	}
	if k+depth < t.depth {
		part.rectify = 0
	}
	return part
}

func packA[T Float](t *tile, room unsafe.Pointer, rows int) {
	lines, length, step := t.depth, rows, &t.aDepthStep
	if t.aDepthStep == sizeOf[T]() {
		lines, length, step = rows, t.depth, &t.aRowStep
	}
	packed := matrixAt[T](room, lines, length, oddLines[T](length)*sizeOf[T]())
	Copy(packed, matrixAt[T](t.a, lines, length, *step))
	t.a, *step = room, packed.step()
}

// panels multiplies a block of A by each panel of B, copied to room if that is not nil.
func (p *Program[T]) panels(t *tile, room unsafe.Pointer, rows, cols int, transB bool) {
	size, lanes, widest := sizeOf[T](), Lanes[T](), panelWidth[T](rows)
	for j, width := 0, 0; j < cols; j += width {
		width = evenPart(cols-j, widest, lanes)
		part := *t
		part.c = unsafe.Add(t.c, j*size)
		if t.d != nil {
			part.d = unsafe.Add(t.d, j*size)
		}
		if room == nil {
			part.b = unsafe.Add(t.b, j*size)
			p.column(&part, rows, width)
			continue
		}
		part.b, part.bStep = room, ((width+lanes-1)&-lanes)*size
		panel := matrixAt[T](room, t.depth, width, part.bStep)
		if transB {
			p.Transpose(panel, matrixAt[T](unsafe.Add(t.b, j*t.bStep), width, t.depth, t.bStep))
		} else {
			p.Copy(panel, matrixAt[T](unsafe.Add(t.b, j*size), t.depth, width, t.bStep))
		}
		p.column(&part, rows, width)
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
