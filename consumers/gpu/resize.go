package gpu

import (
	"cmp"
	"slices"
)

// field is a box of values whose first axis is the fastest.
type field struct {
	dims [3]int
	data []float32
}

// tap says that an output value is the weighted sum of the inputs from first on.
type tap struct {
	first   int
	weights []float32
}

// filter gives the tap of output i, when n inputs become m outputs.
type filter func(i, n, m int) tap

// area takes the mean of all inputs that an output's cell touches, as PyTorch's adaptive pooling does.
func area(i, n, m int) tap {
	first, end := i*n/m, ((i+1)*n+m-1)/m
	return tap{first, slices.Repeat([]float32{1 / float32(end-first)}, end-first)}
}

// nearest takes the input at which an output's cell begins.
func nearest(i, n, m int) tap { return tap{i * n / m, []float32{1}} }

// smooth is area when shrinking, and interpolates between the cells' centres when enlarging.
func smooth(i, n, m int) tap {
	if m < n {
		return area(i, n, m)
	}
	at := max((float64(i)+0.5)*float64(n)/float64(m)-0.5, 0)
	first := int(at)
	if first >= n-1 {
		return tap{n - 1, []float32{1}}
	}
	share := float32(at - float64(first))
	return tap{first, []float32{1 - share, share}}
}

// resize filters each axis whose length changes. If none does, it returns f itself.
func (f field) resize(dims [3]int, using filter) field {
	// Shrinking comes first, so that no step is larger than both ends.
	axes := []int{0, 1, 2}
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(dims[a]*f.dims[b], dims[b]*f.dims[a]) })
	for _, axis := range axes {
		if f.dims[axis] != dims[axis] {
			f = f.resizeAxis(axis, dims[axis], using)
		}
	}
	return f
}

func (f field) resizeAxis(axis, m int, using filter) field {
	n, stride := f.dims[axis], [3]int{1, f.dims[0], f.dims[0] * f.dims[1]}[axis]
	taps := make([]tap, m)
	for i := range taps {
		taps[i] = using(i, n, m)
	}
	out := field{f.dims, make([]float32, len(f.data)/n*m)}
	out.dims[axis] = m
	for block := range len(f.data) / (n * stride) {
		for i, t := range taps {
			row := out.data[(block*m+i)*stride:][:stride]
			for k, weight := range t.weights {
				for j, v := range f.data[(block*n+t.first+k)*stride:][:stride] {
					row[j] += weight * v
				}
			}
		}
	}
	return out
}

// paste copies a box of the given size from a place in src to a place in dst.
func paste[T any](dst []T, dstDims, to [3]int, src []T, srcDims, from, size [3]int) {
	for z := range size[2] {
		for y := range size[1] {
			copy(dst[to[0]+dstDims[0]*(to[1]+y+dstDims[1]*(to[2]+z)):][:size[0]],
				src[from[0]+srcDims[0]*(from[1]+y+srcDims[1]*(from[2]+z)):])
		}
	}
}
